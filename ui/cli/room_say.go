package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/ui/asker"
)

func roomSayCommand(s *session) *cobra.Command {
	var (
		letter mailbox.Letter
		attach []string
	)
	cmd := s.command("say ROOM TEXT", "Send a message; @name asks that member to reply", func(ctx context.Context, args []string) (err error) {
		if letter.Text = args[1]; letter.Text == "-" {
			if slices.Contains(attach, "-") {
				return errUsage.Because("the text and an attachment cannot both be the piped input")
			}
			if letter.Text, err = s.readMessage(ctx); err != nil {
				return err
			}
		}
		if letter.Attachments, err = s.upload(ctx, args[0], attach); err != nil {
			return err
		}
		return s.say(ctx, args[0], letter)
	})
	cmd.Long = `Send a message. It is queued on disk when this returns; the receipts say what
becomes of it. A TEXT of - is read from stdin. Put -- before any other that
starts with a dash.

@name and --to ask for a reply, @all asks everyone, and --reply-to asks that
message's author. --cc and --bcc only inform. A mention in code or in a quote
asks nobody. A message of yours that addresses nobody goes to the room's default
responder, if it has one.

People can save any attachment; you are told what agents get of it. One with a
key or password is refused if the room reaches another member.`
	cmd.Example = `  moot room say design "@writer draft it, then hand it to the reviewer"
  git diff | moot room say design "Is this safe?" --to reviewer --attach -`
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			return fmt.Errorf("%w; if that is the text, put it last, after --", err)
		}
		return err
	})
	f := cmd.Flags()
	f.StringSliceVar(&letter.To, "to", nil, "ask these `MEMBERS` to reply, with commas between")
	f.StringSliceVar(&letter.Cc, "cc", nil, "inform these `MEMBERS`")
	f.StringSliceVar(&letter.Bcc, "bcc", nil, "inform these `MEMBERS`, without anyone else knowing")
	f.StringVar(&letter.As, "as", "", "speak as your `AGENT`")
	f.StringVar((*string)(&letter.ReplyTo), "reply-to", "", "the `MESSAGE` that this answers")
	f.StringArrayVar(&attach, "attach", nil, "attach this `FILE`, or - for stdin; may be repeated")
	allowSecretFlag(f, &letter.AllowSecrets)
	f.StringVar(&letter.Key, "key", "", "send at most one message under this `KEY`, however often the command is run")
	fills(f, "key", "idempotency_key")
	return cmd
}

func (s *session) say(ctx context.Context, room string, letter mailbox.Letter) error {
	if letter.Key == "" {
		letter.Key = attestation.Nonce()
	}
	err := show(ctx, s, api.Say.At(room), letter, func(sent mailbox.Sent) {
		s.out.done("Queued %s.", sent.Message)
		if r, err := call(ctx, s, api.GetRoom.At(room), api.None{}); err == nil {
			s.warnOfRoom(r)
		}
		if len(sent.Receipts) == 0 {
			s.hint("It addresses nobody. To ask for a reply, write @name or pass --to.")
			return
		}
		s.out.fields(receiptRows(sent.Receipts))
		s.hint("See what becomes of it with `moot mail receipts %s`.", pasteable(string(sent.Message)))
	})
	if errors.Is(err, api.ErrLost) {
		return api.ErrLost.Because("the connection to the node was lost, and the message may have been queued").
			Then("run `moot up`, then this command with --key=%s, which cannot send it twice", pasteable(letter.Key))
	}
	return err
}

// readMessage returns the piped text, however it was saved.
func (s *session) readMessage(ctx context.Context) (string, error) {
	if isTerminal(s.stdin) {
		s.hint("Type the message, and end it with Ctrl-D.")
	}
	const marks = 8 // bytes of a byte order mark and a last line ending
	saved, err := s.read(ctx, "-", mailbox.MaxMessageChars*utf8.UTFMax+marks)
	if errors.Is(err, errTooLarge) {
		return "", errTooLarge.Because("a message holds at most %s characters", humanize.Comma(mailbox.MaxMessageChars)).Then("send it with --attach")
	}
	if err != nil {
		return "", err
	}
	decoded, err := text.Decode(saved)
	if err != nil {
		return "", api.ErrNotText
	}
	return strings.TrimRight(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\n"), nil
}

// upload says what each file becomes, and gives it to the node to keep for the room.
func (s *session) upload(ctx context.Context, room string, paths []string) ([]mailbox.Attachment, error) {
	files, _, err := s.readAttachments(ctx, paths, errTooLarge)
	if err != nil {
		return nil, err
	}
	var attachments []mailbox.Attachment
	for _, file := range files {
		report, err := call(ctx, s, api.Examine.At(file.name), file.content)
		if err != nil {
			return nil, err
		}
		s.progress.narrate(asker.Attached(report))
		attachment, err := call(ctx, s, api.UploadToRoom.At(room), file.content)
		if err != nil {
			return nil, err
		}
		attachment.Name = file.name
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}
