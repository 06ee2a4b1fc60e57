package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/sensorium"
	"moot/node/sensorium/workbench/screen"
	"moot/ui/paint"
)

const attachKeys = `The last line of the window shows who is watching and who has control.

  Ctrl-] d        detach; the program and its grants go on
  Ctrl-] p        pause or resume: hide the screen from everyone
  Ctrl-] Ctrl-]   type Ctrl-]

When the program ends, so does this command, with the same exit status.`

// An exitStatus ends moot as the shared program ended.
type exitStatus int

func (e exitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }

func termShareCommand(s *session) *cobra.Command {
	var (
		in     sensorium.NewTerminal
		detach bool
	)
	cmd := s.command("share NAME [COMMAND]...", "Run a program in a terminal that you can let others see", func(ctx context.Context, args []string) (err error) {
		if in.Name, in.Command = args[0], args[1:]; len(in.Command) == 0 {
			in.Command = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		}
		if in.Dir, err = os.Getwd(); err != nil {
			return err
		}
		if err := makeAbsolute(in.Read); err != nil {
			return err
		}
		// JSON carries only text, and one odd variable should not stop the shell.
		in.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return !utf8.ValidString(entry) })
		if detach {
			return show(ctx, s, api.ShareTerminal, in, func(t sensorium.Terminal) {
				s.out.done("%s is running, and nobody sees it without a grant", t.Name)
				s.hint("work in it with `moot term attach %s`", t.Name)
			})
		}
		if !hasWindow() {
			return errNoWindow.Then("run it in a terminal, or add --detach")
		}
		in.Rows, in.Cols = programSize(windowSize())
		if _, err := call(ctx, s, api.ShareTerminal, in); err != nil {
			return err
		}
		return s.attach(ctx, in.Name)
	})
	cmd.Use = "share NAME [flags] [-- COMMAND...]"
	cmd.Long = "Run a program, or your shell, in this directory and with this environment.\nNobody sees it before `moot term grant` or `moot ask --term`.\n\n" + attachKeys
	cmd.Example = `  moot term share build --room design
  moot term share logs --room design --detach --impact production -- tail -f app.log`
	cmd.Flags().StringVar(&in.Room, "room", "", "the standing `ROOM` whose members can be granted it (default: wait for ask --term)")
	cmd.Flags().BoolVar(&detach, "detach", false, "leave it running in the background")
	cmd.Flags().StringVar((*string)(&in.Impact), "impact", "", "the `CLASS` of harm a mistake can do: research, experimental, test, production or critical")
	cmd.Flags().StringVar(&in.Summary, "summary", "", "`TEXT` that tells viewers what the terminal is connected to")
	cmd.Flags().BoolVar(&in.Isolate, "isolate", false, "keep it within this directory and off the network; refused where the system cannot")
	cmd.Flags().StringArrayVar(&in.Read, "read", nil, "with --isolate, a further `DIR` that it may read")
	rule(cmd, func(func(string) bool) error {
		if len(in.Read) > 0 && !in.Isolate {
			return errors.New("--read needs --isolate")
		}
		if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || cmd.Flags().NArg() > 1) {
			return errors.New("give the terminal's name, then -- and the command")
		}
		return nil
	})
	return cmd
}

func termAttachCommand(s *session) *cobra.Command {
	cmd := s.command("attach NAME", "Work in one of your shared terminals", func(ctx context.Context, args []string) error {
		if !hasWindow() {
			return errNoWindow
		}
		return s.attach(ctx, args[0])
	})
	cmd.Long = "Work in one of your shared terminals. A window that was attached before is detached.\n\n" + attachKeys
	return cmd
}

func programSize(rows, cols int) (int, int) {
	return min(rows, screen.MaxRows), min(cols, screen.MaxCols)
}

func (s *session) attach(ctx context.Context, name string) error {
	console, err := s.client.Attach(ctx, name)
	if err != nil {
		return err
	}
	exit, err := s.sit(ctx, console, name)
	switch {
	case err != nil:
		return err
	case exit == nil:
		s.hint("%s goes on, with its grants: `moot term attach %[1]s` returns to it, `moot term stop %[1]s` ends it", name)
	case *exit != 0:
		return exitStatus(*exit)
	}
	return nil
}

// sit joins the window to the console. The exit status is nil after a detach.
func (s *session) sit(ctx context.Context, console *api.Console, name string) (exit *int, err error) {
	var receiver sync.WaitGroup
	defer receiver.Wait()
	defer console.Close()
	w, err := openWindow("dp")
	if err != nil {
		return nil, err
	}
	defer w.close()

	// One update is asked for at a time, and a refusal may follow it.
	updates, lost := make(chan api.ConsoleUpdate, 2), error(nil)
	receiver.Go(func() {
		defer close(updates)
		for {
			var update api.ConsoleUpdate
			if update, lost = console.Receive(); lost != nil {
				return
			}
			updates <- update
		}
	})
	// If the connection fails, the receiver knows better why.
	send := func(input api.ConsoleInput) { _ = console.Send(input) }
	rows, cols := programSize(w.rows, w.cols)
	send(api.ConsoleInput{Rows: rows, Cols: cols, Next: true})

	for paused := false; ; {
		select {
		case update, open := <-updates:
			if !open {
				return nil, lost
			}
			if w.paint(update.View, ownerStatus(update.Terminal)); update.Exit != nil {
				return update.Exit, nil
			}
			paused = update.Terminal.Paused
			send(api.ConsoleInput{Next: true})
		case <-w.resized:
			w.measure()
			rows, cols := programSize(w.rows, w.cols)
			send(api.ConsoleInput{Rows: rows, Cols: cols})
		case press, open := <-w.keys:
			switch {
			case !open, press.command == 'd':
				return nil, nil
			case press.command == 'p':
				toggle := api.PauseTerminal
				if paused {
					toggle = api.ResumeTerminal
				}
				// The next key waits for this: it may be the start of a password.
				terminal, err := call(ctx, s, toggle.At(name), api.None{})
				if err != nil {
					return nil, err
				}
				paused = terminal.Paused
			default:
				send(api.ConsoleInput{Keys: press.keys})
			}
		case <-w.hungUp:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ownerStatus puts first what a narrow window must not cut off.
func ownerStatus(t sensorium.Terminal) paint.Status {
	var parts, watching, granted []string
	for _, viewer := range t.Viewers {
		if viewer.Watching {
			watching = append(watching, viewer.Member)
		} else {
			granted = append(granted, viewer.Member)
		}
	}
	status := paint.Status{Keys: "Ctrl-] d detach, p pause", Style: statusPlain}
	if len(watching) > 0 {
		status.Style = statusNotice
	}
	if t.Paused {
		parts, status.Keys, status.Style = append(parts, "PAUSED"), "Ctrl-] d detach, p resume", statusAlert
	}
	if t.Holder != "" {
		parts, status.Style = append(parts, t.Holder+" has control"), statusAlert
	}
	if len(watching) == 0 {
		parts = append(parts, "nobody is watching")
	} else {
		parts = append(parts, strconv.Itoa(len(watching))+" watching: "+joined(watching))
	}
	if len(granted) > 0 {
		parts = append(parts, "granted: "+joined(granted))
	}
	if t.Isolated {
		parts = append(parts, "isolated")
	}
	status.Text = strings.Join(append(parts, t.Name+" ("+string(t.Impact)+")"), " · ")
	return status
}
