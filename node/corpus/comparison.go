package corpus

import (
	"regexp"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/text"
)

// A Comparison is what the chair made of the panel's answers, before it drafted.
type Comparison struct {
	Stated         bool            `json:"stated,omitzero"` // the chair kept to the form
	Agreed         []string        `json:"agreed,omitzero"`
	Contradictions []Contradiction `json:"contradictions,omitzero"`
	Gaps           []string        `json:"gaps,omitzero"`

	// Draft is held back while those who contradict each other are heard. Attempt
	// and Remarks are the Chairing of the call that wrote it.
	Draft   string `json:"draft,omitzero"`
	Attempt int    `json:"attempt,omitzero"`
	Remarks int    `json:"remarks,omitzero"`
}

// A Contradiction is a point that panelists disagree on. It is argued if it has two parties or more.
type Contradiction struct {
	Point   string  `json:"point"`
	Parties []Party `json:"parties,omitzero"`
}

// A Party is a panelist in a contradiction, and the role that the chair proposes to it.
type Party struct {
	Participant attestation.ParticipantID `json:"participant"`
	Role        Role                      `json:"role"`
}

func (c Contradiction) party(participant attestation.ParticipantID) *Party {
	return find(c.Parties, func(p *Party) bool { return p.Participant == participant })
}

func (c Contradiction) argued() bool { return len(c.Parties) > 1 }

// about returns the contradictions that a panelist is to argue.
func (c Comparison) about(seat *Seat) []Contradiction {
	return slices.DeleteFunc(slices.Clone(c.Contradictions), func(c Contradiction) bool { return !c.argued() || c.party(seat.Participant) == nil })
}

// Bounds on each list of a comparison, which keep its points within one overlay.
const (
	maxPoints     = 5
	maxPointChars = 700
)

var (
	// formHeading finds a line of the form, with the marks that models put around a heading.
	formHeading = regexp.MustCompile(`(?i)^[\s#*_-]*(?:\d[.)]\s*)?[*_]*(agree(?:d|ments?)|contradictions?|gaps?|(?:final )?answer)(?: \d)?[*_ ]*(?::[*_]*|$)\s*`)
	bullet      = regexp.MustCompile(`^\s*(?:[-*•]|\d+[.)])\s+`)
	nothing     = regexp.MustCompile(`(?i)^\W*(?:$|(?:none|nothing|n/a|no (?:\w+ )?(?:contradictions?|gaps?|agreements?)|there (?:are|is) no(?:ne)?)\b)`)
	numbers     = regexp.MustCompile(`(?i)\bpanelists? \d+(?: \(\w+\))?(?:(?:,|,? and|,? &| vs\.?| versus) (?:panelist )?\d+(?: \(\w+\))?)*`)
	number      = regexp.MustCompile(`(\d+)(?: \((\w+)\))?`)
)

// ReadComparison takes a chair's reply apart. A reply that ignores the form is all draft.
func (r *Round) ReadComparison(reply string) (c Comparison, draft string) {
	section, rest := "", reply
	for line := range strings.Lines(reply) {
		content := strings.TrimSpace(line)
		if heading := formHeading.FindStringSubmatch(content); heading != nil {
			section, content = strings.ToLower(heading[1]), content[len(heading[0]):]
		}
		rest = rest[len(line):]
		point := text.Line(bullet.ReplaceAllString(content, ""), maxPointChars)
		c.Stated = c.Stated || strings.HasPrefix(section, "contradiction")
		switch {
		case strings.HasSuffix(section, "answer"):
			if draft = strings.TrimLeft(content+"\n"+rest, "\n"); strings.TrimSpace(draft) == "" {
				return Comparison{}, reply
			}
			if rest == "" {
				draft = content
			}
			return c, draft
		case section == "" && content != "": // whatever it says first is part of its answer
			return Comparison{}, reply
		case nothing.MatchString(point):
		case strings.HasPrefix(section, "agree") && len(c.Agreed) < maxPoints:
			c.Agreed = append(c.Agreed, point)
		case strings.HasPrefix(section, "gap") && len(c.Gaps) < maxPoints:
			c.Gaps = append(c.Gaps, point)
		case strings.HasPrefix(section, "contradiction") && len(c.Contradictions) < maxPoints:
			c.Contradictions = append(c.Contradictions, r.contradiction(point))
		}
	}
	return Comparison{}, reply
}

// DraftSoFar returns the draft in an unfinished comparison, which is none until
// the chair comes to it.
func (r *Round) DraftSoFar(reply string) string {
	_, draft := r.ReadComparison(reply)
	if first, _, _ := strings.Cut(reply, "\n"); draft == reply && (len(reply) < len("## Contradictions") || formHeading.MatchString(first)) {
		return ""
	}
	return draft
}

// contradiction finds a point's parties. The chair can name only those who have spoken.
func (r *Round) contradiction(point string) Contradiction {
	c := Contradiction{Point: point}
	for _, named := range number.FindAllStringSubmatch(strings.Join(numbers.FindAllString(point, -1), " "), -1) {
		if seat := r.seatNumbered(named[1]); seat != nil && r.Spoken(seat) > 0 && c.party(seat.Participant) == nil {
			role := RoleReviewer
			if strings.EqualFold(named[2], "critic") {
				role = RoleCritic
			}
			c.Parties = append(c.Parties, Party{seat.Participant, role})
		}
	}
	return c
}
