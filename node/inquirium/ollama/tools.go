package ollama

import (
	"github.com/go-json-experiment/json"
	"github.com/ollama/ollama/api"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type (
	exchange = provider.Exchange[echo]
	step     = provider.Step[echo]
)

// An echo is what a model is shown again of its own step. It would otherwise
// forget why it called a tool.
type echo struct {
	calls    []api.ToolCall
	thinking string
}

// offer adds the tools, and what has been done with them so far.
func offer(req *api.ChatRequest, x exchange) error {
	for _, s := range x.Earlier {
		req.Messages = append(req.Messages, api.Message{Role: "assistant", Content: s.Text, Thinking: s.Native.thinking, ToolCalls: s.Native.calls})
		for i, c := range s.Calls {
			req.Messages = append(req.Messages, api.Message{Role: "tool", Content: c.Result, ToolName: c.Name, ToolCallID: s.Native.calls[i].ID})
		}
	}
	if x.Last {
		return nil // Ollama has no tool_choice
	}
	for _, t := range x.Tools {
		function := api.ToolFunction{Name: t.Name, Description: t.Description}
		if err := json.Unmarshal(t.Schema, &function.Parameters); err != nil {
			return provider.Unsent(inquirium.Fail(inquirium.Misconfigured, "the schema of %s: %v", t.Name, err))
		}
		req.Tools = append(req.Tools, api.Tool{Type: "function", Function: function})
	}
	return nil
}

// keep gathers what the next step needs of a line.
func (r *result) keep(m api.Message) error {
	const overhead = 256 // bytes, so that empty calls are bounded too
	for _, c := range m.ToolCalls {
		call := provider.ToolCall{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments.String()}
		if err := r.allowance.Take(overhead + len(call.Arguments)); err != nil {
			return err
		}
		r.calls, r.native = append(r.calls, call), append(r.native, c)
	}
	r.thinking.WriteString(m.Thinking)
	return r.allowance.Take(len(m.Thinking))
}
