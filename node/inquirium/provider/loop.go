package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// Bounds on the use of tools in one call.
const (
	MaxSteps       = 12 // requests to the model; each one sends, and pays for, the whole prompt again
	maxRepairSteps = 40 // to read, edit and test takes more
	MaxCalls       = 16 // tool calls in one step
)

// A ToolCall is a model's request for a tool, and then the answer to it.
type ToolCall struct {
	ID, Name  string
	Arguments string // as the model wrote them, so perhaps not JSON
	Result    string
	Failed    bool
}

// Input returns the arguments if they are a JSON object. Otherwise it returns
// an empty one, since servers turn down a history that holds anything else.
func (c ToolCall) Input() (input jsontext.Value, ok bool) {
	if input = jsontext.Value(c.Arguments); input.IsValid() && input.Kind() == '{' {
		return input, true
	}
	return jsontext.Value("{}"), slices.Contains([]string{"", "null"}, strings.TrimSpace(c.Arguments))
}

func (c ToolCall) repeats(other ToolCall) bool {
	return c.Name == other.Name && c.Arguments == other.Arguments
}

// A Step is one response of a model. N is what else its server wants to be
// shown again in later steps, such as signed reasoning.
type Step[N any] struct {
	inquirium.Reply
	Calls  []ToolCall
	Native N
	// Again is set if the response was cut short by something that the runtime has
	// now mended. It is paid for, and asked for again.
	Again bool
}

// An Exchange is one request to a model.
type Exchange[N any] struct {
	Prompt    inquirium.Prompt
	Tools     []inquirium.Tool
	Earlier   []Step[N]      // with their calls answered
	Schema    jsontext.Value // of the reply, if it has a form
	Last      bool           // the model must answer in text now
	MaxTokens int64          // of this response; zero is no limit
	Observer  inquirium.Observer

	steps int // the most
}

// Form returns the schema for a server that holds all of a response to it. Such a
// model could call no tool, so there is none while it may.
func (x Exchange[N]) Form() jsontext.Value {
	if len(x.Tools) > 0 && !x.Last {
		return nil
	}
	return x.Schema
}

// Tokens estimates the size of the request, as Prompt.Tokens does.
func (x Exchange[N]) Tokens() int64 {
	size := 0
	for _, tool := range x.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, step := range x.Earlier {
		size += step.size()
		for _, c := range step.Calls {
			size += len(c.Result)
		}
	}
	return x.Prompt.Tokens() + tokens(size)
}

func (s Step[N]) size() int {
	size := len(s.Text)
	for _, c := range s.Calls {
		size += len(c.Name) + len(c.Arguments)
	}
	return size
}

func tokens(bytes int) int64 { return int64(bytes+2) / 3 }

// Generate makes a call: it asks the model, runs the tools that the model asks
// for, and asks again, until a step asks for none. That step's text is the reply.
//
// A tool runs only after a step that was paid for, so from then on the usage is
// never Unspent, and the engine does not repeat the call and the tool with it.
func Generate[N any](ctx context.Context, server Server, limits *Limits, call inquirium.Call, exchange func(Exchange[N]) (Step[N], error)) (inquirium.Reply, error) {
	x := Exchange[N]{Prompt: call.Prompt, Tools: call.Tools, Schema: call.Schema, MaxTokens: call.MaxTokens, Observer: call.Observer, steps: MaxSteps}
	if call.Purpose == inquirium.Repair || call.Codes {
		x.steps = maxRepairSteps
	}
	spent, read := inquirium.Unspent, int64(0)
	for {
		step, err := x.ask(ctx, server, limits, exchange)
		if len(x.Earlier) == 0 && x.simplify(call, err) || x.dropForm(err) {
			continue
		}
		step.Usage, err = Settle(step.Usage, err)
		spent = spent.Plus(step.Usage)
		if failure, ok := errors.AsType[*inquirium.Failure](err); ok {
			failure.Window, failure.NoToolRan = limits.outgrown(failure, step.Usage, x.MaxTokens), len(x.Earlier) == 0
		}
		switch {
		case step.Again:
			continue
		case err != nil:
			return inquirium.Reply{Text: step.Text, Usage: spent}, err
		case len(x.Tools) == 0 || len(step.Calls) == 0:
			step.Context.Tokens = step.Usage.Input + step.Usage.Output
			return inquirium.Reply{Text: step.Text, Usage: spent, Context: step.Context, WithoutTools: len(x.Tools) < len(call.Tools)}, nil
		}
		read += cmp.Or(step.Usage.Input, x.Tokens())
		if err := x.advance(ctx, step); err != nil {
			return inquirium.Reply{Usage: spent}, err
		}
		// The next step is the last unless the budget would pay for one more after it.
		x.Last = x.Last || call.MaxInput > 0 && read+2*x.Tokens() > call.MaxInput
	}
}

// ask gets one response, of as many of x's tokens as the server allows.
func (x Exchange[N]) ask(ctx context.Context, server Server, limits *Limits, exchange func(Exchange[N]) (Step[N], error)) (step Step[N], err error) {
	wanted, estimate := x.MaxTokens, x.Tokens()
	if x.MaxTokens, err = limits.fit(wanted, estimate); err != nil {
		return step, err
	}
	for refits := 0; ; refits++ {
		err = server.InTurn(ctx, x.Observer, func() (err error) {
			step, err = exchange(x)
			return err
		})
		if failure, ok := errors.AsType[*inquirium.Failure](err); ok && failure.Class == inquirium.TokenLimit && x.MaxTokens < wanted {
			return step, inquirium.Fail(failure.Class, "the model used all %d reply tokens that its server, its window or its account allows", x.MaxTokens)
		}
		p, rejected := Rejection(err)
		if !rejected || refits == maxRefits {
			return step, err
		}
		if x.MaxTokens = limits.refit(p, x.MaxTokens, estimate); x.MaxTokens == 0 {
			return step, err
		}
	}
}

var (
	aboutImages = regexp.MustCompile(`(?i)image|\bvision|multi-?modal`)
	aboutTools  = regexp.MustCompile(`(?i)tool|function.call`)
	// A complaint about one tool's schema, or about a call that the model
	// botched, does not mean that the model has no tools.
	unsupported = regexp.MustCompile(`(?i)(not|n't) (\w+ )?(support|enabled|allowed|permitted)|unsupported|unrecognized|requires --|no endpoints found`)
	aboutOne    = regexp.MustCompile(`(?i)schema|tool_use_failed|reasoning_effort`)
)

// simplify takes out what a server turned the request down for, and reports
// whether it did. No API says beforehand that a model takes images or tools.
func (x *Exchange[N]) simplify(call inquirium.Call, err error) bool {
	p, rejected := Rejection(err)
	switch {
	case !rejected || p.busy() || p.Class() == inquirium.Declined:
		return false
	case len(x.Prompt.Images) > 0 && aboutImages.MatchString(p.Body):
		x.Prompt, err = call.WithoutImages()
		return err == nil
	case len(x.Tools) > 0 && aboutTools.MatchString(p.Body) && unsupported.MatchString(p.Body) && !aboutOne.MatchString(p.Body):
		call.Prompt = x.Prompt
		call.DropTools()
		x.Tools, x.Prompt, x.Schema = nil, call.Prompt, call.Schema
	default:
		return false
	}
	return true
}

var aboutForm = regexp.MustCompile(`(?i)format|schema|grammar|structured|guided|output_config`)

// dropForm is simplify for the reply's schema, which the prompt describes anyway.
func (x *Exchange[N]) dropForm(err error) bool {
	p, rejected := Rejection(err)
	if !rejected || x.Schema == nil || p.Class() != inquirium.Misconfigured && (p.Status != http.StatusInternalServerError || !aboutForm.MatchString(p.Body)) {
		return false
	}
	x.Schema = nil
	return true
}

// advance answers a step's calls, and makes x the request that follows it.
func (x *Exchange[N]) advance(ctx context.Context, step Step[N]) error {
	switch {
	case x.Last:
		return inquirium.Fail(inquirium.Incomplete, "the model still asked for tools after %d steps", len(x.Earlier)+1)
	case len(step.Calls) > MaxCalls:
		return inquirium.Fail(inquirium.Malformed, "the model asked for more than %d tools at once", MaxCalls)
	}
	if x.MaxTokens > 0 {
		written := step.Usage.Output
		if !step.Usage.Known {
			written = tokens(step.size())
		}
		if x.MaxTokens -= written; x.MaxTokens <= 0 {
			return inquirium.Fail(inquirium.TokenLimit, "the model used all its reply tokens on tool calls")
		}
	}
	for i := range step.Calls {
		if err := ctx.Err(); err != nil {
			return err
		}
		c := &step.Calls[i]
		if c.ID == "" { // some servers give none, yet want one back; Mistral's templates want nine characters
			c.ID = fmt.Sprintf("call%02d%03d", len(x.Earlier), i)
		}
		// A weak model stutters, and must not send one message twice.
		if first := slices.IndexFunc(step.Calls[:i], c.repeats); first >= 0 {
			c.Result, c.Failed = step.Calls[first].Result, step.Calls[first].Failed
			continue
		}
		x.Observer.Used(inquirium.UseOf(c.Name, jsontext.Value(c.Arguments)))
		var err error
		if c.Result, err = run(ctx, x.Tools, *c); err != nil {
			c.Result, c.Failed = "Error: "+err.Error(), true
		}
	}
	if step.Text != "" {
		x.Observer.Text("\n\n")
	}
	x.Earlier = append(x.Earlier, step)
	x.Last = len(x.Earlier) == x.steps-1
	return nil
}

func run(ctx context.Context, tools []inquirium.Tool, c ToolCall) (string, error) {
	i := slices.IndexFunc(tools, func(t inquirium.Tool) bool { return t.Name == c.Name })
	if i < 0 {
		return "", fmt.Errorf("there is no tool %.64q", c.Name)
	}
	input, ok := c.Input()
	if !ok {
		return "", fmt.Errorf("the arguments of %s were not a JSON object", c.Name)
	}
	return tools[i].Call(ctx, input)
}

// An Allowance counts the bytes that a response holds besides its text.
type Allowance int

// Take fails when the model babbles.
func (a *Allowance) Take(bytes int) error {
	if *a += Allowance(bytes); *a > inquirium.MaxOutput {
		return inquirium.Fail(inquirium.Malformed, "the model wrote more than %d bytes of tool calls and reasoning", inquirium.MaxOutput)
	}
	return nil
}
