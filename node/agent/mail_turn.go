package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A MailTurn is an agent's answer to mail in a standing room, a team's included.
// The caller's claim on the mail is what keeps it from running twice. An agent
// that passes in silence gives an empty outcome.
type MailTurn struct {
	Agent Name
	Room  attestation.RoomID
	Step  string // names it in the trace
	// Write returns the request, and how far that takes the conversation. It runs
	// when the call has its session to itself.
	Write func(Reader) (inquirium.Request, Place)
	// Text, if set, is given the reply as it is written.
	Text func(delta string)
	// Used, if set, is told each call of a tool.
	Used func(inquirium.Use)
	// Copy, if set, returns where a harness works in place of its granted folder.
	Copy func(ctx context.Context, granted string) (inquirium.Copy, error)
	// Patient stops the call's clock while it waits for its owner's approval.
	Patient bool
}

// A Place is how far a conversation has read in a standing room.
type Place struct {
	Ledger  uint64 `json:"ledger,omitzero"`
	Mailbox uint64 `json:"mailbox,omitzero"`
}

// A Reader is what the author of a request needs to know of who will read it.
type Reader struct {
	Tooling   inquirium.Tooling
	Heard     *Influence // whatever it reads beyond the request is added here first
	Work      *Work
	HasFolder bool  // it is a harness with tools of its own
	Lost      bool  // an earlier call found its session lost, so this one will fail
	Seen      Place // what a resumed session has been told; zero for a new one
}

func (t MailTurn) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	payers, err := s.speaking(tx, t.Agent, payer)
	if err == nil {
		payers, err = s.onTeamModel(tx, payers, t.Room, payer)
	}
	if err != nil {
		return terms{}, err
	}
	if !slices.Contains(payers[0].Profile.Grants, CapInfer) {
		return terms{}, ErrNotGranted.Because("agent %s was not granted %s", t.Agent, CapInfer)
	}
	return terms{chain: payers, turn: true, talk: mailConversation(payers[0], t.Room), step: t.Step}, nil
}

func (t MailTurn) prepare(ctx context.Context, r *run) error {
	if err := r.write(ctx, r.recall); err != nil {
		return err
	}
	r.work.room = t.Room
	driver := r.s.driver(r.profile().Runtime)
	reader := Reader{Tooling: driver.Tooling, Heard: r.heard, Work: r.work}
	var copied inquirium.Copy
	if driver.Sessions {
		session, err := store.Read(r.s.db, r.terms.talk.session)
		if err != nil {
			return err
		}
		if reader.Lost = session.Lost; session.ID != "" {
			reader.Seen = session.Seen
		}
		granted := r.armed().Runtime.Tools.Folder
		if reader.HasFolder = granted != ""; reader.HasFolder && t.Copy != nil {
			if copied, err = t.Copy(ctx, granted); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		}
	}
	req, upTo := t.Write(reader)
	r.text, r.used, r.work.patient = t.Text, t.Used, t.Patient && r.Origin.Payer == ""
	r.record = func(tx *store.Tx, _ Outcome) error {
		return errors.Join(r.s.Acknowledge(tx, t.Agent), r.session.amend(tx, func(session *Session) {
			session.Seen = Place{max(session.Seen.Ledger, upTo.Ledger), max(session.Seen.Mailbox, upTo.Mailbox)}
		}))
	}
	err := r.prepareTurn(req)
	r.call.Copy = copied
	return err
}
