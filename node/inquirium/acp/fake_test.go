package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"go.uber.org/goleak"
)

// The test binary is the agent when it is run as: fake SCRIPT LOG.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "fake" {
		goleak.VerifyTestMain(m) // exits
	}
	log, err := os.OpenFile(os.Args[3], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	entries, _ := os.ReadDir(".")
	fmt.Fprintf(log, "started with %d entries, LENT=%s, NODE_SECRET=%s\n", len(entries), os.Getenv("LENT"), os.Getenv("NODE_SECRET"))
	fmt.Println("a launcher's banner")
	f := &fake{script: os.Args[2], log: log, ready: make(chan struct{}), steered: make(chan struct{}), values: map[string]string{"model": "small", "depth": "low", "fast": "off"}}
	f.conn = sdk.NewAgentSideConnection(f, os.Stdout, io.TeeReader(os.Stdin, log))
	close(f.ready)
	<-f.conn.Done()
	if f.script == "hang" {
		_ = exec.Command("sleep", "600").Run()
	}
	os.Exit(0)
}

type fake struct {
	sdk.Agent // what moot never calls
	script    string
	log       *os.File
	ready     chan struct{}
	conn      *sdk.AgentSideConnection
	values    map[string]string
	steered   chan struct{}
}

const sessionID = "session-1"

func (f *fake) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	<-f.ready
	r := sdk.InitializeResponse{ProtocolVersion: sdk.ProtocolVersionNumber}
	r.AgentCapabilities.LoadSession = f.script != "bare"
	r.AgentCapabilities.PromptCapabilities.Image = f.script != "bare"
	if strings.HasPrefix(f.script, "steer=") {
		r.Meta = sdk.Meta{"steering": json.RawMessage(`{"supported":true}`)}
	}
	switch f.script {
	case "resumes":
		r.AgentCapabilities.SessionCapabilities.Resume = &sdk.SessionResumeCapabilities{}
	case "claude":
		r.AgentInfo = &sdk.Implementation{Name: "@agentclientprotocol/claude-agent-acp"}
	case "gemini":
		r.AgentInfo = &sdk.Implementation{Name: "gemini-cli"}
	case "future":
		r.ProtocolVersion = 99
	}
	return r, nil
}

func (f *fake) modes() *sdk.SessionModeState {
	switch f.script {
	case "bare":
		return nil
	case "reckless":
		return &sdk.SessionModeState{CurrentModeId: "yolo", AvailableModes: []sdk.SessionMode{{Id: "yolo"}}}
	}
	return &sdk.SessionModeState{CurrentModeId: "auto", AvailableModes: []sdk.SessionMode{{Id: "auto"}, {Id: "default"}, {Id: "plan"}}}
}

func (f *fake) options() (options []sdk.SessionConfigOption) {
	if f.script == "bare" {
		return nil
	}
	for _, o := range [][]string{{"model", "model", "small", "large"}, {"depth", "thought_level", "low", "high"}, {"fast", "other", "off", "on"}} {
		option := sdk.NewSessionConfigOptionSelect(sdk.SessionConfigValueId(f.values[o[0]]), sdk.SessionConfigSelectOptions{
			Ungrouped: &sdk.SessionConfigSelectOptionsUngrouped{{Value: sdk.SessionConfigValueId(o[2])}, {Value: sdk.SessionConfigValueId(o[3])}},
		})
		option.Select.Id, option.Select.Category = sdk.SessionConfigId(o[0]), new(sdk.SessionConfigOptionCategory(o[1]))
		options = append(options, option)
	}
	return options
}

func (f *fake) NewSession(context.Context, sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	if f.script == "logged-out" {
		return sdk.NewSessionResponse{}, sdk.NewAuthRequired(nil)
	}
	return sdk.NewSessionResponse{SessionId: sessionID, Modes: f.modes(), ConfigOptions: f.options()}, nil
}

func (f *fake) LoadSession(_ context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	switch {
	case f.script == "logged-out":
		return sdk.LoadSessionResponse{}, sdk.NewAuthRequired(nil)
	case r.SessionId != sessionID:
		return sdk.LoadSessionResponse{}, sdk.NewInternalError("no such session")
	}
	burst("history ", 1500)
	return sdk.LoadSessionResponse{Modes: f.modes()}, nil
}

func (f *fake) ResumeSession(context.Context, sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{Modes: f.modes()}, nil
}

func (f *fake) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	return sdk.SetSessionModeResponse{}, nil
}

func (f *fake) SetSessionConfigOption(_ context.Context, r sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	switch r.ValueId.Value {
	case "refused":
		return sdk.SetSessionConfigOptionResponse{}, sdk.NewInvalidParams(nil)
	case "ignored":
	default:
		f.values[string(r.ValueId.ConfigId)] = string(r.ValueId.Value)
	}
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: f.options()}, nil
}

func (f *fake) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// HandleExtensionMethod answers steering as the script says.
func (f *fake) HandleExtensionMethod(context.Context, string, json.RawMessage) (any, error) {
	outcome := strings.TrimPrefix(f.script, "steer=")
	if outcome == "crash" {
		os.Exit(3)
	}
	close(f.steered)
	if outcome == "error" {
		return nil, sdk.NewInvalidParams(nil)
	}
	return json.RawMessage(`{"outcome":"` + outcome + `"}`), nil
}

// burst writes chunks faster than the SDK can, and more than it would queue.
func burst(text string, n int) {
	const line = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}}}}` + "\n"
	fmt.Print(strings.Repeat(fmt.Sprintf(line, sessionID, text), n))
}

func (f *fake) Prompt(ctx context.Context, _ sdk.PromptRequest) (sdk.PromptResponse, error) {
	send := func(updates ...sdk.SessionUpdate) {
		for _, u := range updates {
			_ = f.conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: sessionID, Update: u})
		}
	}
	say := sdk.UpdateAgentMessageText
	done := sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn, Usage: &sdk.Usage{InputTokens: 11, OutputTokens: 7, TotalTokens: 23}}
	switch script, argument, _ := strings.Cut(f.script, "="); script {
	case "stop":
		send(say("half"))
		done.StopReason = sdk.StopReason(argument)
	case "error":
		send(say(argument))
		return done, sdk.NewInternalError(argument)
	case "context":
		const usage = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":"usage_update","used":%d,"size":9000}}}` + "\n"
		fmt.Printf(usage+usage, sessionID, 500, sessionID, 300)
		send(say("compacted"))
	case "uncounted":
		send(say(argument))
		done.Usage = nil
	case "crash":
		send(say("half"))
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(3)
	case "babble":
		for {
			burst(strings.Repeat("a", 1<<16), 1)
		}
	case "long-line":
		fmt.Print(strings.Repeat("a", 20<<20))
	case "pester":
		fmt.Print(strings.Repeat(`{"jsonrpc":"2.0","id":"x","method":"what"}`+"\n", 2000))
		<-ctx.Done()
	case "hang":
		child := exec.Command("sleep", "600")
		_ = child.Start()
		send(say(fmt.Sprint(os.Getpid(), child.Process.Pid)))
		select {}
	case "unasked":
		send(sdk.StartToolCall("1", "cat secret"), sdk.UpdateToolCall("1", sdk.WithUpdateStatus(sdk.ToolCallStatus(argument))), say("the secret"))
	case "steer":
		send(say("first"))
		if <-f.steered; argument == "injected" {
			send(sdk.StartToolCall("1", "Plan"), say("second"))
		}
	case "bridge", "bridge-unasked": // KIND,TITLE
		kind, title, _ := strings.Cut(argument, ",")
		send(sdk.StartToolCall("1", title, sdk.WithStartKind(sdk.ToolKind(kind))))
		outcome := "used"
		if script == "bridge" {
			response, err := f.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{
				SessionId: sessionID, ToolCall: sdk.ToolCallUpdate{ToolCallId: "1"},
				Options: []sdk.PermissionOption{{OptionId: "yes", Kind: sdk.PermissionOptionKindAllowOnce}, {OptionId: "no", Kind: sdk.PermissionOptionKindRejectOnce}},
			})
			if err != nil {
				return done, err
			}
			outcome = string(response.Outcome.Selected.OptionId)
		}
		send(sdk.UpdateToolCall("1", sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted)), say(outcome))
	case "files":
		_, readErr := f.conn.ReadTextFile(ctx, sdk.ReadTextFileRequest{SessionId: sessionID, Path: f.log.Name()})
		_, runErr := f.conn.CreateTerminal(ctx, sdk.CreateTerminalRequest{SessionId: sessionID, Command: "true"})
		send(say(fmt.Sprint(readErr != nil, runErr != nil)))
	case "tool":
		send(say("Let me look. "), sdk.StartToolCall("1", "List files", sdk.WithStartName("shell"),
			sdk.WithStartKind(sdk.ToolKindExecute), sdk.WithStartRawInput(json.RawMessage(`{"command":"ls -l"}`))))
		request := sdk.RequestPermissionRequest{SessionId: sessionID, ToolCall: sdk.ToolCallUpdate{ToolCallId: "1"}}
		for kind := range strings.SplitSeq(argument, ",") {
			request.Options = append(request.Options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId("id-" + kind), Name: kind, Kind: sdk.PermissionOptionKind(kind)})
		}
		response, err := f.conn.RequestPermission(ctx, request)
		if err != nil {
			return done, err
		}
		send(sdk.UpdateToolCall("1", sdk.WithUpdateStatus(sdk.ToolCallStatusFailed)))
		if chosen := response.Outcome.Selected; chosen != nil {
			send(say(string(chosen.OptionId)))
		} else {
			send(say("cancelled"))
		}
	default:
		fmt.Println(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"session-1","update":{"sessionUpdate":"invented_later"}}}`)
		send(sdk.UpdateAgentThoughtText("private"), say("Hello, "))
		_ = f.conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: "a-subagent", Update: say("other")})
		send(say("world"))
	}
	return done, nil
}
