package openai

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"moot/node/inquirium"
)

// A problem is an error as a server reports it. Compatible servers agree on
// the words in its body but not on their place, so the body stays text.
type problem struct {
	status     int // 200 for an error inside the stream
	body       string
	retryAfter time.Duration
}

func (p *problem) Error() string { return fmt.Sprintf("HTTP %d", p.status) }

const maxProblem = 16 << 10 // bytes

func readProblem(res *http.Response) *problem {
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxProblem)) // the status says enough without it
	p := &problem{status: res.StatusCode, body: string(body)}
	hint := res.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(hint, 10, 32); err == nil {
		p.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(hint); err == nil {
		p.retryAfter = time.Until(at)
	}
	return p
}

func (p *problem) wantsCompletionTokens() bool {
	return p.status == http.StatusBadRequest && strings.Contains(p.body, "max_completion_tokens")
}

var contextFull = regexp.MustCompile(`context_length_exceeded|exceed_context_size_error|maximum context length`)

// class looks at the body first: an empty account comes as a 429, and a full
// context has come as a 500, yet no retry helps either.
func (p *problem) class() inquirium.Class {
	switch {
	case strings.Contains(p.body, "insufficient_quota") || p.status == http.StatusPaymentRequired:
		return inquirium.OutOfQuota
	case contextFull.MatchString(p.body) || p.status == http.StatusRequestEntityTooLarge:
		return inquirium.ContextTooLarge
	case p.status == http.StatusOK:
		return inquirium.Incomplete
	case p.status == http.StatusUnauthorized || p.status == http.StatusForbidden:
		return inquirium.Unauthorized
	case p.status == http.StatusTooManyRequests:
		return inquirium.RateLimited
	case p.status == http.StatusRequestTimeout || p.status >= http.StatusInternalServerError:
		return inquirium.Unavailable
	}
	return inquirium.Misconfigured
}

func (p *problem) failure(key string) *inquirium.Failure {
	body := p.body
	if key != "" {
		body = strings.ReplaceAll(body, key, "[key]")
	}
	failure := inquirium.Fail(p.class(), "%v: %s", p, body)
	failure.RetryAfter = p.retryAfter
	return failure
}
