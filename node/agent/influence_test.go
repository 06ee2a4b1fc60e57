package agent_test

import (
	"fmt"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

func TestAHarnessThatCannotAskHasToolsForTheOwnerAlone(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "unasking", Tools: inquirium.Tools{
		Folder: t.TempDir(), Allow: []string{"shell", "patch"}, Approval: inquirium.FullAccess,
	}}})
	// A turn says which tools it has and whether it resumed, and tries to read eve's words.
	turn := func(origin agent.Origin, want string, wantReading error) {
		t.Helper()
		outcome, err := n.Do(testkit.Context(t), agent.Job{Origin: origin, Task: agent.MailTurn{Agent: "a", Room: "r", Write: func(r agent.Reader) (inquirium.Request, agent.Place) {
			is(t, n.db.Update(func(tx *store.Tx) error { return r.Heard.Add(tx, agent.FromPeer(eve)) }), wantReading)
			return inquirium.Request{Question: "which tools"}, agent.Place{}
		}}})
		testkit.Must(t, err)
		equal(t, outcome.Text, want)
	}
	turn(agent.FromOwner(), "[shell patch] false", agent.ErrCannotAsk)
	turn(agent.FromOwner(), "[shell patch] true", agent.ErrCannotAsk)
	turn(agent.FromPeer(bob), "[patch] false", nil)
	n.restart()
	turn(agent.FromOwner(), "[patch] true", nil)
	testkit.Must(t, n.rebind("a", agent.Rebinding{Room: "r"}))
	turn(agent.FromOwner(), "[shell patch] false", agent.ErrCannotAsk)
}

func TestWhichToolsGoUnasked(t *testing.T) {
	want := map[string]string{"claude-code": "[]", "codex": "[shell apply_patch]", "gemini": "[shell apply_patch]", "acp": "[shell]"}
	for _, d := range runtimes.All() {
		if d.Unasked != nil {
			equal(t, fmt.Sprint(d.Unasked(inquirium.Config{Adapter: "codex", Tools: inquirium.Tools{Allow: []string{"shell", "apply_patch"}}})), want[d.Name])
			delete(want, d.Name)
		}
	}
	equal(t, len(want), 0)
}

func TestTheOwnersSessionStaysInfluencedUntilARebind(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "external"}})
	alone := func(read ...agent.Origin) bool {
		heard, err := store.Read(n.db, func(tx *store.Tx) (*agent.Influence, error) { return n.Outside(tx, "a") })
		testkit.Must(t, err)
		testkit.Must(t, n.db.Update(func(tx *store.Tx) error { return heard.Add(tx, read...) }))
		return heard.Origin().OwnerAlone()
	}
	equal(t, alone(agent.FromOwner()), true)
	equal(t, alone(agent.FromPeer(bob)), false)
	n.restart()
	equal(t, alone(), false)
	testkit.Must(t, n.rebind("a", agent.Rebinding{}))
	equal(t, alone(), true)
}

func TestACommandRemembersARoomUntilARebind(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(echo("a"))
	alone := func(room attestation.RoomID, origin agent.Origin, read ...agent.Origin) (alone bool) {
		t.Helper()
		_, err := n.Do(testkit.Context(t), agent.Job{Origin: origin, Task: agent.MailTurn{Agent: "a", Room: room, Write: func(r agent.Reader) (inquirium.Request, agent.Place) {
			alone = r.Heard.Origin().OwnerAlone()
			is(t, n.db.Update(func(tx *store.Tx) error { return r.Heard.Add(tx, read...) }), nil)
			return inquirium.Request{}, agent.Place{}
		}}})
		testkit.Must(t, err)
		return alone
	}
	equal(t, alone("written", agent.FromPeer(bob)), false)
	equal(t, alone("read", agent.FromOwner(), agent.FromPeer(eve)), true)
	n.restart()
	equal(t, alone("written", agent.FromOwner()), false)
	equal(t, alone("other", agent.FromOwner()), true)
	testkit.Must(t, n.rebind("a", agent.Rebinding{Room: "written"}))
	equal(t, alone("written", agent.FromOwner()), true)
	equal(t, alone("read", agent.FromOwner()), false)
}

func TestAScreenThatAPeerTypedOnTakesUnaskedToolsAway(t *testing.T) {
	n := start(t, testkit.Store(t))
	w := n.watcher(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "unasking", Tools: inquirium.Tools{
		Folder: t.TempDir(), Allow: []string{"shell", "patch"}, Approval: inquirium.FullAccess,
	}}})
	for want, origin := range map[string]agent.Origin{"[shell patch] false": agent.FromOwner(), "[patch] false": agent.FromPeer(bob)} {
		w.view.Origin = origin
		got, err := w.look("which tools")
		testkit.Must(t, err)
		equal(t, got, want)
	}
}
