package acp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
)

// unfinished returns why a turn that ended has no answer, if so.
func unfinished(a adapter, response sdk.PromptResponse, last ending) error {
	switch response.StopReason {
	case sdk.StopReasonEndTurn:
	case sdk.StopReasonMaxTokens:
		return inquirium.Fail(inquirium.TokenLimit, "the agent stopped at its token limit")
	case sdk.StopReasonRefusal:
		return inquirium.Fail(inquirium.Declined, "the agent refused")
	default:
		return inquirium.Fail(inquirium.Incomplete, "the agent stopped with %q", response.StopReason)
	}
	switch usage := usageOf(response.Usage); {
	case last.notice != "":
		return classify(last.notice)
	case usage.Output == 0 && errorText.MatchString(last.text):
		return classify(last.text)
	case a.countsTokens && last.text != "" && (usage.Output == 0 || !last.counted):
		return inquirium.Fail(inquirium.Incomplete, "the model's stream broke off")
	}
	return nil
}

// errorText is how agents' own complaints begin, when they send one as the
// reply. It is consulted only where no count of tokens vouches for a model.
var errorText = regexp.MustCompile(`(?i)^\W*((api |internal |fatal )?error( \d{3})?:|not logged in|invalid api key|authentication (required|failed)|please (run /?login|log ?in|sign in))`)

func describe(err error) string {
	if e, ok := errors.AsType[*sdk.RequestError](err); ok {
		return fmt.Sprintf("%s %s (code %d)", e.Message, e.Data, e.Code)
	}
	return err.Error()
}

func loggedOut(err error) bool {
	e, ok := errors.AsType[*sdk.RequestError](err)
	return ok && (e.Code == sdk.NewAuthRequired(nil).Code || e.Code == http.StatusUnauthorized)
}

// blame returns refused if err is the agent's no to that one request, and not
// trouble that any request would have met.
func (c *conversation) blame(err error, refused *inquirium.Failure) error {
	if c.ctx.Err() != nil || c.wire.ended.Load() || loggedOut(err) {
		return err
	}
	return refused
}

// explain finds the cause of a failed request.
func (c *conversation) explain(err error) *inquirium.Failure {
	if failure, ok := errors.AsType[*inquirium.Failure](errors.Join(context.Cause(c.ctx), err)); ok {
		return failure
	}
	if c.ctx.Err() != nil {
		return inquirium.Fail(inquirium.Cancelled, "")
	}
	if loggedOut(err) {
		return inquirium.Fail(inquirium.Unauthorized, "%s", describe(err))
	}
	if !c.wire.ended.Load() {
		return classify(describe(err))
	}
	c.abort(nil)
	stderr, err := c.process.Wait()
	if err == nil {
		return inquirium.Fail(inquirium.Crashed, "the program exited without answering; check that it speaks ACP on standard input and output")
	}
	return classify(stderr + " (" + err.Error() + ")")
}
