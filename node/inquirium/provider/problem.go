package provider

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"moot/node/inquirium"
)

// A Problem is an error as a server reports it. Compatible servers agree on
// the words in its body but not on their place, so the body stays text.
type Problem struct {
	Status     int    // 200 for an error inside the stream
	Body       string // without the key
	retryAfter time.Duration
}

func (p *Problem) Error() string { return fmt.Sprintf("HTTP %d", p.Status) }

// unsent wraps the error of a call that cannot have reached a model.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// Unsent marks err as coming before any request to a model.
func Unsent(err error) error { return unsent{err} }

// StreamProblem returns the problem for an error that came after a 200.
func (s Server) StreamProblem(body string) *Problem {
	if s.key != "" {
		body = strings.ReplaceAll(body, s.key, "[key]")
	}
	return &Problem{Status: http.StatusOK, Body: body}
}

const maxProblem = 16 << 10 // bytes

func (s Server) readProblem(res *http.Response) *Problem {
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxProblem)) // the status says enough without it
	p := s.StreamProblem(string(body))
	p.Status = res.StatusCode
	hint := res.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(hint, 10, 32); err == nil {
		p.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(hint); err == nil {
		p.retryAfter = time.Until(at)
	}
	return p
}

var (
	noQuota     = regexp.MustCompile(`insufficient_quota|billing_error|credit balance is too low`)
	contextFull = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long|` +
		`(exceeds?|exceeded|longer than|greater than) (the )?(available )?context (length|size|limit|window)|context the overflows`)
)

// Class looks at the body first: an empty account comes as a 429, and a full
// context has come as a 500, yet no retry helps either.
func (p *Problem) Class() inquirium.Class {
	switch {
	case noQuota.MatchString(p.Body) || p.Status == http.StatusPaymentRequired:
		return inquirium.OutOfQuota
	case contextFull.MatchString(p.Body) || p.Status == http.StatusRequestEntityTooLarge:
		return inquirium.ContextTooLarge
	case p.Status == http.StatusOK:
		return inquirium.Incomplete
	case p.Status == http.StatusUnauthorized || p.Status == http.StatusForbidden:
		return inquirium.Unauthorized
	case p.Status == http.StatusTooManyRequests:
		return inquirium.RateLimited
	case p.Status == http.StatusRequestTimeout || p.Status >= http.StatusInternalServerError:
		return inquirium.Unavailable
	}
	return inquirium.Misconfigured
}

// Rejection returns the problem of a request that the server turned away
// before its model did any work, so that another may be tried at no cost.
func Rejection(err error) (*Problem, bool) {
	p, ok := errors.AsType[*Problem](err)
	// A gateway that gave up waiting does not know what the model did.
	return p, ok && p.Status != http.StatusOK && p.Status != http.StatusGatewayTimeout
}

// Settle turns the end of an exchange into what a runtime returns.
func Settle(usage inquirium.Usage, err error) (inquirium.Usage, error) {
	_, never := errors.AsType[unsent](err)
	if _, rejected := Rejection(err); rejected || never {
		usage = inquirium.Unspent
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		failure := inquirium.Fail(p.Class(), "%v: %s", p, p.Body)
		failure.RetryAfter = p.retryAfter
		return usage, failure
	}
	return usage, err
}

// Unfinished is the failure of a stream that ended, with err or without,
// before its end marker. Its text is partial and its usage unknown.
func Unfinished(err error) error {
	if err != nil {
		return inquirium.Fail(inquirium.Incomplete, "the stream broke: %v", err)
	}
	return inquirium.Fail(inquirium.Incomplete, "the response ended without the stream's end marker")
}
