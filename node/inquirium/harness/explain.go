package harness

import (
	"regexp"
	"strings"

	"moot/node/inquirium"
)

// status matches an HTTP status where a harness reports one, and not any such number.
func status(codes string) string { return `(?:status|code|error|http)\W{0,4}(?:` + codes + `)\b` }

// symptoms sort a harness's complaint; the first match counts. Harnesses give
// most failures only in words, their own or their provider's.
var symptoms = []struct {
	class   inquirium.Class
	pattern *regexp.Regexp
}{
	{inquirium.SessionLost, regexp.MustCompile(`resume_target_not_found|no conversation found|no rollout found|invalid session identifier|error resuming session`)},
	{inquirium.ContextTooLarge, regexp.MustCompile(`prompt.is.too.long|prompt_too_long|context.(?:window|length|size)|input token count|input exceeds the maximum|` + status("413"))},
	{inquirium.TokenLimit, regexp.MustCompile(`max_output_tokens`)},
	{inquirium.OutOfQuota, regexp.MustCompile(`billing_error|insufficient_quota|credit balance|usage limit|quota exceeded|daily quota|terminalquota`)},
	{inquirium.RateLimited, regexp.MustCompile(`rate.limit|too many requests|resource_exhausted|` + status("429"))},
	{inquirium.Unauthorized, regexp.MustCompile(`authenticat|unauthorized|not logged in|(?:log|sign) ?in again|auth method|manual authorization|ineligibletier|projectidrequired|api.key|` + status("401|403"))},
	{inquirium.Misconfigured, regexp.MustCompile(`model_not_found|unknown (?:option|argument|configuration)|unexpected argument|error loading config|exit status 12[67]|` + status("404"))},
	{inquirium.Unavailable, regexp.MustCompile(`overloaded|server_error|high demand|connection (?:error|refused|failed)|econnrefused|fetch failed|error sending request|` + status(`5\d\d`))},
	{inquirium.Incomplete, regexp.MustCompile(`stream disconnected|invalid stream|loop detected`)},
}

// Explain turns a harness's complaint into a failure.
func (t *Invocation) Explain(complaint string) *inquirium.Failure {
	lower := strings.ToLower(complaint)
	for _, s := range symptoms {
		if (s.class != inquirium.SessionLost || t.Resume != "") && s.pattern.MatchString(lower) {
			return inquirium.Fail(s.class, "%s", complaint)
		}
	}
	return inquirium.Fail(inquirium.Crashed, "%s", complaint)
}
