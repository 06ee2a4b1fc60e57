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
	Status     int    // 200 for an error that broke off a stream
	Body       string // without the key
	retryAfter time.Duration
	waited     bool
}

func (p *Problem) Error() string { return fmt.Sprintf("HTTP %d", p.Status) }

// unsent wraps the error of a call that cannot have reached a model.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// Unsent marks err as coming before any request to a model.
func Unsent(err error) error { return unsent{err} }

// Servers written in Go escape these.
var unescape = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0027`, "'")

func (s Server) problem(status int, body string) *Problem {
	if s.key != "" {
		body = strings.ReplaceAll(body, s.key, "[key]")
	}
	return &Problem{Status: status, Body: unescape.Replace(body[:min(len(body), maxProblem)])}
}

var (
	statedStatus = regexp.MustCompile(`"(?:code|status)":\s*"?([45]\d\d)\b`)
	overloaded   = regexp.MustCompile(`overloaded_error|server_is_overloaded`)
	rateLimited  = regexp.MustCompile(`rate_limit_(error|exceeded)`)
)

// StreamError returns the problem for an error that came after a 200. Many
// servers send that status before they look at the request, so until the model
// has begun to write, an error that names its kind is a rejection like any other.
func (s Server) StreamError(body string, begun bool) *Problem {
	p := s.problem(http.StatusOK, body)
	switch stated := statedStatus.FindStringSubmatch(p.Body); {
	case begun:
	case stated != nil:
		p.Status, _ = strconv.Atoi(stated[1])
	case overloaded.MatchString(p.Body):
		p.Status = statusOverloaded
	case rateLimited.MatchString(p.Body):
		p.Status = http.StatusTooManyRequests
	case p.Class() != inquirium.Incomplete || strings.Contains(p.Body, "invalid_request_error"):
		p.Status = http.StatusBadRequest
	}
	return p
}

const statusOverloaded = 529 // Anthropic's

// busy reports whether the same request may well be taken later.
func (p *Problem) busy() bool {
	class := p.Class()
	return class == inquirium.RateLimited ||
		class == inquirium.Unavailable && (p.Status == http.StatusServiceUnavailable || p.Status == statusOverloaded)
}

const maxProblem = 16 << 10 // bytes

func (s Server) readProblem(res *http.Response) *Problem {
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxProblem)) // the status says enough without it
	p := s.problem(res.StatusCode, string(body))
	hint := res.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(hint, 10, 32); err == nil {
		p.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(hint); err == nil {
		p.retryAfter = time.Until(at)
	}
	return p
}

var (
	noQuota     = regexp.MustCompile(`insufficient_quota|billing_error|credit balance is too low|reached your [\w ]*API usage limits`)
	filtered    = regexp.MustCompile(`"content_filter"|content_policy_violation|ResponsibleAIPolicyViolation`)
	contextFull = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size_error|ContextWindowExceeded|context the overflows|` +
		`maximum (context|prompt|model) length|(prompt|input) is too long|greater than max_model_len|max_new_tokens. must be <= \d+\. Given|` +
		`(exceeds?|exceeded|longer than|greater than) (the )?(model's )?(available )?context (length|size|limit|window)|` +
		`input tokens exceed the configured limit|input token count .*exceeds the maximum|request too large for|reduce the length of the messages`)
)

// Class looks at the body first: an empty account comes as a 429, and a full
// context has come as a 500, yet no retry helps either.
func (p *Problem) Class() inquirium.Class {
	switch {
	case noQuota.MatchString(p.Body) || p.Status == http.StatusPaymentRequired:
		return inquirium.OutOfQuota
	case contextFull.MatchString(p.Body) || p.Status == http.StatusRequestEntityTooLarge:
		return inquirium.ContextTooLarge
	case filtered.MatchString(p.Body):
		return inquirium.Declined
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
		failure.RetryAfter, failure.Waited = p.retryAfter, p.waited
		if failure.Class == inquirium.ContextTooLarge {
			failure.Window = statedWindow.in(p.Body)
		}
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
