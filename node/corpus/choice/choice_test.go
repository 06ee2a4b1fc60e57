package choice_test

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
	"moot/node/corpus/choice"
)

func read(reply string, choices []string) string {
	if index, ok := choice.Read(reply, choices); ok {
		return string(rune('A' + index))
	}
	return ""
}

func TestRead(t *testing.T) {
	choices := []string{"Paris", "Rome", "A small town", "42", "e", "f", "g", "h", "nine"}
	for want, replies := range map[string][]string{
		"A": {"The answer is A because it is the capital.", "paris.", "The answer is Paris. It lies on the Seine."},
		"B": {
			"B", "b)\n", "(B)", "B. Rome", "**B**\n\nIt is older.", "Answer: B", "**Answer:** (B) Rome", "the answer is b.", "The correct option is **B**.",
			"Thus:\n\\[\n\\boxed{\\text{B}}\n\\]", `{"answer": "B"}`, "I would choose option B.", "Option B is correct.", "It is on the Tiber.\n\nB",
			"The answer is (A). Wait, that is in France. The answer is (B).", "If the answer is A, the map is wrong. The answer is B.",
			"A. Paris: no.\nB. Rome: yes.\nThe answer is B", "The answer is B, and I am sure.", "The answer is B.\r\n",
			"The answer is (B).\nThe answer is (H).\nThe answer is (E).", "Hence the best argument is (B).",
		},
		"C": {"The answer is A small town."},
		"D": {"The answer is 42."},
		"I": {"The answer is (I).", "The answer is I"},
		"": {
			"", "I do not know.", "A city is a large town.", "The answer is A or B.", "The answer is (A) and (B).", "A or B", "The answer is not B.",
			"The answer is (A).\nThe answer is (B).", "The answer is (Z).", "The answer is I think unknown.", "A. Paris\nB. Rome", "It is not (B).",
			"The answer is a matter of taste.", "Either (A) or (B).", "Paris or Rome.", "I don't think the answer is B.", "The answer is Berlin.",
		},
	} {
		for _, reply := range replies {
			if got := read(reply, choices); got != want {
				t.Errorf("%q is read as %q, want %q", reply, got, want)
			}
		}
	}
}

func TestRepliesInOtherStylesAndLanguages(t *testing.T) {
	choices := []string{"yes", "no", "It depends", "d", "e"}
	for want, replies := range map[string][]string{
		"A": {
			"Yes, the statement is idempotent.", "**Yes.** It uses IF NOT EXISTS.", "Yes\n\nIt checks first.", "The answer is yes, because it checks first.",
			"La respuesta es A porque comprueba antes.",
		},
		"B": {
			"No — the second run fails.", "### Answer\nB. no", "<answer>B</answer>", "Vote: B\nIt inserts twice.", "I'll go with B.", "I vote B.",
			"The answer is therefore B.", "The answer is most likely **B**.", "The answer is “B”.", "The best answer here is (B).",
			"The answer is B. But if it ran on MySQL, the answer would be A.", "If it runs on MySQL, the answer would be B.",
			"The answer is B. However, some argue the answer is A.",
			"Option A is correct for the table. Option C is right about locks. The answer is B.",
			"Die Antwort ist B.", "Die richtige Antwort lautet: **B**", "La bonne réponse est B.", "La respuesta correcta es la opción B.",
			"A resposta correta é B.", "La risposta è B.", "Poprawna odpowiedź to B.", "Правильный ответ: B", "答案是B。", "**答案：** B选项", "答えはBです。", "정답은 B입니다.",
		},
		"C": {"It depends. Which database is it?"},
		"": {
			"E.g. a second run could fail.", "A.I. cannot know that.", "No idea.", "Yes and no.", "Yes: if it checks.\nNo: if it does not.", "The answer is C#.",
			"很难说。\n不是B", "Трудно сказать.\nB неверно", "(A) is wrong.", "Die Antwort ist nicht B.", "Die Antwort ist B oder C.", "答案是B或C。", "Answer: N/A",
		},
	} {
		for _, reply := range replies {
			if got := read(reply, choices); got != want {
				t.Errorf("%q is read as %q, want %q", reply, got, want)
			}
		}
	}
}

// The recording is of six models on MMLU-Pro, with the letter that its authors' script took from each reply.
func TestRecordedReplies(t *testing.T) {
	file, err := os.Open(testkit.Shared(t, "recorded/mmlu-pro.jsonl.gz"))
	testkit.Must(t, err)
	defer file.Close()
	lines, err := gzip.NewReader(file)
	testkit.Must(t, err)
	readable, same := 0, 0
	for decoder := jsontext.NewDecoder(lines); ; {
		var row struct {
			Choices []string `json:"choices"`
			Replies map[string]struct {
				Text   string `json:"text"`
				ReadAs string `json:"read_as"`
			} `json:"replies"`
		}
		if err = json.UnmarshalDecode(decoder, &row); errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		for _, reply := range row.Replies {
			if reply.ReadAs == "" {
				continue
			}
			if readable++; read(reply.Text, row.Choices) == reply.ReadAs {
				same++
			}
		}
	}
	if t.Logf("%d of %d are read alike", same, readable); readable == 0 || same*100 < readable*98 {
		t.Error("that is under 98%")
	}
}
