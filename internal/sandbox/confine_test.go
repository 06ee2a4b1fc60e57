package sandbox_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
)

func TestGoldenPaths(t *testing.T) {
	var golden struct {
		Cases []struct {
			Path  string       `json:"relative/path"`
			Valid bool         `json:"valid"`
			Error refusal.Code `json:"error"`
		} `json:"cases"`
	}
	testkit.Must(t, json.Unmarshal(upstream.Read(t, "golden/sensorium-actuation-relative-path.v1.json"), &golden))
	if len(golden.Cases) == 0 {
		t.Fatal("no vectors")
	}
	for _, c := range golden.Cases {
		if err := sandbox.CheckPath(c.Path); (err == nil) != c.Valid || err != nil && refusal.From(refusal.Workbench, err).Code != c.Error {
			t.Errorf("%q: got %v, want %q", c.Path, err, c.Error)
		}
	}
}

// folders returns a root that has a note and a link to another folder, which has a note too.
func folders(t *testing.T) (root, other string) {
	root, other = t.TempDir(), t.TempDir()
	testkit.Must(t, errors.Join(
		os.WriteFile(filepath.Join(root, "note"), []byte("inside"), 0o600),
		os.WriteFile(filepath.Join(other, "note"), []byte("outside"), 0o600),
		os.Symlink(other, filepath.Join(root, "link"))))
	return root, other
}

func TestReadsStayWithinTheRoot(t *testing.T) {
	root, _ := folders(t)
	testkit.Must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	for _, c := range []struct {
		path  string
		limit int
		text  string
		err   error
	}{
		{"note", 6, "inside", nil}, {"note", 5, "", sandbox.ErrFileTooLarge},
		{".", 99, "link\nnote\npipe\n", nil}, {".", 5, "", sandbox.ErrFileTooLarge},
		{"link/note", 99, "", sandbox.ErrNotInRoot}, {"pipe", 99, "", sandbox.ErrNotInRoot}, {"../note", 99, "", sandbox.ErrTraversal},
	} {
		if text, err := sandbox.Read(root, c.path, c.limit); string(text) != c.text || !errors.Is(err, c.err) {
			t.Errorf("%s within %d bytes: %q, %v", c.path, c.limit, text, err)
		}
	}
	if _, err := sandbox.Dir(root, "link"); !errors.Is(err, sandbox.ErrNotInRoot) {
		t.Errorf("a link as the folder to run in: %v", err)
	}
}

func TestARootNeverOverlapsTheHome(t *testing.T) {
	root, h := folders(t)
	testkit.Must(t, os.Mkdir(filepath.Join(h, "store"), 0o700))
	for _, dir := range []string{h, filepath.Dir(h), filepath.Join(h, "store"), filepath.Join(root, "link"), "/", ".", filepath.Join(root, "note")} {
		for _, p := range []sandbox.Policy{{Write: []string{dir}}, {Read: []string{dir}}} {
			if _, err := p.Resolved(home.Home(h)); !errors.Is(err, sandbox.ErrFolder) {
				t.Errorf("%+v: %v", p, err)
			}
		}
	}
	_, err := sandbox.Policy{Write: []string{root}}.Resolved(home.Home(h))
	testkit.Must(t, err)
}

func script(t *testing.T, root, lines string) sandbox.Job {
	return sandbox.Job{
		Policy: sandbox.Policy{Write: []string{root}}, Command: []string{testkit.Program(t, "bash"), "-c", lines},
		Dir: root, Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute, MaxBytes: 1000,
	}
}

func TestIsolationHoldsWhereItIsReported(t *testing.T) {
	if sandbox.Available() == sandbox.None {
		t.Skip("this system reports no isolation")
	}
	root, other := folders(t)
	readOnly, _ := folders(t)
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer udp.Close()
	for line, allowed := range map[string]bool{
		"cat note && echo x >made && echo x >$TMPDIR/made && cat " + readOnly + "/note": true,

		"cat " + other + "/note": false, "cat link/note": false, "ls " + other: false,
		"echo x >" + other + "/made": false, "echo x >" + readOnly + "/made": false,
		fmt.Sprintf("echo x >/dev/tcp/127.0.0.1/%d", tcp.Addr().(*net.TCPAddr).Port):      false,
		fmt.Sprintf("echo x >/dev/udp/127.0.0.1/%d", udp.LocalAddr().(*net.UDPAddr).Port): false,
	} {
		job := script(t, root, line)
		job.Read = []string{readOnly}
		result, err := sandbox.Run(testkit.Context(t), job)
		testkit.Must(t, err)
		denied := strings.Contains(string(result.Stderr.Kept), "Permission denied")
		if (result.Exit == 0) != allowed || denied == allowed || result.Isolation != sandbox.Landlock {
			t.Errorf("%s: exit %d under %s: %s", line, result.Exit, result.Isolation, result.Stderr.Kept)
		}
		free := exec.Command(job.Command[0], job.Command[1:]...)
		free.Dir, free.Env = root, append(job.Env, "TMPDIR="+root)
		if out, err := free.CombinedOutput(); err != nil {
			t.Errorf("%s fails even without isolation: %s", line, out)
		}
	}
}

func TestARunIsBoundedAndLeavesNothing(t *testing.T) {
	root, _ := folders(t)
	t.Setenv("OF_THE_NODE", "inherited")
	result, err := sandbox.Run(testkit.Context(t), script(t, root,
		`head -c 5000 /dev/zero; mkdir -p ~/a/b; chmod 500 ~/a; printf %s "$HOME$OF_THE_NODE" >&2; exit 3`))
	testkit.Must(t, err)
	if result.Exit != 3 || len(result.Stdout.Kept) != 1000 || result.Stdout.Dropped != 4000 {
		t.Errorf("exit %d, kept %d, dropped %d", result.Exit, len(result.Stdout.Kept), result.Stdout.Dropped)
	}
	scratch := string(result.Stderr.Kept)
	if _, err := os.Stat(scratch); !filepath.IsAbs(scratch) || strings.Contains(scratch, "inherited") || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its home and variable are %q: %v", scratch, err)
	}
	slow := script(t, root, "sleep 600 & wait")
	slow.Timeout = 200 * time.Millisecond
	if result, err = sandbox.Run(testkit.Context(t), slow); err != nil || !result.TimedOut {
		t.Errorf("got %+v, %v", result, err)
	}
}
