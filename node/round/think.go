package round

import (
	"context"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// A thinking is an agent's work on one turn.
type thinking struct {
	*Provider
	e    *corpus.Engagement
	duty *corpus.Duty

	request inquirium.Request
	encoded map[corpus.InputKind][]byte // what a review or a fix is given, which is not material as it is
	saw     []attestation.Digest
	origin  agent.Origin
	window  int64
	calls   int
	spent   corpus.Spent
}

// think has the agent write its turn, and proposes it. Nothing is sent.
func (s *Provider) think(ctx context.Context, e *corpus.Engagement, duty *corpus.Duty) error {
	t := &thinking{Provider: s, e: e, duty: duty, encoded: map[corpus.InputKind][]byte{}}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	blind := false
	t.request.Blind = func() bool { blind = true; return false } // it would answer as if it had seen the image
	// The allowance is a difference of the requester's times, so skew does not shorten it.
	allowed := min(duty.Overlay.Expires.Sub(duty.Overlay.Proposed)+time.Second, corpus.MaxDuration)
	write := t.answer
	if e.Query.Method().Reviews() {
		write, allowed = t.review, allowed*19/20 // so that the parts which are done still come in time
	} else if e.Query.Method().Fixes() {
		write = t.repair
	}
	limited, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	s.bidder.promised.remove(e) // from here on it counts among the agent's jobs
	defer s.sendLive(limited, e, duty)()
	turn, failure := write(limited)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if blind {
		failure = attachment.ErrUnseen.Because("its model reads only text")
	}
	if failure == nil {
		failure = s.memory.put(e.Query.ID, []byte(turn))
	}
	return s.updateEngagement(keyFor(e), func(tx *store.Tx, e *corpus.Engagement) error {
		duty := e.Duty(duty.Overlay.ID)
		if duty.Spent = t.spent; failure != nil {
			return s.excused(tx, e, duty, absence(failure))
		}
		duty.Content, duty.Saw, duty.Choice = attestation.DigestOf(turn), t.saw, e.Query.Method().ReadChoice(turn)
		return s.propose(tx, e, duty)
	})
}

// prepare gathers what the turn reads, and works out whose words that is.
func (t *thinking) prepare(ctx context.Context) (err error) {
	e, req := t.e, &t.request
	if *req, err = turnRequest(e.Query, t.duty); err != nil {
		return err
	}
	if err := t.gather(ctx, e.Query, t.duty.Inputs); err != nil {
		return err
	}
	for _, input := range t.duty.Inputs {
		content, held := t.memory.get(e.Query.ID, input.Digest)
		if !held && input.Kind == corpus.InputTurn {
			continue // the turn's digest will show that it went unread
		} else if !held {
			return ErrContentLost
		}
		if t.saw = append(t.saw, input.Digest); slices.Contains([]corpus.InputKind{corpus.InputChange, corpus.InputDisputes, corpus.InputBrief}, input.Kind) {
			t.encoded[input.Kind] = content
			continue
		}
		read := material(input, content)
		read.Own = input.Kind == corpus.InputTurn && slices.ContainsFunc(e.Duties, func(own corpus.Duty) bool { return own.Content == input.Digest }) &&
			!slices.ContainsFunc(req.Material, func(m inquirium.Material) bool { return m.Own }) // another may have said just the same
		req.Material = append(req.Material, read)
	}
	return t.db.View(func(tx *store.Tx) error {
		a, _ := t.o.Agents.Get(tx, agent.Name(e.Agent)) // the job says so if it is gone
		if t.window, t.origin = a.Profile.Runtime.Context, agent.FromPeer(e.Query.Node); t.peerOf(e.Query) != "" {
			return nil
		}
		r, err := loadRound(tx, e.Query.ID)
		if err == nil {
			t.origin = turnOrigin(r, t.duty.Call)
		}
		return err
	})
}

// turnRequest is a turn's request, without its material.
func turnRequest(q corpus.Query, duty *corpus.Duty) (inquirium.Request, error) {
	guidance, err := duty.Guidance()
	if err != nil {
		return inquirium.Request{}, err
	}
	phase, err := q.Method().PanelPhase(duty.Phase)
	return inquirium.Request{Purpose: phase.Task, Guidance: guidance, Question: q.Asked(), MaxChars: corpus.MaxTurnChars}, err
}

// call runs one job. Each has a step of its own, which no restart runs twice.
func (t *thinking) call(ctx context.Context, req inquirium.Request) (agent.Outcome, error) {
	task := agent.RoundTurn{Binding: bindingOf(t.e), Step: string(t.duty.Phase), Request: req, Look: t.look(panelistObservation(t.e), t.e.Participant, t.e.Room())}
	if t.calls++; t.calls > 1 {
		task.Step += fmt.Sprintf(" %d", t.calls)
	}
	if t.e.Query.Code().Tree != "" {
		task.Bridge = t.o.Bridge
	}
	outcome, err := t.o.Agents.Do(ctx, agent.Job{Origin: t.origin, Permit: t.o.Permit, Task: task})
	t.spent = t.spent.Plus(SpentOn(outcome))
	return outcome, err
}

const toollessNotice = "\n\n[this agent had no tools, so it could not read the repository]"

func (t *thinking) answer(ctx context.Context) (string, error) {
	req, notice := t.request, ""
	if t.e.Query.Code().Tree != "" {
		req.Tools, req.MaxChars = (&reader{link: t.link, e: t.e, turn: ctx}).tools(review.RoomFor(req, t.window)), req.MaxChars-len(toollessNotice)
	}
	outcome, err := t.call(ctx, req)
	if t.e.Query.Code().Tree != "" && outcome.WithoutTools {
		notice = toollessNotice
	}
	return outcome.Text + notice, err
}

func (t *thinking) review(ctx context.Context) (string, error) {
	change, err := shape.DecodeLarge[repo.Change](t.encoded[corpus.InputChange])
	if err != nil {
		return "", err
	}
	files := &reader{link: t.link, e: t.e, turn: ctx}
	p := review.Panelist{Request: t.request, Window: t.window, Tools: files.tools, Whole: files.whole, Call: func(req inquirium.Request) (string, error) {
		outcome, err := t.call(ctx, req)
		return outcome.Text, err
	}}
	p.Request.MaxChars *= 2 // a reply that is cut could not be read, while a report is shortened to fit
	var report finding.Report
	if t.request.Purpose == inquirium.Review {
		report, err = p.Review(change)
	} else if disputes, malformed := shape.Decode[[]corpus.Dispute](t.encoded[corpus.InputDisputes]); malformed != nil {
		err = malformed
	} else {
		report, err = p.Check(change, disputes)
	}
	return report.Encode(corpus.MaxTurnChars), err
}
