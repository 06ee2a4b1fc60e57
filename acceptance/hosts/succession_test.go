//go:build hosts && linux

package hosts

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/node"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/ops/doctor"
)

// clockVariable makes the test binary a node whose clock is off by that duration. Nothing can
// move the built binary's clock: it has no switch for that, and a time namespace leaves the date alone.
const clockVariable = "MOOT_TEST_CLOCK"

func runWithClock(offset string) error {
	by, err := time.ParseDuration(offset)
	if err != nil {
		return err
	}
	return node.Run(context.Background(), node.Options{
		Home: home.Home(os.Getenv("MOOT_HOME")), Version: "test", Log: os.Stderr, Ready: func() { fmt.Println("ready") },
		Now: func() time.Time { return attestation.SystemClock().Add(by) },
	})
}

// upAt starts nodes whose clocks are off.
func upAt(offset time.Duration, hosts ...*host) {
	for _, h := range hosts {
		self, err := os.Executable()
		testkit.Must(h.t, err)
		h.ready("env", clockVariable+"="+offset.String(), self)
	}
}

func kill(hosts ...*host) {
	for _, h := range hosts {
		testkit.Must(h.t, syscall.Kill(h.pid(), syscall.SIGKILL))
		testkit.Eventually(h.t, h.name+" to end", func() bool { return !h.home().Claimed() })
	}
}

func (h *host) approve() {
	h.t.Helper()
	var inbox api.Inbox
	eventually(h.t, "a request to "+h.name, func() bool {
		inbox = query[api.Inbox](h, "inbox")
		return len(inbox.Items) > 0
	})
	h.moot("approve", string(inbox.Items[0].ID))
}

func (h *host) awaitKeepers(want ...string) {
	h.t.Helper()
	eventually(h.t, fmt.Sprint(h.name, " to have the keepers ", want), func() bool {
		return slices.Equal(query[federation.Keeping](h, "keeper", "list").Keepers, want)
	})
}

func (h *host) awaitPing(to string) {
	h.t.Helper()
	eventually(h.t, h.name+" to reach "+to, func() bool { return h.cli().Run(h.t, "ping", to).Code == 0 })
}

// messages returns those of the room design, or none if the node has not heard of it.
func (h *host) messages() (texts []string) {
	log := h.cli().Run(h.t, "room", "log", "design", "--json")
	if log.Code != 0 {
		return nil
	}
	for line := range strings.Lines(log.Stdout) {
		texts = append(texts, clustertest.JSON[mailbox.Entry](h.t, clustertest.Result{Stdout: line}).Text)
	}
	return texts
}

func awaitMessages(want []string, hosts ...*host) {
	for _, h := range hosts {
		h.t.Helper()
		eventually(h.t, fmt.Sprintf("%s to have %q", h.name, want), func() bool { return slices.Equal(h.messages(), want) })
	}
}

// The federation is founded 40 days ago, and looked at again in 40 days. All in between is the built binary.
func TestAFederationOutlivesItsFounder(t *testing.T) {
	const fortyDays = 40 * 24 * time.Hour
	n := newNetwork(t)
	ana, bo, cy := n.server("ana", mootAddress), n.server("bo", relayAddress), n.laptop("cy")
	sleeper, newcomer, thief := n.laptop("dee"), n.laptop("eve"), n.laptop("thief")
	ana.write("moot/config.toml", "name = 'ana'\nlisten = '"+mootAddress+":4433'\n")
	bo.write("moot/config.toml", "name = 'bo'\nlisten = '"+relayAddress+":4433'\n")
	cy.write("moot/config.toml", "name = 'cy'\n")
	sleeper.write("moot/config.toml", "name = 'dee'\n")
	upAt(-fortyDays, ana, bo, cy, sleeper)
	id := ana.status().Federation
	ana.admit(bo, cy, sleeper)
	ana.moot("keeper", "add", "cy")
	ana.moot("keeper", "add", "bo")
	ana.moot("room", "create", "design")
	ana.moot("room", "add", "design", "cy")
	ana.moot("room", "add", "design", "dee")
	ana.moot("room", "standby", "design", "bo")
	bo.approve()
	eventually(t, "the standby", func() bool { return query[mailbox.Room](ana, "room", "show", "design").Standby == "bo" })
	ana.moot("room", "say", "design", "before")
	awaitMessages([]string{"before"}, bo, cy, sleeper)
	cy.awaitRelay("wss://" + relayAddress)
	sleeper.awaitRelay("wss://" + relayAddress)
	kill(ana, bo, cy, sleeper)

	t.Log("the founder is gone, and the other two carry on")
	ana.sh("ip link set wan down")
	testkit.Must(t, os.Rename(string(ana.home()), string(thief.home())))
	bo.up()
	cy.up()
	cy.moot("room", "say", "design", "meanwhile")
	bo.moot("keeper", "remove", "ana")
	cy.approve()
	bo.awaitKeepers("bo", "cy")
	bo.moot("member", "revoke", "ana")
	cy.admit(newcomer.up())
	bo.moot("keeper", "add", "eve")
	bo.moot("room", "adopt", "design")
	bo.moot("room", "add", "design", "eve")
	said := []string{"before", "meanwhile"}
	awaitMessages(said, bo, cy, newcomer)
	cy.offer("echo It holds.")
	newcomer.moot("verify", newcomer.ask("Does it hold?", []*host{cy})(), "--federation", string(id))

	t.Log("a member has slept through both changes, and past its passport's end")
	sleeper.up().awaitKeepers("bo", "cy", "eve")
	sleeper.awaitPing("eve")
	awaitMessages(said, sleeper)
	if relays := sleeper.status().Relays; len(relays) != 1 {
		t.Errorf("want bo's relay, and none on a laptop's loopback; got %+v", relays)
	}

	t.Log("the thief admits an accomplice where nobody can tell the node of its removal, and then goes online")
	accomplice := thief.router.plug("mal", "192.168.1.3")
	thief.router.sh("ip link set wan down")
	thief.moot("up", "--listen", lanAddress+":4433")
	thief.admit(accomplice.up())
	thief.router.sh("ip link set wan up")
	eventually(t, "the accomplice to be refused", func() bool {
		report := clustertest.JSON[doctor.Report](t, accomplice.cli().Run(t, "doctor", "--json"))
		return report.Error != nil && report.Error.Is(federation.ErrOrphan)
	})
	eventually(t, "the old founder to hear of its removal", func() bool { return !thief.status().Root })
	thief.wantRefusal([]string{"invite"}, "removed as a keeper")
	newcomer.moot("room", "say", "design", "after")
	said = append(said, "after")
	awaitMessages(said, bo, cy, sleeper)
	thief.wantRefusal([]string{"ping", "bo"})
	accomplice.wantRefusal([]string{"ping", "bo"})
	if got := thief.messages(); !slices.Equal(got, said[:1]) {
		t.Errorf("the thief has %q", got)
	}
	for _, h := range []*host{bo, cy, sleeper, newcomer} {
		if members := h.moot("member", "list", "--json").Stdout; strings.Contains(members, `"mal"`) || strings.Contains(members, `"ana"`) {
			t.Errorf("%s has the members %s", h.name, members)
		}
	}

	t.Log("40 days on, the passports renew")
	kill(thief, accomplice, bo, cy, sleeper, newcomer)
	upAt(fortyDays, bo, cy, sleeper, newcomer)
	for _, h := range []*host{bo, cy, sleeper, newcomer} {
		eventually(t, h.name+"'s next passport", func() bool { return h.status().PassportExpires.After(time.Now().Add(fortyDays)) })
	}
	sleeper.moot("room", "say", "design", "much later")
	awaitMessages(append(said, "much later"), newcomer)
}
