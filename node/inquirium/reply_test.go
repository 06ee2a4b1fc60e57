package inquirium

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOnlyAFinishedReplyLeaves(t *testing.T) {
	for _, c := range []struct {
		output, want string
		class        Class
	}{
		{output: " yes\r\nreally\r\n", want: "yes\nreally"},
		{output: "\n\n    indented\nline\n \n", want: "    indented\nline"},
		{output: "\"\"\"\nA docstring.\n\"\"\"\n", want: "\"\"\"\nA docstring.\n\"\"\""},
		{output: "<think>secret", class: Incomplete},
		{output: "<think>secret</think>\n", class: Empty},
		{output: " \n", class: Empty},
		{output: "ye\xffs", class: Malformed},
		{output: "ye\x00s", class: Malformed},
	} {
		if got, err := finish(c.output, 100, true); got != c.want || classOf(err) != c.class {
			t.Errorf("%q gave %q, %v", c.output, got, err)
		}
	}
}

func TestLeadingReasoningIsDropped(t *testing.T) {
	for _, output := range []string{
		"<think>secret</think>\nyes",
		"\n<THINK>secret</THINK> <thinking>secret</thinking>yes",
		"<think>`secret` </think>yes",
		"<think>is `</think>` secret?</think>yes",
		"<think>\n```\n</think>\n```\nsecret\n</think>\nyes",
		"<think>\n```\nsecret, in a block left open\n</think>\nyes",
		"secret</think>yes",
		"It is secret.\n</think>\n\nyes",
		"</think>yes",
		"1. Plan\n    * secret.</think>yes",
		"<think>\n```\nsecret\n```</think>yes",
		"<think>\n\n    secret</think>yes",
		"<thought>secret</thought>yes",
		"<seed:think>secret</seed:think>yes",
		"[THINK]secret[/THINK]yes",
		"◁think▷secret◁/think▷yes",
		"<|channel>thought\nsecret<channel|>yes",
		"<|channel|>analysis<|message|>secret<|end|><|start|>assistant<|channel|>final<|message|>yes",
		"<|START_THINKING|>secret<|END_THINKING|><|START_RESPONSE|>yes<|END_RESPONSE|>",
		"<|begin_of_thought|>secret<|end_of_thought|>\n<|begin_of_solution|>\nyes\n<|end_of_solution|>",
		"<think>secret</think>\n<answer>\nyes\n</answer>",
	} {
		if got, err := finish(output, 100, true); got != "yes" {
			t.Errorf("%q gave %q, %v", output, got, err)
		}
	}
}

func TestAReplyThatQuotesATagArrivesWhole(t *testing.T) {
	for _, reply := range []string{
		"strip the `<think>` tag",
		"It splits at `x</think>`, wrongly.",
		"It splits at </think> and at \"</think>\", but not at <think>.",
		"First:\n```\n</think>\n```\nsecond",
		"First:\n  ~~~go\n  cut(s, \"<think>\")\n  ~~~\nsecond",
		"````\n```\n</think>\n```\n````",
		"Indented:\n\n    </think>\n\nsecond",
		"It writes\n<think>\nhm\n</think>\nfirst.",
		"It writes <think>hm</think> first.",
		"Indented:\n\n    import re\n    re.sub(r'.*?</think>', '', s)\n\nsecond",
		"It got:\n> ```\n> done.</think>Hi\n> ```\nsecond",
		"1. ```\n   done.</think>Hi\n   ```\n2. second",
		"It got:\n```\n```python\n</think>\n```\nsecond",
		"It splits at ``x</think>``, wrongly.",
		"@@ -1 +1 @@\n-done</think>\n+done\n",
	} {
		for _, output := range []string{reply, "<think>secret</think>\n" + reply} {
			if got, err := finish(output, 100, true); got != reply {
				t.Errorf("%q gave %q, %v", output, got, err)
			}
		}
	}
}

func TestADiffKeepsWhatItNeedsToApply(t *testing.T) {
	const head = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n"
	for output, want := range map[string]string{
		"-a\n+b\n \n":         "-a\n+b\n \n",
		"-a\n+b\n ":           "-a\n+b\n \n",
		"-a\n+b\n\n":          "-a\n+b\n\n",
		" a\n-b\n+b  ":        " a\n-b\n+b  \n",
		"-a\r\n+b\r\n \r\n":   "-a\r\n+b\r\n \r\n",
		"-a\n+b\n \nDone. \n": "-a\n+b\n \nDone.",
	} {
		if got, err := finish(head+output, 100, true); got != head+want {
			t.Errorf("%q gave %q, %v", output, got, err)
		}
	}
}

func TestALongReplyIsCutVisibly(t *testing.T) {
	got, err := finish(strings.Repeat("ż", 500), 200, true)
	if err != nil || utf8.RuneCountInString(got) != 200 || !strings.Contains(got, "[cut: the reply had 500 characters") {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := finish("too long", 3, true); classOf(err) != Malformed {
		t.Errorf("without room for the notice: %v", err)
	}
}
