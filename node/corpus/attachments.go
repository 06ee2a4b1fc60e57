package corpus

import (
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/attachment"
)

// Unexamined returns the attachments that were declared and have yet to come.
func (r *Round) Unexamined() []Input {
	return slices.DeleteFunc(r.InputsOf(InputAttachment), func(in Input) bool {
		return slices.ContainsFunc(r.Attachments, func(a attachment.Report) bool { return a.Digest == in.Digest && a.Name == in.Label })
	})
}

// Attach records what an attachment became. It refuses one that the round must
// not go on with, and no panelist may then be given it.
func (r *Round) Attach(report attachment.Report) error {
	for _, in := range r.Unexamined() {
		if in.Digest == report.Digest && in.Label == report.Name {
			r.Attachments = append(r.Attachments, report)
		}
	}
	if err := attachment.CheckReadable(r.Attachments); err != nil {
		return err
	}
	var readers []Candidate
	for _, seat := range r.Panel {
		readers = append(readers, Candidate{Speaker: seat.Speaker})
	}
	// While one of the owner's agents may yet be the whole panel, Select decides.
	if len(readers) == 0 && !slices.ContainsFunc(r.Candidates, func(c Candidate) bool { return c.Node == r.Query.Node }) {
		readers = r.Candidates
	}
	return r.CheckSecrets(r.Attachments, readers)
}

// CheckSecrets refuses to give another member's agent a secret that the requester
// has not allowed by name. Confirming the panel is not that.
func (r *Round) CheckSecrets(reports []attachment.Report, readers []Candidate) error {
	var others []string
	for _, outsider := range r.Outsiders(readers) {
		others = append(others, outsider.Name())
	}
	if len(others) == 0 {
		return nil
	}
	return attachment.CheckSecrets(reports, r.Terms.AllowSecrets, text.Line(strings.Join(others, ", "), 200))
}

// Others names the candidates that are on other nodes.
func (r *Round) Others(candidates []Candidate) (names []string) {
	for _, c := range candidates {
		if c.Node != r.Query.Node {
			names = append(names, c.Name())
		}
	}
	return names
}

// Outsiders returns the agents of other members that read what a panel is given: those on
// it, and those that lend a model to the requester's panelists or chair.
func (r *Round) Outsiders(panel []Candidate) (all []Speaker) {
	add := func(s Speaker) {
		if s = (Speaker{Provider: s.Provider, Agent: s.Agent, Node: s.Node}); s.Provider != "" && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	for _, c := range panel {
		if c.Node == r.Query.Node {
			add(r.Terms.Lent[c.Agent])
		} else {
			add(c.Speaker)
		}
	}
	if r.Query.Method().Chaired() {
		add(r.Terms.Lent[r.Terms.Chair])
	}
	return all
}

// blame returns the attachments' own refusal if they are one of the causes for
// which a round has no panel or no turn, and otherwise the usual one.
func (r *Round) blame(causes []refusal.Code, why string, usual *refusal.Refusal) error {
	for _, cause := range causes {
		if refused := attachment.Explain(r.Attachments, cause, why); refused != nil {
			return refused
		}
	}
	return usual
}
