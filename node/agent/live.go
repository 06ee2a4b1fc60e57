package agent

import (
	"context"
	"strings"
	"sync"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/inquirium"
)

// A Live is a piece of a reply as it is written. It is unchecked, may hold the
// model's reasoning, and is for the agent's owner only.
type Live struct {
	Call     uint64             `json:"call,omitzero" doc:"Tells calls apart. The stream's first value has none, and says only that it is open."`
	Agent    Name               `json:"agent,omitzero"`
	Binding  BindingID          `json:"binding,omitzero"`
	Peer     attestation.NodeID `json:"peer,omitzero" doc:"Absent if the call is for the owner."`
	Purpose  inquirium.Purpose  `json:"purpose,omitzero"`
	Text     string             `json:"text,omitzero"`
	Progress string             `json:"progress,omitzero" doc:"What the call is busy with. It is no part of the reply."`
	Gap      bool               `json:"gap,omitzero" doc:"Something before this was left out."`
	Ended    bool               `json:"ended,omitzero"`
	Failure  string             `json:"failure,omitzero"`
}

// maxLiveBytes bounds what is held of one call, and what waits for one watcher.
// Each piece counts as at least liveOverhead.
const (
	maxLiveBytes = 256 << 10
	liveOverhead = 128
)

// live hands text from calls to watchers. A slow watcher misses text, and never
// holds a call up.
type live struct {
	mu       sync.Mutex
	calls    uint64
	open     map[*liveCall]bool
	watchers map[*watcher]bool
}

// A liveCall is a call in progress, with its text so far for whoever comes late.
type liveCall struct {
	spoken   bool // its text is shown. Any other stays unseen unless it reports progress.
	head     Live
	text     strings.Builder
	cut      bool
	progress string // the latest
	output   string // of the present attempt, if the runtime reports it
	certain  bool   // the reply in output may be shown to a peer
}

type watcher struct {
	agent   Name // empty for all
	pending []Live
	bytes   int
	more    wake.Signal
}

func (w *watcher) offer(piece Live) {
	if w.agent != "" && w.agent != piece.Agent {
		return
	}
	size := max(len(piece.Text), liveOverhead)
	if w.bytes+size > maxLiveBytes { // the newest text is what a watcher wants
		w.pending, w.bytes, piece.Gap = nil, 0, true
	}
	w.pending, w.bytes = append(w.pending, piece), w.bytes+size
	w.more.Raise()
}

func (l *live) tell(piece Live) {
	for w := range l.watchers {
		w.offer(piece)
	}
}

func (l *live) begin(head Live, spoken bool) *liveCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls++
	head.Call = l.calls
	call := &liveCall{head: head, spoken: spoken}
	if spoken {
		l.open[call] = true
		l.tell(head)
	}
	return call
}

// say returns what it has shown of delta.
func (l *live) say(call *liveCall, delta string) string {
	if !call.spoken {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	piece := call.head
	piece.Gap = len(delta) > maxLiveBytes
	piece.Text = strings.ToValidUTF8(delta[max(0, len(delta)-maxLiveBytes):], "\uFFFD")
	if call.text.Len()+len(piece.Text) > maxLiveBytes {
		call.text.Reset()
		call.cut = true
	}
	call.text.WriteString(piece.Text)
	l.tell(piece)
	return piece.Text
}

func (l *live) report(call *liveCall, progress string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	piece := call.head
	piece.Progress, call.progress, l.open[call] = progress, progress, true
	l.tell(piece)
}

// end closes a call, with the whole reply if the runtime streamed none of it.
func (l *live) end(call *liveCall, reply, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.open[call] {
		return
	}
	delete(l.open, call)
	piece := call.head
	if piece.Ended, piece.Failure = true, failure; call.spoken && call.text.Len() == 0 {
		piece.Text = reply
	}
	l.tell(piece)
}

// Watch calls each with what an agent writes, or every agent if name is empty,
// until ctx ends or each fails. It begins with the calls in flight.
func (s *Service) Watch(ctx context.Context, name Name, each func(Live) error) error {
	if name != "" {
		if _, err := store.Read(s.db, func(tx *store.Tx) (Agent, error) { return s.Get(tx, name) }); err != nil {
			return err
		}
	}
	l, w := &s.live, &watcher{agent: name, pending: []Live{{}}, more: wake.NewSignal()}
	l.mu.Lock()
	l.watchers[w] = true
	for call := range l.open {
		piece := call.head
		piece.Text, piece.Gap, piece.Progress = call.text.String(), call.cut, call.progress
		w.offer(piece)
	}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, w)
	}()
	for {
		l.mu.Lock()
		pieces := w.pending
		w.pending, w.bytes = nil, 0
		l.mu.Unlock()
		for _, piece := range pieces {
			if err := each(piece); err != nil {
				return err
			}
		}
		if !wake.Await(ctx, w.more) {
			return ctx.Err()
		}
	}
}
