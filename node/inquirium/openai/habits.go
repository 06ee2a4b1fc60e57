package openai

import (
	"net/http"
	"regexp"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// habits are the ways in which a server wants to be asked otherwise. No server
// lists them, so each is learnt from a refusal, which costs nothing.
type habits uint32

const (
	wantsResponses        habits = 1 << iota // the Responses API, not chat completions
	wantsCompletionTokens                    // Ollama heeds only max_tokens, and OpenAI's reasoning models refuse it
	refusesSystem                            // Gemma's template, among others
	refusesStreamOptions
	refusesReasoning // that is handed back to it
)

func (h habits) has(habit habits) bool { return h&habit != 0 }

var complaints = []struct {
	habit habits
	words *regexp.Regexp
}{
	{wantsResponses, regexp.MustCompile(`(?i)v1\\?/responses|Responses API|chatCompletion operation does not work`)},
	{wantsCompletionTokens, regexp.MustCompile(`max_completion_tokens`)},
	{refusesSystem, regexp.MustCompile(`(?i)system (role|messages?|prompts?) (is |are )?not (supported|allowed)|not support \W*system|` +
		`(developer|system) instruction is not enabled|roles must alternate|only user and assistant roles`)},
	{refusesStreamOptions, regexp.MustCompile(`stream_options|include_usage`)},
	{refusesReasoning, regexp.MustCompile(`(?i)assistant\W+reasoning|reasoning(_content|_details)?\W+is unsupported|encrypted content is not supported`)},
}

// learn adds the habit that a refusal shows, and reports whether there was a new one.
func (h *habits) learn(err error) bool {
	p, rejected := provider.Rejection(err)
	// llama.cpp reports a template's complaint as its own fault.
	if !rejected || p.Class() != inquirium.Misconfigured && p.Status != http.StatusInternalServerError {
		return false
	}
	for _, c := range complaints {
		if !h.has(c.habit) && c.words.MatchString(p.Body) {
			*h |= c.habit
			return true
		}
	}
	return false
}
