package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

type logOptions struct {
	last           api.Count
	follow, events bool
}

func roomLogCommand(s *session) *cobra.Command {
	var o logOptions
	cmd := s.command("log ROOM", "Print a room's history", func(ctx context.Context, args []string) error {
		err := s.printLog(ctx, args[0], o)
		if o.follow && ctx.Err() != nil {
			return nil // an interrupt is how following ends
		}
		return err
	})
	f := cmd.Flags()
	f.Var(positive(&o.last), "last", "only the last `N` messages")
	f.BoolVarP(&o.follow, "follow", "f", false, "go on printing messages as they come, across restarts of the node")
	f.BoolVar(&o.events, "events", false, "with --json, also print events such as a member joining")
	return cmd
}

func (s *session) printLog(ctx context.Context, name string, o logOptions) error {
	// By its id from here on: a second room of this name may appear while following.
	room, err := call(ctx, s, api.GetRoom.At(name), api.None{})
	if err != nil {
		return err
	}
	s.warnIfHostAway(room)
	reading, messages := api.Reading{Paging: api.Paging{Last: o.last}}, api.Count(0)
	for {
		var page mailbox.Page
		read := func() (err error) {
			page, err = call(ctx, s, api.ReadLog.At(string(room.ID)), reading)
			return err
		}
		if o.follow {
			err = s.outlast(ctx, read)
		} else {
			err = read()
		}
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if err := s.printEntry(entry, o.events); err != nil {
				return err
			}
			if entry.Event == "" {
				messages++
			}
		}
		if !o.follow && (len(page.Entries) == 0 || o.last > 0 && messages >= o.last) {
			break
		}
		reading = api.Reading{Paging: api.Paging{After: api.Count(page.Next)}}
		if o.follow {
			reading.WaitMS = api.Count(longPoll.Milliseconds())
		}
	}
	if messages == 0 && !s.json && room.Trouble == "" {
		s.hint("No messages yet. Send one with `moot room say %s TEXT`.", pasteable(name))
	}
	return nil
}

// warnIfHostAway explains why a message that was queued is not in the log.
func (s *session) warnIfHostAway(room mailbox.Room) {
	if room.Trouble != "" && !s.json {
		s.progress.warn("This node cannot catch up with the host, %s: %s. What you send waits, and is in the log once the host has it.",
			room.Host, text.Line(room.Trouble, maxReason))
	}
}

func (s *session) printEntry(e mailbox.Entry, events bool) error {
	switch {
	case s.json && e.Event != "" && !events:
	case s.json:
		return s.out.json(e)
	case e.Event != "":
		s.out.faint("· %s  %s", minute(e.Sent), text.Line(e.Text, maxReason))
	default:
		s.printMessage(e, "")
	}
	return s.out.err
}

// printMessage prints a message under a heading, which ends with note.
func (s *session) printMessage(e mailbox.Entry, note string) {
	s.out.write(s.out.paint(bold, oneLine("%s", addressing(e))) + s.out.paint(dim, oneLine("  %s  %s%s", minute(e.Sent), e.Message, note)) + "\n")
	s.out.quote(e.Text)
	for _, a := range e.Attachments {
		s.out.faint("  %s", describeAttachment(a))
	}
}

// addressing says who wrote a message to whom.
func addressing(e mailbox.Entry) string {
	line := e.From
	if len(e.To) > 0 {
		line += " → " + joined(e.To)
	}
	if len(e.Cc) > 0 {
		line += " (cc " + joined(e.Cc) + ")"
	}
	return line
}

func describeAttachment(a mailbox.Attachment) string {
	return oneLine("attached: %q, %s, %s", a.Name, humanize.IBytes(uint64(a.Size)), a.Digest)
}
