package inquirium

import (
	"strings"
	"testing"
)

func TestNoPartOfAnOutputShowsItsTaggedReasoning(t *testing.T) {
	const reply = "[1] It holds, and `</think>` is a tag."
	for _, reasoning := range []string{
		"", "\n<think>private</think>\n\n", "[THINK]private[/THINK]", "◁think▷private◁/think▷", "<think></think> <THOUGHT>private</THOUGHT>",
		"<think>private `</think>` private\n```\n</think>\n```\nprivate</think>",
		"<|start|>assistant<|channel|>analysis<|message|>private<|end|><|start|>assistant<|channel|>final<|message|>",
	} {
		output := reasoning + reply
		for n := range len(output) + 1 {
			// Deltas are whole characters.
			if shown := ReplySoFar(strings.ToValidUTF8(output[:n], ""), 100); !strings.HasPrefix(reply, shown) || n == len(output) && shown != reply {
				t.Fatalf("%q shows %q", output[:n], shown)
			}
		}
		if !Foretells(output, reply) || ReplySoFar(output, 6) != "[1] It" {
			t.Errorf("%q is not taken for its reply", output)
		}
	}
}

func TestAnOutputWithMoreThanItsReplyForetellsNothing(t *testing.T) {
	for _, output := range []string{"", "private.</think>Yes.", "</think>Yes.", "Let me look. Yes.", "Yes. Or no."} {
		if Foretells(output, "Yes.") {
			t.Errorf("%q passes", output)
		}
	}
	long := strings.Repeat("word ", 100)
	if reply, err := finish(long, 200, true); err != nil || !Foretells(long, reply) {
		t.Errorf("a reply that was cut fails: %q, %v", reply, err)
	}
}
