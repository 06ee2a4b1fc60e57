package acp

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
	"moot/node/inquirium/process"
)

// How long an agent gets to exit by itself. It may write its session to disk
// only then, and stop the commands that it started.
const (
	farewell      = 5 * time.Second
	hastyFarewell = time.Second // when the call was cancelled
)

const maxSessionID = 256 // bytes

// A conversation is one run of an agent's program, for one call.
type conversation struct {
	config  inquirium.Config
	adapter adapter
	ctx     context.Context // ends with the call, or when the agent misbehaves
	abort   context.CancelCauseFunc
	process *process.Process
	conn    *sdk.Connection
	wire    *wire
	turn    *promptReply
	reaper  sync.WaitGroup

	// Only the calling goroutine touches these.
	can       sdk.AgentCapabilities
	steerable bool
	id        sdk.SessionId
	options   []sdk.SessionConfigOption

	mu      sync.Mutex // orders permits.Add before permits.Wait
	permits sync.WaitGroup

	unanswered bool // a steering request; the steerer owns it until it is stopped
}

func start(ctx context.Context, config inquirium.Config, a adapter, spec process.Spec, call inquirium.Call) (*conversation, error) {
	// The program outlives ctx by a farewell at most.
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	p, err := process.Start(life, spec)
	if err != nil {
		kill()
		return nil, inquirium.Fail(inquirium.Misconfigured, "%v", err)
	}
	c := &conversation{config: config, adapter: a, process: p}
	c.ctx, c.abort = context.WithCancelCause(ctx)
	c.turn = &promptReply{adapter: a, tools: config.Tools.Folder != "", bridge: call.MCP, observer: call.Observer}
	c.wire = newWire(p.Stdin, p.Stdout, c.turn.update, c.abort)
	c.wire.open.Add(1)
	c.conn = sdk.NewConnection(c.serve, c.wire, c.wire)
	c.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log what the agent wrote
	c.wire.open.Done()
	c.reaper.Go(func() {
		// Killing also frees a write to an agent that has stopped reading.
		defer kill()
		<-c.ctx.Done()
		if _, misbehaved := errors.AsType[*inquirium.Failure](context.Cause(c.ctx)); misbehaved {
			return
		}
		patience := farewell
		if ctx.Err() != nil {
			patience = hastyFarewell
		}
		select {
		case <-c.conn.Done():
		case <-time.After(patience):
		}
	})
	return c, nil
}

// enter admits a permission request, unless the conversation is over.
func (c *conversation) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.permits.Add(1)
	return true
}

// close ends the program. The observer hears nothing afterwards.
func (c *conversation) close() {
	c.mu.Lock()
	c.abort(nil)
	c.mu.Unlock()
	_ = c.process.Stdin.Close()
	c.reaper.Wait()
	_ = c.process.Close() // it made no directory, so it cannot fail
	<-c.conn.Done()
	c.permits.Wait()
}

// greet agrees on the protocol, and returns the name that the agent gives.
func (c *conversation) greet() (string, error) {
	response, err := sdk.SendRequest[sdk.InitializeResponse](c.conn, c.ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		// An adapter that cannot send its warnings as notices puts them in the reply.
		ClientCapabilities: sdk.ClientCapabilities{Session: &sdk.ClientSessionCapabilities{Notices: &sdk.NoticeCapabilities{}}},
	})
	if err != nil {
		return "", err
	}
	if response.ProtocolVersion != sdk.ProtocolVersionNumber {
		return "", inquirium.Fail(inquirium.Misconfigured, "the agent speaks version %d of ACP, and moot version %d",
			response.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	c.can, c.steerable = response.AgentCapabilities, offersSteering(response.Meta)
	if response.AgentInfo == nil {
		return "", nil
	}
	return response.AgentInfo.Name, nil
}

// open starts a session, or takes up the one that resume names.
func (c *conversation) open(dir string, meta sdk.Meta, resume string) (*sdk.SessionModeState, error) {
	servers := servers(c.adapter, c.turn.bridge)
	if resume == "" {
		response, err := sdk.SendRequest[sdk.NewSessionResponse](c.conn, c.ctx, sdk.AgentMethodSessionNew,
			sdk.NewSessionRequest{Cwd: dir, Meta: meta, McpServers: servers})
		if err == nil && (response.SessionId == "" || len(response.SessionId) > maxSessionID) {
			err = inquirium.Fail(inquirium.Malformed, "the agent gave a session id of %d bytes", len(response.SessionId))
		}
		c.id, c.options = response.SessionId, response.ConfigOptions
		return response.Modes, err
	}
	// The two methods differ only in that load replays the history.
	method := sdk.AgentMethodSessionResume
	if c.can.SessionCapabilities.Resume == nil {
		if method = sdk.AgentMethodSessionLoad; !c.can.LoadSession {
			return nil, inquirium.Fail(inquirium.SessionLost, "the agent cannot load sessions")
		}
	}
	c.id = sdk.SessionId(resume)
	response, err := sdk.SendRequest[sdk.LoadSessionResponse](c.conn, c.ctx, method,
		sdk.LoadSessionRequest{SessionId: c.id, Cwd: dir, Meta: meta, McpServers: servers})
	if err != nil {
		return nil, c.blame(err, inquirium.Fail(inquirium.SessionLost, "the agent cannot load session %s: %s", resume, describe(err)))
	}
	c.options = response.ConfigOptions
	return response.Modes, nil
}

// prompt runs the turn.
func (c *conversation) prompt(blocks []sdk.ContentBlock, steering <-chan inquirium.Steering) (inquirium.Reply, error) {
	// An agent that cannot load sessions has none to come back to. Each call
	// carries all of its material, so it starts afresh every time.
	if c.can.LoadSession || c.can.SessionCapabilities.Resume != nil {
		c.turn.observer.Session(string(c.id))
	}
	c.turn.begin(c.id)
	stopSteering := c.steer(steering)
	response, err := sdk.SendRequest[sdk.PromptResponse](c.conn, c.ctx, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: c.id, Prompt: blocks})
	last := c.turn.end()
	stopSteering()
	if err != nil {
		if c.ctx.Err() != nil {
			_ = c.conn.SendNotification(context.WithoutCancel(c.ctx), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.id})
		}
		return inquirium.Reply{}, err
	}
	reply := inquirium.Reply{Usage: usageOf(response.Usage)}
	if err := context.Cause(c.ctx); err != nil {
		return reply, err
	}
	if c.unanswered {
		return reply, errSteeringUnanswered()
	}
	if err := unfinished(c.adapter, response, last); err != nil {
		return reply, err
	}
	reply.Text, reply.Context = last.text, last.context
	return reply, nil
}

// usageOf takes all that is not output as input: agents differ in whether
// their input includes cached tokens, but their total always does.
func usageOf(u *sdk.Usage) inquirium.Usage {
	if u == nil || u.InputTokens < 0 || u.OutputTokens < 0 || max(u.TotalTokens, u.InputTokens, u.OutputTokens) == 0 {
		return inquirium.Usage{}
	}
	return inquirium.Usage{Known: true, Input: max(u.InputTokens, max(u.TotalTokens, 0)-u.OutputTokens), Output: u.OutputTokens}
}
