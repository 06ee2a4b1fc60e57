package agent_test

import (
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestAddRefusesWhatCannotWork(t *testing.T) {
	n := start(t, testkit.Store(t))
	for says, config := range map[string]inquirium.Config{
		"pass --runtime with one of: notes, ": {Runtime: "gpt"},
		"no folder":                           {Runtime: "notes", Notes: "missing", Dir: t.TempDir()},
		"does not use --url":                  {Runtime: "notes", URL: "http://127.0.0.1:1"},
		"needs --model":                       {Runtime: "openai", URL: "http://127.0.0.1:1"},
		"http://":                             {Runtime: "openai", URL: "localhost:1", Model: "m"},
		"password":                            {Runtime: "openai", URL: "http://u:sk-1@127.0.0.1:1", Model: "m"},
		"not its value":                       {Runtime: "openai", URL: "http://127.0.0.1:1", Model: "m", KeyEnv: "sk-1"},
		"not set in the node's":               {Runtime: "openai", URL: "http://127.0.0.1:1", Model: "m", KeyEnv: "UNSET_MODEL_KEY"},
		"needs --command":                     {Runtime: "command", Command: " "},
		"cannot parse":                        {Runtime: "command", Command: "echo 'open"},
		"no program":                          {Runtime: "command", Command: "./missing.sh", Dir: t.TempDir()},
		"a; b\" is not a session":             {Runtime: "command", Command: "cat", Session: "a; b"},
	} {
		_, err := n.Add(t.Context(), agent.Profile{Name: "a", Runtime: config})
		if !refusal.Final(err) {
			t.Fatalf("%+v gave %v", config, err)
		}
		if r := refusal.From("", err); !strings.Contains(r.Message+r.Next, says) || strings.Contains(r.Message, "sk-1") {
			t.Errorf("want %q in %+v", says, r)
		}
	}
	for name, want := range map[agent.Name]error{"": agent.ErrName, "a/b": agent.ErrName, "-a": agent.ErrName, agent.Chair: agent.ErrBuiltIn} {
		_, err := n.Add(t.Context(), fake(name, agent.Budget{}))
		is(t, err, want)
	}
	_, err := n.Add(t.Context(), fake("a", agent.Budget{Day: agent.Amount{Calls: -1}}))
	is(t, err, agent.ErrProfile)
	if list, err := store.Read(n.db, n.List); len(list) != 0 || err != nil {
		t.Errorf("listed %v, %v", list, err)
	}
}

func TestLifecycle(t *testing.T) {
	n := start(t, testkit.Store(t))
	first, changed := n.add(fake("a", agent.Budget{})), fake("a", agent.Budget{Concurrent: 1})
	_, err := n.Add(t.Context(), changed)
	is(t, err, agent.ErrExists)
	again := n.add(fake("a", agent.Budget{}))
	replaced, err := n.Replace(t.Context(), changed)
	if err != nil || again.Participant != first.Participant || replaced.Participant != first.Participant || n.show("a").Profile.Budget.Concurrent != 1 {
		t.Errorf("got %+v, %+v, %v", again, replaced, err)
	}
	n.bind("r", "a", bob)
	is(t, do(n, n.Suspend, "a"), nil)
	is(t, n.available("a", bob), agent.ErrSuspended)
	is(t, n.ask("r", "1", "q"), agent.ErrSuspended)
	is(t, do(n, n.Resume, "a"), nil)
	is(t, n.ask("r", "1", "q"), nil)
	is(t, do(n, n.Stop, "a"), nil)
	is(t, do(n, n.Resume, "a"), agent.ErrStopped)
	is(t, do(n, n.Remove, "a"), nil)
	is(t, n.available("a", ""), agent.ErrUnknown)

	// A new agent of that name has the old one's spend, and nothing else.
	n.add(changed)
	is(t, n.ask("r", "2", "q"), agent.ErrStopped)
	events, err := store.Read(n.db, func(tx *store.Tx) ([]agent.Event, error) { return n.Trace(tx, "a", store.Window{}) })
	if err != nil || len(events) != 0 || n.show("a").Spent.Calls != 1 {
		t.Errorf("got %+v, %v", events, err)
	}
}

func TestTheChairServesOnlyItsOwner(t *testing.T) {
	n := start(t, testkit.Store(t))
	is(t, n.available(agent.Chair, bob), agent.ErrBuiltIn)
	is(t, do(n, n.Remove, agent.Chair), agent.ErrBuiltIn)
	n.bind("r", agent.Chair, "")
	outcome, err := n.invoke(t.Context(), "r", "draft", inquirium.Request{
		Purpose: inquirium.Draft, Material: []inquirium.Material{{Kind: inquirium.Turn, Label: "bob/a, turn 1", Content: []byte("yes")}},
	})
	if err != nil || !strings.HasPrefix(outcome.Text, "> yes\n— bob/a") || outcome.Digest != attestation.DigestOf(outcome.Text) || n.show(agent.Chair).Spent.Tokens != 0 {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestAChildOnlyNarrows(t *testing.T) {
	n := start(t, testkit.Store(t))
	parent := fake("parent", agent.Budget{Day: agent.Amount{Calls: 2}})
	parent.Grants = []agent.Capability{agent.CapInfer, agent.CapTurn}
	n.add(parent)
	n.add(agent.Profile{Name: "child", Parent: "parent"})
	for _, wider := range []agent.Profile{
		{Name: "b", Parent: "parent", Budget: agent.Budget{Day: agent.Amount{Calls: 3}}},
		{Name: "b", Parent: "parent", Grants: []agent.Capability{agent.CapDraft}},
		{Name: "b", Parent: "parent", Runtime: inquirium.Config{Runtime: "fake", Model: "larger"}},
		{Name: "b", Parent: "child"},
		{Name: "parent", Parent: "child"},
		fake("parent", agent.Budget{Day: agent.Amount{Calls: 1}}),
	} {
		_, err := n.Replace(t.Context(), wider)
		is(t, err, agent.ErrWidens)
	}
	n.bind("p", "parent", "")
	n.bind("c", "child", "")
	is(t, n.ask("p", "1", "q"), nil)
	result := n.hang("c", "1")
	is(t, n.ask("c", "2", "q"), agent.ErrBudget)
	is(t, do(n, n.Suspend, "parent"), nil)
	is(t, <-result, agent.ErrSuspended)
	is(t, do(n, n.Remove, "parent"), agent.ErrHasChildren)
	is(t, do(n, n.Stop, "parent"), nil)
	is(t, n.available("child", ""), agent.ErrStopped)
}

func TestAProposalIsInertUntilAdmitted(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{}))
	n.bind("r", "a", bob)
	x, y := attestation.DigestOf("x"), attestation.DigestOf("y")
	propose := func(key string, c agent.Capability, d attestation.Digest) error {
		return n.db.Update(func(tx *store.Tx) error {
			_, err := n.Propose(tx, "r", agent.Proposal{Key: key, Capability: c, Digest: d})
			return err
		})
	}
	decide := func(key string, admit bool) error {
		return n.db.Update(func(tx *store.Tx) error { return n.Decide(tx, agent.EffectOf("r", key), admit) })
	}
	dispatch := func(key string, d attestation.Digest) error {
		return n.db.Update(func(tx *store.Tx) error { return n.Dispatch(tx, agent.EffectOf("r", key), d) })
	}
	is(t, propose("1", agent.CapDraft, x), agent.ErrNotGranted)
	is(t, decide("1", true), agent.ErrUnknownEffect)
	for _, key := range []string{"1", "1", "2", "3"} {
		is(t, propose(key, agent.CapTurn, x), nil)
	}
	is(t, propose("1", agent.CapTurn, y), agent.ErrEffectDiffers)
	is(t, dispatch("1", x), agent.ErrEffectState)

	is(t, decide("1", true), nil)
	is(t, dispatch("1", y), agent.ErrEffectDiffers)
	is(t, dispatch("1", x), nil)
	is(t, dispatch("1", x), nil)
	is(t, decide("1", false), agent.ErrEffectState)

	is(t, decide("2", false), nil)
	is(t, decide("2", true), agent.ErrEffectState)
	is(t, dispatch("2", x), agent.ErrEffectState)

	is(t, decide("3", true), nil)
	is(t, do(n, n.Release, "r"), nil)
	is(t, dispatch("3", x), agent.ErrReleased)
}

func TestTheTraceIsBounded(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{}))
	testkit.Must(t, n.db.Update(func(tx *store.Tx) error {
		for range agent.MaxTrace/2 + 5 {
			testkit.Must(t, n.Suspend(tx, "a"))
			testkit.Must(t, n.Resume(tx, "a"))
		}
		return nil
	}))
	for last, want := range map[int]int{3: 3, 2 * agent.MaxTrace: agent.MaxTrace} {
		events, err := store.Read(n.db, func(tx *store.Tx) ([]agent.Event, error) { return n.Trace(tx, "a", store.Window{Last: last}) })
		if err != nil || len(events) != want || events[want-1].Kind != agent.EventKind(agent.Running) {
			t.Errorf("asked for %d, got %d, %v", last, len(events), err)
		}
	}
}

func TestDisplayNamesAndTagsStayPlain(t *testing.T) {
	n := start(t, testkit.Store(t))
	add := func(display string, tags ...string) error {
		_, err := n.Add(t.Context(), agent.Profile{Name: "a", Display: display, Tags: tags, Runtime: inquirium.Config{Runtime: "external"}})
		return err
	}
	for _, display := range []string{" padded", "two\nlines", "bob/reviewer", "@all", "red\x1b[31m", strings.Repeat("x", 65)} {
		is(t, add(display), agent.ErrProfile)
	}
	is(t, add("", "two words"), agent.ErrProfile)
	testkit.Must(t, add("Zoë the Reviewer", "go", "sql"))
}
