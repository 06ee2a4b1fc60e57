package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/internal/refusal"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// A user runs moot in one home and one directory.
type user struct {
	clustertest.CLI
	t    *testing.T
	node *cluster.Node // nil if the test starts it
}

// newcomer has a home that does not exist yet. A node started there ends with the test.
func newcomer(t *testing.T) user {
	u := user{t: t, CLI: clustertest.CLI{Dir: t.TempDir(), Home: home.Home(filepath.Join(t.TempDir(), "home"))}}
	binary := clustertest.Binary(t)
	t.Cleanup(func() { testkit.Must(t, exec.Command(binary, "down", "--home", string(u.Home)).Run()) })
	return u
}

// members starts nodes in one federation, whose root is the first.
func members(t *testing.T, names ...string) []user {
	nodes := clustertest.Nodes(t, names...)
	if len(nodes) > 1 {
		testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1:]...))
	}
	var users []user
	for _, n := range nodes {
		users = append(users, user{clustertest.CLI{Dir: t.TempDir(), Home: n.Home}, t, n})
	}
	return users
}

func (u user) must(args ...string) clustertest.Result {
	u.t.Helper()
	return u.Must(u.t, args...)
}

func (u user) piping(stdin string) user {
	u.Stdin = stdin
	return u
}

func (u user) path(name string) string { return filepath.Join(u.Dir, name) }

func (u user) write(name, content string) string {
	u.t.Helper()
	testkit.Must(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	testkit.Must(u.t, os.WriteFile(u.path(name), []byte(content), 0o600))
	return u.path(name)
}

// agent adds an agent that runs a shell script.
func (u user) agent(name, script string) {
	u.t.Helper()
	u.must("agent", "add", name, "--runtime", "command", "--command", "sh "+u.write(name+".sh", testkit.PassProbe+script))
}

func (u user) offer(name, script string, flags ...string) {
	u.t.Helper()
	u.agent(name, script)
	u.must(append([]string{"offer", "publish", "--agent", name, "--topic", "general"}, flags...)...)
}

// refused runs a command that must exit with 1 and this code.
func (u user) refused(code refusal.Code, args ...string) refusal.Refusal {
	u.t.Helper()
	return refusalOf(u.t, u.Run(u.t, append(args, "--json")...), 1, code)
}

func refusalOf(t *testing.T, result clustertest.Result, exit int, code refusal.Code) refusal.Refusal {
	t.Helper()
	r := clustertest.JSON[refusal.Body](t, result).Error
	if result.Code != exit || r == nil || r.Code != code || r.Layer == "" || r.Message == "" || r.Next == "" {
		t.Fatalf("want exit %d and a whole refusal %s, got %+v", exit, code, result)
	}
	return *r
}

// get runs a command with --json, and checks that the result has the fields.
func get[T any](u user, fields string, args ...string) T {
	u.t.Helper()
	result := u.must(append(args, "--json")...)
	hasFields(u.t, jsontext.Value(result.Stdout), fields)
	return clustertest.JSON[T](u.t, result)
}

// hasFields checks an object for fields such as "name peers.path". A dot looks
// into the first item of a list.
func hasFields(t *testing.T, raw jsontext.Value, fields string) {
	t.Helper()
	var object map[string]jsontext.Value
	testkit.Must(t, json.Unmarshal(raw, &object))
	for field := range strings.FieldsSeq(fields) {
		name, inner, nested := strings.Cut(field, ".")
		value, ok := object[name]
		if !ok || value.Kind() == 'n' {
			t.Fatalf("no %s in %s", name, raw)
		}
		if nested {
			var items []jsontext.Value
			if err := json.Unmarshal(value, &items); err != nil || len(items) == 0 {
				t.Fatalf("%s is not a list with items in %s", name, raw)
			}
			hasFields(t, items[0], inner)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A screen is a command on a terminal of its own.
type screen struct {
	t      *testing.T
	cmd    *exec.Cmd
	pty    *os.File
	closed chan struct{}
	seen   int // how far expect has come

	mu    sync.Mutex
	shown strings.Builder
}

// terminal starts a command on a terminal 60 columns wide.
func (u user) terminal(args ...string) *screen {
	u.t.Helper()
	binary := clustertest.Binary(u.t)
	s := &screen{t: u.t, cmd: exec.CommandContext(testkit.Context(u.t), binary, args...), closed: make(chan struct{})}
	s.cmd.Dir = u.Dir
	s.cmd.Env = append(append(os.Environ(), "MOOT_HOME="+string(u.Home), "TERM=xterm", "NO_COLOR=1"), u.Env...)
	var err error
	s.pty, err = pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 24, Cols: 60})
	testkit.Must(u.t, err)
	go func() {
		defer close(s.closed)
		for buffer := make([]byte, 4096); ; {
			n, err := s.pty.Read(buffer)
			s.mu.Lock()
			s.shown.Write(buffer[:n])
			s.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	u.t.Cleanup(func() {
		_ = s.cmd.Wait() // in case the test did not
		<-s.closed
		_ = s.pty.Close()
		if u.t.Failed() {
			u.t.Logf("moot %q showed:\n%s", args, s.text())
		}
	})
	return s
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.String()
}

// expect waits for each text to show, in order.
func (s *screen) expect(texts ...string) *screen {
	s.t.Helper()
	for _, text := range texts {
		testkit.Eventually(s.t, text, func() bool { return strings.Contains(s.text()[s.seen:], text) })
		s.seen += strings.Index(s.text()[s.seen:], text) + len(text)
	}
	return s
}

const ctrlC, ctrlD = "\x03", "\x04"

func (s *screen) press(keys string) *screen {
	s.t.Helper()
	_, err := s.pty.WriteString(keys)
	testkit.Must(s.t, err)
	return s
}

// exits waits for the command to end with this code, and returns all that it showed.
func (s *screen) exits(code int) string {
	s.t.Helper()
	_ = s.cmd.Wait() // the code says all
	<-s.closed
	if got := s.cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("exit %d, want %d", got, code)
	}
	return s.text()
}
