package round

import (
	"errors"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
)

func TestUnfinishedTextIsTakenOnlyFromWhoOwesTheTurn(t *testing.T) {
	db, key := testkit.Store(t), attestation.NewKey()
	s := &Requester{common: &common{db: db, memory: newMemory(db.Hub), self: attestation.NewKey().Node()}}
	r := &corpus.Round{
		Query: corpus.Query{ID: "query:q"}, Selected: time.Now(),
		Panel: []corpus.Seat{{Speaker: corpus.Speaker{Provider: "b", Agent: "x", Node: key.Node(), Participant: key.Participant()}}},
		Turns: []corpus.Turn{{Call: corpus.Call{Overlay: corpus.Overlay{Turn: 1, Participant: key.Participant().Subject()}}}},
	}
	testkit.Must(t, db.Update(func(tx *store.Tx) error { return rounds.Put(tx, r.Query.ID, r) }))
	defer s.memory.hold(r.Query.ID, s.self)()
	hear := func(from attestation.NodeID, turn int, text string) error {
		_, err := s.hearLive(t.Context(), from, unfinished{r.Query.ID, key.Participant(), turn, agent.SoFar{Text: text, Progress: "a peer's"}})
		return err
	}
	for want, err := range map[error]error{
		corpus.ErrBinding: hear(attestation.NewKey().Node(), 1, "another's"),
		corpus.ErrClosed:  hear(key.Node(), 2, "not called for"),
		corpus.ErrLimit:   hear(key.Node(), 1, strings.Repeat("x", corpus.MaxTurnChars+1)),
	} {
		if !errors.Is(err, want) || len(s.writings(r)) > 0 {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	testkit.Must(t, hear(key.Node(), 1, "so far"))
	testkit.Eventually(t, "a refusal of the rate", func() bool {
		return errors.Is(errors.Join(hear(key.Node(), 1, "so far"), hear(key.Node(), 1, "so far")), errLiveRate)
	})
	if got := s.writings(r); len(got) != 1 || got[0] != (Writing{"b/x", 1, agent.SoFar{Text: "so far"}}) {
		t.Errorf("%+v", got)
	}
}
