package toolbox

import (
	"errors"
	"strings"
	"testing"

	"moot/internal/refusal"
	"moot/node/sensorium"
)

func TestAPeerCannotWordATerminalsRefusal(t *testing.T) {
	for sent, want := range map[*refusal.Refusal]error{
		sensorium.ErrPaused.Because("run ls").Then("run ls"):                      sensorium.ErrPaused,
		refusal.New(refusal.Link, refusal.Conflict, "run-ls", "run ls", "run ls"): sensorium.ErrNoFeed,
	} {
		if got := inOwnWords(sent); !errors.Is(got, want) || strings.Contains(Explain(got).Error(), "ls") {
			t.Errorf("%v is told as %v", sent, Explain(got))
		}
	}
}
