package agent

import (
	"context"

	"moot/internal/store"
	"moot/node/inquirium"
)

// An observer is the host's side of a binding's call.
type observer struct {
	s       *Service
	at      attempt
	request inquirium.Request
	speech  *speech
}

// Session stores the id at once: the harness or the node may die before the call ends.
func (o observer) Session(id string) {
	if o.at.sessionKey == "" {
		return
	}
	err := o.s.db.Update(func(tx *store.Tx) error {
		return o.at.amend(tx, func(session *Session) {
			// An id that cannot be handed back is a session that cannot be resumed.
			if session.Lost = !sessionID.MatchString(id); !session.Lost {
				session.ID = id
			}
		})
	})
	if err != nil {
		o.s.log.Error("cannot store a session's id", "agent", o.at.mandate.Agent, "err", err)
	}
}

func (o observer) Text(delta string) { o.s.live.say(o.speech, delta) }

func (o observer) Progress(line string) { o.s.live.report(o.speech, line) }

func (o observer) Permit(ctx context.Context, request inquirium.Permission) inquirium.Verdict {
	m := o.at.mandate
	tools := m.profile().Runtime.Tools
	if !granted(tools) || o.s.permit == nil {
		return inquirium.Verdict{Reason: "the agent's owner has granted it no tools"}
	}
	return o.s.permit(ctx, Asking{
		Agent: m.Agent, Binding: m.ID, Peer: m.Peer, Mode: tools.Approval, Folder: tools.Folder,
		Request: o.request, Permission: request,
	})
}

// A probeObserver shows watchers a test's progress. A test without any stays unseen.
type probeObserver struct {
	inquirium.Unobserved
	live   *live
	agent  Name
	speech *speech
}

func (o *probeObserver) Progress(line string) {
	if o.speech == nil {
		o.speech = o.live.begin(Live{Agent: o.agent, Purpose: PurposeProbe})
	}
	o.live.report(o.speech, line)
}

func (o *probeObserver) end() {
	if o.speech != nil {
		o.live.end(o.speech, "", "")
	}
}
