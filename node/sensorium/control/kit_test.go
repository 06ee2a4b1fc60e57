package control

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/inquirium/runtimes"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/node/sensorium"
	"moot/node/sensorium/record"
)

// A world is ana, who has the terminals, with bob and cy in her room.
type world struct {
	ana, bob, cy *member
	team         mailbox.Room
}

type member struct {
	*Service
	*fedtest.Node
	terminals *sensorium.Service
	mail      *mailbox.Parts
	agents    *agent.Service
}

func newWorld(t *testing.T, path link.Path) world {
	members := map[string]*member{}
	o := fedtest.Options{Setup: func(n *fedtest.Node) func(context.Context) error {
		m, now := &member{Node: n}, n.Clock.Now
		var err error
		m.agents, err = agent.New(agent.Options{DB: n.DB, Runtimes: runtimes.All(), Home: home.Home(t.TempDir()), Now: now, Log: n.Log})
		testkit.Must(t, err)
		rooms := room.New(room.Options{DB: n.DB, Link: n.Link, Relays: n.Relays, Directory: n.Directory, Identity: n.Identity, Now: now, Log: n.Log})
		m.mail = mailbox.New(mailbox.Options{
			DB: n.DB, Identity: n.Identity, Link: n.Link, Directory: n.Directory, Rooms: rooms, Agents: m.agents,
			Inbox: approval.New(now), Quota: config.Default().Mail, Now: now,
		})
		m.terminals = sensorium.New(sensorium.Options{DB: n.DB, Identity: n.Identity, Link: n.Link, Directory: n.Directory, Rooms: rooms, Standing: m.mail.Rooms, Inbox: approval.New(now), Now: now})
		m.Service = New(Options{Link: n.Link, Terminals: m.terminals, Hub: n.DB.Hub, Person: n.Identity.Owner.Participant(), Now: now})
		members[n.Name] = m
		return func(ctx context.Context) error {
			var parts errgroup.Group
			for _, run := range []func(context.Context) error{rooms.Run, m.mail.Run, m.terminals.Run, m.Run} {
				parts.Go(func() error { return run(ctx) })
			}
			return parts.Wait()
		}
	}}
	if path == link.PathRelay {
		o.Relays, o.Outbound = 1, true
	}
	fedtest.Start(t, o, "ana", "bob", "cy")
	w := world{ana: members["ana"], bob: members["bob"], cy: members["cy"]}
	var err error
	w.team, err = w.ana.mail.Admin.Create(t.Context(), mailbox.NewRoom{Name: "team"})
	testkit.Must(t, err)
	for _, m := range []*member{w.bob, w.cy} {
		w.add(t, m)
		testkit.Eventually(t, "the path is "+string(path), func() bool {
			_, err := m.Link.Ping(t.Context(), w.ana.Node.Node)
			return err == nil && m.Link.Peer(w.ana.Node.Node).Path == path
		})
	}
	return w
}

func (w world) add(t *testing.T, m *member) {
	_, err := w.ana.mail.Admin.Add(t.Context(), w.team.ID, m.Name)
	testkit.Must(t, err)
	testkit.Eventually(t, m.Name+" is in the room", func() bool {
		r, _ := store.Read(m.DB, func(tx *store.Tx) (mailbox.Room, error) { return m.mail.Rooms.Room(tx, w.team.ID) })
		return slices.Contains(r.Members, m.Name)
	})
}

// A scene is one of ana's terminals, in raw mode, which bob may control.
type scene struct {
	world
	t                 *testing.T
	ctx               context.Context
	name, full, typed string
}

const recorder = "exec cat >typed"

func (w world) share(t *testing.T, script string) scene {
	t.Helper()
	dir := t.TempDir()
	s := scene{world: w, t: t, ctx: testkit.Context(t), name: string(record.NewClaimID())[len(claimPrefix):], typed: filepath.Join(dir, "typed")}
	s.full = "ana/" + s.name
	s.must(w.ana.terminals.Share(s.ctx, sensorium.NewTerminal{
		Name: s.name, Room: "team", Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")},
		Command: []string{"/bin/sh", "-c", "stty raw -echo; echo ready; " + script},
	}))
	s.shows("ready")
	s.grant("bob", true)
	return s
}

func (s scene) must(_ any, err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

func (s scene) refused(want error) func(any, error) {
	return func(_ any, err error) {
		s.t.Helper()
		if !errors.Is(err, want) {
			s.t.Fatalf("got %v, want %v", err, want)
		}
	}
}

func (s scene) shows(text string) {
	s.t.Helper()
	source, err := s.ana.terminals.Source(s.name)
	testkit.Must(s.t, err)
	testkit.Eventually(s.t, text+" on the screen", func() bool { return strings.Contains(strings.Join(source.Screen().Text(), "\n"), text) })
}

func (s scene) grant(member string, control bool) {
	s.t.Helper()
	s.must(s.ana.terminals.Grant(s.ctx, s.name, sensorium.NewGrant{Member: member, Control: control}))
}

func (s scene) claim(m *member) Hold {
	s.t.Helper()
	hold, err := m.Claim(s.ctx, s.full, Claim{})
	testkit.Must(s.t, err)
	return hold
}

func (s scene) press(m *member, hold Hold, keys string) (Receipt, error) {
	return m.Type(s.ctx, s.full, Input{Lease: hold.Lease, Keys: []byte(keys)})
}

// got checks all that the program has read, up to a mark that ana types now.
func (s scene) got(want string) {
	s.t.Helper()
	source, err := s.ana.terminals.Source(s.name)
	testkit.Must(s.t, err)
	testkit.Must(s.t, source.Write(s.ctx, []byte("$")))
	var typed []byte
	testkit.Eventually(s.t, "the mark", func() bool {
		typed, _ = os.ReadFile(s.typed)
		return strings.HasSuffix(string(typed), "$")
	})
	if string(typed) != want+"$" {
		s.t.Fatalf("the program read %.80q, want %.80q", typed[:len(typed)-1], want)
	}
}

func (s scene) holder(want string) {
	s.t.Helper()
	testkit.Eventually(s.t, "the holder is "+want, func() bool {
		t, err := s.ana.terminals.Get(s.name)
		return err == nil && t.Holder == want
	})
}

// desk waits for a state of the owner's side.
func (s scene) desk(what string, holds func(*desk) bool) {
	s.t.Helper()
	testkit.Eventually(s.t, what, func() bool {
		s.ana.mu.Lock()
		defer s.ana.mu.Unlock()
		return holds(s.ana.desk(s.name))
	})
}

// request is the input that m's node would send, had it this lease.
func (s scene) request(m *member, hold Hold, sequence uint64, keys string) record.InvokeRequest {
	s.t.Helper()
	target, err := m.look(s.ctx, s.full)
	testkit.Must(s.t, err)
	req, err := m.invocation(&remote{target: target, lease: record.Lease{ID: hold.Lease, Epoch: hold.Epoch}, sequence: sequence}, Input{Keys: []byte(keys)})
	testkit.Must(s.t, err)
	return req
}

func (s scene) deliver(m *member, req record.InvokeRequest) (Receipt, error) {
	return link.Call(s.ctx, m.Link, s.ana.Node.Node, invokeRoute, req)
}

// later moves ana's clock on for the rest of the test.
func (s scene) later(d time.Duration) {
	s.ana.Clock.Advance(d)
	s.t.Cleanup(func() { s.ana.Clock.Advance(-d) })
}

func (s scene) valid(r record.Named) []byte {
	s.t.Helper()
	raw, err := json.Marshal(r)
	testkit.Must(s.t, err)
	upstream.Validate(s.t, r.SchemaName(), raw)
	return raw
}
