//go:build dist

// Package dist_test installs moot in each way that the manual offers, outside
// the checkout, and runs the demo. `make test-dist` packs what it installs.
package dist_test

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// run runs a command in dir that must succeed, and returns its stdout.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, &stderr, stdout)
	}
	return string(stdout)
}

func requireIn(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("no %q in:\n%s", part, text)
	}
}

// only returns the one file that matches.
func only(t *testing.T, pattern ...string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil || len(found) != 1 {
		t.Fatalf("%q matches %q: %v", pattern, found, err)
	}
	return found[0]
}

// packed returns a file of the release, once its checksum holds.
func packed(t *testing.T, suffix string) string {
	t.Helper()
	dir := os.Getenv("MOOT_TEST_DIST")
	if dir == "" {
		t.Fatal("run `make test-dist`")
	}
	file := only(t, dir, "moot_*"+suffix)
	requireIn(t, run(t, dir, "sha256sum", "-c", "SHA256SUMS"), filepath.Base(file)+": OK")
	return file
}

// demo runs the binary as a newcomer would, with nothing else on PATH.
func demo(t *testing.T, binary, version string) {
	t.Helper()
	dir := t.TempDir()
	moot := func(args ...string) string {
		return run(t, dir, append([]string{"env", "-i", "HOME=" + dir, "PATH=" + filepath.Dir(binary), "moot"}, args...)...)
	}
	requireIn(t, moot("version"), version)
	requireIn(t, moot("demo"), "excrete the salt")
	requireIn(t, moot("verify", "moot-answer.json", "--json"), "excrete the salt")
}

// completes checks a bash completion script by pressing Tab after `moot ver`.
func completes(t *testing.T, binary, script string) {
	t.Helper()
	const press = `PATH=$1:$PATH; . /usr/share/bash-completion/bash_completion; . "$2"
		COMP_LINE='moot ver' COMP_POINT=8 COMP_WORDS=(moot ver) COMP_CWORD=1; __start_moot; echo "${COMPREPLY[@]}"`
	if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); err != nil {
		testkit.Missing(t, "bash-completion")
	}
	requireIn(t, run(t, t.TempDir(), "bash", "-c", press, "bash", filepath.Dir(binary), script), "verify")
}

func TestFromTheArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, dir, "tar", "-xzf", packed(t, runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	tree := only(t, dir, "*")
	demo(t, filepath.Join(tree, "moot"), "moot "+os.Getenv("MOOT_TEST_VERSION")+" (")
	for _, file := range []string{"README.md", "THIRD-PARTY.txt", "docs/install.md", "configs/node.toml", "man/man1/moot.1", "completions/_moot", "completions/moot.fish"} {
		only(t, tree, file)
	}
	completes(t, filepath.Join(tree, "moot"), filepath.Join(tree, "completions/moot.bash"))
}

func TestFromTheDeb(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a .deb")
	}
	root, deb := t.TempDir(), packed(t, runtime.GOARCH+".deb")
	run(t, root, "dpkg-deb", "-x", deb, ".")
	binary := filepath.Join(root, "usr/bin/moot")
	demo(t, binary, "moot "+os.Getenv("MOOT_TEST_VERSION")+" (")

	program, err := elf.Open(binary)
	testkit.Must(t, err)
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	run(t, root, "dpkg", "--validate-version", strings.TrimSpace(run(t, root, "dpkg-deb", "-f", deb, "Version")))
	requireIn(t, run(t, root, "gzip", "-dc", "usr/share/man/man1/moot-agent-add.1.gz"), `\-\-runtime`)
	completes(t, binary, filepath.Join(root, "usr/share/bash-completion/completions/moot"))
}

// This installs the last commit, so it also shows that no needed file is untracked.
func TestFromAClone(t *testing.T) {
	t.Parallel()
	clone, bin := testkit.Root(), t.TempDir()
	// A checkout without changes is as good as a clone, and has been compiled.
	if run(t, clone, "git", "status", "--porcelain") != "" {
		clone = t.TempDir()
		run(t, clone, "git", "clone", "-q", "file://"+testkit.Root(), ".")
	}
	// Without cgo the dependencies are those that `make build` has compiled.
	// Stamping is Go's default, which a machine's settings may have turned off.
	run(t, clone, "env", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=auto", "GOBIN="+bin, "go", "install", "./cmd/moot")
	version := strings.TrimSpace(run(t, clone, "sh", "-c", "git describe --tags --exact-match --match 'v*' || git rev-parse HEAD | cut -c1-12"))
	demo(t, filepath.Join(bin, "moot"), version+" (")
}
