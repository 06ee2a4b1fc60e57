package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium/provider"
)

type (
	exchange = provider.Exchange[echo]
	step     = provider.Step[echo]
)

// An echo is what some servers want back with their own tool calls.
type echo struct {
	reasoning string           // DeepSeek and Kimi
	extras    []jsontext.Value // Gemini's signatures, by call
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

// offer adds the tools, and what has been done with them so far.
func (r *request) offer(x exchange) {
	for _, t := range x.Tools {
		offered := tool{Type: "function"}
		offered.Function.Name, offered.Function.Description, offered.Function.Parameters = t.Name, t.Description, t.Schema
		r.Tools = append(r.Tools, offered)
	}
	if x.Last {
		r.ToolChoice = "none"
	}
	for _, s := range x.Earlier {
		said := message{Role: "assistant", Content: s.Text, Reasoning: s.Native.reasoning}
		var results []message
		for i, c := range s.Calls {
			input, _ := c.Input()
			call := toolCall{ID: c.ID, Type: "function", Extra: s.Native.extras[i]}
			call.Function.Name, call.Function.Arguments = c.Name, string(input)
			said.ToolCalls = append(said.ToolCalls, call)
			results = append(results, message{Role: "tool", Content: c.Result, ToolCallID: c.ID})
		}
		r.Messages = append(append(r.Messages, said), results...)
	}
}

// A fragment is a piece of a tool call in a stream.
type fragment struct {
	toolCall
	Index int `json:"index"`
}

// calling gathers the tool calls of a stream.
type calling struct {
	calls     []*partialCall
	reasoning strings.Builder
	allowance provider.Allowance
}

type partialCall struct {
	fragment
	arguments strings.Builder
}

func (c *calling) add(reasoning string, fragments []fragment) error {
	c.reasoning.WriteString(reasoning)
	size := len(reasoning)
	for _, f := range fragments {
		call := c.continued(f)
		if call == nil {
			if len(c.calls) > provider.MaxCalls {
				continue // enough for the step to be refused
			}
			call = &partialCall{fragment: f}
			c.calls = append(c.calls, call)
		}
		call.ID, call.Function.Name = cmp.Or(call.ID, f.ID), cmp.Or(call.Function.Name, f.Function.Name)
		if len(f.Extra) > 0 {
			call.Extra = f.Extra
		}
		call.arguments.WriteString(f.Function.Arguments)
		size += len(f.Function.Arguments) + len(f.Extra)
	}
	return c.allowance.Take(size)
}

// continued returns the call that f is more of, if any. Some servers give
// every call the index 0, so a new id begins one too.
func (c *calling) continued(f fragment) *partialCall {
	for _, call := range slices.Backward(c.calls) {
		if call.Index == f.Index && (f.ID == "" || call.ID == "" || f.ID == call.ID) {
			return call
		}
	}
	return nil
}

func (c *calling) into(s *step) {
	s.Native.reasoning = c.reasoning.String()
	for _, call := range c.calls {
		s.Calls = append(s.Calls, provider.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.arguments.String()})
		s.Native.extras = append(s.Native.extras, call.Extra)
	}
}
