package round

import (
	"testing"
	"time"

	"moot/attestation"
	"moot/node/corpus"
)

func TestWhenAPanelistsTimeIsUp(t *testing.T) {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	seat := corpus.Seat{Speaker: corpus.Speaker{Node: "bo", Participant: attestation.NewKey().Participant()}}
	call := corpus.Call{Phase: corpus.PhaseAnswer, Overlay: corpus.Overlay{Participant: seat.Participant.Subject(), Proposed: start, Expires: at(60)}}
	r := &corpus.Round{Query: corpus.Query{Deadline: at(120)}, Selected: start, Panel: []corpus.Seat{seat}, Turns: []corpus.Turn{{Call: call}}}
	for name, c := range map[string]struct {
		facts Facts
		want  int
	}{
		"as the call says":                  {Facts{Woke: at(-5)}, 60},
		"its own absence takes no time off": {Facts{Away: map[attestation.NodeID]bool{"bo": true}}, 60},
		"we slept past the due time":        {Facts{Woke: at(75)}, 105},
		"and slept from the start":          {Facts{Woke: at(75), Deaf: 70 * time.Second}, 130},
		"and then looked for the network":   {Facts{Woke: at(900), Offline: at(910)}, 940},
		"we were offline, but long before":  {Facts{Offline: at(10)}, 60},
		"we are offline still":              {Facts{Offline: at(100)}, 130},
		"we stay offline past the deadline": {Facts{Offline: at(500)}, 150},
		"our own agent needs no network":    {Facts{Self: "bo", Offline: at(100)}, 60},
	} {
		c.facts.Round = r
		if got := c.facts.due(&r.Panel[0]); !got.Equal(at(c.want)) {
			t.Errorf("%s: due after %s, want %d s", name, got.Sub(start), c.want)
		}
	}
}
