package agent

import (
	"moot/attestation"
	"moot/internal/store"
)

// EventPermission is the decision on an action that an agent wanted to take.
const EventPermission EventKind = "permission"

// A Ruling says how such a request ended, in fixed words only.
type Ruling struct {
	Allowed  bool   `json:"allowed"`
	By       string `json:"by" doc:"owner, classifier, guardian, full-access, or default when nobody decided."`
	Fallback string `json:"fallback,omitzero" doc:"Why the classifier passed the request on to Guardian."`
	Cause    string `json:"cause,omitzero" doc:"Why nobody decided."`
}

// TraceRuling adds a ruling to the trace of the agent that asked, with a digest of the action.
func (s *Service) TraceRuling(tx *store.Tx, a Asking, r Ruling) error {
	return s.traceLiving(tx, a.Agent, a.Participant, Event{
		Kind: EventPermission, Binding: a.Binding, Peer: a.Origin.Payer, Ruling: &r,
		Digest: attestation.DigestOf(a.Permission.Tool + " " + a.Permission.Action),
	})
}

// CanConsult refuses an agent that cannot write a review.
func (s *Service) CanConsult(tx *store.Tx, name Name) error {
	payers, err := s.running(tx, name, "")
	switch {
	case err != nil:
		return err
	case payers[0].Profile.External():
		return ErrExternal.Because("agent %s is external, and cannot write a review", name)
	case payers[0].Profile.Classifier:
		return ErrClassifier.Because("agent %s is a classifier, and cannot write a review", name)
	case s.driver(payers[0].Profile.Runtime).Extractive:
		return ErrNoModel.Because("agent %s has no model", name)
	}
	return payers[0].Profile.lends()
}

// CanClassify refuses an agent that was not added as a classifier.
func (s *Service) CanClassify(tx *store.Tx, name Name) error {
	payers, err := s.running(tx, name, "")
	if err != nil {
		return err
	}
	if !payers[0].Profile.Classifier {
		return ErrNoModel.Because("agent %s is not a classifier", name).
			Then("add its model under another name, with `moot agent add --classifier`")
	}
	_, err = s.classifier(payers[0].Profile.Runtime)
	return err
}
