package agent

import (
	"cmp"
	"unicode/utf8"

	"moot/internal/store"
	"moot/node/inquirium"
)

// Streams says what an agent's calls have been seen to write as they go. It is
// empty while none has shown.
type Streams string

// What an agent streams. One call that writes more settles it until the next test.
const (
	StreamsReply Streams = "reply" // the reply, after any reasoning that begins with a tag
	StreamsMore  Streams = "more"
)

// SoFar is what may be shown of an unfinished turn to the one whom it is for.
type SoFar struct {
	Text     string `json:"text,omitzero" maxLength:"65536" doc:"The reply so far, which may yet start again. Absent unless it is certain to be reply, or the agent is your own."`
	Written  int    `json:"written,omitzero" minimum:"0" maximum:"1048576" doc:"Characters, also those that are not shown."`
	Progress string `json:"progress,omitzero" maxLength:"1024" doc:"What an agent of your own is busy with."`
}

// SoFar returns how far the call under a binding has come, with at most limit
// characters. For a peer that is only a count, unless the text is certain to be reply.
func (s *Service) SoFar(binding BindingID, limit int) (now SoFar) {
	var output string
	var shown bool
	s.live.mu.Lock()
	for call := range s.live.open {
		if call.head.Binding != binding {
			continue
		}
		output, shown = cmp.Or(call.output, call.text.String()), call.certain
		if call.head.Peer == "" {
			now.Progress, shown = call.progress, true
		}
	}
	s.live.mu.Unlock()
	if shown {
		now.Text = inquirium.ReplySoFar(output, limit)
	}
	if now.Written = min(utf8.RuneCountInString(output), inquirium.MaxOutput); now.Written > 0 {
		now.Progress = ""
	}
	return now
}

// plain reports whether a call can only reply: between tools a model narrates,
// and nothing of a call with a screen leaves unchecked.
func (r *run) plain() bool {
	return !r.unkept && len(r.call.Tools) == 0 && r.call.MCP == nil && !granted(r.profile().Runtime.Tools)
}

// foretold reports whether earlier calls vouch for this one's output.
func (r *run) foretold(tx *store.Tx) (bool, error) {
	if r.terms.seat == nil || r.terms.seat.Review || !r.plain() {
		return false, nil
	}
	report, err := tested(tx, r.profile())
	return report != nil && report.Streams == StreamsReply, err
}

// streamed says what a call that has ended shows of its agent.
func (r *run) streamed(reply string) Streams {
	r.s.live.mu.Lock()
	output := r.live.output
	r.s.live.mu.Unlock()
	switch {
	case output == "" || reply == "" || !r.plain():
		return ""
	case inquirium.Foretells(output, reply):
		return StreamsReply
	}
	return StreamsMore
}

func (r *run) noteStreams(tx *store.Tx, seen Streams) error {
	report, err := tested(tx, r.profile())
	if err != nil || report == nil || seen == "" || report.Streams == seen || report.Streams == StreamsMore {
		return err
	}
	report.Streams = seen
	return conformance.Put(tx, r.profile().Name, *report)
}
