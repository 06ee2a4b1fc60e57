package operator_test

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
)

const awkward = `a "b" 'c' $HOME %h \n <&> ;é`

// An account is a user's directory, and a PATH with nothing on it but managers
// that note their calls. They refuse while the file "broken" exists.
type account struct {
	clustertest.CLI
	dir string
}

func newAccount(t *testing.T) account {
	dir := t.TempDir()
	for _, name := range []string{"systemctl", "launchctl", "loginctl"} {
		script := "#!/bin/sh\nif [ -e \"$HOME/broken\" ]; then echo no bus; exit 1; fi\necho " + name + " \"$@\" >>\"$HOME/calls\"\n"
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	env := []string{"HOME=" + dir, "PATH=" + dir, "XDG_CONFIG_HOME=", "OPENAI_API_KEY=sk-secret"}
	return account{clustertest.CLI{Home: home.Home(filepath.Join(dir, awkward)), Env: env}, dir}
}

func (a account) path(name string) string { return filepath.Join(a.dir, name) }

// install plays the manager: once that is told to start, it runs args.
func (a account) install(t *testing.T, started string, args func() []string, flags ...string) clustertest.Result {
	t.Helper()
	installing := a.Start(t, append([]string{"service", "install"}, flags...)...)
	awaitText(t, a.path("calls"), started)
	clustertest.CLI{}.Start(t, args()...)
	result := installing.Wait()
	if result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	return result
}

// These are not parallel: a script that is open for writing while another test forks cannot be run.

func TestANodeUnderSystemd(t *testing.T) {
	a := newAccount(t)
	unit, systemd := a.path(".config/systemd/user/moot.service"), "--manager=systemd"
	printed := a.Must(t, "service", "install", "--print", systemd).Stdout
	wantAll(t, printed, `"up" "--foreground" "--keep-log" "--home=`+a.dir+`/a \"b\" 'c' $$HOME %%h \\n <&> ;é"`+"\n", `Environment="PATH=`+a.dir)
	if content(a.path("calls"))+content(unit) != "" || strings.Contains(printed, "sk-secret") {
		t.Fatalf("printing did something, or showed a key:\n%s", printed)
	}
	wantRefused(t, a.CLI, "unfit-for-service", "service", "install", systemd, "--home", a.path("x\nExecStartPre=/bin/true"))
	wantRefused(t, a.CLI, "unfit-for-service", "service", "install", systemd, "--unit", "../x")
	wantRefused(t, a.CLI, "usage", "service", "install", systemd, "--listen", "127.0.0.1:0")

	background := up(t, a.CLI)
	testkit.Must(t, os.WriteFile(a.path("broken"), nil, 0o600))
	wantRefused(t, a.CLI, "service-manager", "service", "install", systemd)
	if !a.Home.Claimed() || content(unit) != "" {
		t.Fatal("an install without a manager stopped the node, or left a file")
	}
	testkit.Must(t, os.Remove(a.path("broken")))

	a.install(t, "systemctl --user enable --now moot.service", func() []string {
		return []string{"up", "--foreground", "--keep-log", "--home=" + string(a.Home)}
	}, systemd)
	if now, err := a.Home.Running(); err != nil || now.PID == background || content(unit) != printed {
		t.Errorf("the service has not taken over (%v), or its file is not what was printed:\n%s", err, content(unit))
	}
	for _, verb := range []string{"install", "uninstall"} {
		wantRefused(t, a.CLI, "service-taken", "service", verb, systemd, "--home", a.path("other"))
	}
	a.Must(t, "service", "uninstall", systemd)
	wantAll(t, content(a.path("calls")), "enable-linger", "--user stop moot.service\nsystemctl --user disable moot.service\n")
	wantAll(t, a.Must(t, "service", "uninstall", systemd, "--json").Stdout, `"removed":false`)
}

func TestARelayUnderLaunchd(t *testing.T) {
	a := newAccount(t)
	file := a.path("Library/LaunchAgents/moot-relay.plist")
	flags := []string{"--manager=launchd", "--relay", "--federation", string(attestation.NewKey().Participant()), "--listen"}
	wantRefused(t, a.CLI, "no-public-url", slices.Concat([]string{"service", "install"}, flags, []string{"0.0.0.0:0"})...)
	result := a.install(t, "launchctl bootstrap gui/", func() []string {
		var plist struct {
			Args []string `xml:"dict>array>string"`
		}
		testkit.Must(t, xml.Unmarshal([]byte(content(file)), &plist))
		return plist.Args[1:]
	}, append(flags, "127.0.0.1:0", "--json")...)
	url := clustertest.JSON[struct {
		URL string `json:"url"`
	}](t, result).URL
	awaitText(t, a.Home.RelayLog(), `"url":"`+url+`"`)

	// Our manager stops nothing, so the port stays taken.
	before := content(file)
	wantRefused(t, a.CLI, "port-busy", slices.Concat([]string{"service", "install"}, flags, []string{"127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"})...)
	if content(file) != before || strings.Count(content(a.path("calls")), "bootstrap") != 2 {
		t.Errorf("a failed install did not bring the earlier service back:\n%s", content(a.path("calls")))
	}
	a.Must(t, "service", "uninstall", "--manager=launchd", "--relay")
	if content(file) != "" || content(a.Home.Path("relay-key.json")) == "" {
		t.Error("uninstalling left the service, or took the relay's key")
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Skip("there is no systemd here")
	}
	a := newAccount(t)
	relay := []string{"--relay", "--federation", string(attestation.NewKey().Participant()), "--listen", "127.0.0.1:0"}
	verify := exec.CommandContext(testkit.Context(t), analyze, "verify", "--recursive-errors=no")
	for name, flags := range map[string][]string{"own": nil, "machine": {"--run-as", "moot", "--home", string(a.Home)}, "relay": relay} {
		unit := a.path(name + ".service")
		printed := a.Must(t, append([]string{"service", "install", "--print", "--manager=systemd"}, flags...)...).Stdout
		testkit.Must(t, os.WriteFile(unit, []byte(printed), 0o644))
		verify.Args = append(verify.Args, unit)
	}
	if output, err := verify.CombinedOutput(); err != nil || strings.Contains(string(output), a.dir) {
		t.Errorf("%v\n%s", err, output)
	}
}
