package cli

import (
	"context"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/ops/backup"
	"moot/node/ops/recovery"
)

func init() { register(sectionTools, backupCommand, restoreCommand, recoverCommand) }

const passphraseEnv = "MOOT_PASSPHRASE"

var errPassphrase = refusal.New(refusal.CLI, refusal.Invalid, "no-passphrase",
	"no passphrase was given", "type one at a terminal, or set "+passphraseEnv)

// backupResult is what `backup` and `restore` print.
type backupResult struct {
	File string `json:"file"`
	backup.Summary
}

func backupCommand(s *session) *cobra.Command {
	cmd := s.command("backup FILE", "Write your node's keys and data to an encrypted file", func(ctx context.Context, args []string) error {
		if err := backup.CheckNode(s.home); err != nil {
			return err
		}
		key, err := askPassphrase(ctx, "Passphrase (not shown): ", "The same again: ")
		if err != nil {
			return err
		}
		saved, err := backup.Save(ctx, s.home, s.client.Dump, args[0], key, attestation.SystemClock)
		if err != nil {
			return err
		}
		return s.result(backupResult{args[0], saved}, func() {
			s.out.done("Saved %s to %s.", saved.Name, args[0])
			s.hint("Keep it on another machine. Without the passphrase it cannot be restored.")
		})
	})
	cmd.Long = "Write your node's keys, settings, API keys and store to one encrypted file.\nThe node may be running. The passphrase is asked for, or taken from " + passphraseEnv + "."
	return cmd
}

func restoreCommand(s *session) *cobra.Command {
	cmd := s.command("restore FILE", "Make a new home from a backup", func(ctx context.Context, args []string) error {
		if err := backup.CheckVacant(s.home); err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return errUnreadable.Because("cannot read %s: %v", args[0], cause(err))
		}
		defer file.Close()
		key, err := askPassphrase(ctx, "Passphrase (not shown): ")
		if err != nil {
			return err
		}
		debug.SetGCPercent(10) // the store's table builders hold much, and what passes through is garbage at once
		restored, err := backup.Restore(ctx, s.home, file, key)
		if err != nil {
			return err
		}
		return s.result(backupResult{args[0], restored}, func() {
			s.out.done("Restored %s, as of %s, into %s.", restored.Name, day(restored.Taken), s.home)
			s.hint("Next: make sure that the old node is not running, then `moot up`. It first asks its peers what happened since.")
			s.hint("On the day that it starts, its agents' budgets count as spent, until `moot agent renew`.")
		})
	})
	cmd.Long = "Make a new home from a backup. It never writes over a node.\nThe passphrase is asked for, or taken from " + passphraseEnv + "."
	return cmd
}

// askPassphrase asks once for each prompt, and requires the answers to agree.
func askPassphrase(ctx context.Context, prompts ...string) (backup.Key, error) {
	if words := os.Getenv(passphraseEnv); words != "" {
		return backup.Passphrase(words)
	}
	tty := openTerminal()
	if tty == nil {
		return backup.Key{}, errPassphrase.Because("there is no terminal at which to ask for the passphrase")
	}
	defer tty.close()
	var words string
	for i, prompt := range prompts {
		typed, err := readUnseen(ctx, tty.file, tty.printer, prompt)
		switch {
		case ctx.Err() != nil:
			return backup.Key{}, ctx.Err()
		case err != nil || len(typed) == 0:
			return backup.Key{}, errPassphrase
		case i > 0 && string(typed) != words:
			return backup.Key{}, errPassphrase.Because("the two passphrases differ").Then("run the command again")
		}
		words = string(typed)
	}
	return backup.Passphrase(words)
}

func recoverCommand(s *session) *cobra.Command {
	var how api.Recovering
	cmd := s.command("recover", "Wait until a restored node has heard from its peers", func(ctx context.Context, _ []string) error {
		before, err := call(ctx, s, api.GetStatus, api.None{})
		if err != nil {
			return err
		}
		if before.Recovery != nil && !how.Finish {
			s.printRecovery(*before.Recovery)
		}
		return show(ctx, s, api.Recover, how, func(status api.Status) {
			if before.Recovery == nil {
				s.out.done("%s has nothing left to recover.", status.Name)
				return
			}
			s.out.done("%s has recovered, and is open to its peers again.", status.Name)
			if how.Finish && status.Root {
				s.hint("Check `moot member list` for anyone whom you revoked after the backup.")
			}
		})
	})
	cmd.Long = "A restored node admits nobody until every member has told it what happened since\nthe backup. This shows whom it waits for, and returns once it has recovered."
	cmd.Flags().BoolVar(&how.Finish, "finish", false, "go on without the members that do not answer now")
	return cmd
}

func (s *session) printRecovery(r recovery.Status) {
	switch {
	case r.Checking:
		s.progress.warn("This home is a copy. Its rooms pause for a few seconds, while the node asks their members whether it is out of date.")
	case r.Found != nil:
		s.progress.warn("This home is out of date: %s has more of the room %s. Until it has recovered, the node admits nobody and its rooms pause.", r.Found.Witness, r.Found.Room)
	default:
		s.progress.warn("Recovering from the backup of %s. Until that ends, the node admits nobody and its rooms pause.", day(r.Backup))
	}
	if len(r.Heard) > 0 {
		s.progress.line("  heard from %s", strings.Join(r.Heard, ", "))
	}
	for _, member := range r.Waiting {
		if member.Error == nil {
			s.progress.line("  waiting for %s", member.Name)
		} else {
			s.progress.line("  waiting for %s: %s", member.Name, member.Error.Message)
		}
	}
	if r.Obstacle == recovery.NoWitness {
		s.progress.line("  it takes two members to show that nobody was revoked since")
		s.hint("If `moot member list` shows nobody whom you revoked, go on with `moot recover --finish`.")
		return
	}
	s.hint("To go on without them, and without what only they know: `moot recover --finish`.")
}
