package sensorium

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/room"
)

// A world is a federation in which ana hosts the room "team" with everyone in
// it. The terminals are bob's, who is not its authority.
type world struct {
	*fedtest.Cluster
	t            *testing.T
	ctx          context.Context
	team         attestation.RoomID
	ana, bob, cy *host
}

type host struct {
	*Service
	node   *fedtest.Node
	agents *agent.Service
	mail   *mailbox.Parts
}

func newWorld(t *testing.T, relays int) *world {
	hosts := map[string]*host{}
	setup := func(n *fedtest.Node) func(context.Context) error {
		agents, err := agent.New(agent.Options{DB: n.DB, Runtimes: runtimes.All(), Home: home.Home(t.TempDir()), Now: n.Clock.Now, Log: n.Log})
		testkit.Must(t, err)
		rooms := room.New(room.Options{DB: n.DB, Link: n.Link, Relays: n.Relays, Directory: n.Directory, Identity: n.Identity, Now: n.Clock.Now, Log: n.Log})
		mail := mailbox.New(mailbox.Options{
			DB: n.DB, Identity: n.Identity, Link: n.Link, Directory: n.Directory, Rooms: rooms, Agents: agents,
			Inbox: approval.New(n.Clock.Now), Quota: config.Default().Mail, Now: n.Clock.Now,
		})
		s := New(Options{DB: n.DB, Identity: n.Identity, Link: n.Link, Directory: n.Directory, Rooms: rooms, Standing: mail.Rooms, Inbox: approval.New(n.Clock.Now), Now: n.Clock.Now})
		hosts[n.Name] = &host{s, n, agents, mail}
		return func(ctx context.Context) error {
			var parts errgroup.Group
			for _, run := range []func(context.Context) error{rooms.Run, mail.Run, s.Run} {
				parts.Go(func() error { return run(ctx) })
			}
			return parts.Wait()
		}
	}
	w := &world{t: t, ctx: t.Context()}
	w.Cluster = fedtest.Start(t, fedtest.Options{Relays: relays, Outbound: true, Setup: setup}, "ana", "bob", "cy")
	w.ana, w.bob, w.cy = hosts["ana"], hosts["bob"], hosts["cy"]
	team, err := w.ana.mail.Admin.Create(w.ctx, mailbox.NewRoom{Name: "team"})
	testkit.Must(t, err)
	w.team = team.ID
	w.add(w.bob)
	w.add(w.cy)
	return w
}

func (w *world) add(h *host) {
	w.t.Helper()
	_, err := w.ana.mail.Admin.Add(w.ctx, w.team, h.node.Name)
	testkit.Must(w.t, err)
	testkit.Eventually(w.t, h.node.Name+" is in the room", func() bool {
		r, _ := store.Read(h.o.DB, func(tx *store.Tx) (mailbox.Room, error) { return h.mail.Rooms.Room(tx, w.team) })
		return slices.Contains(r.Members, h.node.Name) && h.o.Rooms.Status(w.team).Live
	})
}

// addAgent puts an agent in the room, and returns who it looks as.
func (w *world) addAgent(h *host, name agent.Name) attestation.ParticipantID {
	w.t.Helper()
	_, err := h.agents.Add(w.ctx, agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "external"}})
	testkit.Must(w.t, err)
	_, err = h.mail.Admin.Add(w.ctx, w.team, string(name))
	testkit.Must(w.t, err)
	a, err := store.Read(h.o.DB, func(tx *store.Tx) (agent.Agent, error) { return h.agents.Get(tx, name) })
	testkit.Must(w.t, err)
	return a.Participant
}

// A shared is one of bob's terminals, which shows what is typed into it.
type shared struct {
	*world
	t    *testing.T
	name string
}

func (w *world) share(t *testing.T, name string, viewers ...string) shared {
	t.Helper()
	_, err := w.bob.Share(w.ctx, NewTerminal{Name: name, Room: "team", Command: []string{"/bin/cat"}, Dir: "/", Impact: Test})
	testkit.Must(t, err)
	s := shared{w, t, name}
	for _, member := range viewers {
		s.grant(NewGrant{Member: member})
	}
	return s
}

func (s shared) must(view Terminal, err error) Terminal {
	s.t.Helper()
	testkit.Must(s.t, err)
	return view
}

func (s shared) grant(n NewGrant) Terminal {
	s.t.Helper()
	return s.must(s.bob.Grant(s.ctx, s.name, n))
}

func (s shared) write(text string) {
	s.t.Helper()
	source, err := s.bob.Source(s.name)
	testkit.Must(s.t, err)
	testkit.Must(s.t, source.Write(s.ctx, []byte(text+" ")))
	testkit.Eventually(s.t, "the echo", func() bool { return shows(source.Screen().Text(), text) })
}

func shows(rows []string, text string) bool { return strings.Contains(strings.Join(rows, "\n"), text) }

func (s shared) look(as attestation.ParticipantID) Look {
	return Look{Terminal: "bob/" + s.name, As: as}
}

func (s shared) reads(h *host, as attestation.ParticipantID, text string) Sight {
	s.t.Helper()
	sight, err := h.Read(s.ctx, s.look(as))
	if err != nil || !shows(sight.Rows, text) {
		s.t.Fatalf("%s reads %q, %v; want %q", h.node.Name, sight.Rows, err, text)
	}
	return sight
}

func (s shared) refused(h *host, as attestation.ParticipantID, want error) {
	s.t.Helper()
	if sight, err := h.Read(s.ctx, s.look(as)); !errors.Is(err, want) {
		s.t.Fatalf("%s reads %q, %v; want %v", h.node.Name, sight.Rows, err, want)
	}
}

// An eye is a running Watch.
type eye struct {
	t   *testing.T
	mu  sync.Mutex
	now []string
	all []string
	err error // what it was last told, or ended with
}

func (s shared) watch(h *host, as attestation.ParticipantID) *eye {
	e := &eye{t: s.t}
	note := func(sight Sight, err error) error {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.now, e.all, e.err = sight.Rows, append(e.all, sight.Rows...), err
		return nil
	}
	var watching sync.WaitGroup
	watching.Go(func() { _ = note(Sight{}, h.Watch(s.t.Context(), s.look(as), note)) })
	s.t.Cleanup(watching.Wait)
	return e
}

func (e *eye) await(what string, holds func() bool) {
	e.t.Helper()
	testkit.Eventually(e.t, what, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return holds()
	})
}

func (e *eye) sees(text string) {
	e.t.Helper()
	e.await("a watcher sees "+text, func() bool { return shows(e.now, text) })
}

func (e *eye) told(want error) {
	e.t.Helper()
	e.await("a watcher is told "+want.Error(), func() bool { return errors.Is(e.err, want) })
}

func (e *eye) neverSaw(text string) {
	e.t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if shows(e.all, text) {
		e.t.Errorf("a watcher saw %q", text)
	}
}
