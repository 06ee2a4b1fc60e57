package room

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
)

var speak = []attestation.Grant{attestation.GrantSpeak}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestGoldenProjection(t *testing.T) {
	var input struct {
		At    time.Time `json:"evaluation/at"`
		Skew  int       `json:"clock/skew-tolerance-seconds"`
		Facts []struct {
			Kind   string         `json:"kind"`
			ID     RecordID       `json:"record/id"`
			Signer string         `json:"signer"`
			Value  jsontext.Value `json:"value"`
		} `json:"facts"`
	}
	testkit.Must(t, json.Unmarshal(upstream.Read(t, "golden/golden-room-projection-input.json"), &input))
	var facts []Fact
	for _, f := range input.Facts {
		facts = append(facts, Fact{ID: f.ID, Signer: f.Signer, Content: must(DecodeContent(f.Kind, f.Value))})
	}
	view := must(Fold(facts))
	got := must(attestation.Canonical(must(json.Marshal(view.At(input.At, time.Duration(input.Skew)*time.Second)))))
	got = regexp.MustCompile(`"moot/[^,]*,`).ReplaceAll(got, nil)
	if want := must(attestation.Canonical(upstream.Read(t, "golden/golden-room-projection-output.json"))); !bytes.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if state := view.At(input.At, 0).State; state != Expired {
		t.Errorf("without the tolerance the room is %s", state)
	}
}

// A story is a room's facts, written one after another.
type story struct {
	authority *attestation.Key
	room      attestation.RoomID
	view      Projection
	facts     []Fact
}

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newStory(t *testing.T) *story {
	s := &story{authority: attestation.NewKey()}
	s.room = attestation.NewRoomID(s.authority.Participant())
	subject := s.authority.Participant().Subject()
	testkit.Must(t, s.tell(s.authority, Opening{Version: 1, Room: s.room, Opener: subject, Authority: subject, Policy: "room-policy:p", Created: dawn}, ""))
	return s
}

func (s *story) tell(key *attestation.Key, content Content, parent RecordID) error {
	fact, err := ReadFact(s.room, must(envelop(key, content, parent)))
	if err != nil {
		return err
	}
	if s.view, err = s.view.Apply(fact); err == nil {
		s.facts = append(s.facts, fact)
	}
	return err
}

func (s *story) change(op Op, who *attestation.Key) error {
	m := s.view.membership(op, who.Participant(), s.view.next(), dawn)
	m.Grants, m.Extensions.Node = speak, who.Node()
	return s.tell(s.authority, m, "")
}

func (s *story) step(st step, who *attestation.Key) error {
	member := Member{Occupant: Occupant{Participant: who.Participant(), Grants: speak}}
	return s.tell(who, st.content(s.view, member, s.view.next(), dawn), s.view.Members[who.Participant()].Origin)
}

func endpoint(view Projection, epoch uint64) Endpoint {
	relay := attestation.NewKey()
	return Endpoint{
		Version: 1, Room: view.Room, Seq: view.next(), Epoch: epoch, Subject: attestation.Subject{Kind: "node", ID: string(relay.Node())},
		Placement: "federation-service", URL: "wss://127.0.0.1:1#" + relay.String(), Crypto: "sealed-sender-key-v1", Ordering: "relay-total-order-v1",
		Evidence: []evidenceRef{advertisementRef + "sha256:a", addressRef + "sha256:b"}, Issued: dawn, Expires: dawn, Authority: view.Authority,
	}
}

func TestWhoMayStateWhat(t *testing.T) {
	s, bob, eve := newStory(t), attestation.NewKey(), attestation.NewKey()
	wantErr(t, s.step(stepJoin, bob), ErrNoSeat)
	testkit.Must(t, s.change(OpGrant, bob))
	wantErr(t, s.step(stepReady, bob), ErrNotJoined)
	wantErr(t, s.change(OpJoin, bob), ErrSigner)
	wantErr(t, s.tell(bob, s.view.membership(OpRevoke, eve.Participant(), s.view.next(), dawn), ""), ErrSigner)
	wantErr(t, s.tell(bob, s.view.event(EventClosed, s.view.next(), dawn), ""), ErrSigner)
	wantErr(t, s.change(OpRevoke, s.authority), ErrIrremovable)

	usurped := endpoint(s.view, 1)
	wantErr(t, s.tell(bob, usurped, ""), ErrSigner)
	usurped.Authority = bob.Participant().Subject()
	wantErr(t, s.tell(bob, usurped, ""), ErrSigner)

	greedy := s.view.membership(OpJoin, bob.Participant(), s.view.next(), dawn)
	greedy.Grants = []attestation.Grant{attestation.GrantModerate}
	testkit.Must(t, s.tell(bob, greedy, s.view.Members[bob.Participant()].Origin))
	if got := s.view.Members[bob.Participant()].Grants; !slices.Equal(got, speak) {
		t.Errorf("a join gave itself %v", got)
	}

	testkit.Must(t, s.tell(s.authority, s.view.event(EventClosed, s.view.next(), dawn), ""))
	wantErr(t, s.change(OpGrant, eve), ErrClosed)
}

func TestUnusedOffersAreInert(t *testing.T) {
	s, bob := newStory(t), attestation.NewKey()
	testkit.Must(t, s.change(OpGrant, bob))
	offers := must(stepJoin.offers(s.view, bob, 1, dawn))
	use := func(i int) (err error) {
		s.view, err = s.view.Apply(must(ReadFact(s.room, must(attestation.Parse[Record](offers[i])))))
		return err
	}
	testkit.Must(t, use(0))
	wantErr(t, use(1), ErrFact)
	testkit.Must(t, s.step(stepLeave, bob))
	testkit.Must(t, s.change(OpGrant, bob))
	wantErr(t, use(3), ErrNoSeat)
}

func TestEpochsOnlyRise(t *testing.T) {
	s := newStory(t)
	testkit.Must(t, s.tell(s.authority, endpoint(s.view, 2), ""))
	wantErr(t, s.tell(s.authority, endpoint(s.view, 1), ""), ErrStaleEpoch)
	testkit.Must(t, s.tell(s.authority, endpoint(s.view, 2), ""))
	if s.view.Relay != "" {
		t.Errorf("two endpoints for one epoch left the relay %s", s.view.Relay)
	}
	testkit.Must(t, s.tell(s.authority, endpoint(s.view, 3), ""))
	if s.view.Relay == "" || s.view.Epoch != 3 {
		t.Errorf("a higher epoch gave %d on %q", s.view.Epoch, s.view.Relay)
	}
}

func TestAlteredFactsAreRefused(t *testing.T) {
	s := newStory(t)
	record := s.facts[0].record
	altered := must(attestation.Parse[Record](bytes.Replace(record.Raw(), []byte("room-policy:p"), []byte("room-policy:q"), 1)))
	_, err := ReadFact(s.room, altered)
	wantErr(t, err, attestation.ErrSignature)

	misnamed := record.Value
	misnamed.ID = RecordID(attestation.DigestOf("another"))
	_, err = ReadFact(s.room, must(attestation.Sign(s.authority, misnamed)))
	wantErr(t, err, ErrFact)

	_, err = ReadFact(attestation.NewRoomID(s.authority.Participant()), record)
	wantErr(t, err, ErrFact)

	_, err = ReadFact(s.room, must(attestation.Parse[Record](must(attestation.With(record.Raw(), "relay/hops", 2)))))
	testkit.Must(t, err)
}

func TestFoldIgnoresOrderAndDuplicatesAndHaltsAtAConflict(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newStory(t)
		people := []*attestation.Key{attestation.NewKey(), attestation.NewKey(), attestation.NewKey()}
		views := []Projection{s.view} // by high-water mark
		for len(views) < 16 {
			var err error
			switch who, n := people[random.IntN(len(people))], random.IntN(8); {
			case n < 3:
				err = s.step(step(n), who)
			case n == 3:
				err = s.change(OpRevoke, who)
			case n == 4:
				err = s.tell(s.authority, endpoint(s.view, 1+random.Uint64N(6)), "")
			default:
				err = s.change(OpGrant, who)
			}
			if err == nil {
				views = append(views, s.view)
			}
		}
		check := func(what string, facts []Fact, want Projection, cause error) {
			for range 10 {
				facts = append(facts, facts[random.IntN(len(facts))])
			}
			random.Shuffle(len(facts), func(i, j int) { facts[i], facts[j] = facts[j], facts[i] })
			got, err := Fold(facts)
			for _, fact := range s.facts[:want.next()] {
				want.Sources = append(want.Sources, fact.ID)
			}
			if !errors.Is(err, cause) || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, %s: %v\ngot  %+v\nwant %+v", seed, what, err, got, want)
			}
		}
		check("all", slices.Clone(s.facts), s.view, nil)

		n := 1 + random.IntN(len(s.facts)-2)
		check("gap", slices.Delete(slices.Clone(s.facts), n, n+1), views[n-1], ErrGap)

		rival := must(ReadFact(s.room, must(envelop(s.authority, s.view.event(EventClosed, uint64(n), dawn), ""))))
		halted := views[n-1]
		halted.State = PendingConflict
		check("conflict", append(slices.Clone(s.facts), rival), halted, ErrForked)

		rival.Signer = string(people[0].Participant())
		check("forged rival", append(slices.Clone(s.facts), rival), s.view, nil)
	}
}
