// Package gemini is the runtime for Google's Gemini CLI, over its stream-json
// output. That mode cannot ask for permission, and takes no images: it skips
// one that the prompt names, without saying so.
package gemini

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

const name = "gemini"

// Driver describes the runtime.
func Driver() inquirium.Driver { return CLI().Driver() }

// CLI describes the harness, which its ACP adapter runs too.
func CLI() harness.CLI {
	return harness.CLI{
		Runtime: name, Program: "gemini", Package: "@google/gemini-cli", Advice: loginAdvice,
		Efforts: []string{"minimal", "low", "medium", "high"},
		Tools: []string{
			"read_file", "list_directory", "glob", "grep_search", "write_file", "replace", "run_shell_command", "web_fetch", "google_web_search",
		},
		OtherTools: true,
		Base:       harness.Unversioned, Prepare: prepare,
		Variables: variables(),
		Login: func(c inquirium.Config) (inquirium.Login, error) {
			l, err := loginFor(c)
			return l.Login, err
		},
	}
}

const (
	// maxInput is where Gemini CLI cuts its standard input, with only a warning.
	maxInput = 8 << 20
	// escapeNote keeps our backslashes out of the code that a model quotes.
	escapeNote = "\n\nA backslash was put before every @ in the message, in transit. Read and write each @ without it."
)

func prepare(_ context.Context, t *harness.Invocation) (harness.Launch, error) {
	// The fixed first line keeps the text from being a /command, and \@ from naming a file.
	input := "Message:\n" + strings.ReplaceAll(t.Prompt.User, "@", `\@`)
	if len(input) > maxInput {
		return harness.Launch{}, inquirium.Fail(inquirium.ContextTooLarge, "the prompt has %d bytes and Gemini CLI reads %d", len(input), maxInput)
	}
	account, err := logIn(t)
	if err != nil {
		return harness.Launch{}, err
	}
	system := filepath.Join(t.Temp, "system.md")
	own, err := harness.Line(settingsFor(t, account.security))
	err = errors.Join(err, t.Write(filepath.Join(t.Home, ".gemini", "settings.json"), own),
		// Gemini CLI fills in ${…} in a system prompt.
		t.Write(system, []byte(strings.ReplaceAll(t.Prompt.System, "${", "$\u2060{")+escapeNote)),
		// It loads the first such file above its working directory, which would be the owner's.
		t.Write(filepath.Join(t.Workspace, ".gemini", ".env"), nil))

	args := []string{"--output-format", "stream-json", "--skip-trust", "--extensions", "none", "--allowed-mcp-server-names", inquirium.MCPName}
	// Left to choose, Gemini CLI first has another model read the prompt. Every login has flash.
	args = append(args, "--model="+cmp.Or(t.Config.Model, account.model, "flash"))
	r := &reader{turn: t, blank: t.Resume == ""}
	if unsaved, _ := os.ReadFile(r.unsavedFile()); !r.blank && string(unsaved) == t.Resume {
		r.blank, args = true, append(args, "--session-id", t.Resume)
		err = errors.Join(err, t.Remove(filepath.Join(t.Home, ".gemini", "tmp")))
	} else if !r.blank {
		args = append(args, "--resume", t.Resume)
	}
	if t.Granted() {
		args = append(args, "--approval-mode", "yolo")
	}
	return harness.Launch{
		Args: args, Input: []byte(input), Read: r.read,
		Env: append(account.Env, "GEMINI_CLI_HOME="+t.Home, "GEMINI_SYSTEM_MD="+system, "GEMINI_CLI_NO_RELAUNCH=true", "NO_BROWSER=true"),
	}, err
}

type event struct {
	Type     string         `json:"type"`
	Session  string         `json:"session_id"`
	Role     string         `json:"role"`
	Content  string         `json:"content"`
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"parameters"`
	Severity string         `json:"severity"`
	Message  string         `json:"message"`
	Status   string         `json:"status"`
	Error    struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		Total  int64 `json:"total_tokens"` // includes reasoning, which Output does not
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"stats"`
}

type reader struct {
	turn      *harness.Invocation
	answer    strings.Builder // the text since the last use of a tool
	complaint string          // why the turn was stopped, though its result may say "success"
	session   string
	blank     bool // the session has had no turn before this one
}

// unsavedFile names a session whose first turn the provider refused. Gemini CLI
// cannot resume that one, and as it has no history, it is begun again under its
// id. Otherwise one rate limit would leave the agent with a lost session.
func (r *reader) unsavedFile() string { return filepath.Join(r.turn.Workspace, "unsaved") }

func (r *reader) read(_ context.Context, line []byte) error {
	e, err := harness.Decode[event](line)
	switch {
	case err != nil:
		return err
	case e.Type == "init":
		r.session = e.Session
		return r.turn.Began(e.Session)
	case e.Type == "message" && e.Role == "assistant":
		r.answer.WriteString(e.Content)
		return r.turn.Say(e.Content)
	case e.Type == "tool_use":
		r.answer.Reset()
		r.turn.Acted()
		r.turn.Observer.Used(inquirium.UseOf(e.Tool, e.Input))
	case e.Type == "error" && (e.Severity == "error" || strings.HasPrefix(e.Message, "Loop detected")):
		r.complaint = e.Message
	case e.Type == "result":
		s := e.Stats
		r.turn.End(r.answer.String(), inquirium.Usage{Known: s.Input > 0, Input: s.Input, Output: max(s.Output, s.Total-s.Input)})
		if e.Status != "success" || r.complaint != "" {
			if r.blank && e.Stats.Output == 0 {
				err = os.WriteFile(r.unsavedFile(), []byte(r.session), 0o600)
			}
			return errors.Join(r.turn.Explain(strings.TrimSpace(e.Error.Type+" "+cmp.Or(e.Error.Message, r.complaint))), err)
		}
		return os.RemoveAll(r.unsavedFile())
	}
	return nil
}
