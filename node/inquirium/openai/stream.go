package openai

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type chunk struct {
	Choices []struct {
		Delta struct {
			Content   string     `json:"content"`
			Refusal   string     `json:"refusal"`
			Reasoning string     `json:"reasoning_content"`
			ToolCalls []fragment `json:"tool_calls"`
		} `json:"delta"`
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
	} `json:"usage"`
	Fingerprint string         `json:"system_fingerprint"`
	Error       jsontext.Value `json:"error"`
}

// A completion is a stream's chunks, put together.
type completion struct {
	text        provider.Text
	calling     *calling             // nil unless tools were offered
	candidates  []provider.Candidate // for the first token
	usage       inquirium.Usage
	window      int64 // of an Ollama; no other server says
	finish      string
	fingerprint string
	declined    bool
}

func (c *completion) add(next chunk) error {
	for _, choice := range next.Choices {
		if err := c.text.Add(choice.Delta.Content); err != nil {
			return err
		}
		if c.calling != nil {
			if err := c.calling.add(choice.Delta.Reasoning, choice.Delta.ToolCalls); err != nil {
				return err
			}
		}
		c.declined = c.declined || choice.Delta.Refusal != ""
		if choice.FinishReason != "" {
			c.finish = choice.FinishReason
		}
		if tokens := choice.Logprobs.Content; c.candidates == nil && len(tokens) > 0 {
			c.candidates = tokens[0].Top
		}
	}
	// Usage is a running total wherever it appears. No prompt is empty, so a
	// zero there comes from a server that does not count.
	if next.Usage.Prompt > 0 && next.Usage.Completion >= 0 {
		c.usage = inquirium.Usage{Known: true, Input: next.Usage.Prompt, Output: next.Usage.Completion}
	}
	if next.Fingerprint != "" {
		c.fingerprint = next.Fingerprint
	}
	return nil
}

// stopped returns the failure that the completion's end stands for, if any.
func (c *completion) stopped(called bool) error {
	if c.declined {
		return inquirium.Fail(inquirium.Declined, "the model refused")
	}
	switch c.finish {
	case "", "stop", "eos", "eos_token", "end_turn", "stop_sequence": // compatible servers have their own words
		return nil
	case "tool_calls":
		if called {
			return nil
		}
	case "content_filter":
		return inquirium.Fail(inquirium.Declined, "the server filtered the reply")
	case "length", "model_length", "max_tokens":
		return inquirium.Fail(inquirium.TokenLimit, "the model stopped at the limit on reply tokens, or at the end of its context")
	}
	return inquirium.Fail(inquirium.Incomplete, "the model stopped with finish_reason %s", c.finish)
}

// read takes a response up to its end marker.
func (c *completion) read(server provider.Server, res *http.Response) error {
	for data, err := range provider.Events(res.Body) {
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
		if len(next.Error) > 0 && next.Error.Kind() != 'n' {
			return server.StreamProblem(string(next.Error))
		}
		if err := c.add(next); err != nil {
			return err
		}
	}
	return provider.Unfinished(nil)
}
