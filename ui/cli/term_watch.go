package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/sensorium"
	"moot/node/sensorium/workbench"
	"moot/node/sensorium/workbench/screen"
	"moot/ui/paint"
)

const ctrlC = 0x03

func termWatchCommand(s *session) *cobra.Command {
	var (
		in      api.Viewing
		control bool
	)
	cmd := s.command("watch OWNER/NAME", "Watch a terminal that was granted to you", func(ctx context.Context, args []string) error {
		owner, name, err := splitTerminal(args[0])
		if err != nil {
			return err
		}
		follow := func(ctx context.Context, each func(api.FeedUpdate) error) error {
			return api.Follow(ctx, s.client, api.WatchFeed.At(owner, name), in, func(update api.FeedUpdate) (bool, error) { return !update.Ended, each(update) })
		}
		switch {
		case s.json:
			return follow(ctx, func(update api.FeedUpdate) error {
				if err := s.out.json(update); err != nil || !update.Ended || update.Refused.Is(sensorium.ErrEnded) {
					return err
				}
				return update.Refused
			})
		case !hasWindow():
			return errNoWindow.Then("run it in a terminal, or use `moot term read %s`", args[0])
		}
		v := viewing{terminal: args[0]}
		if control {
			v.remote = newRemote(s.client, owner, name)
		}
		return v.run(ctx, follow)
	})
	cmd.Long = `Watch a terminal that was granted to you. Its owner decides the size; a smaller
window shows a part. q or Ctrl-C quits. With --json, it prints a line per change.

With --control, and a grant for that, your keys go to the program, Ctrl-C included,
until the owner types or you type nothing for a minute.

  Ctrl-] d   quit
  Ctrl-] c   ask for control again`
	cmd.Flags().StringVar(&in.As, "as", "", "watch with the grant of your `AGENT`")
	cmd.Flags().BoolVar(&control, "control", false, "also take control, and type")
	exclude(cmd, "as", "control")
	exclude(cmd, "json", "control")
	return cmd
}

// A viewing is what a viewer knows of a terminal.
type viewing struct {
	terminal string
	remote   *remote // nil without --control

	sight   sensorium.Sight
	refused *refusal.Refusal // why sight is not current
	ended   bool
	lost    *refusal.Refusal // why there is no control
}

func (v *viewing) run(ctx context.Context, follow func(context.Context, func(api.FeedUpdate) error) error) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	updates, failed := make(chan api.FeedUpdate, 1), make(chan error, 1)
	workers.Go(func() {
		err := follow(ctx, func(update api.FeedUpdate) error {
			select {
			case <-updates: // a slow window skips to the latest
			default:
			}
			updates <- update
			return nil
		})
		if err != nil {
			failed <- err
		}
	})
	// A refusal at the start is an ordinary error, and leaves the window alone.
	select {
	case update := <-updates:
		if err := v.note(update); err != nil {
			return err
		}
	case err := <-failed:
		return err
	}
	var control <-chan *refusal.Refusal
	if v.remote != nil {
		if err := v.remote.claim(ctx); err != nil {
			return err
		}
		control = v.remote.changed
		workers.Go(func() { v.remote.run(ctx) })
	}
	w, err := openWindow("cd")
	if err != nil {
		return err
	}
	defer w.close()

	for {
		w.paint(v.view(), v.status(w))
		select {
		case update := <-updates:
			if err := v.note(update); err != nil {
				return err
			}
		case err := <-failed:
			return err
		case v.lost = <-control:
		case <-w.resized:
			w.measure()
		case press, open := <-w.keys:
			if !open || v.quits(press) {
				return nil
			}
			if v.remote != nil {
				v.remote.press(press)
			}
		case <-w.hungUp:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (v *viewing) note(update api.FeedUpdate) error {
	v.refused, v.ended = update.Refused, update.Ended
	switch {
	case update.Sight != nil:
		v.sight, v.ended = *update.Sight, update.Sight.Ended
	case v.ended && v.refused != nil && (v.sight.Terminal == "" || !v.refused.Is(sensorium.ErrEnded)):
		return v.refused
	case v.paused():
		v.sight.Screen = screen.Screen{}
	}
	return nil
}

func (v *viewing) paused() bool { return v.refused != nil && v.refused.Is(sensorium.ErrPaused) }

func (v *viewing) controls() bool { return v.remote != nil && v.lost == nil && !v.ended }

// quits does not take a q from someone who may not have noticed the end of
// their control: the rest of their line would go to their own shell.
func (v *viewing) quits(press keypress) bool {
	return press.command == 'd' ||
		!v.controls() && bytes.IndexByte(press.keys, ctrlC) >= 0 ||
		v.remote == nil && bytes.IndexByte(press.keys, 'q') >= 0
}

func (v *viewing) view() workbench.View {
	s := v.sight.Screen
	s.Modes &= screen.CursorKeys | screen.Keypad | screen.BracketedPaste
	if !v.controls() {
		s.Modes = 0
	}
	s.Cursor.Hidden = s.Cursor.Hidden || s.Rows == 0
	return workbench.View{Screen: s, Alternate: true}
}

func (v *viewing) status(w *window) paint.Status {
	status, parts := paint.Status{Keys: "q quit", Style: statusPlain}, []string{v.terminal}
	if v.sight.Impact != "" {
		parts[0] += " (" + string(v.sight.Impact) + ")"
	}
	if v.remote != nil {
		status.Keys = "Ctrl-] d quit"
	}
	switch {
	case v.ended:
		parts, status.Style = append(parts, "ENDED"), statusAlert
	case v.paused():
		parts, status.Style = append(parts, "PAUSED by its owner"), statusAlert
	case v.refused != nil:
		parts, status.Style = append(parts, "STALE: "+v.refused.Message), statusAlert
	case v.lost != nil:
		parts, status.Style = append(parts, "NO CONTROL (Ctrl-] c asks again): "+v.lost.Message), statusAlert
	case v.controls():
		parts, status.Style = append(parts, "you have control"), statusNotice
	}
	if s := v.sight.Screen; s.Rows > w.rows || s.Cols > w.cols {
		parts = append(parts, fmt.Sprintf("part of %d×%d", s.Cols, s.Rows))
	}
	if v.sight.Scrollback {
		parts = append(parts, "scrollback: term read --scrollback")
	}
	if v.sight.Summary != "" {
		parts = append(parts, v.sight.Summary)
	}
	status.Text = strings.Join(parts, " · ")
	return status
}
