package asker_test

import (
	"slices"
	"testing"

	"moot/node/inquirium/process"
	"moot/ui/asker"
)

func TestAllowancesAreReadAsRefusalsPrintThem(t *testing.T) {
	const odd, text = "bo's keys/a b", "mind --allow-secret x"
	names, rest := asker.CutAllowances("--allow-secret .env --allow-secret " + process.Pasteable(odd) + " " + text)
	if !slices.Equal(names, []string{".env", odd}) || rest != text {
		t.Errorf("got %q and %q", names, rest)
	}
}

func TestFlagsStandBeforeAQuestion(t *testing.T) {
	const question = "--force or not? --choice stays"
	req := asker.ReadRequest(`--choice yes --method=vote --allow-secret question --choice "it's not" --choice 'a b' ` + question)
	if req.Question != question || req.Method != "vote" || !slices.Equal(req.Choices, []string{"yes", "it's not", "a b"}) || len(req.AllowSecrets) != 1 {
		t.Errorf("%+v", req)
	}
	if _, rest := asker.CutAllowances("--method x is new"); rest != "--method x is new" {
		t.Errorf("a message lost its start: %q", rest)
	}
}
