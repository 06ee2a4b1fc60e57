package probe

import (
	"time"

	"moot/attestation"
)

// maxMessages is more than a node can send in a test room's lifetime.
const maxMessages = 4096

// A Tally is what went wrong in the traffic that was heard.
type Tally struct {
	GapMS      int64 `json:"gap_ms" minimum:"0" maximum:"86400000" doc:"The longest that a node waited for a sender's next message."`
	Lost       int   `json:"lost" minimum:"0" maximum:"16777216" doc:"Messages that a node did not hear, summed over the nodes."`
	Duplicated int   `json:"duplicated" minimum:"0" maximum:"16777216" doc:"Messages that a node heard again, summed over the nodes."`
}

func (t Tally) plus(u Tally) Tally {
	return Tally{max(t.GapMS, u.GapMS), t.Lost + u.Lost, t.Duplicated + u.Duplicated}
}

// An output is how many messages a node sent, numbered from 0.
type output struct {
	Node attestation.NodeID `json:"node"`
	Sent int                `json:"sent" minimum:"0" maximum:"4096"`
}

// A count is what one node has heard, by sender. It trusts nothing that the
// room promises, since that is what is being measured.
type count map[attestation.NodeID]*stream

type stream struct {
	heard    [maxMessages]bool
	distinct int
	again    int
	last     time.Time
	gap      time.Duration
}

func (c count) note(from attestation.NodeID, seq uint64, now time.Time) {
	if seq >= maxMessages || c[from] == nil && len(c) >= maxSeats {
		return
	}
	if c[from] == nil {
		c[from] = &stream{last: now}
	}
	s := c[from]
	if s.heard[seq] {
		s.again++
		return
	}
	s.heard[seq], s.distinct = true, s.distinct+1
	s.gap, s.last = max(s.gap, now.Sub(s.last)), now
}

func (c count) distinct(from attestation.NodeID) int {
	if s := c[from]; s != nil {
		return s.distinct
	}
	return 0
}

// against compares what was heard with what was sent. A sender whose last
// message has not come is still being waited for.
func (c count) against(outputs []output, now time.Time) (t Tally) {
	for _, o := range outputs {
		s := c[o.Node]
		if s == nil {
			t.Lost += o.Sent
			continue
		}
		own := Tally{GapMS: s.gap.Milliseconds(), Duplicated: s.again}
		for _, heard := range s.heard[:o.Sent] {
			if !heard {
				own.Lost++
			}
		}
		if o.Sent > 0 && !s.heard[o.Sent-1] {
			own.GapMS = max(s.gap, now.Sub(s.last)).Milliseconds()
		}
		t = t.plus(own)
	}
	return t
}
