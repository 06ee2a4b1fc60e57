package openai_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

var askedFor = regexp.MustCompile(`"max_(?:completion_)?tokens":(\d+)`)

func maxTokensOf(request string) int {
	n, _ := strconv.Atoi(askedFor.FindStringSubmatch(request)[1])
	return n
}

// refusing answers only a request for at most so many tokens. Its complaint may
// hold ASKED, and TOTAL for that and the prompt together.
func refusing(t *testing.T, most, prompt, status int, complaint string) *providertest.Script {
	return providertest.Answering(t, func(_ int, request string) response {
		asked := maxTokensOf(request)
		if asked <= most {
			return greeting
		}
		filled := strings.NewReplacer("ASKED", fmt.Sprint(asked), "TOTAL", fmt.Sprint(asked+prompt), "PROMPT", fmt.Sprint(prompt)).Replace(complaint)
		return response{Status: status, Body: `{"error":{"message":"` + filled + `"}}`}
	})
}

func TestAModelIsAskedForWhatItAllows(t *testing.T) {
	for _, c := range []struct {
		status    int
		complaint string
		most      int
		asked     int
	}{
		{400, "max_tokens is too large: ASKED. This model supports at most 16384 completion tokens, whereas you provided ASKED.", 16384, 16384},
		{400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192, 8192},
		{400, "`max_tokens` must be less than or equal to `32768`, the maximum value for `max_tokens` is less than the `context_window` for this model", 32768, 32768},
		{400, "max_tokens (ASKED) exceeds model's maximum output tokens (40960) for model m", 40960, 40960},
		{400, `max_tokens: ASKED \u003e 8192, which is the maximum allowed number of output tokens`, 8192, 8192},
		{400, "max_tokens is out of range", 10_000, 8000},
		{402, "This request requires more credits, or fewer max_tokens. You requested up to ASKED tokens, but can only afford 9,590.", 9590, 9590},
	} {
		server := refusing(t, c.most, 0, c.status, c.complaint)
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.Question, 64_000)
		sent := server.Requests()
		if last := maxTokensOf(sent[len(sent)-1]); got.Text != "hello" || got.Usage != counted || last != c.asked {
			t.Errorf("%s: asked for %d and got %+v", c.complaint, last, got)
		}
	}
	server := refusing(t, 40, 0, 402, "You requested up to ASKED tokens, but can only afford 40.")
	if got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.Question, 64_000); got.Class != inquirium.OutOfQuota {
		t.Errorf("with next to no credit: %+v", got)
	}
}

// ofTokens is a question that is estimated at more tokens than it has, as prose is.
func ofTokens(n int) inquirium.Request {
	return inquirium.Request{Purpose: inquirium.Answer, Question: strings.Repeat("word", n-400)}
}

func TestPromptAndReplyShareAWindow(t *testing.T) {
	const window = 8192
	for complaint, status := range map[string]int{
		"This model's maximum context length is 8192 tokens. However, you requested TOTAL tokens (PROMPT in the messages, ASKED in the completion).":               400,
		"'max_tokens' or 'max_completion_tokens' is too large: ASKED. This model's maximum context length is 8192 tokens and your request has PROMPT input tokens": 400,
		"This model's maximum context length is 8192 tokens. However, you requested ASKED output tokens and your prompt contains at least 1 input tokens":          400,
		"max_tokens=ASKED cannot be greater than max_model_len=max_total_tokens=8192. Please request fewer output tokens.":                                         400,
		"This endpoint's maximum context length is 8192 tokens. However, you requested about TOTAL tokens (PROMPT of text input, ASKED in the output).":            400,
		"input length and `max_tokens` exceed context limit: PROMPT + ASKED > 8192, decrease input length or `max_tokens` and try again":                           400,
		"`inputs` tokens + `max_new_tokens` must be <= 8192. Given: PROMPT `inputs` tokens and ASKED `max_new_tokens`":                                             422,
		"Request too large for model `m` on tokens per minute (TPM): Limit 8192, Requested TOTAL, please reduce your message size":                                 413,
	} {
		for _, prompt := range []int{500, 6500, 8000, 9000, 100_000} {
			server := refusing(t, window-prompt, prompt, status, complaint)
			got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, ofTokens(prompt), 64_000)
			sent := server.Requests()
			last := maxTokensOf(sent[len(sent)-1])
			if prompt < 7000 && (got.Text != "hello" || last < (window-prompt)/2) ||
				prompt > 7000 && (got.Class != inquirium.ContextTooLarge || got.Usage != inquirium.Unspent || got.Window != window) {
				t.Errorf("%s, with %d tokens: asked for %d and got %+v", complaint, prompt, last, got)
			}
		}
	}
}

func TestAPromptThatIsTooLargeNamesTheWindow(t *testing.T) {
	for _, c := range []struct {
		complaint       string
		context, window int64
	}{
		{`{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":4096}`, 0, 4096},
		{"This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.", 0, 128_000},
		{"prompt is too long: 250000 tokens > 200000 maximum", 0, 200_000},
		{"The input (9000 tokens) is longer than the model's context length (8192 tokens).", 0, 8192},
		{"Input tokens exceed the configured limit of 272000 tokens.", 0, 272_000},
		{"The input token count exceeds the maximum number of tokens allowed 1048576.", 0, 1_048_576},
		{`{"code":"context_length_exceeded"}`, 0, 0},
		{`{"code":"context_length_exceeded"}`, 9000, 9000},
	} {
		server := providertest.Scripted(t, response{Status: 400, Body: c.complaint})
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m", Context: c.context}).Ask(t, providertest.Question, 64_000)
		if got.Class != inquirium.ContextTooLarge || got.Usage != inquirium.Unspent || got.Window != c.window || len(server.Requests()) != 1 {
			t.Errorf("%s: %d requests gave %+v", c.complaint, len(server.Requests()), got)
		}
		if asked := int64(maxTokensOf(server.Requests()[0])); c.context > 0 && asked >= c.context {
			t.Errorf("asked for %d tokens of a context of %d", asked, c.context)
		}
	}
}
