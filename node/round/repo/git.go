// Package repo lets a panel read the requester's git repository, and nothing else
// of its machine.
//
//	Freeze ─▶ snapshot ─ Open ─▶ Files ─▶ Change, for a review
//	                               └────▶ the tools that list, read and search
//
// A snapshot is a git tree. Everything is read from git's objects, never from a
// path, so no name or link leads out of it and later edits do not show.
package repo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/inquirium/process"
)

// Refusals of a repository.
var (
	ErrNone = refusal.New(refusal.Repository, refusal.NotFound, "no-repository",
		"this is not a git repository", "run the command in one")
	ErrGit = refusal.New(refusal.Repository, refusal.Conflict, "git-failed",
		"git cannot read the repository", "run `git status` there, and mend what it reports")
	ErrSize = refusal.New(refusal.Repository, refusal.TooLarge, "change-too-large",
		"there is too much to take at once", "name a smaller range, or add generated files to .gitignore")
)

const (
	gitTimeout = time.Minute
	maxOutput  = 128 << 20 // bytes, of one git command
)

// A git runs in a repository without running anything that it configures: it may
// have come in an archive, or an agent may have written to it.
type git struct {
	top     string
	emptied []string // keys of its configuration
	index   string   // in place of the repository's
	dir     string   // git's own, unless it is found from top
	// links, if set, has the index's links and submodules. No change to one, and no new one, is added.
	links map[string]bool
}

// Top returns the repository around a directory, and the directory's path in it.
// Git is not asked, since core.worktree can name any directory.
func Top(dir string) (top, under string, err error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(resolved); err != nil || statErr != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return "", "", ErrNone.Because("there is no directory %.200q", dir).Then("name the directory of a git repository")
	}
	for top = resolved; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top, strings.TrimPrefix(strings.TrimPrefix(resolved, top), "/"), nil
		}
		if top == filepath.Dir(top) {
			return "", "", ErrNone.Because("%.200q is not in a git repository", dir)
		}
	}
}

// withoutFilters is for commands that read the working tree. No flag turns filters
// off, so each that is configured is emptied.
func (g git) withoutFilters(ctx context.Context) (git, error) {
	keys, err := g.run(ctx, "", "config", "--null", "--name-only", "--get-regexp", `^filter\.`)
	if g.emptied = fields(keys); errors.Is(err, errNothing) {
		err = nil
	}
	return g, err
}

// fields splits what git wrote with -z.
func fields(out string) []string {
	return strings.Split(out, "\x00")[:strings.Count(out, "\x00")]
}

// errNothing is how git says that it found nothing: status 1, and no message.
var errNothing = refusal.New(refusal.Repository, refusal.Conflict, "git-found-nothing",
	"git failed without saying why", "run `git fsck` there")

// stream hands a command's output to read, which may leave before its end.
func (g git) stream(ctx context.Context, input string, args []string, read func(*bufio.Reader) (whole bool, err error)) error {
	limited, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	spec := process.Spec{
		Argv: []string{"git", "--no-pager", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false"},
		Dir:  g.top, Pass: []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"},
		// A partial clone would fetch what it lacks, with a command of its choice.
		Set: []string{
			"GIT_WORK_TREE=" + g.top, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=",
			"GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1", "MOOT_EMPTY=",
		},
	}
	if g.index != "" {
		spec.Set = append(spec.Set, "GIT_INDEX_FILE="+g.index)
	}
	if g.dir != "" {
		spec.Set = append(spec.Set, "GIT_DIR="+g.dir)
	}
	for _, key := range g.emptied {
		// Unlike -c this takes a key with = in it, and a git too old for it refuses to run.
		spec.Argv = append(spec.Argv, "--config-env="+key+"=MOOT_EMPTY")
	}
	spec.Argv = slices.Concat(spec.Argv, args)
	p, err := process.Start(limited, spec)
	if err != nil {
		return ErrGit.Because("%v", err).Then("install git 2.31 or later where the node finds it")
	}
	defer p.Close()
	p.Send([]byte(input))
	p.EndInput()
	whole, err := read(bufio.NewReader(p.Stdout))
	if !whole {
		return err
	}
	stderr, failure := p.Wait()
	exit, exited := errors.AsType[*exec.ExitError](failure)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return ErrGit.Because("git %s did not finish within %v", args[0], gitTimeout)
	case exited && exit.ExitCode() == 1 && stderr == "":
		return errNothing
	case err != nil || failure != nil:
		return ErrGit.Because("git %s failed: %s", args[0], text.Line(stderr, 300))
	}
	return nil
}

func (g git) run(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, input, args, func(r *bufio.Reader) (bool, error) {
		n, err := io.Copy(&out, io.LimitReader(r, maxOutput+1))
		if n > maxOutput {
			return false, ErrSize.Because("git %s gives more than %d MiB", args[0], maxOutput>>20)
		}
		return true, err
	})
	return out.String(), err
}

// word runs a command that prints one word, which is empty if git finds nothing.
func (g git) word(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, "", args...)
	if errors.Is(err, errNothing) {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}

// attributed returns the paths for which any of some attributes is set.
func (g git) attributed(ctx context.Context, paths []string, args ...string) (map[string]string, error) {
	set := map[string]string{}
	if len(paths) == 0 {
		return set, nil
	}
	out, err := g.run(ctx, strings.Join(paths, "\x00")+"\x00", append([]string{"check-attr", "-z", "--stdin"}, args...)...)
	for row := range slices.Chunk(fields(out), 3) {
		if len(row) == 3 && !slices.Contains([]string{"unspecified", "unset", "false"}, row[2]) {
			set[row[0]] = row[1]
		}
	}
	return set, err
}
