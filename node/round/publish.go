package round

import (
	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"slices"
)

// MarkShown records that the requester has been shown the draft with this digest.
func (s *Requester) MarkShown(id corpus.QueryID, digest attestation.Digest) error {
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error { return r.MarkShown(digest) })
}

// Accept takes the draft with this digest as the candidate answer. It publishes nothing.
func (s *Requester) Accept(id corpus.QueryID, digest attestation.Digest) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error { return s.accept(tx, r, digest) })
}

func (s *Requester) accept(tx *store.Tx, r *corpus.Round, digest attestation.Digest) error {
	view, err := s.roomOf(tx, r)
	if err != nil {
		return err
	}
	return r.Accept(digest, view.HighWater)
}

// Publish signs exactly the draft with this digest, and writes its bundle.
func (s *Requester) Publish(id corpus.QueryID, digest attestation.Digest) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error { return s.publish(tx, r, digest) })
}

func (s *Requester) publish(tx *store.Tx, r *corpus.Round, digest attestation.Digest) error {
	// Accepting is the driver's step in a driven round. It is repeated here
	// because the room may have moved while a person read the draft.
	if !r.Terms.Manual {
		if err := s.accept(tx, r, digest); err != nil {
			return err
		}
	}
	view, err := s.roomOf(tx, r)
	if err != nil {
		return err
	}
	if err := r.CanPublish(digest, view.MembershipHighWater); err != nil || !r.Answer.IsZero() {
		return err
	}
	self, err := s.o.Federation.Directory.Member(tx, s.self)
	if err != nil {
		return err
	}
	r.KeepPassports(self.Passport)
	parts := bundle.Parts{Query: r.Query}
	parts.Bids, parts.Turns, parts.Passports = r.Evidence()
	approval := corpus.ApprovalShown
	if r.Terms.Beforehand {
		approval = corpus.ApprovalBeforehand
	}
	chain, err := s.o.Federation.Directory.Chain(tx)
	if err != nil {
		return err
	}
	if parts.Chain, parts.Passports, err = s.standing(tx, chain.Value, parts.Passports); err != nil {
		return err
	}
	evidence, err := bundle.Gather(parts)
	if err != nil {
		return err
	}
	if err := r.Publish(s.o.Identity.Node, self.Name, evidence.Refs(), approval, s.o.Now()); err != nil {
		return err
	}
	file, err := bundle.New(r.Answer, evidence).Encode()
	if err != nil {
		return err
	}
	// Never hand out an answer that its readers could not verify.
	if _, err := bundle.Verify(file, bundle.Options{}); err != nil {
		return err
	}
	return bundles.Put(tx, r.Query.ID, string(file))
}

// standing deals with a keeper's removal during the round. A passport of its gives way to
// the one that another keeper has signed in its place. Where there is none, as for a
// member that has since been revoked, the bundle holds the root as it was before.
func (s *Requester) standing(tx *store.Tx, chain attestation.Chain, kept []attestation.Signed[attestation.Passport]) (attestation.Chain, []attestation.Signed[attestation.Passport], error) {
	for keepers, passports := chain.Keepers(), slices.Clone(kept); len(chain.Roots) > 1; chain, keepers = chain.Before(), chain.Before().Keepers() {
		for i, passport := range kept {
			p := passport.Value
			held, _, err := s.o.Federation.Directory.Passport(tx, p.Node, p.Capability)
			if err != nil {
				return chain, nil, err
			}
			if passports[i] = passport; !keepers.HasOwner(p.Issuer) && held.Value.ID == p.ID && held.Value.Issued.Equal(p.Issued) {
				passports[i] = held
			}
		}
		if !slices.ContainsFunc(passports, func(p attestation.Signed[attestation.Passport]) bool { return !keepers.HasOwner(p.Value.Issuer) }) {
			return chain, passports, nil
		}
	}
	return chain, kept, nil
}

// Bundle returns the published answer with its evidence, as a file.
func (s *Requester) Bundle(id corpus.QueryID) ([]byte, error) {
	return store.Read(s.db, func(tx *store.Tx) ([]byte, error) {
		file, found, err := bundles.Get(tx, id)
		if err == nil && !found {
			err = corpus.ErrOutOfOrder.Because("the round has no published answer").Then("publish its draft with `moot round publish %s`", id)
		}
		return []byte(file), err
	})
}

// Transcript returns the turns' text as a file, if the query declared one.
func (s *Requester) Transcript(id corpus.QueryID) ([]byte, error) {
	r, err := s.round(id)
	if err != nil {
		return nil, err
	}
	if !r.Query.Extensions.Transcript {
		return nil, corpus.ErrUnknown.Because("the query declared no transcript, so none was kept").Then("ask with --transcript FILE")
	}
	transcript := bundle.Transcript{Query: id}
	for _, turn := range r.Turns {
		if turn.Spoken() {
			transcript.Turns = append(transcript.Turns, bundle.TranscriptTurn{Turn: turn.Overlay.Turn, Speaker: r.Seat(turn.Speaker()).Name(), Text: turn.Text})
		}
	}
	return transcript.Encode()
}

// Settle makes the contracts, and sends each receipt to its payee to sign.
func (s *Requester) Settle(id corpus.QueryID) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		if !r.Settled.IsZero() {
			return nil
		}
		if err := r.Settle(s.o.Identity.Owner, s.o.Now()); err != nil {
			return err
		}
		for _, seat := range r.Panel {
			// It waits as long as the outbox allows, so that ledgers agree even if a node is away for days.
			deal := settlement{seat.Deal.Contract, seat.Deal.Draft}
			if err := link.Send(tx, s.link, seat.Node, settleFact, deal, link.Post{Lane: string(r.Query.ID)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Satisfy closes a settled round.
func (s *Requester) Satisfy(id corpus.QueryID) error {
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error { return r.Satisfy() })
}
