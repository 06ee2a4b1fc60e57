package provider

import (
	"io"
	"iter"
	"strings"

	"github.com/tmaxmax/go-sse"
)

const maxEvent = 8 << 20 // bytes

// Events yields the data of each server-sent event in a response, but for
// keep-alives. An error ends it, and is the call's failure.
func Events(body io.Reader) iter.Seq2[[]byte, error] {
	// Some servers end the last event with the connection, not a blank line.
	body = io.MultiReader(body, strings.NewReader("\n\n"))
	return func(yield func([]byte, error) bool) {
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
