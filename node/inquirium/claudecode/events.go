package claudecode

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/harness"
)

type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Session string `json:"session_id"`
	Parent  string `json:"parent_tool_use_id"` // set on a subagent's events
	Error   string `json:"error"`              // of an assistant message: the kind of API error
	Model   string `json:"model"`              // of the init event
	Stream  struct {
		Type    string `json:"type"`
		Message struct {
			Usage anthropic.Counts `json:"usage"`
		} `json:"message"`
		Usage anthropic.Counts `json:"usage"`
		Delta struct {
			Text       string `json:"text"`
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
	} `json:"event"`
	Message   jsontext.Value `json:"message"`
	RequestID string         `json:"request_id"`
	Request   struct {
		Subtype string         `json:"subtype"`
		Tool    string         `json:"tool_name"`
		Input   jsontext.Value `json:"input"`
	} `json:"request"`
	result
}

// A result is the event that ends a turn.
type result struct {
	Text           string            `json:"result"` // the answer, or the text of an error
	IsError        bool              `json:"is_error"`
	Errors         []string          `json:"errors"`
	StopReason     string            `json:"stop_reason"`
	TerminalReason string            `json:"terminal_reason"`
	StartupFailure string            `json:"startup_failure_reason"`
	SessionCost    float64           `json:"total_cost_usd"`
	Usage          *anthropic.Counts `json:"usage"` // of all the turn's requests
	Models         map[string]struct {
		Window int64 `json:"contextWindow"`
	} `json:"modelUsage"`
}

type reader struct {
	turn     *harness.Invocation
	apiError string
	model    string
	last     anthropic.Counts // of the latest request
	output   strings.Builder  // of the latest request
}

// count follows the running totals of a request.
func (r *reader) count(e event) {
	if e.Stream.Type == "message_start" {
		r.last = e.Stream.Message.Usage
		r.output.Reset()
	}
	r.last.Update(e.Stream.Usage)
}

func (r *reader) read(ctx context.Context, line []byte) error {
	e, err := harness.Decode[event](line)
	if err == nil && e.Parent == "" {
		r.count(e)
	}
	switch {
	case err != nil:
		return err
	case e.Type == "control_request":
		return r.answer(ctx, e)
	case e.Parent != "":
	case e.Type == "system" && e.Subtype == "init":
		r.model = e.Model
		return r.turn.Began(e.Session)
	case e.Type == "assistant":
		r.apiError = e.Error
		r.report(e.Message)
	case e.Type == "stream_event" && e.Stream.Delta.Text != "":
		r.output.WriteString(e.Stream.Delta.Text)
		r.turn.Observer.Output(r.output.String())
		return r.turn.Say(e.Stream.Delta.Text)
	case e.Type == "stream_event" && e.Stream.Delta.StopReason == "tool_use":
		r.turn.Acted()
	case e.Type == "stream_event":
		// Claude Code would ask the model to go on, and give only the last piece as its result.
		return stopped(e.Stream.Delta.StopReason)
	case e.Type == "result":
		return r.end(e)
	}
	return nil
}

// report tells of the tools that a message calls.
func (r *reader) report(raw jsontext.Value) {
	message, _ := harness.Decode[struct {
		Content []struct {
			Type  string         `json:"type"`
			Name  string         `json:"name"`
			Input jsontext.Value `json:"input"`
		} `json:"content"`
	}](raw) // or it is text alone
	for _, block := range message.Content {
		if block.Type == "tool_use" {
			r.turn.Observer.Used(inquirium.UseOf(block.Name, block.Input))
		}
	}
}

func stopped(reason string) error {
	switch reason {
	case "max_tokens":
		return inquirium.Fail(inquirium.TokenLimit, "the model reached the call's token limit")
	case "model_context_window_exceeded":
		return inquirium.Fail(inquirium.ContextTooLarge, "the model filled its context")
	case "refusal":
		return inquirium.Fail(inquirium.Declined, "the model refused")
	}
	return nil
}

func (r *reader) end(e event) error {
	var usage inquirium.Usage
	if u := e.Usage; u != nil {
		usage = inquirium.Usage{Known: true, Input: u.Read(), Output: u.Output}
		usage.CostMicros = r.turn.Since(harness.Totals{CostMicros: int64(math.Round(e.SessionCost * 1e6))}).CostMicros
	}
	r.turn.End(e.Text, usage)
	r.turn.Context.Window = max(e.Models[r.model].Window, 0)
	if r.last.Read() > 0 { // no prompt is empty, so a zero is a server that does not count
		r.turn.Context.Tokens = r.last.Read() + r.last.Output
	}
	if err := stopped(e.StopReason); err != nil {
		return err
	}
	// An API error has the subtype "success".
	if e.IsError || e.Subtype != "success" || r.apiError != "" || cmp.Or(e.TerminalReason, "completed") != "completed" {
		kind := strings.Fields(strings.Join([]string{e.StartupFailure, r.apiError, cmp.Or(e.TerminalReason, e.Subtype)}, " "))
		return r.turn.Explain(fmt.Sprintf("%s%s (%s)", e.Text, strings.Join(e.Errors, "; "), strings.Join(kind, ", ")))
	}
	if e.Session != "" {
		return r.turn.Began(e.Session)
	}
	return nil
}

type controlResponse struct {
	Type     string `json:"type"`
	Response struct {
		Subtype   string   `json:"subtype"`
		RequestID string   `json:"request_id"`
		Decision  decision `json:"response,omitzero"`
		Error     string   `json:"error,omitzero"`
	} `json:"response"`
}

type decision struct {
	Behavior string         `json:"behavior"`
	Input    jsontext.Value `json:"updatedInput,omitzero"`
	Message  string         `json:"message,omitzero"`
}

func (r *reader) answer(ctx context.Context, e event) error {
	out := controlResponse{Type: "control_response"}
	out.Response.RequestID = e.RequestID
	if e.Request.Subtype == "can_use_tool" {
		out.Response.Subtype, out.Response.Decision = "success", r.decide(ctx, e.Request.Tool, e.Request.Input)
	} else {
		out.Response.Subtype, out.Response.Error = "error", "not supported"
	}
	return r.turn.Send(out)
}

var (
	allow = inquirium.Option{ID: "allow", Label: "Allow", Kind: inquirium.AllowOnce}
	deny  = inquirium.Option{ID: "deny", Label: "Deny", Kind: inquirium.RejectOnce}
)

func (r *reader) decide(ctx context.Context, tool string, input jsontext.Value) decision {
	asked := inquirium.Permission{Tool: tool, Action: string(input), Options: []inquirium.Option{allow, deny}}
	asked.Edits, asked.Reads = Effect(tool, input)
	verdict := r.turn.Observer.Permit(ctx, asked)
	if verdict.Option == allow.ID {
		return decision{Behavior: allow.ID, Input: input}
	}
	return decision{Behavior: deny.ID, Message: cmp.Or(verdict.Reason, "The agent's owner did not allow this.")}
}
