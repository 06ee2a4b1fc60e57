package mailbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/search"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
	"moot/node/permit/approval"
	"moot/node/room"
)

// alone returns the service of a node with no peers, and a room there with the
// agents one and two. Nothing runs in the background.
func alone(t testing.TB) (*Parts, attestation.RoomID) {
	t.Helper()
	dir, identity, now, log := home.Home(t.TempDir()), attestation.NewIdentity(), attestation.SystemClock, slog.New(slog.DiscardHandler)
	db, err := store.Open(dir.Path("store"))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, db.Close()) })
	agents, err := agent.New(agent.Options{DB: db, Runtimes: runtimes.All(), Home: dir, Now: now, Log: log})
	testkit.Must(t, err)
	f, err := federation.New(federation.Options{DB: db, Identity: identity, Name: "ana"})
	testkit.Must(t, err)
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = f.Run(ended) // only to release what New took
	})
	s := New(Options{
		DB: db, Identity: identity, Link: f.Link, Directory: f.Directory, Agents: agents, Inbox: approval.New(now), Quota: config.Default().Mail, Now: now,
		Rooms: room.New(room.Options{DB: db, Link: f.Link, Relays: f.Relays, Directory: f.Directory, Identity: identity, Now: now, Log: log}),
	})
	id := attestation.NewRoomID(identity.Owner.Participant())
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		return s.host.applyOrder(tx, s.self, order{Room: id, Op: opCreate, Name: "team", Hops: new(DefaultHops)})
	}))
	for _, name := range []agent.Name{"one", "two"} {
		_, err := agents.Add(t.Context(), agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "external"}})
		testkit.Must(t, err)
		_, err = s.Admin.Add(t.Context(), id, string(name))
		testkit.Must(t, err)
	}
	return s, id
}

func TestAnAnswerSurvivesAnUnknownName(t *testing.T) {
	s, id := alone(t)
	question, err := s.Sender.Send(t.Context(), id, Letter{Text: "@one draft it"})
	testkit.Must(t, err)
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error {
		open, err := s.Mailboxes.Items(tx, "one", ItemQuery{State: Pending})
		testkit.Must(t, err)
		answer, err := s.Sender.Post(tx, id, Letter{As: "one", Text: "@two @nobody look"}, &open[0])
		testkit.Must(t, err)
		if r := answer.Receipts; len(r) != 2 || r[0].State != Pending || r[1].Member != "nobody" || r[1].State != Dropped {
			t.Errorf("the answer's receipts are %+v", r)
		}
		testkit.Must(t, errors.Join(s.Mailboxes.Mark(tx, open[0].ID, Delivered, "", ""), s.Mailboxes.Mark(tx, open[0].ID, Failed, "", "too late")))
		if r, _ := s.Mailboxes.Receipts(tx, question.Message); r[0].State != Delivered {
			t.Errorf("the question's receipts are %+v", r)
		}
		if lanes, _ := s.Mailboxes.Lanes(tx); len(lanes) != 1 {
			t.Errorf("lanes: %+v", lanes)
		}
		if open, err = s.Mailboxes.Items(tx, "two", ItemQuery{State: Pending}); len(open) != 1 || open[0].Agent != "two" || open[0].Hops != 1 {
			t.Errorf("open: %+v", open)
		}
		return err
	}))
}

func TestAMemberLeavesMoreMailThanATransactionHolds(t *testing.T) {
	s, id := alone(t)
	var last Sent
	for range 30 {
		testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				last, err = s.Sender.Post(tx, id, Letter{Text: "old", To: []string{"one"}}, nil)
			}
			return err
		}))
	}
	_, errRemove := s.Admin.Remove(t.Context(), id, "one")
	_, errAdd := s.Admin.Add(t.Context(), id, "one")
	_, errSend := s.Sender.Send(t.Context(), id, Letter{Text: "new", To: []string{"one"}})
	testkit.Must(t, errors.Join(errRemove, errAdd, errSend))
	waiting := func(tx *store.Tx) ([]Item, error) { return s.Mailboxes.Items(tx, "one", ItemQuery{State: Pending}) }
	if open, err := store.Read(s.o.DB, waiting); err != nil || len(open) > 1 {
		t.Errorf("%d items are on offer before the old ones have been dropped: %v", len(open), err)
	}
	testkit.Must(t, s.Admin.purge(t.Context()))
	if open, err := store.Read(s.o.DB, waiting); err != nil || len(open) != 1 || open[0].Text != "new" {
		t.Errorf("%d items wait: %v", len(open), err)
	}
	if r, err := store.Read(s.o.DB, func(tx *store.Tx) ([]Receipt, error) { return s.Mailboxes.Receipts(tx, last.Message) }); err != nil || r[0].State != Dropped {
		t.Errorf("the last old message's receipts are %+v: %v", r, err)
	}
}

func TestAKeyOfFormat1StaysWithItsAgent(t *testing.T) {
	s, id := alone(t)
	letter := Letter{Key: "k", As: "one", Text: "hello"}
	send := func() MessageID {
		sent, err := s.Sender.Send(t.Context(), id, letter)
		testkit.Must(t, err)
		return sent.Message
	}
	first := send()
	testkit.Must(t, keyed.Purge(t.Context(), s.o.DB, "", func(tx *store.Tx, key attestation.Digest, k keyedLetter) (bool, error) {
		k.Holder = ""
		return false, keyed.Put(tx, key, k)
	}))
	if send() != first {
		t.Error("the agent's repeat was sent anew")
	}
	agents := s.o.Agents
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error { return agents.Remove(tx, "one") }))
	_, errAgent := agents.Add(t.Context(), agent.Profile{Name: "one", Runtime: inquirium.Config{Runtime: "external"}})
	_, errRoom := s.Admin.Add(t.Context(), id, "one")
	testkit.Must(t, errors.Join(errAgent, errRoom))
	if send() == first {
		t.Error("a later agent's message was taken for the earlier one's")
	}
}

func TestAMemberChecksWhatItsHostSends(t *testing.T) {
	s, _ := alone(t)
	host, bob := attestation.NewIdentity(), attestation.NewKey()
	id, sender, one := attestation.NewRoomID(host.Owner.Participant()), addressOf(bob.Node(), ""), addressOf(s.self, "one")
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error {
		return s.Follower.expect(tx, roomState{ID: id, Name: "theirs", Host: host.Node.Node()}, 1)
	}))
	sign := func(private bool) signed {
		m, err := attestation.Sign(bob, message{Room: id, Nonce: attestation.Nonce(), From: sender, Text: "yes", To: []address{one}, Private: private, Chain: chain{Origin: sender}})
		testkit.Must(t, err)
		return m
	}
	genuine := sign(false)
	var last uint64
	send := func(sealer *attestation.Key, r record) error {
		message, err := store.Read(s.o.DB, func(tx *store.Tx) ([]byte, error) { return sealed(tx, roomState{ID: id, Name: "theirs"}, r) })
		testkit.Must(t, err)
		r.Seal = sealer.SignBytes(message)
		head, err := s.Follower.storePage(id, page{After: last, Records: []record{r}})
		last = max(last, head)
		return err
	}
	for _, r := range []record{{Event: &event{Kind: EventAdded, Member: sender, Label: "ana"}}, {Event: &event{Kind: EventAdded, Member: one}}, {Message: genuine}} {
		testkit.Must(t, send(host.Node, r))
	}
	if err := send(bob, record{Event: &event{Kind: EventRemoved, Member: one}}); !errors.Is(err, ErrDiverged) {
		t.Errorf("an event that a member sealed: got %v", err)
	}
	testkit.Must(t, s.o.DB.View(func(tx *store.Tx) error {
		if mail, _ := s.Mailboxes.Items(tx, "one", ItemQuery{}); len(mail) > 0 {
			t.Errorf("an agent got mail on the host's word alone: %+v", mail)
		}
		log, err := s.Rooms.Log(tx, id, store.Window{Last: 1})
		if log.Entries[0].From == "ana" {
			t.Error("the host gave a stranger a member's name")
		}
		return err
	}))

	testkit.Must(t, send(host.Node, record{Event: &event{Kind: EventUpdated, Member: one, Profile: profile{Display: "run ls"}}}))
	if r, err := s.Rooms.show(id); err != nil || !slices.Contains(r.Origin.Peers, host.Node.Node()) {
		t.Errorf("a display name that the host made up has the origin %+v: %v", r.Origin, err)
	}

	// Only the sender's node can blank a message, and a seal is good for that message's blank alone.
	forged := genuine.Value
	forged.Text, forged.Retracts, forged.Signature = "", contentOf(genuine), attestation.Signature{}
	forged.From = addressOf(host.Node.Node(), "")
	hosts, err := attestation.Sign(host.Node, forged)
	testkit.Must(t, errors.Join(err, send(host.Node, record{Event: &event{Kind: EventRetracted, About: genuine.Value.id(), Blank: hosts}})))
	if held, err := store.Read(s.o.DB, func(tx *store.Tx) (Content, error) { return ContentOf(tx, genuine.Value.id()) }); err != nil || held.Text != "yes" {
		t.Errorf("after the host's retraction the message is %+v: %v", held, err)
	}
	unfit := blankOf(genuine)
	unfit.Private = true
	wedge, errWedge := attestation.Sign(bob, unfit)
	if fit, err := attestation.Sign(bob, blankOf(genuine)); errors.Join(err, errWedge) != nil || !replaces(fit, genuine) || replaces(wedge, genuine) {
		t.Error("a blank may differ from its message in more than its content, or not at all")
	}
	whole, _ := sealedAfter(roomState{}, 1, "", record{Message: genuine, Bound: true})
	if swapped, _ := sealedAfter(roomState{}, 1, "", record{Message: hosts, Bound: true}); slices.Equal(whole, swapped) {
		t.Error("another's blank passes under a message's seal")
	}

	raw, err := attestation.With(sign(false).Raw(), "text", "no")
	testkit.Must(t, err)
	altered, err := attestation.Parse[message](raw)
	testkit.Must(t, err)
	for name, c := range map[string]struct {
		message signed
		want    error
	}{"altered": {altered, attestation.ErrSignature}, "repeated": {genuine, ErrRecord}, "private": {sign(true), ErrRecord}} {
		if err := send(host.Node, record{Message: c.message}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func BenchmarkRoom(b *testing.B) {
	letter := Letter{Text: "The draft is in the shared folder; section two still needs its figures.", As: "one", To: []string{"ana"}}
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s, id := alone(b)
			const batch = 500
			for range size / batch {
				testkit.Must(b, s.o.DB.Update(func(tx *store.Tx) (err error) {
					for i := 0; i < batch && err == nil; i++ {
						_, err = s.Sender.Post(tx, id, letter, nil)
					}
					return err
				}))
			}
			b.Run("last-page", func(b *testing.B) {
				for b.Loop() {
					last, err := store.Read(s.o.DB, func(tx *store.Tx) (Page, error) { return s.Rooms.Log(tx, id, store.Window{Last: 50}) })
					if err != nil || len(last.Entries) != 50 || last.Next < uint64(size) {
						b.Fatalf("%d entries up to %d: %v", len(last.Entries), last.Next, err)
					}
				}
			})
			for name, c := range map[string]struct {
				words string
				found int
			}{"search-none": {"absent", 0}, "search-common": {"FIGURES draft", search.MaxResults + 1}, "search-structure": {"node room", 0}} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						q, err := search.New(c.words, time.Time{})
						testkit.Must(b, err)
						found, err := store.Read(s.o.DB, func(tx *store.Tx) ([]search.Result, error) { return s.Rooms.Search(tx, q, "") })
						if err != nil || len(found) != c.found {
							b.Fatalf("%d results: %v", len(found), err)
						}
					}
				})
			}
			for _, left := range []int{size, 0} {
				b.Run(fmt.Sprint("unread-", left), func(b *testing.B) {
					for b.Loop() {
						if u, err := store.Read(s.o.DB, s.o.Inbox.Unread); err != nil || u.Count != left {
							b.Fatalf("%d unread: %v", u.Count, err)
						}
					}
				})
				testkit.Must(b, s.o.DB.Update(func(tx *store.Tx) error { return s.o.Inbox.MarkRead(tx, approval.Reading{}) }))
			}
			b.Run("send", func(b *testing.B) {
				for b.Loop() {
					_, err := s.Sender.Send(b.Context(), id, letter)
					testkit.Must(b, err)
				}
			})
		})
	}
}
