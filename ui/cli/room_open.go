package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

const (
	openHistory = 20
	openHelp    = "Enter sends. /reply TEXT answers the last message, /retract takes your last one back, and Ctrl-D leaves."
)

func roomOpenCommand(s *session) *cobra.Command {
	cmd := s.command("open ROOM", "Talk in a room from this terminal", func(ctx context.Context, args []string) error {
		room, err := call(ctx, s, api.GetRoom.At(args[0]), api.None{})
		if err != nil {
			return err
		}
		status, err := call(ctx, s, api.GetStatus, api.None{})
		if err != nil {
			return err
		}
		return (&chat{session: s, room: room, self: status.Name}).run(ctx)
	})
	cmd.Long = "Print a room's last messages and what follows, and send each line that you type.\nLines that you paste together are one message.\n\n" +
		strings.Replace(openHelp, ", and ", ",\nand ", 1) + " To begin a message with one of those words, write //."
	return cmd
}

// A chat is a room that is open in a terminal.
type chat struct {
	*session
	room mailbox.Room
	self string
	mine mailbox.MessageID // the last that was sent here

	mu     sync.Mutex
	theirs mailbox.MessageID // the last by someone else
}

func (c *chat) run(ctx context.Context) error {
	next, restore, err := c.lines()
	if err != nil {
		return err
	}
	defer restore()
	reader := *c.session // with printers of its own, since it writes from another goroutine
	reader.out, reader.progress = new(*c.out), new(*c.progress)
	talking, stop := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop(nil)
	following.Go(func() {
		stop(reader.printLog(talking, c.room, logOptions{last: openHistory, follow: true, each: c.note}))
	})
	for {
		line, err := interruptible(talking, next)
		switch {
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			return nil
		case talking.Err() != nil:
			return context.Cause(talking)
		case err == nil:
			err = c.obey(talking, line)
		}
		if err != nil && !isTerminal(c.stdin) {
			return err
		} else if err != nil {
			refused := refusal.From(refusal.CLI, err)
			c.progress.warn("Not done: %s; %s. Up brings the line back.", refused.Message, refused.Next)
		}
	}
}

func (c *chat) note(e mailbox.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.From != c.self {
		c.theirs = e.Message
	}
}

// lines returns what reads the next message. At a terminal, all output goes above the line that is being typed.
func (c *chat) lines() (next func() (string, error), restore func(), _ error) {
	if !isTerminal(c.stdin) || !c.out.terminal {
		piped := bufio.NewScanner(c.stdin)
		piped.Buffer(nil, mailbox.MaxMessageChars*utf8.UTFMax)
		return func() (string, error) {
			if !piped.Scan() && piped.Err() != nil {
				return "", mailbox.ErrTooLarge
			} else if piped.Bytes() == nil {
				return "", io.EOF
			}
			return strings.TrimPrefix(piped.Text(), "\ufeff"), nil
		}, func() {}, nil
	}
	c.hint("%s", openHelp)
	cooked, err := term.MakeRaw(int(c.stdin.Fd()))
	if err != nil {
		return nil, nil, err
	}
	out, progress := c.out.w, c.progress.w
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{c.stdin, out}, c.room.Name+"> ")
	if width, height, err := term.GetSize(int(c.stdin.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // a write that fails shows with the next
	}
	editor.SetBracketedPasteMode(true)
	c.out.w, c.progress.w = editor, editor
	return func() (string, error) {
			for pasted := ""; ; {
				line, err := editor.ReadLine()
				if !errors.Is(err, term.ErrPasteIndicator) {
					return strings.TrimRight(pasted+line, "\n"), err
				}
				pasted += line + "\n"
			}
		}, func() {
			editor.SetBracketedPasteMode(false)
			c.out.w, c.progress.w = out, progress
			_ = term.Restore(int(c.stdin.Fd()), cooked) // the terminal may have gone
			c.out.blank()
		}, nil
}

func (c *chat) obey(ctx context.Context, line string) error {
	letter := mailbox.Letter{Key: attestation.Nonce(), Text: line}
	switch word, rest, _ := strings.Cut(line, " "); {
	case strings.TrimSpace(line) == "":
		return nil
	case word == "/retract" && c.mine == "":
		return errUsage.Because("you have sent nothing since you opened the room").Then("use `moot room retract MESSAGE`")
	case word == "/retract":
		return show(ctx, c.session, api.Retract.At(string(c.mine)), api.None{}, c.printRetraction)
	case word == "/reply":
		c.mu.Lock()
		letter.Text, letter.ReplyTo = rest, c.theirs
		c.mu.Unlock()
		if letter.ReplyTo == "" {
			return errUsage.Because("nobody else has written lately").Then("write without /reply")
		}
	case word == "//reply" || word == "//retract":
		letter.Text = line[1:]
	}
	sent, err := call(ctx, c.session, api.Say.At(string(c.room.ID)), letter)
	if err != nil {
		return err
	}
	c.mine = sent.Message
	if room, err := call(ctx, c.session, api.GetRoom.At(string(c.room.ID)), api.None{}); err == nil {
		c.warnOfRoom(room)
	}
	return nil
}
