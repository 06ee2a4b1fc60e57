package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"moot/internal/refusal"
	"moot/node/attachment"
)

// An attached file has been read, and is yet to be given to the node, which
// says what becomes of it.
type attached struct {
	name    string
	content []byte
}

func allowSecretFlag(f *pflag.FlagSet, names *[]string) {
	f.StringArrayVar(names, "allow-secret", nil, "let other members have the secret in the attached `FILE`, or in that file of a diff; may be repeated")
}

// readAttachments reads every file, and stdin for "-", before the node is given
// any, so that a bad one leaves nothing behind. Empty input is left out, with a warning.
func (s *session) readAttachments(ctx context.Context, paths []string, overLimit *refusal.Refusal) (files []attached, warnings []string, _ error) {
	left := attachment.MaxBytes
	for _, path := range paths {
		name, slow := strings.ToValidUTF8(filepath.Base(path), "?"), func() bool { return true }
		if path == "-" {
			// A parent process that leaves the pipe open would otherwise look like a hang.
			name, slow = "stdin", time.AfterFunc(2*time.Second, func() {
				newPrinter(s.progress.w).faint("Waiting for the piped input to end. If there is none, add </dev/null.")
			}).Stop
		}
		content, err := s.read(ctx, path, left)
		slow()
		switch {
		case errors.Is(err, errTooLarge):
			return nil, nil, overLimit.Because("%s takes the attachments past their limit of %d MiB", name, attachment.MaxBytes>>20)
		case errors.Is(err, context.DeadlineExceeded):
			return nil, nil, errEndless.Because("%s did not end within the timeout, so nothing was sent", name)
		case err != nil:
			return nil, nil, err
		case path == "-" && len(bytes.TrimSpace(content)) == 0:
			const warning = "The piped input is empty, so nothing was attached from it."
			s.progress.warn(warning)
			warnings = append(warnings, warning)
		default:
			files, left = append(files, attached{name, content}), left-len(content)
		}
	}
	return files, warnings, nil
}

var errEndless = refusal.New(refusal.CLI, refusal.Invalid, "input-timeout",
	"the input did not end in time", "if nothing is to be piped in, add </dev/null; for a slow program, pass a longer --timeout")

// hasInput reports whether stdin is something to attach. Nobody means a
// terminal or /dev/null as that.
func hasInput(stdin *os.File) bool {
	info, err := stdin.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && !isTerminal(stdin) && !os.SameFile(info, null)
}
