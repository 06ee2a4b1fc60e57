// Package acp puts a team into an editor, as an agent of the Agent Client Protocol
// on stdio. A session is a team, and has its name. Like the workspace it is a client
// of the local API and holds no rule, so closing it stops nobody.
package acp

import (
	"context"
	"io"
	"log/slog"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/round/repo"
	"moot/node/team"
)

// Options say which teams an editor gets.
type Options struct {
	Client     *api.Client
	Controller string    // without it, the node chooses
	Team       team.Name // that every new session joins, in place of a new one
	Version    string
}

// Serve speaks ACP until the input or ctx ends.
func Serve(ctx context.Context, o Options, in io.Reader, out io.Writer) {
	a := &agent{Options: o, ready: make(chan struct{}), sessions: map[sdk.SessionId]*session{}}
	a.conn = sdk.NewAgentSideConnection(a, out, in)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(a.ready)
	select {
	case <-a.conn.Done():
	case <-ctx.Done():
	}
}

type agent struct {
	Options
	conn  *sdk.AgentSideConnection
	ready chan struct{} // once conn is set, which already takes requests

	opening sync.Mutex // of a new session

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session
}

func (a *agent) session(id sdk.SessionId) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions[id]
}

// refused words a failure for the editor, which shows its message.
func refused(err error) error {
	if err == nil {
		return nil
	}
	r := refusal.From(refusal.CLI, err)
	code := sdk.NewInternalError(nil).Code
	if r.Kind == refusal.Invalid || r.Kind == refusal.TooLarge {
		code = sdk.NewInvalidParams(nil).Code
	} else if r.Is(team.ErrUnknown) {
		code = -32002 // the protocol's for what is not found
	}
	return sdk.NewRequestError(code, r.Message+"; "+r.Next, refusal.Body{Error: r})
}

func (a *agent) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber, AgentInfo: &sdk.Implementation{Name: "moot", Version: a.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession: true, PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}},
		},
	}, nil
}

// open makes a team a session. Its conversation so far is shown, or passed over.
func (a *agent) open(ctx context.Context, opening team.Opening, dir string, shown bool) (sdk.SessionId, error) {
	<-a.ready
	t, err := api.Call(ctx, a.Client, api.OpenTeam, opening)
	if err != nil {
		return "", refused(err)
	}
	s := newSession(a, t, dir)
	s.silent = !shown
	if err := s.catchUp(ctx, t); err != nil {
		return "", refused(err)
	}
	s.silent = false
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[s.id] = s
	// The request's context ends once it is answered, and the editor then knows the session.
	context.AfterFunc(ctx, func() { s.listCommands(context.WithoutCancel(ctx)) })
	return s.id, nil
}

func (a *agent) NewSession(ctx context.Context, req sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	a.opening.Lock()
	defer a.opening.Unlock()
	opening := team.Opening{Controller: a.Controller, Dir: req.Cwd, Team: a.Team}
	if a.Team == "" { // an editor opens a session at each start, so one that was never used is taken again
		last, err := api.Call(ctx, a.Client, api.OpenTeam, opening)
		if err != nil {
			return sdk.NewSessionResponse{}, refused(err)
		}
		opening.Beside = !last.Unused || a.session(sdk.SessionId(last.Name)) != nil
	}
	id, err := a.open(ctx, opening, req.Cwd, false)
	return sdk.NewSessionResponse{SessionId: id}, err
}

func (a *agent) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	return sdk.LoadSessionResponse{}, a.reopen(ctx, req.SessionId, req.Cwd, true)
}

func (a *agent) ResumeSession(ctx context.Context, req sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{}, a.reopen(ctx, req.SessionId, req.Cwd, false)
}

func (a *agent) reopen(ctx context.Context, id sdk.SessionId, dir string, shown bool) error {
	if id == "" {
		return refused(team.ErrUnknown)
	}
	_, err := a.open(ctx, team.Opening{Team: team.Name(id)}, dir, shown)
	return err
}

func (a *agent) ListSessions(ctx context.Context, req sdk.ListSessionsRequest) (list sdk.ListSessionsResponse, _ error) {
	all, err := api.Call(ctx, a.Client, api.ListTeams, api.None{})
	list.Sessions = []sdk.SessionInfo{}
	for _, t := range all.Teams {
		info := sdk.SessionInfo{SessionId: sdk.SessionId(t.Name), Cwd: t.Dir, Title: new(string(t.Name))}
		if req.Cwd != nil && repo.Project(*req.Cwd) == t.Dir {
			info.Cwd = *req.Cwd
		} else if req.Cwd != nil || t.Dir == "" {
			continue
		}
		list.Sessions = append(list.Sessions, info)
	}
	return list, refused(err)
}

func (a *agent) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	s := a.session(req.SessionId)
	if s == nil {
		return sdk.PromptResponse{}, refused(team.ErrUnknown.Because("the session %.80q is not open", req.SessionId).Then("load it first"))
	}
	s.prompting.Lock()
	defer s.prompting.Unlock()
	err := s.prompt(ctx, req.Prompt)
	if ctx.Err() == nil {
		return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, refused(err)
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
}

// Cancel has nothing to add: the library ends the prompt's context.
func (a *agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// The rest of the protocol is not offered.

func (a *agent) Authenticate(context.Context, sdk.AuthenticateRequest) (none sdk.AuthenticateResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (a *agent) Logout(context.Context, sdk.LogoutRequest) (none sdk.LogoutResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (a *agent) CloseSession(context.Context, sdk.CloseSessionRequest) (none sdk.CloseSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionClose)
}

func (a *agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (none sdk.DeleteSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (a *agent) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (none sdk.SetSessionConfigOptionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}

func (a *agent) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (none sdk.SetSessionModeResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetMode)
}
