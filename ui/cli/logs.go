package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"moot/internal/home"
	"moot/internal/logfile"
	"moot/internal/refusal"
)

func init() { register(sectionTools, logsCommand) }

var errNoLog = refusal.New(refusal.CLI, refusal.NotFound, "no-log",
	"there is no log", "check --home; a node or relay in the foreground logs to stderr, unless it has --keep-log")

const keepLogHelp = "log to a file in the home, which rotates and which moot logs reads"

// logTo returns where a node or relay logs: to stderr, or with keep to path.
func (s *session) logTo(path string, keep bool) (io.Writer, error) {
	if !keep {
		return os.Stderr, nil
	}
	if err := s.home.Create(); err != nil {
		return nil, err
	}
	if !logfile.IsStderr(path) {
		// Why it could not start is also for whoever started it.
		former, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		s.progress = newPrinter(io.MultiWriter(os.Stderr, os.NewFile(uintptr(former), "stderr")))
	}
	log, err := logfile.Take(path)
	if err != nil {
		return nil, home.ErrUnusable.Because("cannot keep a log: %v", err)
	}
	return log, nil
}

func logsCommand(s *session) *cobra.Command {
	var (
		last          int64 = 100
		follow, relay bool
	)
	cmd := s.command("logs", "Show your node's log, whether it runs or not", func(ctx context.Context, _ []string) error {
		if !relay {
			if err := logfile.Tail(ctx, s.home.Log(), int(last), follow, s.printLogLine); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if err := logfile.Tail(ctx, s.home.RelayLog(), int(last), follow, s.printLogLine); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return errNoLog.Because("there is no such log in %s", s.home)
	})
	cmd.Example = "  moot logs --follow\n  moot logs --last 1000 --json"
	cmd.Flags().Var(natural(&last), "last", "show the last `N` lines (default 100)")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on showing lines as they come")
	cmd.Flags().BoolVar(&relay, "relay", false, "show the relay's log, in a home that has a node too")
	return cmd
}

// printLogLine also takes what is not an entry, such as a line of a panic's trace.
func (s *session) printLogLine(line []byte) error {
	entry := jsontext.Value(line)
	structured := entry.Kind() == '{' && entry.IsValid()
	switch {
	case s.json && structured:
		return s.out.json(entry)
	case s.json:
		return s.out.json(struct {
			Text string `json:"text"`
		}{string(line)})
	case structured:
		s.out.line("%s", describeEntry(entry))
	default:
		s.out.bare(string(line))
	}
	return s.out.err
}

// describeEntry writes a valid JSON object's time, level and message, and the rest as NAME=VALUE.
func describeEntry(entry jsontext.Value) string {
	var words []string
	fields := jsontext.NewDecoder(bytes.NewReader(entry))
	for _, err := fields.ReadToken(); err == nil && fields.PeekKind() == '"'; {
		token, _ := fields.ReadToken()
		name := token.String()
		var raw jsontext.Value
		raw, err = fields.ReadValue()
		unquoted, errText := jsontext.AppendUnquote(nil, raw)
		value := string(unquoted)
		switch at, errTime := time.Parse(time.RFC3339, value); {
		case name == "time" && errTime == nil:
			words = append(words, at.Local().Format(time.DateTime))
		case errText == nil && (name == "level" || name == "msg"):
			words = append(words, value)
		case errText == nil && value != "" && !strings.ContainsAny(value, " =\"\n\t"):
			words = append(words, name+"="+value)
		default:
			words = append(words, name+"="+string(raw))
		}
	}
	return strings.Join(words, " ")
}
