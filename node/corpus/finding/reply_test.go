package finding_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/node/corpus"
	"moot/node/corpus/finding"
)

func TestReadingAReviewersReply(t *testing.T) {
	const (
		one  = `{"file":"a.go","line":3,"quote":"x := y","severity":"medium","title":"Lost","body":"It is lost."}`
		list = `{"findings":[` + one + `]}`
	)
	claim := finding.Claim{File: "a.go", Line: 3, Quote: "x := y", Severity: finding.Medium, Title: "Lost", Body: "It is lost."}
	for reply, n := range map[string]int{
		list: 1, "```json\n" + list + "\n```": 1, "\ufeff" + strings.ReplaceAll(list, ",", ",\r\n"): 1, `{"review":` + list + `}`: 1,
		`I read {"this"} and func() {}. ` + list + " That is all.": 1, `The test holds {"findings":[]}. ` + list: 1, list + "\n" + list: 2, `{ "findings": [] }`: 0,
		`{"summary":"bad","findings":[{"File":" a.go ","line":"L3-5","quote":"x := y","severity":"Warning","title":"Lost\n","body":"It is lost.","fix":1}]}`: 1,
	} {
		if got, ok := finding.ReadClaims(reply); !ok || !slices.Equal(got, slices.Repeat([]finding.Claim{claim}, n)) {
			t.Errorf("%s: got %+v, %t", reply, got, ok)
		}
	}
	// None of these may pass for a clean review.
	for _, reply := range []string{
		"", "LGTM", "{}", "[]", one, `{"findings":null}`, `{"findings":"none"}`, `{"findings":["a fault"]}`, `{"findings":[{}]}`, list[:len(list)-2],
		`{"findings":[]} and also ` + list[:40], `{"findings":[` + one + `,]}`, `{"findings":[` + one + `],"findings":[]}`,
		`{"findings":[]}` + strings.Repeat(`{"a`, 300) + list,
	} {
		if got, ok := finding.ReadClaims(reply); ok {
			t.Errorf("%.200s is read as %+v", reply, got)
		}
	}
}

func TestAnUnknownSeverityOpensNoGate(t *testing.T) {
	for word, want := range map[string]finding.Severity{"nit": finding.Low, " LOW": finding.Low, "moderate": finding.Medium, "critical": finding.High, "": finding.High, "niedrig": finding.High} {
		got, _ := finding.ReadClaims(fmt.Sprintf(`{"findings":[{"severity":%q,"body":"It is\nlost."}]}`, word))
		if len(got) != 1 || got[0].Severity != want || got[0].Title != "It is lost." {
			t.Errorf("%q: %+v", word, got)
		}
	}
}

func TestReadingVerdicts(t *testing.T) {
	got, ok := finding.ReadVerdicts(`{"verdicts":[{"finding":"#2","verdict":"Refuted","reason":"Checked.","file":"b.go","quote":"if ok"},
		{"finding":1,"verdict":"holds"},{"finding":3,"verdict":"not refuted"},{"verdict":"refuted"}]}`)
	if want := []finding.Verdict{{Number: 2, Refuted: true, Reason: "Checked.", File: "b.go", Quote: "if ok"}, {Number: 1}}; !ok || !slices.Equal(got, want) {
		t.Errorf("got %+v, %t", got, ok)
	}
	if _, ok := finding.ReadVerdicts(`{"findings":[]}`); ok {
		t.Error("a list of findings is read as verdicts")
	}
}

// OpenAI's strict mode, and Anthropic, refuse any other schema.
func TestEveryObjectOfASchemaIsClosedAndRequiresAllItsMembers(t *testing.T) {
	type schema struct {
		Type       string             `json:"type"`
		Open       *bool              `json:"additionalProperties"`
		Required   []string           `json:"required"`
		Properties map[string]*schema `json:"properties"`
		Items      *schema            `json:"items"`
		Enum       []string           `json:"enum"`
	}
	var check func(*schema)
	check = func(s *schema) {
		if s.Type == "array" {
			check(s.Items)
		} else if s.Type == "object" && (s.Open == nil || *s.Open || len(s.Required) != len(s.Properties)) {
			t.Errorf("%+v", s)
		}
		for _, name := range s.Required {
			check(s.Properties[name])
		}
	}
	for _, raw := range []string{finding.ClaimsSchema, finding.VerdictsSchema} {
		var s schema
		testkit.Must(t, json.Unmarshal([]byte(raw), &s, json.RejectUnknownMembers(true)))
		check(&s)
	}
}

func TestAReportAlwaysFitsATurn(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(most int) int { return random.IntN(1 + most>>random.IntN(8)) }
		words := func(most int) string {
			return "w" + strings.Repeat([]string{"a", "a ", `"`, "ü", "😀", "\x00", "\n"}[random.IntN(7)], upTo(most))
		}
		type written struct {
			File, Quote, Severity, Title, Body, Verdict, Reason string
			Line, Finding                                       int
		}
		list := make([]written, upTo(300))
		for i := range list {
			list[i] = written{words(1100), words(1100), string(finding.Severities[random.IntN(3)]), words(300), words(2100), "holds", words(2100), int(random.Int64()), i + 1}
		}
		raw, err := json.Marshal(list)
		testkit.Must(t, err)
		var report finding.Report
		if seed%3 == 0 {
			report.Verdicts, _ = finding.ReadVerdicts(`{"verdicts":` + string(raw) + `}`)
		} else {
			report.Claims, _ = finding.ReadClaims(`{"findings":` + string(raw) + `}`)
			for i := range upTo(corpus.MaxParts + 1) {
				report.Gaps = append(report.Gaps, finding.Gap{First: i, Last: i, Why: strings.Repeat("y", 160)})
			}
		}

		turn := report.Encode(corpus.MaxTurnChars)
		got, err := finding.ReadReport([]byte(turn))
		if n := utf8.RuneCountInString(turn); err != nil || n > corpus.MaxTurnChars || len(report.Claims)+len(report.Verdicts) != len(list) {
			t.Fatalf("seed %d: %d characters, %v", seed, n, err)
		}
		if len(got.Claims)+got.Omitted != len(report.Claims) || !reflect.DeepEqual(got.Gaps, report.Gaps) {
			t.Errorf("seed %d: %d findings and %d omitted of %d; %d gaps of %d", seed, len(got.Claims), got.Omitted, len(report.Claims), len(got.Gaps), len(report.Gaps))
		}
		slices.SortStableFunc(report.Claims, func(a, b finding.Claim) int { return b.Severity.Compare(a.Severity) })
		for i, kept := range got.Claims {
			if kept.Body = report.Claims[i].Body; kept != report.Claims[i] {
				t.Fatalf("seed %d: finding %d is not the next gravest, or has lost more than of its body", seed, i)
			}
		}
	}
}

func TestAReportShortensItsReasonsBeforeItGivesUpAFinding(t *testing.T) {
	report := finding.Report{Claims: slices.Repeat([]finding.Claim{{Severity: finding.Low, Title: "Lost", Body: strings.Repeat("b", 2000)}}, 40)}
	if got, err := finding.ReadReport([]byte(report.Encode(corpus.MaxTurnChars))); err != nil || len(got.Claims) != 40 || len(got.Claims[0].Body) < 200 {
		t.Errorf("got %d findings, %v", len(got.Claims), err)
	}
}
