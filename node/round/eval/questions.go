package eval

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/corpus"
)

// MaxFileBytes is the size of the largest file of questions, unpacked.
const MaxFileBytes = 128 << 20

// ErrQuestions refuses a file of questions.
var ErrQuestions = refusal.New(refusal.Round, refusal.Invalid, "bad-questions", "the file holds no questions",
	`write a line for each, such as {"question":"2+2?","choices":["3","4"],"answer":"B"}; choices may be left out`)

// A Question is one line of a file.
type Question struct {
	_       struct{} `additionalProperties:"true"`
	Text    string   `json:"question"`
	Choices []string `json:"choices,omitzero" nullable:"true"`
	Answer  string   `json:"answer"` // with choices, the letter, once it has been read

	line int
}

// Read reads a file of questions, which may be compressed with gzip.
func Read(file []byte) (questions []Question, err error) {
	if bytes.HasPrefix(file, []byte("\x1f\x8b")) {
		if file, err = unpack(file); err != nil {
			return nil, ErrQuestions.Because("the file cannot be unpacked: %v", err).Then("check that it is whole")
		} else if len(file) > MaxFileBytes {
			return nil, ErrQuestions.Because("unpacked, the file is larger than %d MiB", MaxFileBytes>>20).Then("use a part of it")
		}
	}
	if file, err = text.Decode(file); err != nil {
		return nil, ErrQuestions.Because("the file is not text")
	}
	number := 0
	for line := range bytes.Lines(file) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		q, err := shape.DecodeLarge[Question](line)
		if q.line = number; err == nil {
			err = q.check()
		}
		if err != nil {
			return nil, ErrQuestions.Because("line %d: %s", number, refusal.From(refusal.Round, err).Message)
		}
		questions = append(questions, q)
	}
	if len(questions) == 0 {
		return nil, ErrQuestions
	}
	return questions, nil
}

func unpack(file []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
}

// Write returns the least file that Read takes for the same questions, on the same lines.
func Write(questions []Question) (file []byte, _ error) {
	number := 1
	for _, q := range questions {
		line, err := json.Marshal(q)
		if err != nil {
			return nil, err
		}
		file, number = append(append(file, strings.Repeat("\n", q.line-number)...), line...), q.line
	}
	return file, nil
}

func (q *Question) check() error {
	if err := corpus.CheckText("question", q.Text); err != nil {
		return err
	}
	if normal(q.Answer) == "" {
		return ErrQuestions.Because("the answer is empty")
	}
	if len(q.Choices) == 0 {
		q.Choices = nil
		return nil
	}
	if _, err := corpus.NewMethod(corpus.MethodVote, q.Choices); err != nil {
		return err
	}
	// A capital is a letter even if a choice is spelled so too.
	answer, letters := strings.TrimSpace(q.Answer), "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:len(q.Choices)]
	for _, index := range []int{
		slices.Index(strings.Split(letters, ""), answer),
		slices.Index(q.Choices, q.Answer),
		slices.IndexFunc(q.Choices, func(choice string) bool { return normal(choice) == normal(answer) }),
		slices.Index(strings.Split(letters, ""), strings.ToUpper(answer)),
	} {
		if index >= 0 {
			q.Answer = string(corpus.LetterOf(index))
			return nil
		}
	}
	return ErrQuestions.Because("the answer %.40q is neither a letter from A to %s nor one of the choices", answer, letters[len(letters)-1:])
}

// normal evens out case, spacing and the punctuation at a text's end.
func normal(s string) string {
	s = strings.ToLower(strings.Join(strings.Fields(s), " "))
	if bare := strings.TrimRight(s, " .,;:!?。"); bare != "" {
		return bare
	}
	return s
}
