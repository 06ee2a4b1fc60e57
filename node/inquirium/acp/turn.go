package acp

import (
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
)

// maxHeld bounds the bytes kept of tool calls that have not ended.
const maxHeld = 16 << 20

// A promptReply gathers the reply to one prompt from the agent's updates.
type promptReply struct {
	adapter  adapter
	tools    bool
	bridge   *inquirium.MCPServer
	observer inquirium.Observer

	mu       sync.Mutex
	session  sdk.SessionId // empty before the prompt: updates are then replayed history
	text     strings.Builder
	message  sdk.MessageId // of text
	notice   string        // the adapter's own words since text
	counted  bool          // a count of tokens has followed text
	streamed int           // bytes of all messages
	steers   int           // messages that the agent has taken into the turn, or may yet
	calls    map[sdk.ToolCallId]*toolCall
	held     int // bytes of calls
	context  inquirium.Context
}

func (t *promptReply) begin(session sdk.SessionId) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.session, t.calls = session, map[sdk.ToolCallId]*toolCall{}
}

func (t *promptReply) steered(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steers += change
}

// supersede drops the text so far, as "Let me look" is not the answer. But in a
// steered turn it may be the answer, followed by work on the later message.
func (t *promptReply) supersede() {
	if t.steers == 0 {
		t.text.Reset()
	} else if text := t.text.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		t.text.WriteString("\n\n")
	}
}

// An ending is a turn's last message, and what followed it.
type ending struct {
	text, notice string
	counted      bool
	context      inquirium.Context
}

func (t *promptReply) end() ending {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.session = ""
	return ending{t.text.String(), t.notice, t.counted, t.context}
}

func (t *promptReply) update(n sdk.SessionNotification) error {
	delta, err := t.apply(n)
	if delta != "" {
		t.observer.Text(delta)
	}
	return err
}

func (t *promptReply) apply(n sdk.SessionNotification) (delta string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.session == "" || n.SessionId != t.session {
		return "", nil
	}
	switch u := n.Update; {
	case u.AgentMessageChunk != nil:
		return t.say(u.AgentMessageChunk)
	case u.UsageUpdate != nil:
		t.counted = true
		t.context = inquirium.Context{Tokens: max(u.UsageUpdate.Used, 0), Window: max(u.UsageUpdate.Size, 0)}
	case u.ToolCall != nil:
		t.supersede()
		c := u.ToolCall
		return "", t.track(sdk.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Name: sdk.PatchFromPtr(c.Name), Title: sdk.PatchSet(c.Title), Kind: sdk.PatchSet(c.Kind),
			Status: sdk.PatchSet(c.Status), RawInput: sdk.PatchSet(c.RawInput), Content: sdk.PatchSet(c.Content), Locations: sdk.PatchSet(c.Locations),
		})
	case u.ToolCallUpdate != nil:
		c := u.ToolCallUpdate
		return "", t.track(sdk.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Name: c.Name, Title: c.Title, Kind: c.Kind,
			Status: c.Status, RawInput: c.RawInput, Content: c.Content, Locations: c.Locations,
		})
	}
	return "", nil
}

func (t *promptReply) say(chunk *sdk.SessionUpdateAgentMessageChunk) (string, error) {
	if chunk.Content.Text == nil || chunk.Content.Text.Text == "" {
		return "", nil
	}
	delta := chunk.Content.Text.Text
	if t.streamed += len(delta); t.streamed > inquirium.MaxOutput {
		return "", inquirium.Fail(inquirium.Malformed, "the agent wrote more than %d bytes of reply", inquirium.MaxOutput)
	}
	if chunk.MessageId == nil && t.adapter.bareNotices {
		t.notice = delta
		return "", nil
	}
	// Gemini CLI marks where it starts over after a broken stream.
	var reset bool
	_ = chunk.Meta.Get("reset", &reset) // mostly absent
	if reset {
		t.text.Reset()
	} else if chunk.MessageId != nil && *chunk.MessageId != t.message && (t.adapter.lastMessage || t.steers > 0) {
		t.supersede()
	}
	if id := chunk.MessageId; id != nil {
		t.message = *id
	}
	t.notice, t.counted = "", false
	t.text.WriteString(delta)
	return delta, nil
}

// track follows a tool call to its end. An agent that was granted no tools and
// ran one all the same may have read the host's files, so its reply is withheld.
func (t *promptReply) track(u sdk.ToolCallUpdate) error {
	call, err := t.merge(u)
	status, _ := u.Status.Value()
	if err != nil || status != sdk.ToolCallStatusCompleted && status != sdk.ToolCallStatusFailed {
		return err
	}
	t.held -= call.size
	delete(t.calls, u.ToolCallId)
	t.observer.Used(call.use())
	// A command that fails has still run. A known adapter has none to run, and
	// fails the calls that its model makes up.
	ran := status == sdk.ToolCallStatusCompleted || t.adapter.name == ""
	if !t.tools && ran && !call.asked && !bridged(t.adapter, t.bridge, *call) && call.Kind != sdk.ToolKindThink {
		return inquirium.Fail(inquirium.Misconfigured,
			"the agent used a tool (%s) without asking, and was granted none, so its reply is withheld; switch its tools off in its own settings", call.Title)
	}
	return nil
}

func (t *promptReply) merge(u sdk.ToolCallUpdate) (*toolCall, error) {
	call := t.calls[u.ToolCallId]
	if call == nil {
		t.supersede()
		call = &toolCall{id: u.ToolCallId}
		t.calls[u.ToolCallId] = call
	}
	call.patch(u)
	size := len(u.ToolCallId) + len(call.Name) + len(call.action()) + 256 // and the entry itself
	t.held += size - call.size
	if call.size = size; t.held > maxHeld {
		return nil, inquirium.Fail(inquirium.Malformed, "the agent's open tool calls take more than %d bytes", maxHeld)
	}
	return call, nil
}

// asking returns all that is known of the call that a permission request is
// about: the request itself may give no more than its id.
func (t *promptReply) asking(request sdk.RequestPermissionRequest) (call toolCall, current bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.session == "" || request.SessionId != t.session {
		return call, false, nil
	}
	known, err := t.merge(request.ToolCall)
	if err != nil {
		return call, false, err
	}
	known.asked = true
	return *known, true, nil
}
