package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"moot/node/api"
)

// A savedAttachment is the result of `room save`.
type savedAttachment struct {
	File string `json:"file"`
	Size int    `json:"size"`
}

func roomSaveCommand(s *session) *cobra.Command {
	cmd := s.command("save ROOM DIGEST FILE", "Save an attachment to a new file", func(ctx context.Context, args []string) error {
		content, err := call(ctx, s, api.GetAttachment.At(args[0], args[1]), api.None{})
		if err != nil {
			return err
		}
		path := args[2]
		if err := writeNew(path, content); errors.Is(err, fs.ErrExist) {
			return errUnwritable.Because("%s already exists", path).Then("name a new file")
		} else if err != nil {
			return errUnwritable.Because("cannot write %s: %v", path, cause(err))
		}
		return s.result(savedAttachment{path, len(content)}, func() {
			s.out.done("Saved %s to %s.", humanize.IBytes(uint64(len(content))), path)
		})
	})
	cmd.Long = `Save an attachment, by the DIGEST that the room's log shows. You name the FILE:
the name that its sender gave it is never used as a path, and nothing is overwritten.`
	return cmd
}

// writeNew makes a file that does not exist, not even as a link, and leaves no part of one.
func writeNew(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path) // the first error is the one to report
	}
	return err
}
