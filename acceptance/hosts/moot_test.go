//go:build hosts && linux

package hosts

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/link"
	"moot/node/api"
	"moot/node/federation"
)

func (h *host) home() home.Home { return home.Home(filepath.Join(h.dir, "moot")) }

func (h *host) cli() clustertest.CLI {
	return clustertest.CLI{Home: h.home(), Dir: h.dir, Env: h.env, Prefix: h.prefix()}
}

// moot runs a command that must succeed.
func (h *host) moot(args ...string) clustertest.Result {
	h.t.Helper()
	return h.cli().Must(h.t, args...)
}

func query[T any](h *host, args ...string) T {
	h.t.Helper()
	return clustertest.JSON[T](h.t, h.moot(append(args, "--json")...))
}

func (h *host) up(flags ...string) *host {
	h.t.Helper()
	h.moot(append([]string{"up", "--name", h.name}, flags...)...)
	return h
}

func (h *host) status() api.Status { return query[api.Status](h, "status") }

func (h *host) ticket() string { return query[federation.Invitation](h, "invite").Ticket }

func (h *host) admit(others ...*host) {
	h.t.Helper()
	for _, other := range others {
		other.moot("join", h.ticket())
	}
}

// relay starts a relay for root's federation, and returns its URL.
func (h *host) relay(root *host, flags ...string) string {
	h.t.Helper()
	return h.ready(append([]string{clustertest.Binary(h.t), "relay", "serve", "--federation", string(root.status().Federation)}, flags...)...)
}

// ready starts a daemon, and returns the line that it prints once it serves.
func (h *host) ready(argv ...string) string {
	h.t.Helper()
	line, err := h.daemon(argv...).ReadString('\n')
	testkit.Must(h.t, err)
	return strings.TrimSpace(line)
}

// offer offers an agent that runs a shell command.
func (h *host) offer(command string) {
	h.t.Helper()
	h.moot("agent", "add", "sage", "--runtime", "command", "--command", testkit.PassProbe+command)
	h.moot("offer", "publish", "--agent", "sage", "--topic", "general")
}

func (h *host) awaitOffers(panel []*host) (names []string) {
	h.t.Helper()
	for _, p := range panel {
		names = append(names, p.name)
	}
	eventually(h.t, "the panel's offers", func() bool {
		offers := h.moot("offer", "list", "--json").Stdout
		return !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(offers, `"`+name+`"`) })
	})
	return names
}

// ask starts a round, and returns a function that waits for it to end with every
// turn taken and a bundle that verifies.
func (h *host) ask(question string, panel []*host, flags ...string) (finish func() (bundle string)) {
	h.t.Helper()
	names := h.awaitOffers(panel)
	running := h.cli().Start(h.t, append([]string{"ask", question, "--with", strings.Join(names, ","), "--quorum", fmt.Sprint(len(panel)), "--bid-window", "30s", "--yes", "--json"}, flags...)...)
	return func() string {
		h.t.Helper()
		result := running.Wait()
		round := clustertest.JSON[struct {
			State  string `json:"state"`
			Bundle string `json:"bundle"`
			Panel  []struct {
				Turns int `json:"turns"`
			} `json:"panel"`
		}](h.t, result)
		turns := 0
		for _, seat := range round.Panel {
			turns += seat.Turns
		}
		if round.State != "satisfied" || turns < len(panel) {
			h.t.Fatalf("the round is not whole:\n%s%s", result.Stderr, result.Stdout)
		}
		h.moot("verify", round.Bundle)
		return round.Bundle
	}
}

// paths returns the path to a peer as ping shows it, and then as status does.
func (h *host) paths(to *host) (paths [2]link.Path) {
	h.t.Helper()
	paths[0] = query[api.Pong](h, "ping", to.name).Path
	for _, peer := range h.status().Peers {
		if peer.Name == to.name {
			paths[1] = peer.Path
		}
	}
	return paths
}

func (h *host) awaitPath(to *host, want link.Path) {
	h.t.Helper()
	eventually(h.t, "the path from "+h.name+" to "+to.name+" to be "+string(want), func() bool {
		return h.paths(to) == [2]link.Path{want, want}
	})
}

func (h *host) awaitRelay(prefix string) {
	h.t.Helper()
	eventually(h.t, h.name+" to connect to "+prefix, func() bool {
		return slices.ContainsFunc(h.status().Relays, func(r federation.RelayStatus) bool {
			return r.Connected && strings.HasPrefix(string(r.URL), prefix)
		})
	})
}

// A warning is what tells one line of a log from a repeat of it.
type warning struct {
	Level   string `json:"level"`
	Message string `json:"msg"`
	Relay   string `json:"relay"`
}

func (h *host) warnings() (all []warning) {
	h.t.Helper()
	for line := range strings.Lines(h.log()) {
		var w warning
		if strings.HasPrefix(line, "{") {
			testkit.Must(h.t, json.Unmarshal([]byte(line), &w))
		}
		if w.Level == "WARN" || w.Level == "ERROR" {
			all = append(all, w)
		}
	}
	return all
}

// wantQuiet fails if a log repeats a warning, or status has one.
func wantQuiet(nodes ...*host) {
	for _, h := range nodes {
		h.t.Helper()
		all := h.warnings()
		for i, w := range all {
			if slices.Contains(all[:i], w) {
				h.t.Errorf("%s repeats the warning %+v", h.name, w)
			}
		}
		if stderr := h.moot("status").Stderr; stderr != "" {
			h.t.Errorf("status on %s warns: %s", h.name, stderr)
		}
	}
}

// wantRefusal runs a command that must be refused with all of the words, and returns its output.
func (h *host) wantRefusal(args []string, words ...string) string {
	h.t.Helper()
	result := h.cli().Run(h.t, args...)
	if result.Code != 1 || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(result.Stderr, w) }) {
		h.t.Fatalf("on %s, moot %s: want a refusal with %q, got %+v", h.name, args[0], words, result)
	}
	return result.Stdout + result.Stderr
}
