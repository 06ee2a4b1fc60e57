package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
)

type logOptions struct {
	last                api.Count
	since               time.Time
	follow, events, all bool
	each                func(mailbox.Entry) // if set, is told of every message that is printed
}

func roomLogCommand(s *session) *cobra.Command {
	var o logOptions
	cmd := s.command("log ROOM", "Print a room's history", func(ctx context.Context, args []string) error {
		room, err := call(ctx, s, api.GetRoom.At(args[0]), api.None{})
		if err == nil {
			err = s.printLog(ctx, room, o)
		}
		if o.follow && ctx.Err() != nil {
			return nil // an interrupt is how following ends
		}
		return err
	})
	f := cmd.Flags()
	f.Var(positive(&o.last), "last", "only the last `N` messages")
	sinceFlag(f, &o.since)
	f.BoolVarP(&o.follow, "follow", "f", false, "go on printing messages as they come, across restarts of the node")
	f.BoolVar(&o.events, "events", false, "with --json, also print events such as a member joining")
	f.BoolVar(&o.all, "all", false, "with --json, also print what is in no ledger: Bccs, and messages that are queued, set aside or given back")
	return cmd
}

// A logReader prints a room once, and says which notices that has made read.
type logReader struct {
	*session
	logOptions
	room     mailbox.Room
	bccs     []mailbox.Entry            // yet to be printed
	printed  map[mailbox.MessageID]bool // false for a Bcc from before the last messages
	messages api.Count
	cuts     int // how often the ledger had been cut back, as of the last page
}

// printLog goes by the room's id: a second room of its name may appear while following.
func (s *session) printLog(ctx context.Context, room mailbox.Room, o logOptions) error {
	s.warnOfRoom(room)
	r := &logReader{session: s, logOptions: o, room: room, printed: map[mailbox.MessageID]bool{}}
	reading := api.Reading{Paging: api.Paging{Last: o.last}}
	if err := r.catchUp(ctx, &reading, true); err != nil {
		return err
	}
	if len(r.printed) == 0 && !s.json && room.Notice == "" && o.since.IsZero() && o.each == nil {
		s.hint("No messages yet. Send one with `moot room say %s TEXT`.", pasteable(room.Name))
	}
	if !o.follow {
		return nil
	}
	topics := string(mailbox.LedgerTopic(room.ID) + "," + mailbox.AsideTopic(room.ID))
	return s.outlast(ctx, func() error {
		return s.client.OnChange(ctx, topics, func() (bool, error) { return true, r.catchUp(ctx, &reading, false) })
	})
}

// catchUp prints what follows the reading, and moves that on.
func (r *logReader) catchUp(ctx context.Context, reading *api.Reading, first bool) error {
	id := string(r.room.ID)
	inbox, err := call(ctx, r.session, api.GetInbox, api.None{})
	var aside mailbox.Aside
	if err == nil && (r.all || !r.json) {
		aside, err = call(ctx, r.session, api.ReadAside.At(id), api.None{})
	}
	// One that has other addressees comes with the ledger.
	r.bccs = slices.DeleteFunc(aside.Bccs, func(e mailbox.Entry) bool { return r.printed[e.Message] || !e.Private })
	for more := true; more && err == nil; {
		var page mailbox.Page
		if page, err = call(ctx, r.session, api.ReadLog.At(id), *reading); err != nil {
			return err
		}
		if cuts := page.Cuts[min(r.cuts, len(page.Cuts)):]; len(cuts) > 0 {
			if r.cuts = len(page.Cuts); api.Count(slices.Min(cuts)) < reading.After { // other entries have those numbers now
				reading.After = api.Count(slices.Min(cuts))
				continue
			}
		}
		if reading.Last > 0 && len(page.Entries) > 0 && page.Entries[0].Seq > 1 {
			r.takeBccs(page.Entries[0].Sent, func(e mailbox.Entry) { r.printed[e.Message] = false })
		}
		for _, e := range page.Entries {
			r.takeBccs(e.Sent, r.print)
			if !r.printed[e.Message] || r.cuts == 0 || e.Event != "" {
				r.print(e)
			}
		}
		*reading = api.Reading{Paging: api.Paging{After: api.Count(page.Next)}}
		more, err = len(page.Entries) > 0 && (r.follow || r.last == 0 || r.messages < r.last), r.out.err
	}
	for _, e := range slices.Concat(r.bccs, aside.Unposted, aside.Queued) {
		if _, known := r.printed[e.Message]; !known && (first || !e.Queued && !e.Unposted) {
			r.print(e)
		}
	}
	here := slices.DeleteFunc(inbox.Notices, func(n approval.Notice) bool { return n.RoomID != r.room.ID })
	missed := slices.ContainsFunc(here, func(n approval.Notice) bool {
		return n.Kind != approval.Failed && !r.printed[mailbox.MessageID(n.Message)]
	})
	if whole := first && r.last == 0 && r.since.IsZero() && (r.all || !r.json); err == nil && inbox.Count > 0 && (whole || len(here) > 0 && !missed) {
		r.markRead(ctx, approval.Place(id), inbox.Latest)
	}
	return cmp.Or(err, r.out.err)
}

func (r *logReader) takeBccs(before time.Time, take func(mailbox.Entry)) {
	for ; len(r.bccs) > 0 && r.bccs[0].Sent.Before(before); r.bccs = r.bccs[1:] {
		if _, known := r.printed[r.bccs[0].Message]; !known {
			take(r.bccs[0])
		}
	}
}

func (r *logReader) print(e mailbox.Entry) {
	if e.Event == "" && e.Seq > 0 {
		r.messages++
	}
	switch {
	case e.Sent.Before(r.since), r.json && e.Event != "" && !r.events:
		return
	case r.json:
		_ = r.out.json(e) // the printer keeps its error
	case e.Event != "":
		r.out.faint("· %s  %s", minute(e.Sent), text.Line(e.Text, maxReason))
	case e.Queued:
		r.printMessage(e, "  queued for the host")
	case e.Unposted:
		r.printMessage(e, "  not in the room's history")
	default:
		r.printMessage(e, "")
	}
	if e.Event == "" {
		if r.printed[e.Message] = true; r.each != nil {
			r.each(e)
		}
	}
}

func (s *session) warnOfRoom(room mailbox.Room) {
	if room.Notice != "" && !s.json {
		s.progress.warn("%s", room.Notice)
	}
}

// printMessage prints a message under a heading, which ends with note.
func (s *session) printMessage(e mailbox.Entry, note string) {
	s.out.write(s.out.paint(bold, oneLine("%s", addressing(e))) + s.out.paint(dim, oneLine("  %s  %s%s", minute(e.Sent), e.Message, note)) + "\n")
	if e.Answers != nil {
		s.out.faint("  ↳ %s: %s", e.Answers.From, text.Cut(e.Answers.Text, 60))
	}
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
	if len(e.Bcc) > 0 {
		line += " (bcc " + joined(e.Bcc) + ")"
	}
	return line
}

func describeAttachment(a mailbox.Attachment) string {
	return oneLine("attached: %q, %s, %s", a.Name, humanize.IBytes(uint64(a.Size)), a.Digest)
}
