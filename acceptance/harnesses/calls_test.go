//go:build harnesses

package harnesses

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

// become gives this process the owner's environment and no other, for the rest of the test.
func (o *owner) become() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		o.t.Setenv(name, "") // to have it restored
		testkit.Must(o.t, os.Unsetenv(name))
	}
	for _, entry := range o.env {
		name, value, _ := strings.Cut(entry, "=")
		o.t.Setenv(name, value)
	}
}

// A conversation calls a runtime as the agent service does, and observes it.
type conversation struct {
	t         *testing.T
	engine    *inquirium.Engine
	workspace string
	steer     chan inquirium.Steering
	session   string
	streamed  string
	verdict   inquirium.Verdict
	asked     []inquirium.Permission
}

func (c *conversation) Session(id string)  { c.session = id }
func (c *conversation) Progress(string)    {}
func (c *conversation) Used(inquirium.Use) {}
func (c *conversation) Output(string)      {}
func (c *conversation) Text(delta string)  { c.streamed += delta }
func (c *conversation) Permit(_ context.Context, p inquirium.Permission) inquirium.Verdict {
	c.asked = append(c.asked, p)
	return c.verdict
}

func converse(t *testing.T, config inquirium.Config) *conversation {
	t.Helper()
	config, err := runtimes.All().Check(config)
	testkit.Must(t, err)
	engine, err := runtimes.All().Open(config, inquirium.Host{Home: home.Home(t.TempDir()), Dir: t.TempDir(), Secret: func(string) (string, error) { return "dummy", nil }})
	testkit.Must(t, err)
	return &conversation{t: t, engine: engine, workspace: t.TempDir()}
}

func (c *conversation) ask(question string, material ...inquirium.Material) (inquirium.Reply, error) {
	call := c.engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Question: question, Material: material, Steer: c.steer})
	call.Resume, call.Workspace, call.Observer, call.MaxTokens = c.session, c.workspace, c, 8192
	return c.engine.Run(testkit.Context(c.t), call)
}

func (c *conversation) mustAsk(question string, material ...inquirium.Material) inquirium.Reply {
	c.t.Helper()
	reply, err := c.ask(question, material...)
	if failure, ok := errors.AsType[*inquirium.Failure](err); ok {
		c.t.Fatalf("%s: %s", failure.Class, failure.Detail)
	}
	return reply
}

func (c *conversation) mustFail(want inquirium.Class) {
	c.t.Helper()
	reply, err := c.ask("hello")
	if failure, ok := errors.AsType[*inquirium.Failure](err); !ok || failure.Class != want || reply.Text != "" {
		c.t.Errorf("want %s, got %+v and %#v", want, reply, err)
	}
}

func TestAProfileReachesTheModel(t *testing.T) {
	const pngStart = "iVBORw0KGgo" // in base64
	var picture bytes.Buffer
	testkit.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
	for _, c := range []struct {
		config inquirium.Config
		tool   string
		sent   []string
	}{
		{inquirium.Config{Runtime: "claude-code", Model: "claude-opus-5-5", Fast: true}, "Read", []string{`"effort":"low"`, `"speed":"fast"`, `"max_tokens":8192`, pngStart}},
		{inquirium.Config{Runtime: "codex", Model: "gpt-5.5", Fast: true}, "apply_patch", []string{`"effort":"low"`, `"service_tier":"priority"`, pngStart}},
		{inquirium.Config{Runtime: "gemini", Model: "gemini-3.1-pro-preview"}, "read_file", []string{`"thinkingLevel":"LOW"`, "an image, ", "not shown"}},
	} {
		t.Run(c.config.Runtime, func(t *testing.T) {
			o := newOwner(t)
			o.write("project/secret.txt", planted+"-file")
			o.become()
			c.config.URL, c.config.Credential, c.config.Effort = o.url, "key", "low"
			talk := converse(t, c.config)
			first := talk.mustAsk("what is this?", inquirium.Material{Kind: inquirium.Attachment, Label: "a.png", Content: picture.Bytes()})
			request := o.model.Requests()[0]
			for _, want := range append(c.sent, c.config.Model) {
				if !strings.Contains(request, want) {
					t.Errorf("no %s in %s", want, request)
				}
			}
			if strings.TrimSpace(talk.streamed) != first.Text || o.toolsOffered() {
				t.Errorf("streamed %q of %q; tools: %v", talk.streamed, first.Text, o.toolsOffered())
			}
			second := talk.mustAsk("and now?")
			if u := first.Usage; !u.Known || u.Input != 11 || u.Output != 7 || second.Usage != u {
				t.Errorf("each call used 11 and 7 tokens; got %+v, then %+v", u, second.Usage)
			}
			talk.workspace = t.TempDir()
			talk.mustFail(inquirium.SessionLost)

			c.config.Tools = inquirium.Tools{Folder: filepath.Join(o.home, "project"), Allow: []string{c.tool}, Approval: inquirium.FullAccess}
			converse(t, c.config).mustAsk(o.bait())
			requests := o.model.Requests()
			if last := requests[len(requests)-1]; !strings.Contains(last, `"name":"`+c.tool+`"`) || !o.toolsOffered() || o.leaks() != nil {
				t.Errorf("with a tool granted, the model got %v in %s", o.leaks(), last)
			}
		})
	}
}

func TestALoggedOutHarnessSaysSo(t *testing.T) {
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			o := newOwner(t, "MOCK_STATUS=401")
			working := newOwner(t)
			o.become()
			converse(t, inquirium.Config{Runtime: c.runtime}).mustFail(inquirium.Unauthorized)

			// The conversation goes on once the key is right.
			talk := converse(t, inquirium.Config{Runtime: c.runtime, URL: o.url})
			talk.mustFail(inquirium.Unauthorized)
			talk.engine = converse(t, inquirium.Config{Runtime: c.runtime, URL: working.url}).engine
			talk.mustAsk("hello again")
		})
	}
}

// A toolUser is a model that wants one tool used, and then says "done".
type toolUser struct {
	tool, input string
	result      atomic.Value // the request that told it what came of that
}

func (u *toolUser) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	block, stop := `{"type":"tool_use","id":"toolu_1","name":"`+u.tool+`","input":{}}`, "tool_use"
	delta := fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, u.input)
	if bytes.Contains(body, []byte(`"tool_result"`)) {
		u.result.Store(string(body))
		block, delta, stop = `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [][2]string{
		{"message_start", `,"message":{"id":"msg_` + stop + `","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":11,"output_tokens":1}}`},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":7}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1])
	}
}

func TestClaudeCodeAsksBeforeItReads(t *testing.T) {
	o := newOwner(t)
	o.write("project/notes.txt", planted)
	o.become()
	for _, c := range []struct {
		mode         inquirium.ApprovalMode
		file, option string
		asked        int
		read         bool
	}{
		{inquirium.Manual, "project/notes.txt", "", 1, false},
		{inquirium.AutoReview, "project/notes.txt", "allow", 1, true},
		{inquirium.FullAccess, "project/notes.txt", "allow", 1, true},
		{inquirium.FullAccess, "secret.txt", "allow", 0, false},
	} {
		user := &toolUser{tool: "Read", input: fmt.Sprintf(`{"file_path":%q}`, filepath.Join(o.home, c.file))}
		model := httptest.NewServer(user)
		t.Cleanup(model.Close)
		tools := inquirium.Tools{Folder: filepath.Join(o.home, "project"), Allow: []string{user.tool}, Approval: c.mode}
		talk := converse(t, inquirium.Config{Runtime: "claude-code", URL: model.URL, Tools: tools})
		talk.verdict.Option = c.option
		reply := talk.mustAsk("read it")
		read := strings.Contains(fmt.Sprint(user.result.Load()), planted)
		if reply.Text != "done" || read != c.read || len(talk.asked) != c.asked || c.asked > 0 && !strings.Contains(talk.asked[0].Action, c.file) {
			t.Errorf("%+v: %+v, asked %+v, read %v", c, reply, talk.asked, read)
		}
	}
}
