package cli

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
)

// A ticker shows the newest words of the requester's own agents on one line,
// which it takes away before anything else is printed.
type ticker struct {
	p      *printer
	tested agent.Name // if set, it shows this agent's progress instead of a round

	mu    sync.Mutex
	query corpus.QueryID // empty while the screen is someone else's
	shown bool
}

// showTesting is show for an operation that may test an agent, whose progress
// is on the terminal meanwhile.
func showTesting[In, Out any](ctx context.Context, s *session, name agent.Name, e api.Endpoint[In, Out], in In, human func(Out)) error {
	stop := (&ticker{p: s.progress, tested: name}).start(ctx, s.client)
	out, err := call(ctx, s, e, in)
	if stop(); err != nil {
		return err
	}
	return s.result(out, func() { human(out) })
}

// tickerTail is more bytes than a line can show.
const tickerTail = 1024

// start follows the node's agents until stop is called. It does nothing unless
// the terminal can redraw a line.
func (t *ticker) start(ctx context.Context, client *api.Client) (stop func()) {
	if !t.p.colour || t.p.columns < 40 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		tails := map[uint64]string{}
		// The round goes on without the ticker, and reports a lost node itself.
		_ = api.Follow(ctx, client, api.WatchAgents, api.AgentQuery{Agent: t.tested}, func(piece agent.Live) (bool, error) {
			tail := tails[piece.Call] + piece.Text
			tails[piece.Call] = strings.ToValidUTF8(tail[max(0, len(tail)-tickerTail):], "")
			if piece.Ended {
				delete(tails, piece.Call)
			}
			t.draw(piece, tails[piece.Call])
			return true, nil
		})
	})
	return func() {
		cancel()
		following.Wait()
		t.show("")
	}
}

func (t *ticker) draw(piece agent.Live, tail string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tested != "" {
		tail = ""
	} else if t.query == "" || !strings.HasPrefix(string(piece.Binding), string(t.query)+"/") {
		return
	}
	tail = cmp.Or(piece.Progress, tail)
	if t.erase(); tail == "" {
		return
	}
	label, words := oneLine("%s … ", piece.Agent), []rune(oneLine("%s", tail))
	from := len(words)
	for room := t.p.columns - 1 - cells(label); from > 0 && runeCells(words[from-1]) <= room; from-- {
		room -= runeCells(words[from-1])
	}
	t.p.write(t.p.paint(dim, label+string(words[from:])))
	t.shown = true
}

// show clears the line, and from now on shows that round's text, or none.
func (t *ticker) show(query corpus.QueryID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.query = query
	t.erase()
}

func (t *ticker) erase() {
	if t.shown {
		t.p.write("\r\x1b[K")
		t.shown = false
	}
}
