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
