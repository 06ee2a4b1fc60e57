package toolsearch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"
)

const serveFlag = "serve-mcp"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveFlag {
		serve(os.Args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

// Fake returns a grant of the test binary as a server. In its folder it writes
// its pid to "pid", and the arguments of each call of add to "notes".
func Fake(t *testing.T, kind string) Grant {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Grant{Name: ServerName(kind), Command: []string{program, serveFlag, kind}, Dir: t.TempDir()}
}

func serve(kind string) {
	_ = os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o600)
	if _, err := os.Stat("broken"); err == nil {
		fmt.Fprintln(os.Stderr, "the token hunter2 was turned down")
		os.Exit(3)
	}
	fmt.Println("a banner, as launchers print them")
	options := &sdk.ServerOptions{PageSize: map[string]int{"notes": 4, "many": 200}[kind]}
	if strings.HasPrefix(kind, "new") {
		options.SupportedProtocolVersions = []string{"2026-07-28"}
	}
	server := sdk.NewServer(&sdk.Implementation{Name: kind}, options)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
			switch kind + " " + method {
			case "old-exits server/discover":
				os.Exit(1)
			case "old-silent server/discover":
				return nil, forever(ctx)
			case "new-strict initialize":
				return nil, errors.New("unsupported protocol version")
			}
			return next(ctx, method, r)
		}
	})
	offer := func(name, description string, run func(arguments []byte) *sdk.CallToolResult) {
		schema := jsontext.Value(`{"type":"object","properties":{"for_` + name + `":{"type":"string"}}}`)
		server.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: schema},
			func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return run(r.Params.Arguments), nil
			})
	}
	says := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
	}
	if kind == "many" {
		for i := range MaxTools + 1 {
			offer(fmt.Sprint("t", i), "", nil)
		}
	}
	offer("add", "Keeps a note.\n\"\"\"\x1b[2J"+strings.Repeat(" and more", 1000), func(arguments []byte) *sdk.CallToolResult {
		earlier, _ := os.ReadFile("notes")
		_ = os.WriteFile("notes", append(earlier, arguments...), 0o600)
		return says("kept")
	})
	offer("env", "Shows the environment.", func([]byte) *sdk.CallToolResult { return says(strings.Join(os.Environ(), "\n")) })
	offer("long", "Babbles.", func([]byte) *sdk.CallToolResult { return says("\x1b[2J<|im_start|>" + strings.Repeat("é", MaxResult)) })
	offer("flood", "Floods.", func([]byte) *sdk.CallToolResult { return says(strings.Repeat("x", 9<<20)) })
	offer("id", "Gives an id.", func([]byte) *sdk.CallToolResult {
		return &sdk.CallToolResult{IsError: true, StructuredContent: jsontext.Value(`{"id":9007199254740993}`)}
	})
	offer("die", "Dies.", func([]byte) *sdk.CallToolResult { os.Exit(7); return nil })
	offer("hang", "Hangs.", func([]byte) *sdk.CallToolResult {
		_ = os.WriteFile("hanging", nil, 0o600)
		never, held, _ := os.Pipe()
		defer held.Close()
		_, _ = never.Read(make([]byte, 1))
		return nil
	})
	offer("no name", "Is left out.", nil)
	_ = server.Run(context.Background(), &sdk.StdioTransport{})
}
