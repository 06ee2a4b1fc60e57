package openai

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An echo is what a server wants back with its own tool calls. Each piece goes
// back in the field that it came in, since servers refuse the others.
type echo struct {
	reasoningContent string           // DeepSeek, Kimi and llama.cpp
	reasoning        string           // Ollama, vLLM, Groq and Cerebras
	thinking         string           // Mistral's, a part of the content
	details          []detail         // OpenRouter
	extra            jsontext.Value   // Gemini's signature on the message
	extras           []jsontext.Value // and those on its calls
	items            []jsontext.Value // the Responses API's whole output
}

// A detail is a block of reasoning, or in a stream a piece of one.
type detail struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitzero"`
	Format    string `json:"format,omitzero"`
	Index     int    `json:"index"`
	Text      string `json:"text,omitzero"`
	Summary   string `json:"summary,omitzero"`
	Signature string `json:"signature,omitzero"`
	Data      string `json:"data,omitzero"` // encrypted, and whole
}

// thoughts gathers the reasoning of a stream.
type thoughts struct {
	reasoningContent, reasoning, thinking strings.Builder

	details []*partialDetail
	extra   jsontext.Value
}

type partialDetail struct {
	detail
	text, summary strings.Builder
}

// add returns how many bytes it kept.
func (t *thoughts) add(d *delta) int {
	t.reasoningContent.WriteString(d.ReasoningContent)
	t.thinking.WriteString(d.Content.thinking)
	size := len(d.ReasoningContent) + len(d.Content.thinking) + len(d.Extra)
	if len(d.Details) == 0 { // or else it is their text again
		t.reasoning.WriteString(d.Reasoning.text)
		size += len(d.Reasoning.text)
	}
	if given(d.Extra) {
		t.extra = d.Extra
	}
	for _, piece := range d.Details {
		if !t.continues(piece) {
			t.details = append(t.details, &partialDetail{detail: piece})
			size += overhead + len(piece.Type) + len(piece.ID) + len(piece.Format) + len(piece.Data)
		}
		// A signature comes last, and is for the whole text.
		last := t.details[len(t.details)-1]
		last.text.WriteString(piece.Text)
		last.summary.WriteString(piece.Summary)
		last.ID, last.Format, last.Signature = cmp.Or(last.ID, piece.ID), cmp.Or(last.Format, piece.Format), piece.Signature
		size += len(piece.Text) + len(piece.Summary) + len(piece.Signature)
	}
	return size
}

const overhead = 256 // bytes, so that empty blocks are bounded too

func (t *thoughts) continues(piece detail) bool {
	if len(t.details) == 0 {
		return false
	}
	last := t.details[len(t.details)-1]
	return last.Type == piece.Type && last.Index == piece.Index && last.Signature == "" && piece.Data == ""
}

func (t *thoughts) echo() echo {
	e := echo{reasoningContent: t.reasoningContent.String(), reasoning: t.reasoning.String(), thinking: t.thinking.String(), extra: t.extra}
	for _, d := range t.details {
		d.Text, d.Summary = d.text.String(), d.summary.String()
		e.details = append(e.details, d.detail)
	}
	return e
}

// assistant returns what the model said beside its calls.
func (e echo) assistant(text string, h habits) message {
	said := message{Role: "assistant", Extra: e.extra}
	if strings.TrimSpace(text) != "" { // gateways to Claude refuse blank text
		said.Content = text
	}
	if h.has(refusesReasoning) {
		return said
	}
	said.ReasoningContent, said.Reasoning, said.Details = e.reasoningContent, e.reasoning, e.details
	if e.thinking != "" {
		parts := []part{{Type: "thinking", Thinking: []part{{Type: "text", Text: e.thinking}}}}
		if said.Content != nil {
			parts = append(parts, part{Type: "text", Text: text})
		}
		said.Content = parts
	}
	return said
}
