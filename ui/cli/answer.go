package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/round"
	"moot/ui/asker"
)

var errUnwritable = refusal.New(refusal.CLI, refusal.Invalid, "cannot-write",
	"the file cannot be written", "name a file in a directory that exists and that you can write to")

// A roundResult is what `ask` and `round publish` print.
type roundResult struct {
	Query      corpus.QueryID       `json:"query"`
	State      corpus.State         `json:"state"`
	Answer     string               `json:"answer"`
	Bundle     string               `json:"bundle"` // an absolute path; empty for a draft
	Panel      []round.PanelistView `json:"panel"`
	Skipped    []round.Skipped      `json:"skipped"`
	Topic      catalog.Term         `json:"topic"`
	Digest     attestation.Digest   `json:"digest"`
	Transcript string               `json:"transcript,omitzero"`

	Method corpus.MethodName `json:"method"`
	round.Result

	Tree        corpus.GitID        `json:"tree,omitzero"`
	Reads       []corpus.Read       `json:"reads"`
	Attachments []attachment.Report `json:"attachments"`
	Warnings    []string            `json:"warnings"` // about the input, apart from each attachment's own

	view    round.View
	outcome []asker.Event
	files   roundFiles
	read    bool // the terminal has just shown this text
}

// roundFiles are where a round's results go. Either path may be empty.
type roundFiles struct{ bundle, transcript string }

// prepare makes the paths absolute, and refuses one that cannot be written
// before a round has cost anything.
func (f *roundFiles) prepare() error {
	for _, path := range []*string{&f.bundle, &f.transcript} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err == nil {
			err = checkWritable(*path)
		}
		if err != nil {
			return errUnwritable.Because("cannot write %s: %v", *path, cause(err))
		}
		*path = absolute
	}
	if f.bundle != "" && target(f.bundle) == target(f.transcript) {
		return errUsage.Because("--out and --transcript name the same file")
	}
	return nil
}

func checkWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && !info.Mode().IsRegular(), strings.HasSuffix(path, "/"):
		return errors.New("it is not a regular file")
	case err == nil && info.Mode().Perm()&0o200 == 0:
		return fs.ErrPermission
	}
	path = target(path)
	trial, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	return trial.Cleanup()
}

// target follows links, so that writing replaces the file and not the link.
func target(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// conclude writes the files of a round that has a draft or an answer.
func (s *session) conclude(ctx context.Context, v round.View, offered attestation.Digest, files roundFiles) (roundResult, error) {
	result := roundResult{
		Query: v.Query, State: v.State, Answer: v.Answer, Panel: v.Panel, Skipped: v.Skipped,
		Topic: v.Topic, Digest: v.Digest, Transcript: files.transcript, files: files, read: offered == v.Digest,
		Attachments: v.Attachments, Method: v.Method, Result: v.Result, outcome: asker.Outcome(v), Reads: v.Reads, view: v,
	}
	if v.Snapshot != nil {
		result.Tree = v.Snapshot.Tree
	}
	if v.Published {
		var err error
		if result.Bundle, err = s.saveBundle(ctx, v.Query, files.bundle); err != nil {
			return result, err
		}
	}
	if files.transcript == "" {
		return result, nil
	}
	return result, s.save(ctx, api.GetTranscript, v.Query, files.transcript, "--transcript")
}

// saveBundle writes a bundle to path or, without one, to the home, and returns where it is.
func (s *session) saveBundle(ctx context.Context, id corpus.QueryID, path string) (string, error) {
	if path != "" {
		return path, s.save(ctx, api.GetBundle, id, path, "--out")
	}
	return asker.KeepBundle(ctx, s.client, s.home, id)
}

func (s *session) save(ctx context.Context, from api.Endpoint[api.None, api.Bytes], id corpus.QueryID, path, flag string) error {
	content, err := call(ctx, s, from.At(string(id)), api.None{})
	if err != nil {
		return err
	}
	if err := home.WriteFile(target(path), content); err != nil {
		return errUnwritable.Because("cannot write %s: %v", path, cause(err)).
			Then("the node has kept it: run `moot round publish %s %s FILE`", shortID(id), flag)
	}
	return nil
}

// printRound prints a round's answer or draft, and what can be done with it.
func (s *session) printRound(ctx context.Context, r roundResult) error {
	err := s.result(r, func() {
		if !r.read || !s.out.terminal {
			s.progress.blank()
			if r.Bundle == "" {
				s.progress.heading("Draft")
			} else {
				s.progress.heading("Answer")
			}
			s.out.document(r.Answer)
			s.progress.blank()
			s.progress.narrate(r.outcome)
		}
		s.progress.blank()
		if r.Bundle == "" {
			s.progress.warn("This is a draft. Nothing is published yet.")
			s.hintDraft(r.view, r.files)
			return
		}
		s.progress.done("Published as %s", r.Bundle)
		s.hint("Anyone can check it: moot verify %s%s", pasteable(r.Bundle), option("--transcript", r.Transcript))
	})
	if err != nil || r.State != corpus.StateDraft {
		return err
	}
	return s.markPrinted(ctx, r.Query, r.Digest)
}

func (s *session) hintDraft(v round.View, files roundFiles) {
	s.hint("  publish it:  moot round publish %s%s", shortID(v.Query), option("--out", files.bundle))
	switch {
	case v.Review != nil || v.Fix != nil || len(v.Choices) > 0:
	case v.ChairQuotes:
		s.hint("  revise it:   moot round say %s \"what to change\" --chair AGENT", shortID(v.Query))
	default:
		s.hint("  revise it:   moot round say %s \"what to change\"", shortID(v.Query))
	}
}

// warnUnrevised says under a draft why it is not the revision that was asked for.
func warnUnrevised(p *printer, v round.View) {
	if why := v.Unrevised; why != nil {
		p.warn("This is the earlier draft: %s; %s", why.Message, why.Next)
	}
}

// markPrinted tells the node that a draft has reached stdout. One that has been
// revised since stays unseen, which is all that matters.
func (s *session) markPrinted(ctx context.Context, id corpus.QueryID, digest attestation.Digest) error {
	if s.out.err != nil {
		return s.out.err
	}
	if _, err := call(ctx, s, api.MarkShown.At(string(id)), api.DraftRef{Digest: digest}); err != nil {
		s.progress.warn("%s; read it again with `moot round show %s`", refusal.From(refusal.CLI, err).Message, shortID(id))
	}
	return nil
}

// askToPublish shows the draft where the question is asked, since stdout may be a file.
func (s *session) askToPublish(ctx context.Context, t *terminal, v round.View) (bool, error) {
	t.blank()
	if v.Review == nil && v.Fix == nil {
		t.heading("Draft")
	}
	s.draft(ctx, t.printer, v)
	t.blank()
	t.narrate(asker.Outcome(v))
	warnUnrevised(t.printer, v)
	t.blank()
	if _, err := call(ctx, s, api.MarkShown.At(string(v.Query)), api.DraftRef{Digest: v.Digest}); err != nil {
		return false, err
	}
	return t.confirm(ctx, "Sign and publish this answer?")
}
