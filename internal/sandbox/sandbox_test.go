package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/internal/sandbox"
)

// A user has a project, a node and secrets, all in a home that the test made.
type user struct {
	t             *testing.T
	home, project string
	sandbox.Spec
}

func newUser(t *testing.T) *user {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	t.Setenv("HOME", dir)
	u := &user{t: t, home: dir, project: dir + "/project"}
	// The node lives inside a toolchain, which is the worst place for it.
	u.Home, u.Write, u.Dir = home.Home(dir+"/.pyenv/node"), []string{u.project}, u.project
	u.Env = []string{"PATH=" + dir + "/.pyenv/shims:" + dir + "/.cargo/bin:" + dir + "/.local/bin:" + dir + "/project/bin:/usr/bin:/bin"}
	for _, name := range []string{
		"project/note", "docs/note", ".ssh/id_ed25519", ".pyenv/node/identity.json", ".pyenv/node/store/FORMAT", ".pyenv/shims/tool", ".pyenv/libexec/tool",
		".pyenv/pip.conf", ".cargo/bin/cargo", ".cargo/registry/crate", ".cargo/credentials.toml", ".local/bin/tool", ".local/share/keyring", ".local/share/app/v1",
	} {
		u.write(name, "words\n")
	}
	if err := u.Check(); err != nil {
		testkit.Missing(t, "a sandbox: "+err.Error())
	}
	return u
}

func (u *user) write(name, content string) {
	path := filepath.Join(u.home, name)
	testkit.Must(u.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)))
}

func (u *user) script(lines string) sandbox.Spec {
	spec := u.Spec
	spec.Command = []string{testkit.Program(u.t, "bash"), "-c", lines}
	return spec
}

func (u *user) run(lines string) sandbox.Result {
	u.t.Helper()
	result, err := sandbox.Run(u.t.Context(), u.script(lines), 10*time.Minute, 1000)
	testkit.Must(u.t, err)
	return result
}

// expect runs each line, and again without the sandbox to show that it could have worked.
func (u *user) expect(allowed map[string]bool) {
	u.t.Helper()
	for line, want := range allowed {
		if r := u.run(line); (r.Exit == 0) != want || r.Isolation == sandbox.None {
			u.t.Errorf("%s: exit %d under %s: %s", line, r.Exit, r.Isolation, r.Stderr.Kept)
		}
		u.Unconfined = true
		if r := u.run(line); r.Exit != 0 || r.Isolation != sandbox.None {
			u.t.Errorf("%s fails even unconfined: %s", line, r.Stderr.Kept)
		}
		u.Unconfined = false
	}
}

func TestAProgramSeesItsFoldersAndItsToolchain(t *testing.T) {
	u := newUser(t)
	h := u.home
	u.Read = []string{h + "/docs"}
	testkit.Must(t, errors.Join(
		os.Symlink("../share/app/v1", h+"/.local/bin/app"),
		// What an earlier run could have left, to widen the next one.
		os.Mkdir(u.project+"/bin", 0o700), os.Symlink(h+"/.ssh/id_ed25519", u.project+"/bin/key"), os.Symlink(h+"/.ssh", u.project+"/venv")))
	u.Env = append(u.Env, "VIRTUAL_ENV="+u.project+"/venv")
	lines := map[string]bool{
		"cat note && echo x >made && echo x >$TMPDIR/made && echo x >~/made && echo x >/dev/null": true,
		"grep words ~/.cargo/registry/crate":                                                      true, "ls " + h + "/.ssh": false,
		"echo x >" + h + "/docs/made": false, "chmod 700 " + h + "/docs/note": false, "echo x >" + h + "/.cargo/bin/made": false,
	}
	for name, seen := range map[string]bool{
		"docs/note": true, ".pyenv/libexec/tool": true, ".cargo/bin/cargo": true, ".local/bin/app": true,
		".ssh/id_ed25519": false, "project/bin/key": false, ".pyenv/node/identity.json": false, ".pyenv/node/store/FORMAT": false,
		".pyenv/pip.conf": false, ".cargo/credentials.toml": false, ".local/share/keyring": false,
	} {
		lines["grep words "+h+"/"+name] = seen
	}
	u.expect(lines)
	u.run("echo x >" + h + "/made") // under /tmp, that is a folder of its own
	if _, err := os.Stat(h + "/made"); err == nil {
		t.Error("it wrote in the user's home")
	}
}

func TestAProgramReachesNothingOutside(t *testing.T) {
	u := newUser(t)
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer tcp.Close()
	t.Chdir(u.home) // a socket's name must be short
	agent, err := net.Listen("unix", "agent")
	testkit.Must(t, err)
	defer agent.Close()
	other := exec.CommandContext(t.Context(), "sleep", "600")
	other.Env = []string{"DECOY=1"}
	testkit.Must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() })

	port := fmt.Sprintf("echo x >/dev/tcp/127.0.0.1/%d", tcp.Addr().(*net.TCPAddr).Port)
	lines := map[string]bool{
		port: false, fmt.Sprint("kill -0 ", other.Process.Pid): false,
		`perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new("../agent") or die'`: false,
	}
	if runtime.GOOS == "linux" {
		lines[fmt.Sprintf("grep DECOY /proc/%d/environ", other.Process.Pid)] = false
	}
	u.expect(lines)
	u.Network, lines[port] = true, true
	u.expect(lines)
}

func TestNoDatagramGetsOut(t *testing.T) {
	u := newUser(t)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer udp.Close()
	for _, word := range []string{"confined", "free"} {
		u.Unconfined = word == "free"
		u.run(fmt.Sprintf("printf %s >/dev/udp/127.0.0.1/%d", word, udp.LocalAddr().(*net.UDPAddr).Port))
	}
	testkit.Must(t, udp.SetDeadline(time.Now().Add(testkit.Patience)))
	first := make([]byte, 16)
	if n, _, err := udp.ReadFrom(first); err != nil || string(first[:n]) != "free" {
		t.Errorf("got %q first: %v", first[:n], err)
	}
}

func TestARunIsBoundedAndLeavesNothing(t *testing.T) {
	u := newUser(t)
	t.Setenv("OF_THE_NODE", "inherited")
	result := u.run(`head -c 5000 /dev/zero; mkdir -p ~/a/b; chmod 500 ~/a; printf %s "$HOME$OF_THE_NODE" >&2; exit 3`)
	if result.Exit != 3 || len(result.Stdout.Kept) != 1000 || result.Stdout.Dropped != 4000 {
		t.Errorf("exit %d, kept %d, dropped %d", result.Exit, len(result.Stdout.Kept), result.Stdout.Dropped)
	}
	own := string(result.Stderr.Kept)
	if left, err := os.ReadDir(u.Home.Scratch()); !strings.HasPrefix(own, u.Home.Scratch()) || strings.Contains(own, "inherited") || err != nil || len(left) > 0 {
		t.Errorf("its home and variable are %q, and it left %v: %v", own, left, err)
	}
	if result, err := sandbox.Run(t.Context(), u.script("sleep 600 & wait"), 200*time.Millisecond, 0); err != nil || !result.TimedOut {
		t.Errorf("got %+v, %v", result, err)
	}
	u.Command = []string{u.project + "/missing"}
	if _, err := sandbox.Start(t.Context(), u.Spec); !errors.Is(err, sandbox.ErrStart) {
		t.Errorf("a missing program: %v", err)
	}

	// The pipe ends only when the last process that holds it has.
	stray := "sleep 600 &"
	if runtime.GOOS == "linux" {
		stray = "mkfifo left; setsid sh -c 'echo >left; exec sleep 600' & read <left"
	}
	read, write, err := os.Pipe()
	testkit.Must(t, err)
	defer read.Close()
	spec := u.script(stray)
	spec.Stdout = write
	p, err := sandbox.Start(t.Context(), spec)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(write.Close(), p.Wait(), read.SetDeadline(time.Now().Add(time.Minute))))
	_, err = io.ReadAll(read)
	testkit.Must(t, err)
}

func TestNothingStartsUnlessAForbiddenReadFails(t *testing.T) {
	u := newUser(t)
	u.Read = []string{u.Home.Scratch()} // a hole where the forbidden file lies
	_, err := sandbox.Run(t.Context(), u.script("touch ran"), time.Minute, 0)
	if _, missing := os.Stat(u.project + "/ran"); !errors.Is(err, sandbox.ErrNoIsolation) || missing == nil {
		t.Errorf("%v, and what it would make: %v", err, missing)
	}
}

func TestWithoutASandboxOnlyAnUnconfinedProgramStarts(t *testing.T) {
	if os.Getenv("WITHIN") != "" { // no sandbox can be made in another
		p := sandbox.Policy{Home: home.Home(t.TempDir())}
		if err := p.Check(); !errors.Is(err, sandbox.ErrNoIsolation) {
			t.Errorf("got %v", err)
		}
		p.Unconfined = true
		testkit.Must(t, p.Check())
		return
	}
	self, err := os.Executable()
	testkit.Must(t, err)
	u := newUser(t)
	u.Command, u.Env = []string{self, "-test.v", "-test.run=" + t.Name()}, []string{"WITHIN=1"}
	if r, err := sandbox.Run(t.Context(), u.Spec, time.Minute, 1000); err != nil || !strings.Contains(string(r.Stdout.Kept), "--- PASS") {
		t.Errorf("%v: %s%s", err, r.Stdout.Kept, r.Stderr.Kept)
	}
}

func TestGoTestsThatListenPass(t *testing.T) {
	goEnv := func(name string) string {
		value, err := exec.Command(testkit.Program(t, "go"), "env", name).Output()
		testkit.Must(t, err)
		return strings.TrimSpace(string(value))
	}
	root, modules, cache := goEnv("GOROOT"), goEnv("GOMODCACHE"), goEnv("GOCACHE")
	u := newUser(t)
	// With an empty build cache it would compile net/http, which takes half a minute.
	u.Write, u.Env = append(u.Write, cache), []string{"PATH=" + root + "/bin:/usr/bin:/bin", "GOMODCACHE=" + modules, "GOCACHE=" + cache, "CGO_ENABLED=0"}
	for _, name := range []string{"go.mod", "go.sum"} {
		ours, err := os.ReadFile(filepath.Join(testkit.Root(), name))
		testkit.Must(t, err)
		u.write("project/"+name, string(ours))
	}
	u.write("project/a_test.go", `package a
import ("net/http"; "net/http/httptest"; "testing"; _ "golang.org/x/sync/errgroup")
func TestServe(t *testing.T) {
	s := httptest.NewServer(http.NotFoundHandler())
	defer s.Close()
	if r, err := http.Get(s.URL); err != nil || r.StatusCode != 404 { t.Fatal(r, err) }
}`)
	if r := u.run("go test -vet=off -v ."); r.Exit != 0 || !strings.Contains(string(r.Stdout.Kept), "PASS: TestServe") {
		t.Errorf("%s%s", r.Stdout.Kept, r.Stderr.Kept)
	}
}

func TestPytestPassesUnderAPythonInTheHome(t *testing.T) {
	packages := filepath.Join(testkit.Root(), ".tools", "pytest")
	if _, err := os.Stat(packages + "/pytest"); err != nil {
		testkit.Missing(t, "what `make .tools/pytest` installs")
	}
	found, err := exec.Command(testkit.Program(t, "python3"), "-c", "import sys; print(sys._base_executable)").Output()
	testkit.Must(t, err)
	u := newUser(t)
	venv := u.home + "/.virtualenvs/app"
	install := `"$0" -m venv --without-pip "$1" && cp -R "$2"/. "$1"/lib/python3*/site-packages`
	if out, err := exec.Command("sh", "-c", install, strings.TrimSpace(string(found)), venv, packages).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	u.Env = []string{"PATH=" + venv + "/bin:/usr/bin:/bin"}
	u.write("project/test_a.py", fmt.Sprintf(`import pytest, socket, sys
def test_a(tmp_path):
    assert sys.prefix == %q
    socket.create_connection((server := socket.create_server(("127.0.0.1", 0))).getsockname())
    for secret in %q, %q:
        pytest.raises(OSError, open, secret)
`, venv, u.home+"/.ssh/id_ed25519", u.Home.Path("identity.json")))
	if r := u.run("python -m pytest -q"); r.Exit != 0 || !strings.Contains(string(r.Stdout.Kept), "1 passed") {
		t.Errorf("%s%s", r.Stdout.Kept, r.Stderr.Kept)
	}
}

// Root's capabilities must not be what makes the sandbox work.
func TestItHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests ran as one")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "nobody")
	testkit.Must(t, err)
	defer os.RemoveAll(dir)
	self, err := os.ReadFile(os.Args[0])
	testkit.Must(t, errors.Join(err, os.Chown(dir, nobody, nobody), os.WriteFile(dir+"/test", self, 0o755)))
	cmd := exec.CommandContext(t.Context(), dir+"/test", "-test.v", "-test.run=TestAProgram|TestARunIs")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir, "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	} else if strings.Contains(string(out), "--- SKIP") {
		t.Skipf("%s", out)
	}
}
