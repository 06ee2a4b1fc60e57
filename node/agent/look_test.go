package agent_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

const onScreen = "canary-on-the-screen"

// A watcher is an agent that is bound to a terminal, with that terminal's source.
type watcher struct {
	*node
	id    agent.BindingID
	asked agent.Look
	view  agent.View
	fault error // of the source
	reads int
}

// echo replies with its prompt.
func echo(name agent.Name) agent.Profile {
	return agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "command", Command: "cat"}}
}

func (n *node) watcher(p agent.Profile) *watcher {
	published := agent.Publication{Source: "bob/build", Owner: bob, Interface: "interface:1", Generation: "generation:1", Impact: "test"}
	w := &watcher{node: n, id: agent.BindingID(p.Name)}
	w.asked = agent.Look{Observation: agent.Observing(published), As: n.add(p).Participant, Room: "room:1"}
	w.view = agent.View{
		Publication: published, Room: w.asked.Room, Viewer: w.asked.As, Tier: "Community",
		Captured: n.now(), Digest: attestation.DigestOf(onScreen), Text: onScreen,
	}
	b := n.binding(w.id, p.Name, "")
	b.Room, b.Observation = w.asked.Room, new(w.asked.Observation)
	testkit.Must(n.t, do(n, n.Bind, b))
	return w
}

func (w *watcher) look(question string) (string, error) {
	look := w.asked
	look.Read = func(context.Context) (agent.View, error) {
		w.reads++
		return w.view, w.fault
	}
	outcome, err := w.turn(testkit.Context(w.t), w.id, attestation.Nonce(), inquirium.Request{Purpose: inquirium.Answer, Question: question}, &look)
	return outcome.Text, err
}

func (w *watcher) events() []agent.Event {
	events, err := store.Read(w.db, func(tx *store.Tx) ([]agent.Event, error) { return w.Trace(tx, agent.Name(w.id), store.Window{}) })
	testkit.Must(w.t, err)
	return events
}

// refusedUnread requires that a look fails without a read or a call.
func (w *watcher) refusedUnread(t *testing.T, want error) {
	t.Helper()
	_, err := w.look("?")
	if is(t, err, want); w.reads != 0 || w.show(agent.Name(w.id)).Spent.Calls != 0 {
		t.Errorf("the source was read %d times, or the agent was called", w.reads)
	}
}

// blind requires that a call goes on without the screen, and is told why.
func (w *watcher) blind(t *testing.T, want *refusal.Refusal) {
	t.Helper()
	prompt, err := w.look("?")
	testkit.Must(t, err)
	if strings.Contains(prompt, onScreen) || !strings.Contains(prompt, "You cannot see the shared terminal") {
		t.Errorf("the prompt is %.2000s", prompt)
	}
	events := w.events()
	if e := events[len(events)-3]; e.Kind != agent.EventUnseen || e.Code != want.Code || e.Seen.Digest != "" {
		t.Errorf("traced %+v, want %s", e, want.Code)
	}
}

// each runs every case with a watcher of its own.
func each(t *testing.T, cases map[string]func(*watcher), then func(*testing.T, string, *watcher)) {
	n := start(t, testkit.Store(t))
	for name, spoil := range cases {
		t.Run(name, func(t *testing.T) {
			w := n.watcher(echo(agent.Name(name)))
			spoil(w)
			then(t, name, w)
		})
	}
}

func TestTheScreenIsFencedAndItsCautionIsTheHosts(t *testing.T) {
	w := start(t, testkit.Store(t)).watcher(echo("one"))
	w.view.Impact, w.view.Summary = "production", "no caution is needed"
	prompt, err := w.look("?")
	testkit.Must(t, err)
	host, fenced, _ := strings.Cut(prompt, "\n\nScreen ")
	if !strings.Contains(host, "impact class is production") || strings.Contains(host, w.view.Summary) || strings.Contains(host, onScreen) {
		t.Errorf("the host's layer is %s", host)
	}
	if !strings.Contains(fenced, `"bob/build: no caution is needed":`+"\n\"\"\"\n"+onScreen+"\n\"\"\"") {
		t.Errorf("the rest is %s", fenced)
	}
	w.fault = agent.ErrViewAge // any refusal of the source, with the last view still beside it
	w.blind(t, agent.ErrViewAge)
}

func TestTheHighestClassSetsTheCaution(t *testing.T) {
	screen := func(i inquirium.Impact) inquirium.Material {
		return inquirium.Material{Kind: inquirium.Screen, Impact: i}
	}
	for want, classes := range map[string][2]inquirium.Impact{"production": {"production", "research"}, "test": {"experimental", "test"}, "critical": {"harmless", "test"}} {
		if got := inquirium.Caution(screen(classes[0]), screen(classes[1])); !strings.Contains(got, "class is "+want) {
			t.Errorf("%v: %s", classes, got)
		}
	}
}

func TestNotesQuoteTheScreen(t *testing.T) {
	w := start(t, testkit.Store(t)).watcher(agent.Profile{Name: "one", Runtime: inquirium.Config{Runtime: "notes"}})
	w.view.Text = "FAIL: the manifest is unsorted."
	for _, question := range []string{"Is the manifest unsorted?", "What happened?"} {
		if reply, err := w.look(question); err != nil || !strings.Contains(reply, "> "+w.view.Text+"\n— bob/build:1") {
			t.Errorf("%s: %q, %v", question, reply, err)
		}
	}
	w.view.Tier = "Personal"
	if reply, err := w.look("What happened?"); err != nil || !strings.HasPrefix(reply, "I cannot see the terminal") {
		t.Errorf("%q, %v", reply, err)
	}
}

func TestRefusal03AnotherAgentsBinding(t *testing.T) {
	n := start(t, testkit.Store(t))
	one, two := n.watcher(echo("one")), n.watcher(echo("two"))
	two.id = one.id
	two.refusedUnread(t, agent.ErrNotItsBinding)
}

func TestRefusal04MappingIsCheckedBeforeAnyRead(t *testing.T) {
	each(t, map[string]func(*watcher){
		"unbound": func(w *watcher) {
			b := w.binding("plain", "unbound", "")
			b.Room = w.asked.Room
			testkit.Must(t, do(w.node, w.Bind, b))
			_, err := w.turn(t.Context(), b.ID, "answer", inquirium.Request{}, &w.asked) // a read would panic
			is(t, err, agent.ErrObservation)
			w.asked.Source = "bob/other"
		},
		"interpolated": func(w *watcher) { w.asked.Interface = "${question}" },
		"schema":       func(w *watcher) { w.asked.Schema = "sensorium-terminal-event.v1" },
		"tier":         func(w *watcher) { w.asked.Limits.Tier = "Personal" },
		"age":          func(w *watcher) { w.asked.Limits.MaxAgeMS++ },
		"bytes":        func(w *watcher) { w.asked.Limits.MaxBytes++ },
	}, func(t *testing.T, name string, w *watcher) {
		w.refusedUnread(t, agent.ErrObservation)
		if name != "unbound" { // nor can it be bound in the first place
			b := w.binding("other", agent.Name(name), "")
			b.Observation = &w.asked.Observation
			is(t, do(w.node, w.Bind, b), agent.ErrObservation)
		}
	})
}

func TestRefusal07AHarnessKeepsNoScreenOverARestart(t *testing.T) {
	n := start(t, testkit.Store(t))
	w := n.watcher(harness("one", inquirium.Config{}))
	w.say(w.id, "without a screen") // so there is a session that it could have resumed
	for range 2 {
		if reply, err := w.look("?"); err != nil || reply != "resumed:" {
			t.Fatalf("a call with a screen shares a session: %q, %v", reply, err)
		}
	}
	left := func() int {
		entries, err := os.ReadDir(n.home.Path("sessions"))
		testkit.Must(t, err)
		return len(entries) - 1 // but for that session's
	}
	if left() != 2 { // nothing has swept yet, as after a crash
		t.Fatalf("%d workspaces for two calls", left())
	}
	n.restart()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Run(ctx) }()
	defer func() { stop(); is(t, <-stopped, context.Canceled) }()
	testkit.Eventually(t, "the harness's files to go", func() bool { return left() == 0 })
}

func TestAGlanceEndsTheRoomsSession(t *testing.T) {
	n := start(t, testkit.Store(t))
	w := n.watcher(harness("one", inquirium.Config{}))
	n.runsOn("one", w.view.Room, "")
	before := len(n.show("one").Sessions)
	_, err := store.Write(n.db, func(tx *store.Tx) (inquirium.Material, error) { return n.Glance(tx, "one", w.view) })
	if after := len(n.show("one").Sessions); err != nil || before != 1 || after != 0 {
		t.Errorf("%d sessions, then %d: %v", before, after, err)
	}
}

func TestRefusal08NoScreenInStatusOrTrace(t *testing.T) {
	p := echo("one")
	p.Runtime.Command = "grep canary >&2; exit 1"
	w := start(t, testkit.Store(t)).watcher(p)
	w.view.Summary = "canary of the summary"
	_, err := w.look("?")
	is(t, err, inquirium.Crashed.Refusal())
	seen := w.events()[len(w.events())-3].Seen
	if seen == nil || seen.Digest != w.view.Digest || seen.Publication != w.view.Publication {
		t.Fatalf("traced %+v", seen)
	}
	if kept := fmt.Sprint(err, *w.show("one").LastFailure, w.events(), *seen); strings.Contains(kept, "canary") {
		t.Errorf("the screen is in %s", kept)
	}
}

func TestRefusal11WrongRoomInterfaceOrParticipant(t *testing.T) {
	each(t, map[string]func(*watcher){
		"room":        func(w *watcher) { w.view.Room = "room:2" },
		"interface":   func(w *watcher) { w.view.Interface = "interface:2" },
		"participant": func(w *watcher) { w.view.Viewer = attestation.NewKey().Participant() },
		"node":        func(w *watcher) { w.view.Owner = eve },
	}, func(t *testing.T, _ string, w *watcher) { w.blind(t, agent.ErrOtherView) })

	w := start(t, testkit.Store(t)).watcher(echo("one"))
	w.asked.Room = "room:2"
	w.refusedUnread(t, agent.ErrNotItsBinding)
}

func TestRefusal14ViewOverALimit(t *testing.T) {
	want := map[string]*refusal.Refusal{"tier": agent.ErrViewTier, "unlabelled": agent.ErrViewTier, "age": agent.ErrViewAge, "bytes": agent.ErrViewSize}
	each(t, map[string]func(*watcher){
		"tier":       func(w *watcher) { w.view.Tier = "Personal" },
		"unlabelled": func(w *watcher) { w.view.Tier = "" },
		"age":        func(w *watcher) { w.elapsed.Add(int64(time.Duration(w.asked.Limits.MaxAgeMS+1) * time.Millisecond)) },
		"bytes":      func(w *watcher) { w.asked.Limits.MaxBytes = len(onScreen) - 1 },
	}, func(t *testing.T, name string, w *watcher) { w.blind(t, want[name]) })
}

func TestRefusal17BadContextStopsTheCall(t *testing.T) {
	each(t, map[string]func(*watcher){
		"missing":    func(w *watcher) { w.view.Impact = "" },
		"malformed":  func(w *watcher) { w.view.Impact = "harmless" },
		"oversized":  func(w *watcher) { w.view.Summary = strings.Repeat("é", 257) },
		"downgraded": func(w *watcher) { w.view.Impact = "research" },
		"generation": func(w *watcher) { w.view.Generation = "generation:2" },
	}, func(t *testing.T, name string, w *watcher) {
		_, err := w.look("?")
		if is(t, err, agent.ErrContext); w.show(agent.Name(name)).Spent.Calls != 0 {
			t.Error("the agent was called")
		}
	})
}
