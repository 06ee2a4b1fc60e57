package cli_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/federation"
	"moot/relay"
)

const statusFields = "name node federation pid api relays peers"

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	for line, want := range map[string]string{
		"sttus":                               "did you mean `status`",
		"round lst":                           "did you mean `list`",
		"status now":                          "no arguments",
		"status --nope":                       "--nope",
		"status --home=":                      "--home is empty",
		"ask":                                 "QUESTION is missing",
		"ask two words":                       "quotes",
		"ask q --panel 0":                     "at least 1",
		"ask q --timeout 13h":                 "at most 12h",
		"ask q --panel 2 --with a":            "not both",
		"ask q --out same --transcript same":  "same file",
		"up --listen 127.0.0.1:0 --no-listen": "not both",
		"relay serve --listen 127.0.0.1:0":    "--federation is missing",
		"agent add a":                         "--runtime is missing",
		"agent add a --calls-per-day 0":       "at least 1",
		"agent add a --cost-per-day NaN":      "dollars",
		"offer publish --agent a --to=":       "--to is empty",
		"verify f --federation=":              "--federation is empty",
		"api FETCH /v1/status":                "GET",
	} {
		args := strings.Fields(line)
		contains(t, refusalOf(t, u.Run(t, append(args, "--json")...), 2, "usage").Message, want)
		if plain := u.Run(t, args...); plain.Code != 2 || plain.Stdout != "" || !strings.Contains(plain.Stderr, "--help") {
			t.Errorf("moot %s: %+v", line, plain)
		}
	}
}

func TestWithoutANode(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	for _, line := range []string{"status", "invite", "ask q", "round list", "inbox", "agent list", "api GET /v1/status"} {
		contains(t, u.refused("not-running", strings.Fields(line)...).Next, "moot up")
	}
	contains(t, u.Run(t, "status").Stderr, "no node is running", "next: start it with `moot up`", "node: not-running")
	contains(t, u.must("down").Stdout, "not running")
	contains(t, u.must().Stdout, "moot demo")
	get[struct{}](u, "version", "version")
	u.refused("cannot-read", "verify", "missing.json")
	u.refused("unknown-schema", "record", "check", "--schema", "nope", u.write("empty.json", "{}"))
	if exists(string(u.Home)) {
		t.Error("a command that needs no home made one")
	}
}

func TestUpAndDown(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	// This returns only if the node has let go of our stdout and stderr.
	first := get[api.Status](u, statusFields+" relays.url relays.connected", "up", "--name", "ana", "--listen", "127.0.0.1:0")
	if again := get[api.Status](u, statusFields, "up", "--name", "ana", "--listen", "127.0.0.1:0"); again.PID != first.PID {
		t.Errorf("a second up started process %d beside %d", again.PID, first.PID)
	}
	u.refused("already-running", "up", "--no-listen")
	u.refused("name-fixed", "up", "--name", "bo")
	contains(t, u.must("api", "get", "/v1/status").Stdout, `"name":"ana"`)
	u.refused("no-such-endpoint", "api", "GET", "/nope")

	get[api.Status](u, statusFields+" stopped", "down")
	taken, err := net.Listen("tcp", first.Address)
	testkit.Must(t, err)
	contains(t, u.refused("port-busy", "up").Message, first.Address)
	if u.Home.Claimed() {
		t.Error("a refused up left a node behind")
	}
	testkit.Must(t, taken.Close())

	second := get[api.Status](u, statusFields, "up")
	if second.Node != first.Node || second.Name != "ana" || second.Address != first.Address {
		t.Errorf("the node came back as %+v, was %+v", second, first)
	}
	u.must("down")
	if quiet := get[api.Status](u, statusFields, "up", "--no-listen"); quiet.Address != "" {
		t.Errorf("--no-listen listens on %s", quiet.Address)
	}
}

func TestDownIgnoresAStalePID(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	testkit.Must(t, bystander.Start())
	testkit.Must(t, u.Home.Create())
	testkit.Must(t, u.Home.Announce(home.Run{PID: bystander.Process.Pid}))
	contains(t, u.must("down").Stdout, "not running")
	testkit.Must(t, bystander.Process.Signal(syscall.SIGUSR1))
	contains(t, fmt.Sprint(bystander.Wait()), syscall.SIGUSR1.String())
}

func TestInterruptedUpLeavesNoProcess(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	// A config that is a pipe holds the node in its start-up.
	testkit.Must(t, u.Home.Create())
	testkit.Must(t, syscall.Mkfifo(u.Home.Config(), 0o600))
	up := u.terminal("up")
	testkit.Eventually(t, "the node to claim its home", u.Home.Claimed)
	up.press(ctrlC).expect("^C")
	config, err := os.OpenFile(u.Home.Config(), os.O_WRONLY, 0)
	testkit.Must(t, err)
	testkit.Must(t, os.Remove(u.Home.Config()))
	testkit.Must(t, config.Close())
	// If the node got ready before the signal was handled, up must say so.
	_ = up.cmd.Wait()
	if reported := up.cmd.ProcessState.Success(); reported != u.Home.Claimed() {
		t.Errorf("up reported success: %t, but a node runs: %t", reported, !reported)
	}
}

// serve starts a foreground command. It returns its first line, and a function
// that stops it with a signal.
func (u user) serve(args ...string) (first string, stop func(os.Signal)) {
	u.t.Helper()
	binary := clustertest.Binary(u.t)
	cmd := exec.CommandContext(testkit.Context(u.t), binary, append(args, "--home", string(u.Home))...)
	stdout, err := cmd.StdoutPipe()
	testkit.Must(u.t, err)
	testkit.Must(u.t, cmd.Start())
	u.t.Cleanup(func() { _ = cmd.Wait() }) // in case the test did not
	first, err = bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(u.t, err)
	return strings.TrimSpace(first), func(signal os.Signal) {
		testkit.Must(u.t, cmd.Process.Signal(signal))
		testkit.Must(u.t, cmd.Wait())
	}
}

func TestForegroundStopsCleanly(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		status, stop := u.serve("up", "--foreground", "--json")
		hasFields(t, []byte(status), statusFields)
		stop(signal)
		u.refused("not-running", "status")
	}
}

func TestRelayServe(t *testing.T) {
	t.Parallel()
	root, host := members(t, "root")[0], newcomer(t)
	id := string(root.node.Status.Federation)
	serve := []string{"relay", "serve", "--federation", id, "--listen", "127.0.0.1:0"}
	url, stop := host.serve(serve...)
	_, err := relay.ParseURL(url)
	testkit.Must(t, err)
	contains(t, host.refused("port-busy", serve...).Next, "--home")
	stop(syscall.SIGTERM)
	again, stop := host.serve(append(serve, "--json")...)
	if want := `{"url":"` + url + `"}`; again != want {
		t.Errorf("restarted as %s, want %s", again, want)
	}
	root.must("relay", "add", url)
	contains(t, root.must("relay", "list").Stdout, url)
	if left := root.must("relay", "remove", url).Stdout; strings.Contains(left, url) {
		t.Errorf("still listed:\n%s", left)
	}
	stop(os.Interrupt)

	host.refused("bad-federation-id", "relay", "serve", "--federation", "ours", "--listen", "127.0.0.1:0")
	host.refused("bad-federation-id", "relay", "serve", "--federation", string(root.node.Status.Node), "--listen", "127.0.0.1:0")
	host.refused("no-public-url", "relay", "serve", "--federation", id, "--listen", "0.0.0.0:0")
	host.refused("cannot-listen", "relay", "serve", "--federation", id, "--listen", "4433")
	host.refused("bad-certificate", append(serve, "--tls-cert", host.write("cert.pem", "no"), "--tls-key", host.write("key.pem", "no"))...)
}

func TestInviteJoinLeave(t *testing.T) {
	t.Parallel()
	root, ana, bo := members(t, "root")[0], members(t, "ana")[0], members(t, "bo")[0]
	invited := root.must("invite")
	contains(t, invited.Stderr, "this machine only")
	ticket := strings.TrimSuffix(invited.Stdout, "\n")
	if strings.ContainsAny(ticket, " \n") {
		t.Fatalf("stdout holds more than the ticket: %q", invited.Stdout)
	}
	get[api.Status](ana, statusFields+" peers.name peers.node peers.path", "join", ticket[:70], ticket[70:])
	bo.refused("ticket-used", "join", ticket)

	saved := "\ufeff" + get[federation.Invitation](root, "ticket", "invite").Ticket + "\r\n"
	contains(t, bo.piping(saved).must("join", "-", "--name", "cy").Stdout, "Joined as cy")
	contains(t, root.must("member", "list").Stdout, "root (keeper)", "ana", "cy")
	contains(t, ana.must("ping", "cy").Stdout, "pong from cy")
	contains(t, root.must("directory", "add", "ana").Stdout, "ana")
	contains(t, bo.must("leave").Stdout, "Left")
	get[federation.Revoked](root, "unconfirmed", "member", "revoke", "ana")
}

func TestAgentsOffersAndTopics(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	for line, want := range map[string]string{"agent list": "agents", "offer list": "offers", "round list": "rounds", "inbox": "items"} {
		contains(t, u.must(append(strings.Fields(line), "--json")...).Stdout, `"`+want+`":[]`)
	}
	u.write("docs/tea.md", "Tea steeps for four minutes.\n")
	u.must("agent", "add", "docs", "--runtime", "notes", "--notes", "docs", "--instructions", "Be brief.",
		"--calls-per-day", "9", "--calls-per-peer", "4", "--tokens-per-round", "5000", "--cost-per-day", "$1.25", "--time-per-day", "2m", "--timeout", "30s")
	p := get[agent.Report](u, "profile", "agent", "show", "docs").Profile
	if b := p.Budget; b.Day.Calls != 9 || b.Peer.Calls != 4 || b.Round.Tokens != 5000 || b.Day.Cost != 1_250_000 || b.Day.TimeMS != 120_000 || b.TimeoutMS != 30_000 {
		t.Errorf("the budget is %+v", b)
	}
	contains(t, u.must("agent", "show", "docs").Stdout, "/docs\n", "$1.25", "Be brief.")
	u.must("agent", "add", "junior", "--parent", "docs", "--calls-per-day", "5")
	u.must("agent", "add", "junior", "--parent", "docs", "--replace")
	contains(t, u.must("agent", "disable", "junior").Stdout, "suspended")
	contains(t, u.must("agent", "enable", "junior").Stdout, "running")
	contains(t, u.must("agent", "stop", "junior").Stdout, "stopped")
	contains(t, u.must("agent", "trace", "junior", "--last", "1").Stdout, "stopped")
	u.must("agent", "remove", "junior")

	u.must("topic", "add", "tea", "--label", "oolong")
	contains(t, u.must("topic", "list").Stdout, "oolong")
	u.must("offer", "publish", "--agent", "docs", "--topic", "tea", "--topic", "general", "--price", "3")
	u.must("offer", "withdraw", "--agent", "docs", "--topic", "general")
	offers := get[api.Offers](u, "offers.provider offers.agent offers.topics offers.price", "offer", "list").Offers
	if len(offers) != 1 || len(offers[0].Topics) != 1 || offers[0].Topics[0] != "tea" || offers[0].Price != 3 {
		t.Errorf("the offers are %+v", offers)
	}
}
