package room

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
)

// A roomModel follows the rules of a room as the manual states them.
type roomModel struct {
	seats  map[attestation.ParticipantID]seatModel
	read   map[attestation.NodeID]uint64 // how many facts each node may read
	facts  uint64
	epoch  uint64
	closed bool
}

type seatModel struct {
	node          attestation.NodeID
	origin        RecordID
	joined, ready bool
}

// take reports whether a well-formed fact counts, and notes what it changes.
func (m *roomModel) take(fact Fact, who attestation.ParticipantID) bool {
	seat, seated := m.seats[who]
	own := seated && fact.Parent == seat.origin
	change, _ := fact.Content.(Membership)
	event, _ := fact.Content.(Event)
	move, moved := fact.Content.(Endpoint)
	switch {
	case m.closed:
		return false
	case change.Op == OpGrant && !seated:
		m.seats[who] = seatModel{node: change.Extensions.Node, origin: fact.ID}
	case change.Op == OpGrant && seat.node == change.Extensions.Node:
	case change.Op == OpJoin && own && !seat.joined, event.Kind == EventReady && own && seat.joined && !seat.ready:
		m.seats[who] = seatModel{seat.node, seat.origin, true, seat.joined}
	case change.Op == OpRevoke && seated, change.Op == OpLeave && own:
		delete(m.seats, who)
		m.read[seat.node] = m.facts + 1
	case moved && move.Epoch >= m.epoch:
		m.epoch = move.Epoch
	case event.Kind == EventClosed:
		m.closed = true
	default:
		return false
	}
	m.facts++
	for _, seat := range m.seats {
		m.read[seat.node] = m.facts
	}
	return true
}

// Four people on two nodes state facts at random, a fifth of them out of turn
// or by the wrong signer. The facts are not signed, since Apply does not look.
func TestProjectionMatchesItsModel(t *testing.T) {
	opened := newStory(t)
	authority, route := opened.authority.Participant(), endpoint(opened.view, 0)
	nodes := []attestation.NodeID{"node:one", "node:two"}
	var people []attestation.ParticipantID
	for range 4 {
		people = append(people, attestation.NewKey().Participant())
	}
	stored := func(p Projection) []byte { return must(json.Marshal(p, json.Deterministic(true))) }

	for seed := range uint64(25) {
		random, view := rand.New(rand.NewPCG(seed, 1)), opened.view
		model := roomModel{seats: map[attestation.ParticipantID]seatModel{}, read: map[attestation.NodeID]uint64{}, facts: 1}
		origins := map[attestation.ParticipantID][]RecordID{}
		for i := range 100 {
			who, seq, honest := people[random.IntN(len(people))], model.facts, true
			if random.IntN(10) == 0 {
				seq, honest = seq+1-2*random.Uint64N(2), false
			}
			fact := Fact{ID: RecordID(fmt.Sprint(i)), Signer: string(authority)}
			switch n := random.IntN(100); {
			case n < 50:
				fact.Signer, fact.Content = string(who), step(n%3).content(view, Member{Occupant: Occupant{Participant: who}}, seq, dawn)
				if had := origins[who]; len(had) > 0 { // now and then, a seat that is gone
					fact.Parent = had[max(0, len(had)-1-random.IntN(5)/4)]
				}
			case n < 85:
				change := view.membership([]Op{OpGrant, OpGrant, OpGrant, OpRevoke}[n%4], who, seq, dawn)
				change.Grants, change.Extensions.Node = speak, nodes[random.IntN(len(nodes))]
				fact.Content = change
			case n < 99:
				route.Seq, route.Epoch = seq, 1+uint64(i/10)+random.Uint64N(3)
				fact.Content = route
			default:
				fact.Content = view.event(EventClosed, seq, dawn)
			}
			if random.IntN(10) == 0 {
				fact.Signer, honest = "participant:stranger", false
			}

			before := stored(view)
			next, err := view.Apply(fact)
			switch counts := honest && model.take(fact, who); {
			case counts != (err == nil), err != nil && refusal.From(refusal.Room, err).Kind == refusal.Internal:
				t.Fatalf("seed %d, step %d: %v for %+v", seed, i, err, fact)
			case !bytes.Equal(stored(view), before), !counts && !bytes.Equal(stored(next), before):
				t.Fatalf("seed %d, step %d: Apply changed a projection that it should have left", seed, i)
			case model.seats[who].origin == fact.ID:
				origins[who] = append(origins[who], fact.ID)
			}
			// A node goes on from what it stored.
			view = Projection{}
			testkit.Must(t, json.Unmarshal(stored(next), &view))

			got := roomModel{map[attestation.ParticipantID]seatModel{}, map[attestation.NodeID]uint64{}, view.next(), view.Epoch, !view.Open()}
			for who, member := range view.Members {
				got.seats[who] = seatModel{member.Node, member.Origin, member.Joined, member.Ready}
			}
			for _, node := range nodes {
				if n := view.visible(node); n > 0 {
					got.read[node] = n
				}
			}
			if !maps.Equal(got.seats, model.seats) || !maps.Equal(got.read, model.read) ||
				got.facts != model.facts || got.epoch != model.epoch || got.closed != model.closed {
				t.Fatalf("seed %d, step %d:\ngot  %+v\nwant %+v", seed, i, got, model)
			}
			if speaks := view.checkSpeaker(who) == nil; speaks != model.seats[who].joined {
				t.Fatalf("seed %d, step %d: %+v may speak: %t", seed, i, model.seats[who], speaks)
			}
		}
	}
}
