package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
	"moot/node/round/patch"
	"moot/node/round/repo"
	"moot/node/round/report"
)

func patchCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the patches that agents have made", api.ListPatches, nil, func(all api.Patches) {
		var rows table
		for _, k := range all.Patches {
			rows.add(k.ID, filepath.Base(k.Repository), k.Agent, k.Result, report.Size(k.Patch), report.Marks(k.Patch, !k.Applied.IsZero()), text.Line(k.Task, 40))
		}
		s.list(rows, "No patches. Make some with `moot fix TASK --test LINE`.", "ID", "REPOSITORY", "AGENT", "TESTS", "SIZE", "NOTE", "TASK")
	})
	show := s.command("show ID", "Print a patch, as `git apply` takes it", func(ctx context.Context, args []string) error {
		return s.showPatch(ctx, args[0])
	})
	var tests corpus.Tests
	test := s.command("test ID", "Run the tests on a copy of your working tree with a patch in it", func(ctx context.Context, args []string) error {
		return s.testPatch(ctx, args[0], tests)
	})
	test.Long = "Run the tests, in the sandbox, on a copy of your working tree as it is now with the\npatch in it. Without --test they are those of its fix. It exits 1 unless they pass."
	testFlags(test.Flags(), &tests)
	applied := func(verb, already string) func(patch.Applied) {
		return func(a patch.Applied) {
			if len(a.Changed) == 0 {
				s.out.done("Nothing changed: %s.", already)
				return
			}
			s.out.done("%s patch %s in %s: %s.", verb, a.ID, a.Repository, joined(a.Changed))
			if len(a.Merged) > 0 {
				s.out.line("It was merged with your own changes to %s.", joined(a.Merged))
			}
			if a.Applied.IsZero() {
				return
			}
			if !a.Sound() || len(a.ChangesTests) > 0 {
				s.progress.warn("Its tests: %s", strings.TrimSuffix(string(a.Result)+"; "+report.Marks(a.Patch, false), "; "))
			}
			s.hint("To take it back: moot patch undo %s", a.ID)
		}
	}
	apply := operation(s, "apply ID", "Put a patch into your working tree, wholly or not at all", api.ApplyPatch, nil, applied("Applied", "the working tree has that patch already"))
	apply.Long = "Put a patch into the working tree that it was made for. It is merged with what you\nhave changed meanwhile; on a conflict nothing changes. The index is left alone."
	undo := operation(s, "undo ID", "Take an applied patch back, and keep your own changes", api.UndoPatch, nil, applied("Took back", "the working tree does not have that patch"))
	drop := operation(s, "drop ID", "Forget a patch", api.DropPatch, nil, func(k patch.Kept) { s.out.done("Dropped patch %s.", k.ID) })
	return group("patch", "Read, test or apply a patch", list, show, test, apply, undo, drop)
}

func (s *session) showPatch(ctx context.Context, id string) error {
	shown, err := call(ctx, s, api.GetPatch.At(id), api.None{})
	if err != nil {
		return err
	}
	diff, err := call(ctx, s, api.GetPatchDiff.At(string(shown.ID)), api.None{})
	if err != nil {
		return err
	}
	return s.result(struct {
		api.ShownPatch
		Diff string `json:"diff"`
	}{shown, string(diff)}, func() {
		if !s.out.terminal {
			s.out.write(string(diff)) // byte for byte, or git would not take it
			return
		}
		s.out.patchHeading(shown.Patch, !shown.Applied.IsZero())
		s.out.change(shown.Change, 0)
	})
}

func (s *session) testPatch(ctx context.Context, id string, tests corpus.Tests) error {
	in := patch.Retest{Unconfined: tests.Unconfined}
	if tests.Command != "" {
		if in.Tests = &tests; asHere(&tests) != nil {
			return errUsage.Because("--read names no folder")
		}
	} else if tests.TimeoutMS+tests.MemoryMB+tests.DiskMB > 0 || len(tests.Read) > 0 {
		return errUsage.Because("the settings of a run go with --test")
	}
	k, err := call(ctx, s, api.TestPatch.At(id), in)
	if err != nil {
		return err
	}
	if err := s.result(k, func() {
		if k.Output != "" {
			s.out.quote(k.Output)
		}
		s.out.patchHeading(k.Patch, false)
	}); err != nil || k.Result == corpus.TestsPassed {
		return err
	}
	return errReported
}

func (p *printer) patchHeading(patch corpus.Patch, applied bool) {
	p.heading("%s", strings.TrimSuffix(fmt.Sprintf("%s, by %s: tests %s; %s", patch.ID, patch.Agent, patch.TestRun, report.Marks(patch, applied)), "; "))
}

// maxShownLines is how much of each patch a fix prints.
const maxShownLines = 40

// fix prints each different patch, the best last, and then all side by side.
func (p *printer) fix(f *round.FixView, show func(corpus.PatchID)) {
	var rows table
	first := map[string]corpus.PatchID{}
	for _, one := range f.Patches {
		note, mark := report.Marks(one.Patch, one.Applied), ""
		if same := first[string(one.Digest)]; same != "" {
			note = strings.TrimPrefix(note+"; the same as "+string(same), "; ")
		} else {
			first[string(one.Digest)] = one.ID
		}
		if one.ID != "" && one.ID == f.Chosen {
			mark = "✓"
		}
		rows.add(mark, one.ID, one.Agent, one.Result, report.Size(one.Patch), text.Line(strings.Trim(one.Why+"; "+note, "; "), maxReason))
	}
	for i := range f.Patches {
		if one := f.Patches[len(f.Patches)-1-i]; one.ID != "" && first[string(one.Digest)] == one.ID {
			if p.patchHeading(one.Patch, one.Applied); one.Summary != "" {
				p.quote(text.Cut(one.Summary, 600))
			}
			show(one.ID)
			p.blank()
		}
	}
	p.table(rows, "", "PATCH", "AGENT", "TESTS", "SIZE", "NOTE")
	p.blank()
	for _, caveat := range report.FixCaveats(f) {
		p.warn("%s", caveat)
	}
	p.heading("%s", report.Choice(f))
}

// change prints a diff for reading, or with a limit only so many of its lines.
func (p *printer) change(c repo.Change, limit int) {
	lines := 0
	add := func(with style, format string, args ...any) {
		if lines++; limit > 0 && lines > limit {
			return
		}
		for _, part := range wrap(oneLine("%s", strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", "    ")), p.columns-len("  | ")) {
			if with != "" {
				part = p.paint(with, part)
			}
			p.write(p.paint(dim, "  ┆ ") + part + "\n")
		}
	}
	for _, file := range c.Files {
		add(bold, "%s", strings.TrimSuffix(file.Path+", "+file.Status+": "+file.Note, ": "))
		for _, h := range file.Hunks {
			add(dim, "@@ line %d", h.New)
			for _, line := range h.Lines {
				add(map[byte]style{'+': green, '-': red}[line[0]], "%s", line)
			}
		}
	}
	if limit > 0 && lines > limit {
		p.faint("  … and %s, which `moot patch show` prints", count(lines-limit, "more line"))
	}
}
