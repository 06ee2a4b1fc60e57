package agent

import (
	"cmp"
	"context"

	"moot/internal/store"
	"moot/node/inquirium"
)

// An observer is the host's side of a call.
type observer struct{ *run }

// Session stores the id at once: the harness or the node may die before the call ends.
func (o observer) Session(id string) {
	if o.session.key == "" {
		return
	}
	err := o.s.db.Update(func(tx *store.Tx) error {
		return o.session.amend(tx, func(session *Session) {
			// An id that cannot be handed back is a session that cannot be resumed.
			if session.Lost = !sessionID.MatchString(id); !session.Lost {
				session.ID = id
			}
		})
	})
	if err != nil {
		o.s.log.Error("cannot store a session's id", "agent", o.profile().Name, "err", err)
	}
}

func (o observer) Text(delta string) {
	if delta = o.s.live.say(o.live, delta); o.text != nil {
		o.text(delta)
	}
}

func (o observer) Output(soFar string) {
	o.s.live.mu.Lock()
	defer o.s.live.mu.Unlock()
	o.live.output, o.live.certain = soFar, o.certain
}

func (o observer) Progress(line string) { o.s.live.report(o.live, line) }

func (o observer) Used(u inquirium.Use) {
	if o.used != nil {
		o.used(u)
	}
}

func (o observer) Permit(ctx context.Context, request inquirium.Permission) inquirium.Verdict {
	tools := o.profile().Runtime.Tools
	if !granted(tools) || o.bridged || o.Job.Permit == nil || !o.terms.turn {
		return inquirium.Verdict{Reason: "the agent's owner has granted it no tools"}
	}
	return o.Job.Permit(ctx, Asking{
		Agent: o.profile().Name, Participant: o.worker, Binding: o.terms.binding(), Origin: o.heard.Origin(),
		Mode: tools.Approval, Folder: cmp.Or(o.call.Copy.Dir, tools.Folder), Work: o.work, Request: o.request, Permission: request,
	})
}
