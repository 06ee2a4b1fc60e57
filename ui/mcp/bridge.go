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
	listed, err := call(ctx, access, api.ListTools, api.None{})
	if access.outlives(err) {
		listed.Tools = toolbox.Catalog()
	} else if err != nil {
		return err
	}
	options := &sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}}
	if !listed.Round {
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
				return result(callTool(calling, access, spec.Name, jsontext.Value(r.Params.Arguments))), nil
			})
	}
	// The SDK's own bound on a line ends the session with an error that has no name.
	if err := server.Run(ctx, &sdk.IOTransport{Reader: &lines{ReadCloser: in}, Writer: out, MaxLineLength: 2 * maxLine}); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func callTool(ctx context.Context, access Access, name string, arguments jsontext.Value) (string, error) {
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
	out, err := call(ctx, access, api.CallTool.At(name), in)
	if errors.Is(err, api.ErrLost) {
		err = api.ErrLost.Because("the connection to the node was lost, and the call may or may not have taken effect").
			Then("once `moot up` has started the node, check with ReadMessages before you send anything again")
	}
	return out.Text, err
}

// result makes a refusal the tool's own error, which the model is shown and can
// act on. A protocol error would go to the harness instead.
func result(text string, err error) *sdk.CallToolResult {
	if err != nil {
		text = toolbox.Explain(err).Error()
	}
	return &sdk.CallToolResult{IsError: err != nil, Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}
