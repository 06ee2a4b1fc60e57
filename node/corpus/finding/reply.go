package finding

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/text"
)

// Bounds on a reviewer's words, in characters.
const (
	maxPath  = 1024
	maxQuote = 1000
	maxTitle = 200
	maxBody  = 2000
)

// maxObjects bounds the places in a reply at which JSON is looked for.
const maxObjects = 200

// A Claim is a finding as a reviewer states it.
type Claim struct {
	File     string   `json:"file" maxLength:"1024"`
	Line     int      `json:"line" minimum:"0" maximum:"100000000"`
	Quote    string   `json:"quote" maxLength:"1000"`
	Severity Severity `json:"severity"`
	Title    string   `json:"title" maxLength:"200"`
	Body     string   `json:"body" maxLength:"2000"`
}

// A Verdict is a panelist's word on a finding that it did not raise.
type Verdict struct {
	Number  int    `json:"finding" minimum:"1"`
	Refuted bool   `json:"refuted"`
	Reason  string `json:"reason" maxLength:"2000"`
	// File and Quote are the evidence for a refutation.
	File  string `json:"file,omitzero" maxLength:"1024"`
	Quote string `json:"quote,omitzero" maxLength:"1000"`
}

// The forms of a reply, for servers that hold a model to one. Each reason comes before what follows from it.
const (
	ClaimsSchema = `{"type":"object","additionalProperties":false,"required":["findings"],"properties":{"findings":{"type":"array","items":` +
		`{"type":"object","additionalProperties":false,"required":["file","line","quote","title","body","severity"],"properties":{` +
		`"file":{"type":"string"},"line":{"type":"integer"},"quote":{"type":"string"},"title":{"type":"string"},"body":{"type":"string"},` +
		`"severity":{"type":"string","enum":["low","medium","high"]}}}}}}`
	VerdictsSchema = `{"type":"object","additionalProperties":false,"required":["verdicts"],"properties":{"verdicts":{"type":"array","items":` +
		`{"type":"object","additionalProperties":false,"required":["finding","reason","file","quote","verdict"],"properties":{` +
		`"finding":{"type":"integer"},"reason":{"type":"string"},"file":{"type":"string"},"quote":{"type":"string"},` +
		`"verdict":{"type":"string","enum":["holds","refuted"]}}}}}}`
)

// A number may come as a string, or as a range such as "12-14".
type number int

var digits = regexp.MustCompile(`\d{1,8}`)

func (n *number) UnmarshalJSON(raw []byte) error {
	value, _ := strconv.Atoi(string(digits.Find(raw))) // none is zero
	*n = number(value)
	return nil
}

// ReadClaims returns the findings in a model's reply, or false if it is not in the form that was asked for.
func ReadClaims(reply string) (claims []Claim, ok bool) {
	written, ok := ListIn[struct {
		File, Quote, Severity, Title, Body string
		Line                               number
	}](reply, "findings")
	for _, w := range written {
		title := text.Line(cmp.Or(strings.TrimSpace(w.Title), w.Body), maxTitle)
		if title == "" {
			return nil, false
		}
		claims = append(claims, Claim{
			text.Cut(strings.TrimSpace(w.File), maxPath), int(w.Line), leading(w.Quote), severityOf(w.Severity), title, text.Cut(strings.TrimSpace(w.Body), maxBody),
		})
	}
	return claims, ok
}

// leading returns as much of a quotation as is kept.
func leading(quote string) string { return strings.TrimSuffix(text.Cut(quote, maxQuote), "…") }

// severityOf takes a word that it does not know for high, so that no gate opens by it.
func severityOf(word string) Severity {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "low", "minor", "nit", "info", "note":
		return Low
	case "medium", "moderate", "warning":
		return Medium
	}
	return High
}

// ReadVerdicts is ReadClaims for a panelist who has checked findings.
func ReadVerdicts(reply string) (verdicts []Verdict, ok bool) {
	written, ok := ListIn[struct {
		Finding                      number
		Verdict, Reason, File, Quote string
	}](reply, "verdicts")
	for _, w := range written {
		if word := strings.ToLower(strings.TrimSpace(w.Verdict)); w.Finding > 0 && slices.Contains([]string{"holds", "refuted"}, word) {
			verdicts = append(verdicts, Verdict{int(w.Finding), word == "refuted", text.Cut(strings.TrimSpace(w.Reason), maxBody), text.Cut(w.File, maxPath), leading(w.Quote)})
		}
	}
	return verdicts, ok
}

var objectStart = regexp.MustCompile(`\{\s*"`)

// ListIn joins the lists of that name in a reply's JSON objects. A reply may quote an
// empty list from the code, so it fails if it has any that is broken or cut short.
func ListIn[T any](reply, name string) (all []T, ok bool) {
	broken := regexp.MustCompile(`(?i)"` + name + `"\s*:`)
	var outside strings.Builder
	for range maxObjects {
		at := objectStart.FindStringIndex(reply)
		if at == nil {
			break
		}
		outside.WriteString(reply[:at[0]])
		reply = reply[at[0]:]
		in := jsontext.NewDecoder(strings.NewReader(reply))
		var object map[string]jsontext.Value
		var list []T
		if json.UnmarshalDecode(in, &object) != nil || object[name].Kind() != '[' {
			reply = reply[1:]
			continue
		}
		if json.Unmarshal(object[name], &list, json.MatchCaseInsensitiveNames(true)) != nil {
			return nil, false
		}
		all, ok, reply = append(all, list...), true, reply[in.InputOffset():]
	}
	return all, ok && !broken.MatchString(outside.String()+reply)
}
