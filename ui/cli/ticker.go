package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"moot/internal/text"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/round"
	"moot/ui/asker"
)

// A ticker shows work under way on a few lines, which are erased before anything
// else is printed. It does nothing unless the terminal can redraw.
type ticker struct {
	p     *printer
	shown int // lines
}

// showTesting is show for an operation that may test an agent, whose progress
// is on the terminal meanwhile.
func showTesting[In, Out any](ctx context.Context, s *session, name agent.Name, e api.Endpoint[In, Out], in In, human func(Out)) error {
	stop := (&ticker{p: s.progress}).followTest(ctx, name, s.client)
	out, err := call(ctx, s, e, in)
	if stop(); err != nil {
		return err
	}
	return s.result(out, func() { human(out) })
}

func (t *ticker) redraws() bool { return t.p.colour && t.p.columns >= 40 }

// followTest shows an agent's progress until stop is called.
func (t *ticker) followTest(ctx context.Context, name agent.Name, client *api.Client) (stop func()) {
	if !t.redraws() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		// The test goes on without the ticker, and reports a lost node itself.
		_ = api.Follow(ctx, client, api.WatchAgents, api.AgentQuery{Agent: name}, func(piece agent.Live) (bool, error) {
			if t.erase(); piece.Progress != "" {
				t.draw([]string{oneLine("%s … %s", piece.Agent, piece.Progress)})
			}
			return true, nil
		})
	})
	return func() {
		cancel()
		following.Wait()
		t.erase()
	}
}

// tickerLines is the most that a round's writers take together.
const tickerLines = 9

// show draws who is writing, with the end of each one's text if there is room.
func (t *ticker) show(writing []round.Writing) {
	if !t.redraws() {
		return
	}
	var lines []string
	for _, w := range writing[:min(len(writing), tickerLines)] {
		who, note := asker.AtWork(w)
		words, room := strings.Join(strings.Fields(text.Inert(w.Text)), " "), tickerLines/len(writing)-1
		switch {
		case words == "":
			lines = append(lines, oneLine("%s … %s", who, note))
		case room < 1:
			label := oneLine("%s … ", w.Speaker)
			parts := wrap(words, t.p.columns-1-cells(label))
			lines = append(lines, label+parts[len(parts)-1])
		default:
			lines = append(lines, oneLine("%s …", who))
			parts := wrap(words, t.p.columns-1-len("  | "))
			for _, part := range parts[max(0, len(parts)-min(room, 4)):] {
				lines = append(lines, "  │ "+part)
			}
		}
	}
	t.draw(lines)
}

// draw keeps the terminal from wrapping, so that erase finds all that it wrote.
func (t *ticker) draw(lines []string) {
	if t.shown = len(lines); t.shown > 0 {
		t.p.write("\x1b[?7l" + t.p.paint(dim, strings.Join(lines, "\n")) + "\x1b[?7h")
	}
}

func (t *ticker) erase() {
	if t.shown > 1 {
		t.p.write(fmt.Sprintf("\x1b[%dA", t.shown-1))
	}
	if t.shown > 0 {
		t.p.write("\r\x1b[J")
	}
	t.shown = 0
}
