package finding

import (
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"moot/internal/shape"
	"moot/internal/text"
)

// A Report is a turn of a review. The panelist's node writes it from its model's
// replies, of which a large change takes several.
type Report struct {
	Claims   []Claim   `json:"findings,omitzero" maxItems:"512"`
	Verdicts []Verdict `json:"verdicts,omitzero" maxItems:"512"`
	Gaps     []Gap     `json:"unreviewed,omitzero" maxItems:"64"`
	Omitted  int       `json:"omitted,omitzero" minimum:"0"` // the least grave claims, for which a turn had no room
}

// A Gap is files of the change that a panelist did not review in full, by their places in it.
type Gap struct {
	First      int    `json:"first" minimum:"0"`
	Last       int    `json:"last" minimum:"0"`
	Why        string `json:"why" maxLength:"160"`
	Unreadable bool   `json:"unreadable,omitzero"` // its model's reply was
}

// ReadReport reads a turn.
func ReadReport(turn []byte) (Report, error) { return shape.Decode[Report](turn) }

// Encode returns the report in at most so many characters. It shortens the
// reasons before it gives up a finding.
func (r Report) Encode(limit int) string {
	r.Claims, r.Verdicts = slices.Clone(r.Claims), slices.Clone(r.Verdicts)
	slices.SortStableFunc(r.Claims, func(a, b Claim) int { return b.Severity.Compare(a.Severity) })
	const shortest = 120
	for length := maxBody; ; {
		raw, _ := json.Marshal(r) // it holds only valid text
		switch over := utf8.RuneCount(raw) - limit; {
		case over <= 0:
			return string(raw)
		case length > shortest:
			length = length * 3 / 4
			for i := range r.Claims {
				r.Claims[i].Body = text.Cut(r.Claims[i].Body, length)
			}
			for i := range r.Verdicts {
				r.Verdicts[i].Reason = text.Cut(r.Verdicts[i].Reason, length)
			}
		case len(r.Claims) > 0:
			keep := min(len(r.Claims)-1, 2*len(r.Claims)*limit/(limit+over))
			r.Claims, r.Omitted = r.Claims[:keep], r.Omitted+len(r.Claims)-keep
		case len(r.Verdicts) > 0:
			r.Verdicts = r.Verdicts[:len(r.Verdicts)-1]
		default:
			return string(raw)
		}
	}
}
