package acp

import (
	"context"
	"errors"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
)

// steeringMethod is an extension, which an agent announces in its greeting.
const steeringMethod = "_session/steering"

func offersSteering(greeting sdk.Meta) bool {
	var steering struct {
		Supported bool `json:"supported"`
	}
	return greeting.Get("steering", &steering) == nil && steering.Supported
}

type steeringRequest struct {
	SessionID sdk.SessionId      `json:"sessionId"`
	Prompt    []sdk.ContentBlock `json:"prompt"`
	Meta      struct {
		Steering struct {
			Idle string `json:"idleBehavior"`
		} `json:"steering"`
	} `json:"_meta"`
}

type steeringResponse struct {
	Outcome string `json:"outcome"`
}

// steer passes messages into the turn that is about to be prompted. The result
// stops that, and returns once every message received has been answered for.
func (c *conversation) steer(messages <-chan inquirium.Steering) (stop func()) {
	if !c.steerable || messages == nil {
		return func() {}
	}
	prompted, ended := c.wire.nextWrite(), make(chan struct{})
	var steerer sync.WaitGroup
	steerer.Go(func() {
		var from <-chan inquirium.Steering // none may overtake the prompt
		for {
			select {
			case <-prompted:
				prompted, from = nil, messages
			case <-ended:
				return
			case m, open := <-from:
				if !open {
					return
				}
				taken := (m.Claim == nil || m.Claim()) && c.inject(m.Text)
				if m.Taken(taken); !taken {
					return // or the next would overtake this one
				}
			}
		}
	})
	return func() {
		close(ended)
		defer time.AfterFunc(farewell, func() { c.abort(errSteeringUnanswered()) }).Stop()
		steerer.Wait()
	}
}

func errSteeringUnanswered() error {
	return inquirium.Fail(inquirium.Incomplete, "the agent did not say whether it took a message into its turn")
}

// inject reports whether the agent may have taken the text. If it does not
// say, the text shares the failure of the turn, and is not handed over twice.
func (c *conversation) inject(text string) bool {
	if c.ctx.Err() != nil || c.wire.ended.Load() {
		return false
	}
	request := steeringRequest{SessionID: c.id, Prompt: []sdk.ContentBlock{sdk.TextBlock(c.adapter.message(text))}}
	request.Meta.Steering.Idle = "promptRequired" // or an agent that has just finished starts a turn that nobody hears
	c.turn.steered(+1)
	response, err := sdk.SendRequest[steeringResponse](c.conn, c.ctx, steeringMethod, request)
	_, refused := errors.AsType[*sdk.RequestError](err)
	switch {
	case err == nil && response.Outcome == "injected":
		return true
	case err == nil || refused && context.Cause(c.ctx) == nil && !c.wire.ended.Load():
		c.turn.steered(-1)
		return false
	case !c.wire.ended.Load(): // otherwise the prompt reports how the agent ended
		c.abort(errSteeringUnanswered())
	}
	c.unanswered = true
	return true
}
