package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/agent"
	"moot/node/api"
)

func agentWatchCommand(s *session) *cobra.Command {
	return s.command("watch NAME", "Show an agent's replies as it writes them", func(ctx context.Context, args []string) error {
		screen := liveScreen{p: s.out}
		defer screen.endLine()
		err := api.Follow(ctx, s.client, api.WatchAgents, api.AgentQuery{Agent: agent.Name(args[0])}, func(piece agent.Live) (bool, error) {
			switch {
			case piece.Call == 0:
				s.hint("Watching %s. Only you see this text unfinished. Ctrl-C ends.", args[0])
			case s.json:
				return true, s.out.json(piece)
			default:
				screen.show(piece)
			}
			return true, s.out.err
		})
		if ctx.Err() != nil {
			return nil // the usual way to end
		}
		return err
	})
}

// A liveScreen is printer.quote for text that comes in pieces.
type liveScreen struct {
	p      *printer
	call   uint64
	inLine bool
	column int
}

func (l *liveScreen) show(piece agent.Live) {
	if piece.Call != l.call {
		l.endLine()
		asker := "you"
		if piece.Peer != "" {
			asker = "another member"
		}
		l.call = piece.Call
		l.p.heading("%s, call %d: %s for %s", piece.Agent, piece.Call, piece.Purpose, asker)
	}
	if piece.Gap {
		l.endLine()
		l.p.faint("(some text is left out)")
	}
	if piece.Progress != "" {
		l.endLine()
		l.p.faint("(%s)", piece.Progress)
	}
	l.write(piece.Text)
	if piece.Ended {
		l.endLine()
	}
	if piece.Failure != "" {
		l.p.warn("Failed, and nothing was sent: %s", piece.Failure)
	}
}

func (l *liveScreen) write(s string) {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text.Inert(s), "\t", "    ") {
		if l.inLine && r != '\n' && l.p.columns > 0 && l.column+runeCells(r) > l.p.columns {
			b.WriteByte('\n')
			l.inLine = false
		}
		if !l.inLine {
			b.WriteString(l.p.paint(dim, "  │") + " ")
			l.column = len("  | ")
		}
		b.WriteRune(r)
		l.inLine, l.column = r != '\n', l.column+runeCells(r)
	}
	l.p.write(b.String())
}

func (l *liveScreen) endLine() {
	if l.inLine {
		l.p.blank()
		l.inLine = false
	}
}
