package acp_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/api"
	"moot/node/team"
	"moot/node/tools/profile"
	"moot/ui/acp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An editor is the library's client. It writes down what it is shown.
type editor struct {
	sdk.Client // it has no files and no terminals
	conn       *sdk.ClientSideConnection
	t          *testing.T
	close      func()
	picks      chan sdk.PermissionOptionId

	mu    sync.Mutex
	shown strings.Builder
}

func open(t *testing.T, n *nodetest.Node) *editor {
	agentIn, toAgent := io.Pipe()
	fromAgent, agentOut := io.Pipe()
	e, served := &editor{t: t, picks: make(chan sdk.PermissionOptionId, 1)}, make(chan struct{})
	go func() {
		defer close(served)
		acp.Serve(context.Background(), acp.Options{Client: n.Client}, agentIn, agentOut)
	}()
	e.conn, e.close = sdk.NewClientSideConnection(e, toAgent, fromAgent), func() { toAgent.Close(); <-served; agentOut.Close() }
	t.Cleanup(e.close)
	_, err := e.conn.Initialize(testkit.Context(t), sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	testkit.Must(t, err)
	return e
}

func (e *editor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch u := n.Update; {
	case u.AgentMessageChunk != nil:
		e.shown.WriteString(u.AgentMessageChunk.Content.Text.Text)
	case u.UserMessageChunk != nil:
		e.shown.WriteString("[user " + u.UserMessageChunk.Content.Text.Text + "]")
	case u.ToolCall != nil:
		e.shown.WriteString("[" + string(u.ToolCall.Kind) + " " + u.ToolCall.Title + "]")
		for _, c := range u.ToolCall.Content {
			if c.Diff != nil {
				e.shown.WriteString("[diff " + c.Diff.NewText + "]")
			}
		}
	}
	return nil
}

func (e *editor) RequestPermission(ctx context.Context, _ sdk.RequestPermissionRequest) (said sdk.RequestPermissionResponse, _ error) {
	select {
	case picked := <-e.picks:
		said.Outcome = sdk.NewRequestPermissionOutcomeSelected(picked)
		return said, nil
	case <-ctx.Done():
		return said, ctx.Err()
	}
}

func (e *editor) peek() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.shown.String()
}

func (e *editor) take() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.shown.Reset()
	return e.shown.String()
}

func (e *editor) begin(dir string) sdk.SessionId {
	s, err := e.conn.NewSession(testkit.Context(e.t), sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	testkit.Must(e.t, err)
	return s.SessionId
}

func (e *editor) try(id sdk.SessionId, words string, more ...sdk.ContentBlock) (sdk.StopReason, error) {
	ended, err := e.conn.Prompt(testkit.Context(e.t), sdk.PromptRequest{SessionId: id, Prompt: append([]sdk.ContentBlock{sdk.TextBlock(words)}, more...)})
	return ended.StopReason, err
}

// say returns all that is shown of a turn, which must hold those parts.
func (e *editor) say(id sdk.SessionId, words string, parts ...string) string {
	e.t.Helper()
	_, err := e.try(id, words)
	testkit.Must(e.t, err)
	shown := e.take()
	for _, part := range parts {
		if !strings.Contains(shown, part) {
			e.t.Errorf("after %q, %q is not in:\n%s", words, part, shown)
		}
	}
	return shown
}

func TestAnEditorConversesAndFindsItsSessionAgain(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	k := teamtest.Start(t, func(turn *teamtest.Turn) string {
		switch turn.Message {
		case "slowly":
			turn.Say("One, ")
			turn.Await(gate)
			return "two."
		case "for ever":
			turn.Say("Thinking")
			turn.Await(nil)
		case "pass":
			turn.Say("[no-")
			return "op]"
		case "fail":
			turn.Fail()
		}
		return "echo: " + turn.Message + "\x1b[2J"
	})
	e, dir := open(t, k.Node), t.TempDir()
	id := e.begin(dir)
	if shown := e.say(id, "hello", "echo: hello"); strings.Count(shown, "hello") != 1 || strings.Contains(shown, "\x1b") {
		t.Errorf("the editor is shown %q", shown)
	}
	var waiting sync.WaitGroup
	waiting.Go(func() {
		testkit.Eventually(t, "the beginning", func() bool { return e.peek() == "One, " })
		close(gate)
	})
	if shown := e.say(id, "slowly"); shown != "One, two." {
		t.Errorf("the editor is shown %q", shown)
	}
	waiting.Go(func() {
		testkit.Eventually(t, "the beginning", func() bool { return e.peek() == "Thinking" })
		_ = e.conn.Cancel(t.Context(), sdk.CancelNotification{SessionId: id}) // or the turn does not end
	})
	if reason, err := e.try(id, "for ever"); err != nil || reason != sdk.StopReasonCancelled || k.Settle().Threads[0].State == team.Running {
		t.Errorf("the turn ended with %q and %v", reason, err)
	}
	e.take()
	if shown := e.say(id, "pass"); shown != "The turn ended without a reply." {
		t.Errorf("of a pass, the editor is shown %q", shown)
	}
	if first, second := e.begin(dir), e.begin(dir); first == second {
		t.Error("two new sessions are one")
	}
	if _, err := e.try(id, "fail"); err == nil || !strings.Contains(err.Error(), "broke off") {
		t.Errorf("a failed turn gives %v", err)
	}
	_, err := e.try(id, "read", sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: "file:///a/unsaved.txt", Text: "the buffer's words"}}))
	if prompts := k.Prompts(team.Parent); err != nil || !strings.Contains(prompts[len(prompts)-1], "the buffer's words") {
		t.Errorf("%v, and the model read:\n%s", err, prompts[len(prompts)-1])
	}
	waiting.Wait()

	later := open(t, k.Node)
	if fresh := later.begin(dir); fresh == id || strings.Contains(later.say(fresh, "anew"), "hello") {
		t.Errorf("a new session is %s", fresh)
	}
	listed, err := later.conn.ListSessions(testkit.Context(t), sdk.ListSessionsRequest{Cwd: &dir})
	testkit.Must(t, err)
	_, err = later.conn.LoadSession(testkit.Context(t), sdk.LoadSessionRequest{SessionId: id, Cwd: dir, McpServers: []sdk.McpServer{}})
	if shown := later.take(); err != nil || len(listed.Sessions) != 3 || !strings.HasPrefix(shown, "[user hello]echo: hello") {
		t.Errorf("%v: of %+v, it is shown %q", err, listed.Sessions, shown)
	}
	if _, err = later.conn.LoadSession(testkit.Context(t), sdk.LoadSessionRequest{SessionId: "none", Cwd: dir, McpServers: []sdk.McpServer{}}); err == nil {
		t.Error("a session that never was is loaded")
	}
}

func TestAnEditorSeesToolCallsAndAppliesAPatch(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, gittest.Files{"port.txt": "8080\n"})
	k := teamtest.In(t, nodetest.New(t, "ana", "").Start(), repo.Dir, "lead", func(turn *teamtest.Turn) string {
		if turn.Handle != team.Parent {
			turn.Call("EditFile", `{"path":"port.txt","old":"8080","new":"8443"}`)
			return "Changed."
		} else if turn.Peer != "" {
			return "It is done."
		}
		turn.Call("ReadFile", `{"path":"port.txt"}`)
		turn.Call("StartThread", `{"role":"self","task":"use 8443"}`)
		return "I have asked."
	})
	e := open(t, k.Node)
	id := e.begin(repo.Dir)
	holds := func(want string) {
		t.Helper()
		if got, _ := os.ReadFile(repo.Path("port.txt")); string(got) != want {
			t.Errorf("the file holds %q", got)
		}
	}
	e.say(id, "change the port", "[read ReadFile port.txt]", "parent to ash: use 8443", "[edit ash: EditFile port.txt]", "It is done.", "[diff 8443\n]", "/apply ")
	holds("8080\n")
	e.say(id, "/diff", "[diff 8443\n]")
	e.say(id, "/apply", "Applied: port.txt.")
	holds("8443\n")
	e.say(id, "/undo", "Took it back")
	holds("8080\n")
	e.say(id, "/ash once more", "Changed.")
}

func TestAnEditorDecidesAndItsClosingStopsNobody(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(turn *teamtest.Turn) string {
		return turn.Call("ProposeRead", `{"profile":"notes","path":"note.txt"}`)
	})
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "note.txt"), []byte("greetings"), 0o600))
	nodetest.Must(k.Node, api.PutProfile, profile.Profile{Agent: k.Controller, Name: "notes", Roots: []string{folder}})
	e := open(t, k.Node)
	id := e.begin(t.TempDir())
	e.picks <- "deny"
	if shown := e.say(id, "greet", " lead "); strings.Contains(shown, "greetings") {
		t.Errorf("after a denial it is shown %q", shown)
	}
	e.picks <- "allow"
	e.say(id, "greet", "greetings")

	ended := make(chan struct{})
	go func() { defer close(ended); _, _ = e.try(id, "greet") }() // it breaks off
	item := nodetest.Await(k.Node, api.GetInbox, "the request", func(in api.Inbox) bool { return len(in.Items) > 0 }).Items[0]
	e.close()
	<-ended
	nodetest.Must(k.Node, api.Approve.At(string(item.ID)), api.None{})
	k.Settle()
	if lines := k.Lines(team.Parent); !strings.Contains(lines[len(lines)-1].Text, "greetings") {
		t.Errorf("the thread ends with %+v", lines[len(lines)-1])
	}
}
