package toolsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/internal/text"
)

// Bounds on what a server can make us hold, and show to a model.
const (
	MaxTools       = 512      // of one server, and of one search
	maxDescription = 2000     // characters
	maxSchema      = 16 << 10 // bytes
	MaxResult      = 64 << 10 // bytes
	listTime       = 30 * time.Second
)

// toolName is MCP's own alphabet, so that a name is one inert word.
var toolName = regexp.MustCompile(`^[\w./-]{1,128}$`)

// A Tool is one that a server lists.
type Tool struct {
	Name        string // SERVER/TOOL
	Description string // one inert line
	Schema      jsontext.Value
}

type listing struct {
	tools    []Tool
	unusable int
}

func named(tools []Tool, name string) int {
	return slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name })
}

// list asks anew each time, since a server's tools may change while it runs.
func (s *server) list(ctx context.Context) (listed listing, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	for cursor, pages := "", 1; ; pages++ {
		page, err := s.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return listing{}, s.blame(ctx, err)
		}
		if len(listed.tools)+listed.unusable+len(page.Tools) > MaxTools || pages > MaxTools {
			return listing{}, s.fault("", "lists more than %d tools", MaxTools)
		}
		for _, t := range page.Tools {
			name := string(s.grant.Name) + "/" + t.Name
			schema, err := json.Marshal(t.InputSchema, json.Deterministic(true))
			if err != nil || len(schema) > maxSchema || !toolName.MatchString(t.Name) || named(listed.tools, name) >= 0 {
				listed.unusable++
				continue
			}
			listed.tools = append(listed.tools, Tool{name, text.Line(cmp.Or(t.Description, t.Title), maxDescription), schema})
		}
		if cursor = page.NextCursor; cursor == "" {
			return listed, nil
		}
	}
}

// A Result is what a server answered to a call.
type Result struct {
	Text    string // inert
	Dropped int    // bytes past MaxResult
	Failed  bool   // by the server's own account
}

func (s *server) call(ctx context.Context, tool string, arguments jsontext.Value) (Result, error) {
	answer, err := s.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && !s.ending.Load() {
		return bounded(refused.Message, true), nil
	}
	if err != nil {
		return Result{}, s.blame(ctx, err)
	}
	if answer.NeedsInput() {
		return Result{}, s.fault("", "asked for further input, which moot does not give")
	}
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, words(content))
	}
	// Most servers repeat it as text, but some give only a summary there.
	if structured, ok := answer.StructuredContent.(string); ok && !slices.ContainsFunc(parts, func(p string) bool { return jsontext.Value(p).IsValid() }) {
		parts = append(parts, structured)
	}
	return bounded(strings.Join(parts, "\n"), answer.IsError), nil
}

func words(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ResourceLink:
		return fmt.Sprintf("[a link to %s]", c.URI)
	case *sdk.EmbeddedResource:
		if c.Resource != nil && len(c.Resource.Blob) == 0 {
			return c.Resource.Text
		}
	}
	return "[content that is not text, and is not shown]"
}

func bounded(all string, failed bool) Result {
	all = text.Inert(all)
	kept := strings.ToValidUTF8(all[:min(len(all), MaxResult)], "")
	return Result{Text: kept, Dropped: len(all) - len(kept), Failed: failed}
}
