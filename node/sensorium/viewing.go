package sensorium

import (
	"slices"

	"moot/attestation"
)

// Viewing reports whether someone may see any of this node's terminals.
func (s *Service) Viewing(who attestation.ParticipantID) bool {
	return slices.ContainsFunc(s.List(), func(t Terminal) bool {
		return slices.ContainsFunc(t.Viewers, func(v Viewer) bool { return v.Participant == who })
	})
}
