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
	title       = regexp.MustCompile(`(?i)^(?:[#*]+[\w ]{0,30}comparison[\w ]{0,40}[*:]*|[\w' ]{0,40}comparison[\w ]{0,40}:)$`)
	// nothing finds a list that is empty, unlike "None of them covers the cost".
	nothing = regexp.MustCompile(`(?i)^[^\pL\pN]*(?:(?:none|nothing|n/a|keine|aucune?|ningun[ao]|nenhuma?|nessun[ao]|brak|нет|无|なし)(?: \w+)?(?:$| ?[^\pL\pN ])|` +
		`(?:none|nothing) (?:\w+ )?(?:that|which|between|among)\b|none of .{0,30}(?:contradict|conflict|disagree)|` +
		`there (?:are|is|were) none\b|(?:there (?:are|is|were) )?no (?:\w+ )?(?:contradiction|conflict|disagreement|gap))`)
	numbers = regexp.MustCompile(`(?i)\bpanelists? \d+(?: \(\w+\))?(?:(?:,|,? and|,? &| vs\.?| versus) (?:panelist )?\d+(?: \(\w+\))?)*`)
	number  = regexp.MustCompile(`(\d+)(?: \((\w+)\))?`)
)

// ReadComparison takes a chair's reply apart. A reply that ignores the form is all
// draft, and so is one that would lose more by it than its answer has.
func (r *Round) ReadComparison(reply string) (_ Comparison, draft string) {
	lists, stated, section, rest, depth := map[string][]string{}, false, "", reply, 0
	for line := range strings.Lines(reply) {
		content := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if heading := formHeading.FindStringSubmatch(content); heading != nil {
			section, content, indent, depth = strings.ToLower(heading[1][:3]), content[len(heading[0]):], len(reply), len(reply)
		}
		rest = rest[len(line):]
		stated = stated || section == "con"
		switch points := lists[section]; {
		case section == "ans" || section == "fin":
			if draft = strings.TrimLeft(content+"\n"+rest, "\n"); rest == "" {
				draft = content
			}
			return r.comparison(lists, stated, reply, draft)
		case strings.Trim(content, "-*_= ") == "", section == "" && title.MatchString(content):
		case section == "": // whatever it says first is part of its answer
			return Comparison{}, reply
		case indent > depth && len(points) > 0: // it goes on with the point above
			points[len(points)-1] += " " + bullet.ReplaceAllString(content, "")
		default:
			lists[section], depth = append(points, bullet.ReplaceAllString(content, "")), indent
		}
	}
	return r.comparison(lists, stated, reply, "")
}

// comparison makes one of the form's lists. A chair may list contradictions and then give no answer.
func (r *Round) comparison(lists map[string][]string, stated bool, reply, answer string) (c Comparison, draft string) {
	if !stated && len(lists) > 0 {
		return Comparison{}, reply
	}
	agreed, lostAgreed := listed(lists["agr"])
	contradictions, lostContradictions := listed(lists["con"])
	gaps, lostGaps := listed(lists["gap"])
	c = Comparison{Stated: stated, Agreed: agreed, Gaps: gaps}
	for _, point := range contradictions {
		c.Contradictions = append(c.Contradictions, r.contradiction(point))
	}
	if strings.TrimSpace(answer) == "" || lostAgreed+lostContradictions+lostGaps > len(answer) {
		return c, reply
	}
	return c, answer
}

// DraftSoFar returns the draft in an unfinished comparison, which is none until
// the chair comes to it.
func (r *Round) DraftSoFar(reply string) string {
	_, draft := r.ReadComparison(reply)
	if first, _, _ := strings.Cut(reply, "\n"); draft == reply && (len(reply) < len("## Contradictions") || formHeading.MatchString(first) || title.MatchString(first)) {
		return ""
	}
	return draft
}

// listed bounds a list of the form, and says how many bytes that leaves out.
func listed(lines []string) (points []string, lost int) {
	for i, line := range lines {
		switch {
		case i == 0 && nothing.MatchString(line):
			return nil, len(strings.Join(lines[1:], ""))
		case i < maxPoints:
			points = append(points, text.Line(line, maxPointChars))
			lost += max(0, len(line)-len(points[i]))
		default:
			lost += len(line)
		}
	}
	return points, lost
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
