// Package codex is the runtime for OpenAI's Codex, over `codex exec --json`.
// That mode cannot ask for permission, and gives each message whole.
package codex

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/process"
	"moot/node/inquirium/provider"
)

// The tools that an owner can grant.
const (
	shell      = "shell"
	applyPatch = "apply_patch"
	viewImage  = "view_image"
	webSearch  = "web_search"
)

const name = "codex"

// Driver describes the runtime.
func Driver() inquirium.Driver { return CLI().Driver() }

// CLI describes the harness, which its ACP adapter runs too.
func CLI() harness.CLI {
	return harness.CLI{
		Runtime: name, Program: "codex", Package: "@openai/codex", Advice: "log in with `codex login`",
		Efforts: []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}, Fast: true, Images: true,
		Tools: []string{shell, applyPatch, viewImage, webSearch},
		Base:  provider.Versioned("/responses"), Prepare: prepare,
		Variables: variables(),
		Login: func(c inquirium.Config) (inquirium.Login, error) {
			l, err := loginFor(c)
			return l.Login, err
		},
	}
}

// InertDollar stands for a dollar sign in a prompt. Codex inlines a skill
// wherever the prompt has $name, and a backslash does not stop it.
const InertDollar = "$\u2060"

func prepare(ctx context.Context, t *harness.Invocation) (harness.Launch, error) {
	c := configFor(t)
	env, err := c.logIn(t)
	if err != nil {
		return harness.Launch{}, err
	}
	env = append(env, "CODEX_HOME="+t.Home)
	models, err := catalog(ctx, t)
	if err != nil {
		return harness.Launch{}, err
	}
	encoded, err := c.encode()
	err = errors.Join(err, t.Write(filepath.Join(t.Home, "config.toml"), encoded),
		t.Write(c.Catalog, models), t.Write(c.Instructions, []byte(t.Prompt.System)))

	// With --strict-config, a version that has renamed a switch fails instead of offering the tool.
	args := []string{"exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules"}
	if t.Resume != "" {
		args = append(args, "resume", t.Resume)
	}
	for i, image := range t.Prompt.Images {
		path := filepath.Join(t.Temp, fmt.Sprintf("image-%d.%s", i+1, strings.TrimPrefix(image.MediaType, "image/")))
		args, err = append(args, "--image="+path), errors.Join(err, t.Write(path, image.Data))
	}
	return harness.Launch{
		Args: append(args, "-"), Env: env, Read: (&reader{turn: t}).read,
		Input: []byte(strings.ReplaceAll(t.Prompt.User, "$", InertDollar)),
	}, err
}

// catalog returns Codex's list of models without the tools that each brings
// along, which no setting turns off.
func catalog(ctx context.Context, t *harness.Invocation) ([]byte, error) {
	p, err := t.Start(ctx, []string{"debug", "models", "--bundled"}, []string{"CODEX_HOME=" + t.Temp})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	p.EndInput()
	listed, err := io.ReadAll(io.LimitReader(p.Stdout, process.MaxLine))
	if err != nil {
		return nil, err
	}
	if len(listed) < process.MaxLine {
		if stderr, err := p.Wait(); err != nil {
			return nil, t.Explain(stderr + " (" + err.Error() + ")")
		}
	}
	var list struct {
		Models []map[string]jsontext.Value `json:"models"` // passed on, but for the fields below
	}
	if json.Unmarshal(listed, &list) != nil || len(list.Models) == 0 || slices.ContainsFunc(list.Models, func(m map[string]jsontext.Value) bool { return m == nil }) {
		return nil, inquirium.Fail(inquirium.Malformed, "`codex debug models --bundled` gave no list of models")
	}
	for _, model := range list.Models {
		model["tool_mode"], model["experimental_supported_tools"] = jsontext.Value("null"), jsontext.Value("[]")
		model["supports_search_tool"] = jsontext.Value("false") // it would hide a server's tools behind a search
		if !slices.Contains(t.Config.Tools.Allow, applyPatch) {
			model["apply_patch_tool_type"] = jsontext.Value("null")
		}
	}
	return json.Marshal(list)
}

type event struct {
	Type   string `json:"type"`
	Thread string `json:"thread_id"`
	Item   item   `json:"item"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
	Usage *struct { // of the whole thread
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"usage"`
}

// An item is a message, or a step of the work.
type item struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Command   string         `json:"command"`
	Query     string         `json:"query"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Changes   []struct {
		Path string `json:"path"`
	} `json:"changes"`
}

func (it item) report(to inquirium.Observer) {
	switch it.Type {
	case "command_execution":
		to.Used(inquirium.Use{Tool: "shell", Subject: it.Command})
	case "web_search":
		to.Used(inquirium.Use{Tool: it.Type, Subject: it.Query})
	case "mcp_tool_call":
		to.Used(inquirium.UseOf(it.Tool, it.Arguments))
	}
	for _, change := range it.Changes {
		to.Used(inquirium.Use{Tool: "edit", Subject: change.Path})
	}
}

type reader struct {
	turn   *harness.Invocation
	answer string // the last message, unless work followed it
}

func (r *reader) read(_ context.Context, line []byte) error {
	e, err := harness.Decode[event](line)
	switch {
	case err != nil:
		return err
	case e.Type == "thread.started":
		return r.turn.Began(e.Thread)
	case e.Type == "item.completed" && e.Item.Type == "agent_message":
		// A model that quotes code would copy our word joiners into it.
		r.answer = strings.ReplaceAll(e.Item.Text, InertDollar, "$")
		return r.turn.Say(r.answer + "\n")
	case e.Type == "item.completed":
		e.Item.report(r.turn.Observer)
	case e.Type == "item.started":
		r.answer = ""
		r.turn.Acted()
	case e.Type == "turn.failed":
		r.turn.End("", inquirium.Usage{})
		return r.turn.Explain(e.Error.Message)
	case e.Type == "turn.completed":
		var usage inquirium.Usage
		if e.Usage != nil {
			added := r.turn.Since(harness.Totals{Input: e.Usage.Input, Output: e.Usage.Output})
			usage = inquirium.Usage{Known: added != harness.Totals{}, Input: added.Input, Output: added.Output}
		}
		r.turn.End(r.answer, usage)
	}
	return nil
}
