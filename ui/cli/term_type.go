package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/sensorium/control"
	"moot/node/sensorium/workbench/screen"
)

func termTypeCommand(s *session) *cobra.Command {
	var enter bool
	cmd := s.command("type OWNER/NAME TEXT", "Type in a terminal that you may control", func(ctx context.Context, args []string) error {
		keys := []byte(args[1])
		if enter {
			keys = append(keys, '\r')
		}
		if len(keys) == 0 {
			return errUsage.Because("TEXT is empty; add --enter to press only the return key")
		}
		return s.actOn(ctx, args[0], control.Input{Keys: keys}, "Typed "+count(len(keys), "byte")+" in")
	})
	cmd.Long = "Claim control, type exactly TEXT, and give control back. It needs a grant with --control.\n" +
		"If the outcome is unknown, it says so and does not send TEXT again."
	cmd.Example = "  moot term type ana/build 'make test' --enter\n  moot term type ana/build -- -v"
	cmd.Flags().BoolVar(&enter, "enter", false, "press return after TEXT")
	return cmd
}

func termSignalCommand(s *session) *cobra.Command {
	cmd := s.command("signal OWNER/NAME SIGNAL", "Signal the job in a terminal that you may control", func(ctx context.Context, args []string) error {
		signal := strings.TrimPrefix(strings.ToUpper(args[1]), "SIG")
		if !control.IsSignal(signal) {
			return errUsage.Because("%.80q is none of INT, TERM, KILL, STOP and CONT", args[1])
		}
		return s.actOn(ctx, args[0], control.Input{Signal: signal}, "Sent "+signal+" to")
	})
	cmd.Long = "Send INT, TERM, KILL, STOP or CONT to the job in the terminal's foreground. It needs a grant with --control."
	return cmd
}

func termResizeCommand(s *session) *cobra.Command {
	return s.command("resize OWNER/NAME ROWS COLS", "Resize a terminal that you may control", func(ctx context.Context, args []string) error {
		// What is no number comes back as 0, or as a number out of range.
		rows, _ := strconv.Atoi(args[1])
		cols, _ := strconv.Atoi(args[2])
		if rows < 1 || rows > screen.MaxRows || cols < 1 || cols > screen.MaxCols {
			return errUsage.Because("a terminal has 1 to %d rows and 1 to %d columns", screen.MaxRows, screen.MaxCols)
		}
		return s.actOn(ctx, args[0], control.Input{Rows: rows, Cols: cols}, "Resized")
	})
}

// actOn sends one input under a lease of its own.
func (s *session) actOn(ctx context.Context, terminal string, in control.Input, did string) error {
	owner, name, err := splitTerminal(terminal)
	if err != nil {
		return err
	}
	err = show(ctx, s, api.TypeInto.At(owner, name), in, func(control.Receipt) { s.out.done("%s %s.", did, terminal) })
	if errors.Is(err, api.ErrLost) { // whose advice, to try again, could type it twice
		return control.ErrUnknown
	}
	return err
}
