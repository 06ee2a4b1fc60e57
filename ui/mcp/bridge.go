// Package mcp is the bridge between a harness and an agent's tools:
//
//	harness ⇄ MCP on stdio ⇄ bridge → local API, with the agent's token → node/tools/toolbox
//
// It holds no rule and knows no tool by name. It also writes the settings that
// make a harness start it.
package mcp

import (
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/internal/shape"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/tools/toolbox"
)

// Serve speaks MCP until the input or ctx ends. It fails at once only for a
// mistake in how it was started. A node that is down is none: a harness does not
// start a server twice, so each call reports it until the node is back.
func Serve(ctx context.Context, access Access, version string, in io.ReadCloser, out io.WriteCloser) error {
	var listed api.Tools
	client, err := access.client(ctx)
	if err == nil {
		listed, err = api.Call(ctx, client, api.ListTools, api.None{})
	}
	if access.outlives(err) {
		listed.Tools = toolbox.Catalog(access.agent)
	} else if err != nil {
		return err
	}
	options := &sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}}
	if !access.agent { // Claude Code shows its model only these words and the tools' names, until it looks for one
		options.Instructions = "moot is the user's panel of agents. Use Ask when they want the panel's or a second opinion, and Review when they want it to review a change."
	} else if !listed.Round {
		options.Instructions = inquirium.RoomRules + "\nReadManual has the whole manual."
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "moot", Version: version}, options)
	for _, spec := range listed.Tools {
		server.AddTool(&sdk.Tool{Name: spec.Name, Description: spec.Description, InputSchema: spec.Schema},
			func(calling context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				// The SDK waits for calls as it closes, so a long wait must end with ctx.
				calling, cancel := context.WithCancel(calling)
				defer cancel()
				defer context.AfterFunc(ctx, cancel)()
				return result(callTool(calling, access, spec.Name, jsontext.Value(r.Params.Arguments), progressOf(calling, r))), nil
			})
	}
	// The SDK's own bound on a line ends the session with an error that has no name.
	if err := server.Run(ctx, &sdk.IOTransport{Reader: &lines{ReadCloser: in}, Writer: out, MaxLineLength: 2 * maxLine}); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// progressOf returns how to tell the harness of a call's progress, if it has asked for that.
func progressOf(ctx context.Context, r *sdk.CallToolRequest) func(string) {
	token, steps := r.Params.GetProgressToken(), 0
	return func(line string) {
		if steps++; token != nil {
			_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(steps), Message: line}) // the result says it all
		}
	}
}

func callTool(ctx context.Context, access Access, name string, arguments jsontext.Value, progress func(string)) (text string, _ error) {
	var in api.ToolCall
	switch {
	case len(arguments) == 0, arguments.Kind() == 'n':
	case len(arguments) > shape.MaxBytes:
		return "", shape.ErrTooLarge.Because("the arguments are larger than 1 MiB")
	case !arguments.IsValid():
		return "", shape.ErrSyntax
	case arguments.Kind() != '{':
		return "", shape.ErrShape.Because("the arguments are not an object")
	default:
		in.Arguments = shape.Object(arguments)
	}
	client, err := access.client(ctx)
	if err == nil {
		err = api.Follow(ctx, client, api.FollowTool.At(name), in, func(out api.ToolResult) (more bool, _ error) {
			if text, more = out.Text, out.Progress != ""; more {
				progress(out.Progress)
			}
			return more, nil
		})
	}
	if errors.Is(err, api.ErrLost) && access.agent {
		err = api.ErrLost.Because("the connection to the node was lost, and the call may or may not have taken effect").
			Then("once `moot up` has started the node, check with ReadMessages before you send anything again")
	}
	return text, err
}

// result makes a refusal the tool's own error, which the model is shown and can
// act on. A protocol error would go to the harness instead.
func result(text string, err error) *sdk.CallToolResult {
	if err != nil {
		text = toolbox.Explain(err).Error()
	}
	return &sdk.CallToolResult{IsError: err != nil, Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}
