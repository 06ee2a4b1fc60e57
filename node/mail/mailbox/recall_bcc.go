package mailbox

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// BccRoute gives a restored node back the Bccs that a peer has sent it, and their retractions. They are in no ledger.
const BccRoute link.Route[bccRequest, bccPage] = "mail/recall-bcc"

// maxBccPages ends the pages of a peer that never comes to an end.
const maxBccPages = 1024

type bccRequest struct {
	Room  attestation.RoomID `json:"room"`
	After store.Cursor       `json:"after"`
}

type bccPage struct {
	Copies []envelope   `json:"copies" maxItems:"256"`
	Next   store.Cursor `json:"next"` // the same as was asked for, at the end
}

func (s *Recovery) serveBccs(_ context.Context, from attestation.NodeID, req bccRequest) (bccPage, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (bccPage, error) {
		p, left := bccPage{Next: req.After}, pageBytes/2
		rs, _, err := roomStates.Get(tx, req.Room)
		if err != nil || !rs.reads(from) {
			return p, err
		}
		sent, err := blinds.After(tx, req.Room, req.After, pageRecords)
		for i := 0; err == nil && i < len(sent) && left > 0; i++ {
			m := sent[i].Value.Message
			p.Next = sent[i].Cursor
			theirs := slices.DeleteFunc(sent[i].Value.Bcc, func(who address) bool {
				r, _, errReceipt := getReceipt(tx, m.Value.id(), who)
				err = errors.Join(err, errReceipt)
				return who.node() != from || !m.Value.retracted() && (r.State == Dropped || r.State == Failed && r.Code != CodeUncertain) // it was given back
			})
			if len(theirs) > 0 {
				p.Copies, left = append(p.Copies, envelope{m, theirs, m.Value.Seen}), left-len(m.Raw())
			}
		}
		return p, err
	})
}

// RecallBccs takes back the Bccs from a peer. It comes after every Recall, since a copy needs its room's roster.
func (s *Recovery) RecallBccs(ctx context.Context, peer attestation.NodeID) error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]roomState, error) { return roomStates.List(tx, "") })
	for _, rs := range all {
		req, more := bccRequest{Room: rs.ID}, rs.reads(peer)
		for pages := 0; more && err == nil && pages < maxBccPages; pages++ {
			var p bccPage
			p, err = link.Call(ctx, s.o.Link, peer, BccRoute, req)
			for i := 0; err == nil && i < len(p.Copies); i++ {
				err = s.takeBcc(peer, p.Copies[i])
			}
			req.After, more = p.Next, p.Next > req.After
		}
	}
	return err
}

func (s *Recovery) takeBcc(from attestation.NodeID, p envelope) error {
	if len(p.Bcc) == 0 {
		return ErrRecord.Because("the copy is for nobody")
	}
	attestation.VerifyAhead(&p)
	err := s.o.DB.Update(func(tx *store.Tx) error {
		if p.Message.Value.retracted() {
			return s.successions.sender.receiveRetraction(tx, from, blank{Message: p.Message})
		}
		return s.successions.sender.receiveEnvelope(tx, from, p)
	})
	if refusal.Final(err) || errors.Is(err, ErrBehind) {
		return nil // its sender or its addressee is out of the room by now
	}
	return err
}
