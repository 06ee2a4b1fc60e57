package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

func (n *node) set(p agent.Profile, cleared ...agent.Setting) (agent.Profile, error) {
	a, err := n.Set(n.t.Context(), agent.Change{Profile: p, Clear: cleared}, func(*store.Tx, agent.Profile) error { return nil })
	return a.Profile, err
}

func (n *node) mustSet(want, p agent.Profile, cleared ...agent.Setting) {
	n.t.Helper()
	if got, err := n.set(p, cleared...); err != nil || !reflect.DeepEqual(got, want) {
		n.t.Fatalf("got %+v (%v)\nwant %+v", got, err, want)
	}
}

func TestSetChangesOnlyWhatItNames(t *testing.T) {
	n := start(t, testkit.Store(t))
	folder, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	added := n.add(agent.Profile{
		Name: "a", Instructions: "be brief", Tags: []string{"go"}, Budget: agent.Budget{Day: agent.Amount{Calls: 9, Tokens: 70_000}},
		Runtime: inquirium.Config{Runtime: "harness", Tools: inquirium.Tools{Folder: folder, Allow: []string{"Read"}}},
	})
	n.runsOn("a", "room:1", "")
	before, want := n.show("a"), added.Profile

	want.Budget.Day.Calls, want.Display = 7, "Zo\u00eb"
	n.mustSet(want, agent.Profile{Name: "a", Display: "Zoe\u0308", Budget: agent.Budget{Day: agent.Amount{Calls: 7}}})
	want.Budget.Day.Tokens, want.Tags, want.Runtime.Tools = 5_000_000, nil, inquirium.Tools{}
	n.mustSet(want, agent.Profile{Name: "a"}, "budget.day.tokens", "tags", "runtime.tools.folder", "runtime.tools.allow")
	if after := n.show("a"); after.Participant != added.Participant || after.Spent != before.Spent ||
		len(after.Sessions) != 1 || !reflect.DeepEqual(after.Sessions, before.Sessions) {
		t.Errorf("got %+v after %+v", after, before)
	}

	_, err = n.set(agent.Profile{Name: "a", Instructions: "lost", Runtime: inquirium.Config{Model: "m"}})
	is(t, err, inquirium.ErrConfig)
	_, err = n.set(agent.Profile{Name: "a", Instructions: "lost"}, "instructions")
	is(t, err, agent.ErrProfile)
	want.Runtime = inquirium.Config{Runtime: "fake", Model: "m"}
	n.mustSet(want, agent.Profile{Name: "a", Runtime: want.Runtime})
	if after := n.show("a"); len(after.Sessions) != 0 || after.Spent != before.Spent {
		t.Errorf("on another runtime: %+v", after)
	}

	is(t, do(n, n.Stop, "a"), nil)
	for name, want := range map[agent.Name]error{"a": agent.ErrStopped, "nobody": agent.ErrUnknown, agent.Chair: agent.ErrBuiltIn} {
		_, err := n.set(agent.Profile{Name: name, Instructions: "x"})
		is(t, err, want)
	}
}

func TestChangesAtOnceAllHold(t *testing.T) {
	n := start(t, testkit.Store(t))
	want := n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "command", Command: "true"}}).Profile
	var changes sync.WaitGroup
	for _, p := range []agent.Profile{
		{Runtime: inquirium.Config{Command: "cat"}}, {Runtime: inquirium.Config{Session: "s"}}, {Runtime: inquirium.Config{Env: []string{"E"}}}, {Display: "A"},
	} {
		changes.Go(func() {
			p.Name = "a"
			_, err := n.set(p)
			is(t, err, nil)
		})
	}
	changes.Wait()
	want.Display, want.Runtime = "A", inquirium.Config{Runtime: "command", Command: "cat", Session: "s", Env: []string{"E"}}
	n.mustSet(want, agent.Profile{Name: "a"})
}

func TestAChangeElsewhereLeavesACommandAsItIs(t *testing.T) {
	n, dir := start(t, testkit.Store(t)), t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "out.txt"), nil, 0o600))
	want := n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "command", Command: "tee out.txt"}}).Profile
	want.Runtime.Session = "s"
	n.mustSet(want, agent.Profile{Name: "a", Runtime: inquirium.Config{Session: "s", Dir: dir}})
}

func TestChildrenFollowTheirParent(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{}))
	n.add(agent.Profile{Name: "kid", Parent: "a", Budget: agent.Budget{Round: agent.Amount{Calls: 2}}})
	budget := agent.Budget{Day: agent.Amount{Calls: 5}, Round: agent.Amount{Calls: 40}, ReplyTokens: 900}
	_, err := n.set(agent.Profile{Name: "a", Runtime: inquirium.Config{Model: "m"}, Budget: budget})
	testkit.Must(t, err)
	if kid := n.show("kid").Profile; kid.Runtime.Model != "m" || kid.Budget.Day.Calls != 5 || kid.Budget.Round.Calls != 2 || kid.Budget.ReplyTokens != 900 {
		t.Errorf("got %+v", kid)
	}
	_, wider := n.set(agent.Profile{Name: "kid", Budget: agent.Budget{ReplyTokens: 901}})
	_, narrower := n.set(agent.Profile{Name: "a", Runtime: inquirium.Config{Model: "other"}, Grants: []agent.Capability{agent.CapInfer}})
	if !errors.Is(wider, agent.ErrWidens) || !errors.Is(narrower, agent.ErrWidens) || n.show("kid").Profile.Runtime.Model != "m" {
		t.Errorf("got %v and %v", wider, narrower)
	}
}
