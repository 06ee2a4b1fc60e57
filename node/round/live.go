package round

import (
	"context"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/link"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
)

// livePace is how often unfinished text is sent, and a round's watchers are told of it.
const livePace = 250 * time.Millisecond

// A Writing is a turn or a draft as it is written. It is unsigned, is never
// stored, and may differ from what comes in the end.
type Writing struct {
	Speaker string `json:"speaker" doc:"A panelist's name, or the chair's."`
	Turn    int    `json:"turn,omitzero" doc:"Absent for the chair."`
	agent.SoFar
}

// liveTopic is apart from Topics, since no driver need wake for it.
func liveTopic(query corpus.QueryID) wake.Topic { return wake.Topic("round-live/" + query) }

// follow calls show with each change of a call's text, until stop is called or
// show is refused. The call never waits for it: a slow show only misses changes.
func (s *common) follow(ctx context.Context, binding agent.BindingID, limit int, show func(context.Context, agent.SoFar) error) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	s.drivers.all.Go(func() { // the caller is counted there too
		var shown agent.SoFar
		tick := time.NewTicker(livePace)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
			now := s.o.Agents.SoFar(binding, limit)
			if now == shown || now == (agent.SoFar{}) {
				continue
			}
			if err := show(ctx, now); err == nil {
				shown = now
			} else if refusal.Final(err) && !link.Unanswered(err) {
				return
			}
		}
	})
	return stop
}

// sendLive shows the requester a turn as it is written, unless the owner has a
// say in whether it leaves.
func (s *Provider) sendLive(ctx context.Context, e *corpus.Engagement, duty *corpus.Duty) (stop func()) {
	if e.Review || e.Manual {
		return func() {}
	}
	m, to := unfinished{Query: e.Query.ID, Participant: e.Participant, Turn: duty.Overlay.Turn}, e.Query.Node
	return s.follow(ctx, bindingOf(e), corpus.MaxTurnChars, func(ctx context.Context, now agent.SoFar) error {
		m.SoFar, m.Progress = now, text.Line(now.Progress, 200)
		_, err := link.Call(ctx, s.link, to, liveRoute, m)
		return err
	})
}

// hearLive takes unfinished text from the node that owes the turn.
func (s *Requester) hearLive(_ context.Context, from attestation.NodeID, m unfinished) (none struct{}, _ error) {
	if time.Since(s.memory.writing(m.Query, m.Participant).heard) < livePace/2 {
		return none, errLiveRate
	}
	if len([]rune(m.Text)) > corpus.MaxTurnChars {
		return none, corpus.ErrLimit.Because("the text is longer than any turn")
	}
	if from != s.self {
		m.Progress = ""
	}
	r, err := store.Read(s.db, func(tx *store.Tx) (*corpus.Round, error) { return loadRound(tx, m.Query) })
	if err != nil {
		return none, err
	}
	seat, err := r.SeatFrom(from, m.Participant)
	if err != nil {
		return none, err
	}
	if !owes(r, seat, m.Turn) {
		return none, corpus.ErrClosed.Because("that turn is not awaited")
	}
	s.memory.write(m.Query, m.Participant, partial{m.Turn, m.SoFar, time.Now()})
	return none, nil
}

var errLiveRate = refusal.New(refusal.Round, refusal.Limited, "live-too-fast",
	"a turn's unfinished text is taken at most eight times a second", "send it less often")

func owes(r *corpus.Round, seat *corpus.Seat, turn int) bool {
	pending := r.Pending(seat)
	return r.State() == corpus.StateDeliberating && seat.Out == nil && pending != nil && pending.Overlay.Turn == turn
}

// showDraft puts the chair's text in the round's view as it is written.
func (s *Requester) showDraft(ctx context.Context, r *corpus.Round, req inquirium.Request) (stop func()) {
	return s.follow(ctx, chairBinding(r), req.Limit(), func(_ context.Context, now agent.SoFar) error {
		if req.Purpose == inquirium.Compare {
			now.Text = r.DraftSoFar(now.Text)
		}
		now.Text = r.WithNames(now.Text)
		s.memory.write(r.Query.ID, "", partial{number: r.Chairing.Attempts, SoFar: now})
		return nil
	})
}

// writings returns who is at work on a round, and has something to show.
func (s *Requester) writings(r *corpus.Round) (all []Writing) {
	for i := range r.Panel {
		seat := &r.Panel[i]
		if p := s.memory.writing(r.Query.ID, seat.Participant); p.number > 0 && owes(r, seat, p.number) {
			all = append(all, Writing{seat.Label(), p.number, p.SoFar})
		}
	}
	if p := s.memory.writing(r.Query.ID, ""); p.number > 0 && p.number == r.Chairing.Attempts && !r.Listening() && r.State() == corpus.StateDeliberating {
		all = append(all, Writing{Speaker: r.Terms.Chair, SoFar: p.SoFar})
	}
	return all
}

// A partial is the latest unfinished text of a panelist, or of the chair.
type partial struct {
	number int // of the turn, or of the chair's attempt
	agent.SoFar
	heard time.Time
}

// write keeps a speaker's partial; the chair's is under "". Watchers are told
// once for all that come within a livePace.
func (s *memory) write(query corpus.QueryID, speaker attestation.ParticipantID, p partial) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.open[query]
	if h == nil {
		return
	}
	if h.partials[speaker] = p; !h.telling {
		h.telling = true
		time.AfterFunc(time.Until(h.told.Add(livePace)), func() {
			s.mu.Lock()
			h.telling, h.told = false, time.Now()
			s.mu.Unlock()
			s.hub.Announce(liveTopic(query))
		})
	}
}

func (s *memory) writing(query corpus.QueryID, speaker attestation.ParticipantID) partial {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.open[query]; h != nil {
		return h.partials[speaker]
	}
	return partial{}
}
