package provider

import (
	"bufio"
	"io"
	"iter"
	"strings"

	"github.com/tmaxmax/go-sse"

	"moot/node/inquirium"
)

const maxEvent = 8 << 20 // bytes

// Events yields the data of each server-sent event in a response, but for
// keep-alives. An error ends it, and is the call's failure.
//
// A response that is one JSON object is one event: some servers cannot stream,
// and some answer so, with a 200, when they fail.
func Events(response io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		// Some servers end the last event with the connection, not a blank line.
		body := bufio.NewReader(io.MultiReader(response, strings.NewReader("\n\n")))
		if first, _ := body.Peek(1); string(first) == "{" {
			whole, err := io.ReadAll(io.LimitReader(body, maxEvent))
			if err != nil {
				err = Unfinished(err)
			}
			yield(whole, err)
			return
		}
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxEvent}) {
			if err != nil {
				yield(nil, Unfinished(err))
				return
			}
			// A proxy may wrap a comment as data.
			if data := strings.TrimSpace(event.Data); data != "" && data[0] != ':' && !yield([]byte(data), nil) {
				return
			}
		}
	}
}

// UsageOf counts as output whatever the total has beyond the prompt: xAI and
// Gemini leave reasoning out of the completion, and bill it. No prompt is empty,
// so a zero there comes from a server that does not count.
func UsageOf(prompt, completion, total int64) inquirium.Usage {
	if prompt <= 0 || completion < 0 {
		return inquirium.Usage{}
	}
	return inquirium.Usage{Known: true, Input: prompt, Output: max(completion, max(total, 0)-prompt)}
}
