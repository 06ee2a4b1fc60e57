//go:build servers

package eval_test

import (
	"slices"
	"testing"
)

func TestAThousandQuestionsForEquals(t *testing.T) {
	if r := recorded(t, 1000, equals); r.Panel.Right < 710 || r.Panel.Calls > 2400 || len(r.Best) != 3 {
		t.Errorf("%d right in %d calls, and it recommends %v", r.Panel.Right, r.Panel.Calls, r.Best)
	}
}

func TestAThousandQuestionsForUnequals(t *testing.T) {
	r := recorded(t, 1000, []string{"gemini-1.5-pro-002", "Meta-Llama-3_1-8B-Instruct", "Phi-3-mini-4k-instruct"})
	if r.Gain.High >= 0 || !slices.Equal(r.Best, []string{"a/x"}) {
		t.Errorf("the gain is %+v, and it recommends %v", r.Gain, r.Best)
	}
}
