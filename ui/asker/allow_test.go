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
