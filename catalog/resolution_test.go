package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
)

func TestKeywords(t *testing.T) {
	for text, want := range map[string]string{
		"Do fish drink water?":             "fish drink water",
		"CAFÉ, cafe\u0301 and ｃａｆｅ":        "cafe",
		"Is C++ or C# faster? #perf +1 ++": "c++ c# faster perf 1",
		"\xff\x00 what is it?":             "",
		strings.Repeat("x", 129) + " y":    "y",
	} {
		if got := strings.Join(Keywords(text), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	var many []any
	for i := range 100 {
		many = append(many, i)
	}
	if got := len(Keywords(fmt.Sprint(many...))); got != maxKeywords {
		t.Errorf("kept %d keywords", got)
	}
}

func TestResolve(t *testing.T) {
	topics, err := DefaultTopics()
	testkit.Must(t, err)
	taxonomy := Taxonomy{Topics: topics, Digest: attestation.DigestOf("any")}
	for question, want := range map[string]string{
		"Do fish drink water?":                          "resolved biology",
		"review this":                                   "resolved code-review",
		"Why do my goroutines leak in this code?":       "resolved go",
		"Which programming style suits Python?":         "resolved python",
		"Is this password hashing a vulnerability?":     "resolved security",
		"Where should we go for lunch?":                 "unresolved ",
		"Rust or Python?":                               "ambiguous ",
		"What does the science say about bird species?": "resolved biology",
	} {
		r := taxonomy.Resolve(Keywords(question))
		if got := fmt.Sprint(r.Result, " ", r.Term); got != want {
			t.Errorf("%q: got %s, want %s; %v", question, got, want, r.Candidates)
		}
		signed, err := r.Sign(attestation.NewKey(), attestation.SystemClock())
		testkit.Must(t, errors.Join(err, signed.Verify()))
		upstream.Validate(t, "topic-resolution.v1", signed.Raw())
	}
}

func TestCheckTaxonomy(t *testing.T) {
	// The example's digest is real and its signature is not.
	example, err := attestation.Parse[Taxonomy](upstream.Read(t, "valid/orbiplex-core.topic-taxonomy.json"))
	testkit.Must(t, err)
	if err := CheckTaxonomy(example); err == nil || errors.Is(err, ErrTaxonomy) {
		t.Errorf("the upstream example: %v", err)
	}
	nym, labels := attestation.NewKey(), []string{"label"}
	for what, topics := range map[string][]Topic{
		"a repeated term":  {{Term: "a", Labels: labels}, {Term: "a", Labels: labels}},
		"a missing parent": {{Term: "a", Parent: new(Term("b")), Labels: labels}},
		"a cycle":          {{Term: "a", Parent: new(Term("b")), Labels: labels}, {Term: "b", Parent: new(Term("a")), Labels: labels}},
	} {
		taxonomy := example.Value
		taxonomy.Issuer, taxonomy.Topics = nym.Nym(), topics
		taxonomy.Digest, err = attestation.DigestJSON(taxonomy, "digest", "signature")
		testkit.Must(t, err)
		signed, err := attestation.Sign(nym, taxonomy)
		testkit.Must(t, err)
		if err := CheckTaxonomy(signed); !errors.Is(err, ErrTaxonomy) {
			t.Errorf("%s: %v", what, err)
		}
	}
}
