package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium/provider"
)

type (
	exchange = provider.Exchange[echo]
	step     = provider.Step[echo]
)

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
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

// arguments are JSON in a string, though some servers leave out the string.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '{' {
		*a = arguments(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(a), jsontext.AllowInvalidUTF8(true))
}

// offer adds the tools, and what has been done with them so far.
func (r *request) offer(x exchange, h habits) {
	for _, t := range x.Tools {
		offered := tool{Type: "function"}
		offered.Function.Name, offered.Function.Description, offered.Function.Parameters = t.Name, t.Description, t.Schema
		r.Tools = append(r.Tools, offered)
	}
	if x.Last {
		r.ToolChoice = "none"
	}
	for _, s := range x.Earlier {
		said := s.Native.assistant(s.Text, h)
		var results []message
		for i, c := range s.Calls {
			input, _ := c.Input()
			call := toolCall{ID: c.ID, Type: "function", Extra: s.Native.extras[i]}
			call.Function.Name, call.Function.Arguments = c.Name, arguments(input)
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

// A gathering holds the tool calls of a stream, and the reasoning that led to them.
type gathering struct {
	calls     []*partialCall
	thoughts  thoughts
	allowance provider.Allowance
}

type partialCall struct {
	fragment
	arguments strings.Builder
}

func (g *gathering) add(d *delta) error {
	size := g.thoughts.add(d)
	for _, f := range d.ToolCalls {
		size += len(f.Function.Arguments) + len(f.Extra)
		call := g.continued(f)
		if call != nil && call.restarted(f) {
			switch {
			case f.ID == "": // another call, from a server that tells them apart by nothing
				call = nil
			case call.arguments.String() == "{}": // only a placeholder
				call.arguments.Reset()
			default: // a gateway's summary of what it has sent
				continue
			}
		}
		if call == nil {
			if len(g.calls) > provider.MaxCalls {
				continue // enough for the step to be refused
			}
			call = &partialCall{fragment: f}
			g.calls = append(g.calls, call)
		}
		call.ID, call.Function.Name = cmp.Or(call.ID, f.ID), cmp.Or(call.Function.Name, f.Function.Name)
		if given(f.Extra) {
			call.Extra = f.Extra
		}
		call.arguments.WriteString(string(f.Function.Arguments))
	}
	return g.allowance.Take(size)
}

// continued returns the call that f is more of, if any. Some servers give
// every call the index 0, so a new id begins one too.
func (g *gathering) continued(f fragment) *partialCall {
	for _, call := range slices.Backward(g.calls) {
		if call.Index == f.Index && (f.ID == "" || call.ID == "" || f.ID == call.ID) {
			return call
		}
	}
	return nil
}

// restarted reports whether f names a call and opens its arguments, though these are whole.
func (c *partialCall) restarted(f fragment) bool {
	have := c.arguments.String()
	return f.ID+f.Function.Name != "" && strings.HasPrefix(strings.TrimPrefix(string(f.Function.Arguments), `"`), "{") &&
		strings.HasSuffix(have, "}") && jsontext.Value(have).IsValid()
}

func (g *gathering) into(s *step) {
	s.Native = g.thoughts.echo()
	for _, call := range g.calls {
		s.Calls = append(s.Calls, provider.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.arguments.String()})
		s.Native.extras = append(s.Native.extras, call.Extra)
	}
}
