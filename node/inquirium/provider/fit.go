package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"moot/node/inquirium"
)

// Limits are what is known of a model's room. A runtime keeps them between calls.
type Limits struct {
	Window int64        // of the context, as the owner gave it; zero if unknown
	reply  atomic.Int64 // the longest reply, once the server has named it
}

const (
	// leastReply is the room, in tokens, without which a prompt does not fit.
	leastReply = 512
	maxRefits  = 12 // of one request; enough to halve any limit down to leastReply
)

// fit returns the reply tokens to ask for, of those wanted. Zero is no limit.
func (l *Limits) fit(wanted, estimate int64) (int64, error) {
	if l.Window > 0 {
		if estimate > l.Window {
			return 0, Unsent(TooLarge(l.Window, "the prompt has about %d tokens, and --context is %d", estimate, l.Window))
		}
		wanted = min(wanted, max(l.Window-estimate, leastReply))
	}
	return min(wanted, cmp.Or(l.reply.Load(), wanted)), nil
}

// outgrown returns the window that a failure shows to be too small, or zero. A
// prompt can fit and still crowd the reply out: that then stops short of every
// limit on replies, with less than a quarter of the window.
func (l *Limits) outgrown(f *inquirium.Failure, used inquirium.Usage, wanted int64) int64 {
	most := min(wanted, cmp.Or(l.reply.Load(), wanted))
	switch {
	case f.Class == inquirium.ContextTooLarge:
		return cmp.Or(f.Window, l.Window)
	case f.Class == inquirium.TokenLimit && used.Output < most*9/10 && used.Input > 3*used.Output:
		return cmp.Or(l.Window, used.Input+used.Output)
	}
	return 0
}

// TooLarge is the failure of a prompt that does not fit a window, which is zero if unknown.
func TooLarge(window int64, format string, args ...any) *inquirium.Failure {
	failure := inquirium.Fail(inquirium.ContextTooLarge, format, args...)
	failure.Window = window
	return failure
}

// A figure finds a number in a server's complaint, in any of several wordings.
type figure struct{ *regexp.Regexp }

// wordings takes patterns in which # stands for the number.
func wordings(patterns ...string) figure {
	return figure{regexp.MustCompile(`(?i)` + strings.ReplaceAll(strings.Join(patterns, "|"), "#", `(\d+(?:,\d\d\d)*)`))}
}

// in returns zero if there is none.
func (f figure) in(body string) int64 {
	groups := f.FindStringSubmatch(body)
	if groups == nil {
		return 0
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(cmp.Or(groups[1:]...), ",", ""), 10, 32)
	if err != nil {
		return 0
	}
	return n
}

const replyParameter = `max_?(?:completion|output|new)?_?tokens`

var (
	statedWindow = wordings(
		`maximum (?:context|prompt|model) length (?:is|of) #`, // OpenAI, vLLM, DeepSeek, OpenRouter, xAI
		`max_model_len=(?:max_total_tokens=)?#`,               // vLLM
		`n_ctx\W+#`, `context (?:length|size) \(# tokens`,     // llama.cpp, SGLang
		`context length of only #`,                     // LM Studio
		`# maximum\b`, `context limit: \d+ \+ \d+\W+#`, // Anthropic, Mistral
		`configured limit of #`, // OpenAI and Azure
		`tokens allowed \(?#`,   // Gemini
		`must be <= #\. Given`,  // TGI, Together
		`Limit #, Requested`,    // what an account may use in a minute, at Groq and OpenAI
	)
	// vLLM's "at least N input tokens" is not among these: it stopped counting there.
	statedPrompt = wordings(`(?:has|contains) # input tokens`, `context limit: # \+`, `Given: #`)
	statedTotal  = wordings(`requested (?:about |a total of )?#(?: tokens|[,.]\s)`)
	statedReply  = wordings(
		replyParameter+`: \d+\W+#, which is the maximum`,                          // Anthropic
		replyParameter+`[^"]*?(?:at most|less than or equal to|<=|\[1,)\W*#`,      // OpenAI, Groq, DeepSeek
		replyParameter+`[^"]*?exceeds (?:the )?model's maximum output tokens\W*#`, // Ollama's cloud
	)
	affordable = wordings(`can only afford #`) // OpenRouter

	blamesReply  = regexp.MustCompile(`(?i)` + replyParameter + `|completion\b|output`)
	replyTooLong = regexp.MustCompile(`(?i)` + replyParameter + `[^"]*?(too (large|high|big)|exceed|less than|greater than|range|between)`)
)

// refit returns how many reply tokens to ask for in place of those that a server
// turned down, or zero if fewer would not help.
func (l *Limits) refit(p *Problem, asked, estimate int64) int64 {
	var allowed int64
	switch class := p.Class(); {
	case class == inquirium.OutOfQuota:
		allowed = affordable.in(p.Body)
	case class == inquirium.ContextTooLarge && (blamesReply.MatchString(p.Body) || statedTotal.in(p.Body) > 0):
		allowed = roomIn(p, asked, estimate)
	case class == inquirium.Misconfigured || p.Status == http.StatusInternalServerError:
		if most := statedReply.in(p.Body); most > 0 && most < asked {
			l.reply.Store(most)
			return most
		}
		if replyTooLong.MatchString(p.Body) {
			allowed = max(asked/2, leastReply)
		}
	}
	if allowed < leastReply || allowed >= asked {
		return 0
	}
	return allowed
}

// roomIn returns what the window has left beside the prompt, as far as a server's
// complaint tells. Where it does not, the limit is halved: a refusal costs nothing.
func roomIn(p *Problem, asked, estimate int64) int64 {
	window, prompt := statedWindow.in(p.Body), statedPrompt.in(p.Body)
	if prompt == 0 {
		if prompt = statedTotal.in(p.Body); prompt >= asked {
			prompt -= asked
		}
	}
	room := window - cmp.Or(prompt, estimate)
	switch {
	case window == 0:
	case room < asked && (prompt > 0 || room >= leastReply):
		return room
	case estimate > 2*window: // the estimate errs high, but not by that much
		return 0
	}
	return max(min(asked, cmp.Or(window, asked))/2, leastReply)
}
