package acp

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/claudecode"
)

// A toolCall is what an agent has said of one use of a tool. As JSON, it is
// the action that an approver sees. Agents differ in where the substance is:
// one sends the input, another only a title and a diff.
type toolCall struct {
	Name      string                 `json:"-"`
	Title     string                 `json:"title,omitempty"`
	Kind      sdk.ToolKind           `json:"kind,omitempty"`
	Input     stdjson.RawMessage     `json:"input,omitempty"`
	Content   []sdk.ToolCallContent  `json:"content,omitempty"`
	Locations []sdk.ToolCallLocation `json:"locations,omitempty"`

	id    sdk.ToolCallId
	asked bool
	size  int
}

func (c *toolCall) patch(u sdk.ToolCallUpdate) {
	patch(&c.Name, u.Name)
	patch(&c.Title, u.Title)
	patch(&c.Kind, u.Kind)
	patch(&c.Input, u.RawInput)
	patch(&c.Content, u.Content)
	patch(&c.Locations, u.Locations)
}

func patch[T any](field *T, p sdk.Patch[T]) {
	if !p.IsUnset() {
		*field, _ = p.Value()
	}
}

// action is empty if the call cannot be shown.
func (c toolCall) action() string {
	if len(c.Input) == 0 {
		c.Input = nil
	}
	action, err := json.Marshal(c, lenient)
	if err != nil || string(action) == "{}" {
		return ""
	}
	return string(action)
}

func (c toolCall) use() inquirium.Use {
	if u := inquirium.UseOf(c.Name, jsontext.Value(c.Input)); u.Tool != "" {
		return u
	}
	return inquirium.Use{Tool: cmp.Or(c.Title, string(c.Kind), "tool")}
}

// effect says what a call would edit, or only read, as far as its agent tells.
func (c toolCall) effect(a adapter) (edits []inquirium.Edit, reads []string) {
	if a.cli.Runtime == claudecode.CLI().Runtime {
		return claudecode.Effect(c.Name, jsontext.Value(c.Input))
	}
	for _, part := range c.Content {
		if d := part.Diff; d != nil && c.Kind == sdk.ToolKindEdit {
			edits = append(edits, inquirium.Edit{Path: d.Path, Old: *cmp.Or(d.OldText, new(string)), New: d.NewText, Whole: d.OldText == nil})
		}
	}
	for _, at := range c.Locations {
		if c.Kind == sdk.ToolKindRead {
			reads = append(reads, at.Path)
		}
	}
	return edits, reads
}

// granted reports whether the owner's list covers the call. A known adapter
// was started with those tools alone; another agent has all of its own.
func granted(a adapter, tools inquirium.Tools, call toolCall) bool {
	if tools.Folder == "" || call.Kind == sdk.ToolKindSwitchMode { // a new mode may stop asking
		return false
	}
	return a.name != "" || slices.ContainsFunc(tools.Allow, func(name string) bool {
		return strings.EqualFold(name, call.Name) || strings.EqualFold(name, string(call.Kind))
	})
}

// answer picks the verdict's option if the agent offered it, and otherwise refuses.
func answer(options []inquirium.Option, verdict inquirium.Verdict) sdk.RequestPermissionResponse {
	response := sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}
	if verdict.Reason != "" {
		_ = response.Meta.Set("reason", verdict.Reason) // a string always encodes
	}
	if !slices.ContainsFunc(options, func(o inquirium.Option) bool { return o.ID == verdict.Option }) {
		verdict.Option = ""
	}
	if id := cmp.Or(verdict.Option, first(options, inquirium.RejectOnce)); id != "" {
		response.Outcome = sdk.NewRequestPermissionOutcomeSelected(sdk.PermissionOptionId(id))
	}
	return response
}

func first(options []inquirium.Option, kind inquirium.OptionKind) string {
	if i := slices.IndexFunc(options, func(o inquirium.Option) bool { return o.Kind == kind }); i >= 0 {
		return options[i].ID
	}
	return ""
}

// serve answers the agent's requests. Permission is the only thing that it may
// ask for: it has no files, terminals or forms from us.
func (c *conversation) serve(ctx context.Context, method string, params stdjson.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request, lenient); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	options := make([]inquirium.Option, len(request.Options))
	for i, o := range request.Options {
		options[i] = inquirium.Option{ID: string(o.OptionId), Label: o.Name, Kind: inquirium.OptionKind(o.Kind)}
	}
	call, current, err := c.turn.asking(request)
	if err != nil {
		c.abort(err)
	}
	var verdict inquirium.Verdict
	switch action := call.action(); {
	case !current:
	case c.adapter.name == "" && bridged(c.adapter, c.turn.bridge, call): // a known adapter does not ask for these
		verdict.Option = first(options, inquirium.AllowOnce)
	case action != "" && granted(c.adapter, c.config.Tools, call):
		asked := inquirium.Permission{Tool: cmp.Or(call.Name, string(call.Kind), "tool"), Action: action, Options: options}
		asked.Edits, asked.Reads = call.effect(c.adapter)
		verdict = c.permit(ctx, asked)
	}
	return answer(options, verdict), nil
}

// permit asks the host, until the agent withdraws its request or the call ends.
func (c *conversation) permit(request context.Context, permission inquirium.Permission) inquirium.Verdict {
	if !c.enter() {
		return inquirium.Verdict{}
	}
	defer c.permits.Done()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(request, cancel)()
	verdict := c.turn.observer.Permit(ctx, permission)
	if ctx.Err() != nil {
		return inquirium.Verdict{}
	}
	return verdict
}
