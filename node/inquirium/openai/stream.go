package openai

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type chunk struct {
	Choices []struct {
		Delta    *delta `json:"delta"`
		Message  *delta `json:"message"` // from a server that does not stream
		Logprobs struct {
			Content []struct {
				Top []provider.Candidate `json:"top_logprobs"`
			} `json:"content"`
		} `json:"logprobs"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Total      int64 `json:"total_tokens"`
	} `json:"usage"`
	Fingerprint string         `json:"system_fingerprint"`
	Error       jsontext.Value `json:"error"`
}

type delta struct {
	Content          content        `json:"content"`
	Refusal          string         `json:"refusal"`
	ReasoningContent string         `json:"reasoning_content"`
	Reasoning        content        `json:"reasoning"`
	Details          []detail       `json:"reasoning_details"`
	Extra            jsontext.Value `json:"extra_content"`
	ToolCalls        []fragment     `json:"tool_calls"`
}

func (d *delta) empty() bool {
	return d.Content == content{} && d.Reasoning == content{} && d.ReasoningContent == "" && len(d.Details)+len(d.ToolCalls) == 0
}

// content is a string or, from Mistral and others, a list of parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '"':
		return json.Unmarshal(data, &c.text, jsontext.AllowInvalidUTF8(true))
	case '[':
		var parts []struct {
			Type     string  `json:"type"`
			Text     string  `json:"text"`
			Thinking content `json:"thinking"`
		}
		if err := json.Unmarshal(data, &parts); err != nil {
			return err
		}
		var text, thinking strings.Builder
		for _, part := range parts {
			if thinking.WriteString(part.Thinking.text); part.Type == "text" {
				text.WriteString(part.Text)
			}
		}
		c.text, c.thinking = text.String(), thinking.String()
	}
	return nil
}

func given(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }

// A completion is a stream's chunks, put together.
type completion struct {
	text        provider.Text
	calling     *gathering           // nil unless tools were offered
	candidates  []provider.Candidate // for the first token
	usage       inquirium.Usage
	begun       bool // the model has written something
	finish      string
	fingerprint string
	declined    bool
}

func (c *completion) add(next chunk) error {
	for _, choice := range next.Choices {
		d := cmp.Or(choice.Delta, choice.Message, &delta{})
		if err := c.text.Add(d.Content.text); err != nil {
			return err
		}
		if c.calling != nil {
			if err := c.calling.add(d); err != nil {
				return err
			}
		}
		c.begun, c.declined = c.begun || !d.empty(), c.declined || d.Refusal != ""
		c.finish = cmp.Or(choice.FinishReason, c.finish)
		if tokens := choice.Logprobs.Content; c.candidates == nil && len(tokens) > 0 {
			c.candidates = tokens[0].Top
		}
	}
	// Usage is a running total wherever it appears.
	c.usage = cmp.Or(provider.UsageOf(next.Usage.Prompt, next.Usage.Completion, next.Usage.Total), c.usage)
	c.fingerprint = cmp.Or(next.Fingerprint, c.fingerprint)
	return nil
}

// step returns the finished completion, and the failure that its end stands for, if any.
func (c *completion) step() (step, error) {
	s := step{Reply: inquirium.Reply{Text: c.text.String(), Usage: c.usage}}
	if c.calling != nil {
		c.calling.into(&s)
	}
	if c.declined {
		return s, errRefused()
	}
	return s, stopped(c.finish, len(s.Calls) > 0)
}

func errRefused() error { return inquirium.Fail(inquirium.Declined, "the model refused") }

// stopped returns the failure that a finish reason stands for, if any.
func stopped(reason string, called bool) error {
	switch strings.ToLower(reason) {
	case "", "stop", "eos", "eos_token", "end_turn", "stop_sequence": // compatible servers have their own words
		return nil
	case "tool_calls", "tool_call", "tool_use", "function_call":
		if called {
			return nil
		}
	case "content_filter":
		return inquirium.Fail(inquirium.Declined, "the server filtered the reply")
	case "length", "model_length", "max_tokens", "max_output_tokens":
		return inquirium.Fail(inquirium.TokenLimit, "the model stopped at the limit on reply tokens, or at the end of its context")
	}
	return inquirium.Fail(inquirium.Incomplete, "the model stopped for the reason %q", reason)
}

// read takes a response up to its end marker. Some servers send none, and end
// after the finish reason.
func (c *completion) read(server provider.Server, body io.Reader) error {
	for data, err := range provider.Events(body) {
		if err != nil {
			return err
		}
		if string(data) == "[DONE]" {
			return nil
		}
		var next chunk
		// A candidate token may be part of a character.
		if err := json.Unmarshal(data, &next, jsontext.AllowInvalidUTF8(true)); err != nil {
			return inquirium.Fail(inquirium.Malformed, "an event of the stream is not a completion chunk: %v", err)
		}
		if given(next.Error) {
			return server.StreamError(string(next.Error), c.begun)
		}
		if err := c.add(next); err != nil {
			return err
		}
	}
	if c.finish == "" {
		return provider.Unfinished(nil)
	}
	return nil
}
