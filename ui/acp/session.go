package acp

import (
	"context"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/team"
)

// A session turns a team's transcripts into an editor's updates. Only its prompt touches it.
type session struct {
	*agent
	id        sdk.SessionId
	name      team.Name
	dir       string
	prompting sync.Mutex

	silent  bool
	focus   team.Handle // whose text is shown as it is written
	key     string      // of the words that the editor has shown itself
	live    string      // as much of that text as has been shown
	ended   string      // the same of the turn before, until its reply has come
	inText  bool        // the last update was of the agent's message
	threads map[team.Handle]*place
	patches map[corpus.PatchID]bool // that have been shown
}

// A place is how far a thread has been shown.
type place struct{ cursor, seq uint64 }

func newSession(a *agent, t team.Team, dir string) *session {
	return &session{
		agent: a, id: sdk.SessionId(t.Name), name: t.Name, dir: dir, focus: team.Parent,
		threads: map[team.Handle]*place{}, patches: map[corpus.PatchID]bool{},
	}
}

func (s *session) send(ctx context.Context, u sdk.SessionUpdate) {
	_ = s.conn.SessionUpdate(context.WithoutCancel(ctx), sdk.SessionNotification{SessionId: s.id, Update: u}) // an editor that has gone ends ctx
}

func (s *session) update(ctx context.Context, u sdk.SessionUpdate) {
	if s.inText = u.AgentMessageChunk != nil && !s.silent; !s.silent {
		s.send(ctx, u)
	}
}

// write goes on with the agent's message.
func (s *session) write(ctx context.Context, words string) {
	if words != "" {
		s.update(ctx, sdk.UpdateAgentMessageText(text.Inert(words)))
	}
}

// say begins a paragraph.
func (s *session) say(ctx context.Context, words string) {
	if s.inText && words != "" {
		words = "\n\n" + words
	}
	s.write(ctx, words)
}

// did shows something that has happened as a tool's call.
func (s *session) did(ctx context.Context, title string, kind sdk.ToolKind, content ...sdk.ToolCallContent) {
	s.update(ctx, sdk.StartToolCall(sdk.ToolCallId(attestation.Nonce()), text.Line(title, 240),
		sdk.WithStartKind(kind), sdk.WithStartStatus(sdk.ToolCallStatusCompleted), sdk.WithStartContent(content)))
}

func (s *session) placeOf(h team.Handle) *place {
	if s.threads[h] == nil {
		s.threads[h] = &place{}
	}
	return s.threads[h]
}

// catchUp shows all that a team's threads hold now.
func (s *session) catchUp(ctx context.Context, t team.Team) error {
	for _, th := range t.Threads {
		from := api.ThreadCursor{After: api.Count(s.placeOf(th.Handle).cursor)}
		if err := api.Follow(ctx, s.Client, api.FollowThread.At(string(s.name), string(th.Handle)), from, func(u team.Update) (bool, error) {
			s.show(ctx, th.Handle, u)
			return u.More, nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// show passes over what it has shown before.
func (s *session) show(ctx context.Context, h team.Handle, u team.Update) {
	at := s.placeOf(h)
	if u.Cursor < at.cursor {
		return
	}
	at.cursor = u.Cursor
	if h == s.focus && !u.More && !strings.HasPrefix(u.Live, s.live) {
		s.ended, s.live = s.live, ""
	} else if h == s.focus && s.live != "" {
		s.showLive(ctx, u.Live)
	}
	for _, l := range u.Lines {
		if l.Seq > at.seq {
			at.seq = l.Seq
			s.showLine(ctx, h, l)
		}
	}
	if h == s.focus {
		s.showLive(ctx, u.Live)
	}
}

func (s *session) showLive(ctx context.Context, live string) {
	if s.live == "" && (strings.HasPrefix(inquirium.NoOp, strings.TrimSpace(live)) || inquirium.Passes(live)) {
		return // an editor cannot take it back
	}
	if more, ok := strings.CutPrefix(live, s.live); ok && s.live == "" {
		s.say(ctx, more)
		s.live = live
	} else if ok {
		s.write(ctx, more)
		s.live = live
	}
}

func (s *session) showLine(ctx context.Context, h team.Handle, l team.Line) {
	who := ""
	if h != team.Parent {
		who = string(h) + ": "
	}
	words := sdk.ToolContent(sdk.TextBlock(text.Inert(l.Text)))
	switch {
	case l.Kind == team.Input && (l.Key != s.key || l.Key == ""):
		s.update(ctx, sdk.UpdateUserMessageText(text.Inert(who+l.Text)))
	case l.Kind == team.Reply:
		rest, begun := unsaid(s.ended, l.Text)
		if s.ended = ""; begun {
			s.write(ctx, rest)
		} else {
			s.say(ctx, who+l.Text)
		}
	case l.Kind == team.Used:
		s.did(ctx, who+l.Text, kindOf(l.Text))
	case l.Kind == team.Outgoing:
		s.did(ctx, fmt.Sprintf("%s to %s: %s", h, l.Peer, text.Line(l.Text, 80)), sdk.ToolKindOther, words)
	case l.Kind == team.Notice, l.Kind == team.Changed:
		s.say(ctx, who+l.Text)
	}
}

// unsaid returns what is left of a reply, if the text that was streamed ends in its beginning.
func unsaid(streamed, reply string) (rest string, begun bool) {
	for tail, more := streamed, true; more; _, tail, more = strings.Cut(tail, "\n") {
		if start := strings.TrimLeft(tail, " \n"); start == "" {
			break
		} else if rest, ok := strings.CutPrefix(reply, start); ok {
			return rest, true
		} else if strings.TrimSpace(start) == reply {
			return "", true
		}
	}
	return "", false
}

// kindOf picks an editor's icon by the name of a tool, which is moot's own or a harness's.
func kindOf(use string) sdk.ToolKind {
	name, _, _ := strings.Cut(strings.ToLower(use), " ")
	for _, known := range []struct {
		kind  sdk.ToolKind
		parts string
	}{
		{sdk.ToolKindEdit, "edit write patch replace"}, {sdk.ToolKindSearch, "search grep glob"},
		{sdk.ToolKindRead, "read list"}, {sdk.ToolKindExecute, "bash shell run exec"},
	} {
		for part := range strings.FieldsSeq(known.parts) {
			if strings.Contains(name, part) {
				return known.kind
			}
		}
	}
	return sdk.ToolKindOther
}
