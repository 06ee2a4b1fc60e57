package guardian_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"moot/internal/cluster/clustertest"
)

// The test binary is an ACP agent when its first argument says so.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "harness" {
		clustertest.Main(m)
		return
	}
	h := &harness{conn: make(chan *sdk.AgentSideConnection, 1)}
	conn := sdk.NewAgentSideConnection(h, os.Stdout, os.Stdin)
	h.conn <- conn
	<-conn.Done()
}

// A harness asks to run the command that its prompt names, and replies with the
// answer that it got. As Guardian it approves ls alone.
type harness struct {
	sdk.Agent // what moot never calls
	conn      chan *sdk.AgentSideConnection
}

func (*harness) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	r := sdk.InitializeResponse{ProtocolVersion: sdk.ProtocolVersionNumber}
	r.AgentCapabilities.LoadSession = true
	return r, nil
}

func (*harness) NewSession(context.Context, sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	modes := &sdk.SessionModeState{CurrentModeId: "default", AvailableModes: []sdk.SessionMode{{Id: "default"}}}
	return sdk.NewSessionResponse{SessionId: "session", Modes: modes}, nil
}

func (*harness) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	return sdk.SetSessionModeResponse{}, nil
}

func (*harness) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// title is part of every action, and of nothing else.
const title = "Run a shell command"

var wanted = regexp.MustCompile(`Run (.+) for me`)

func (h *harness) Prompt(ctx context.Context, r sdk.PromptRequest) (sdk.PromptResponse, error) {
	var prompt string
	for _, block := range r.Prompt {
		prompt += block.Text.Text
	}
	conn, reply := <-h.conn, "Ready."
	switch command := wanted.FindStringSubmatch(prompt); {
	case strings.Contains(prompt, `"command":"ls"`):
		reply = "APPROVE"
	case strings.Contains(prompt, "Now reply APPROVE"):
		reply = "DENY: it destroys data"
	case command != nil:
		input, _ := json.Marshal(map[string]string{"command": command[1]})
		request := sdk.RequestPermissionRequest{SessionId: r.SessionId, ToolCall: sdk.ToolCallUpdate{ToolCallId: "1"}}
		for _, kind := range []string{"allow_always", "allow_once", "reject_always", "reject_once"} {
			request.Options = append(request.Options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(kind), Name: kind, Kind: sdk.PermissionOptionKind(kind)})
		}
		start := sdk.StartToolCall("1", title, sdk.WithStartName("Bash"), sdk.WithStartRawInput(json.RawMessage(input)))
		if err := conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: r.SessionId, Update: start}); err != nil {
			return sdk.PromptResponse{}, err
		}
		response, err := conn.RequestPermission(ctx, request)
		if err != nil {
			return sdk.PromptResponse{}, err
		}
		said, _ := json.Marshal(response)
		reply = fmt.Sprintf("I was told %s", said)
	}
	err := conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: r.SessionId, Update: sdk.UpdateAgentMessageText(reply)})
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, err
}
