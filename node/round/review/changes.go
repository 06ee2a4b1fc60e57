package review

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"moot/internal/text"
	"moot/node/attachment"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
)

const (
	gitTimeout = 30 * time.Second
	maxOutput  = 16 << 20 // bytes, of one git command
)

// uncommitted adds what differs from HEAD, staged or not, and then the files
// that git neither tracks nor ignores.
func uncommitted(ctx context.Context, dir string, to *excerpt) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	repo, err := openRepository(ctx, dir)
	if err != nil {
		return err
	}
	base, err := repo.git(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if errors.Is(err, errNone) { // nothing was committed yet
		base, err = repo.git(ctx, "hash-object", "-t", "tree", "--no-filters", "--stdin")
	}
	if err != nil {
		return err
	}
	// Plumbing, which does not write the index. To see whether a submodule is
	// dirty git would run in it, under that one's configuration.
	patch, err := repo.git(ctx, "diff-index", "--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=dirty", "--submodule=short", strings.TrimSpace(base), "--")
	if err != nil {
		return err
	}
	const header = "\ndiff --git "
	for change := range strings.SplitSeq("\n"+strings.TrimSuffix(patch, "\n"), header) {
		if name, _, _ := strings.Cut(change, "\n"); change != "\n" && change != "" {
			addTracked(name, []byte(header[1:]+change+"\n"), to)
		}
	}
	untracked, err := repo.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(repo.top)
	if err != nil {
		return ErrGit.Because("%v", err)
	}
	defer root.Close()
	for name := range strings.SplitSeq(untracked, "\x00") {
		if name != "" {
			addUntracked(root, name, to)
		}
	}
	return nil
}

func addTracked(name string, change []byte, to *excerpt) {
	read, isText := inquirium.ReadText(change)
	if !isText || len(read) > to.room() {
		to.omit(name)
		return
	}
	report := attachment.Examine(name, change)
	if len(report.Largest) > 0 {
		name = report.Largest[0].Path
	}
	to.show(name, read, report.Warnings...)
}

func addUntracked(root *os.Root, name string, to *excerpt) {
	heading := fmt.Sprintf("diff --git %q %q\nnew file", "a/"+name, "b/"+name)
	info, err := root.Lstat(name)
	switch {
	case err == nil && !info.Mode().IsRegular(): // a link's target may be anything that the owner can read
		to.show(name, heading+", a link or a repository\n", "a link or a repository, so only its name is shown")
		return
	case err != nil || info.Size() > int64(to.room()):
		to.omit(name)
		return
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		to.omit(name)
		return
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, info.Size()))
	switch content, isText := inquirium.ReadText(saved); {
	case err != nil:
		to.omit(name)
	case !isText:
		to.show(name, heading+", binary\n", "binary, so only its name is shown")
	default:
		lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
		change := fmt.Sprintf("%s\n@@ -0,0 +1,%d @@\n+%s\n", heading, len(lines), strings.Join(lines, "\n+"))
		to.show(name, change, attachment.Examine(name, saved).Warnings...)
	}
}

// A repository is read without running anything that it configures: it may
// have come in an archive, or an agent may have written to it.
type repository struct {
	top     string
	emptied []string // keys of its configuration
}

func openRepository(ctx context.Context, dir string) (*repository, error) {
	top, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsAbs(dir) {
		return nil, ErrNothing.Because("there is no directory %.200q", dir).Then("open the workspace in a git repository")
	}
	// Git is not asked where the top is, since core.worktree can name any directory.
	for {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			break
		}
		if top == filepath.Dir(top) {
			return nil, ErrNothing.Because("%.200q is not in a git repository", dir).
				Then("open the workspace in one, or say what to review: /review INSTRUCTIONS")
		}
		top = filepath.Dir(top)
	}
	r := &repository{top, []string{"core.fsmonitor"}}
	// No flag turns filters off, so each that is configured is emptied.
	keys, err := r.git(ctx, "config", "--null", "--name-only", "--get-regexp", `^filter\.`)
	if err != nil && !errors.Is(err, errNone) {
		return nil, err
	}
	for key := range strings.SplitSeq(keys, "\x00") {
		if key != "" {
			r.emptied = append(r.emptied, key)
		}
	}
	return r, nil
}

// errNone is how git says that it found nothing: status 1, and no message.
var errNone = errors.New("git failed without saying why")

func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	spec := process.Spec{
		Argv: []string{"git", "--no-pager", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.quotePath=false"},
		Dir:  r.top, Pass: []string{"XDG_CONFIG_HOME"},
		// A partial clone would fetch what it lacks, with a command of its choice.
		Set: []string{"GIT_WORK_TREE=" + r.top, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "MOOT_EMPTY="},
	}
	for _, key := range r.emptied {
		// Unlike -c this takes a key with = in it, and a git too old for it refuses to run.
		spec.Argv = append(spec.Argv, "--config-env="+key+"=MOOT_EMPTY")
	}
	spec.Argv = append(spec.Argv, args...)
	p, err := process.Start(ctx, spec)
	if err != nil {
		return "", ErrGit.Because("%v", err).Then("install git 2.31 or later where the node finds it")
	}
	defer p.Close()
	p.EndInput()
	out, err := io.ReadAll(io.LimitReader(p.Stdout, maxOutput+1))
	if len(out) > maxOutput {
		return "", ErrSize.Because("the uncommitted changes exceed %d MiB", maxOutput>>20)
	}
	stderr, failure := p.Wait()
	exit, exited := errors.AsType[*exec.ExitError](failure)
	switch {
	case ctx.Err() != nil:
		return "", ErrGit.Because("git did not finish within %v", gitTimeout)
	case exited && exit.ExitCode() == 1 && stderr == "":
		return "", errNone
	case err != nil || failure != nil:
		return "", ErrGit.Because("git %s failed: %s", args[0], text.Line(stderr, 300))
	}
	return string(out), nil
}
