package gateway

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

// A loan goes with the body of a client's request. The reply's pieces are what the client gets.
type loan struct {
	Agent   string            `json:"agent" minLength:"1" maxLength:"128"`
	Dialect inquirium.Dialect `json:"dialect" maxLength:"32"`
	Beta    string            `json:"beta,omitzero" maxLength:"4096"`
}

var loanStream = link.Stream[loan]("gateway/loan")

// lend serves loans. It relies on nothing that the borrower's node has checked.
func (s *Service) lend() {
	f := s.o.Borrower.federation
	link.HandleStream(f.Link, loanStream, func(ctx context.Context, from attestation.NodeID, l loan, body []byte, send func([]byte) error) error {
		lends := func(tx *store.Tx) error {
			a, err := s.o.Agents.Get(tx, agent.Name(l.Agent))
			if errors.Is(err, agent.ErrUnknown) {
				return unknownModel(l.Agent)
			} else if err != nil || from == f.Link.Self() {
				return err
			}
			offer, found, err := f.Catalog.Own(tx, l.Agent)
			if err != nil {
				return err
			}
			return lentTo(offer, found && offer.Participant == a.Participant && offer.OpenTo(from), l.Agent)
		}
		if err := s.o.DB.View(lends); err != nil {
			return err
		}
		req, err := raw.Read(l.Dialect, body)
		if err != nil {
			return err
		}
		req.Beta = l.Beta
		return s.o.Agents.Lend(ctx, agent.FromNode(from, f.Link.Self()), &agent.Loan{Agent: agent.Name(l.Agent), Request: req, Lends: lends, Send: send})
	})
}
