// Command run builds the simulation on a deterministic Go runtime and runs it,
// from the module's root. Its arguments go to the test binary.
//
// With -guards it instead breaks each of the product's guards in turn, and
// fails unless some seed notices.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"
)

// guardSeeds is how many seeds a broken guard has to show itself in.
const guardSeeds = 1000

func main() {
	breaking := flag.Bool("guards", false, "break each guard, or those whose invariant is named")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	run := simulate
	if *breaking {
		run = breakGuards
	}
	dir, err := os.MkdirTemp("", "moot-sim")
	if err == nil {
		err = errors.Join(run(ctx, dir, flag.Args()), os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulation:", err)
		os.Exit(1)
	}
}

func simulate(ctx context.Context, dir string, args []string) error {
	binary, err := build(ctx, dir)
	if err != nil {
		return err
	}
	return shown(exec.CommandContext(ctx, binary, args...)).Run()
}

func breakGuards(ctx context.Context, dir string, only []string) error {
	var failures []error
	chosen := slices.DeleteFunc(slices.Clone(guards), func(g guard) bool { return len(only) > 0 && !slices.Contains(only, g.invariant) })
	if len(chosen) == 0 {
		return fmt.Errorf("no guard has the invariant %q", only)
	}
	for _, g := range chosen {
		finding, err := g.try(ctx, dir)
		if err != nil {
			failures = append(failures, fmt.Errorf("when %s: %w", g.fault, err))
		} else {
			fmt.Printf("when %s:\n    %s\n", g.fault, finding)
		}
	}
	return errors.Join(failures...)
}

// try returns the first violation of the guard's invariant with the guard broken.
func (g guard) try(ctx context.Context, dir string) (string, error) {
	binary, err := build(ctx, dir, g.edit)
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(ctx, binary, "-test.v", "-test.run=^TestSeeds$", fmt.Sprint("-seeds=", guardSeeds))
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+dir), os.Stderr // it is killed before it can tidy up
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer func() { stop(); _ = cmd.Wait() }() // its failure is what we are after
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, finding, _ := strings.Cut(lines.Text(), ": "); strings.Contains(finding, fmt.Sprintf("violates %q", g.invariant)) {
			return finding, nil
		}
	}
	return "", fmt.Errorf("none of %d seeds violates %q", guardSeeds, g.invariant)
}

// An edit replaces text that occurs once in a file, for one build.
type edit struct{ file, old, new string }

// apply returns the edited files' contents by their paths.
func apply(root string, edits []edit, files map[string]string) error {
	for _, e := range edits {
		path := filepath.Join(root, e.file)
		if files[path] == "" {
			source, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			files[path] = string(source)
		}
		if n := strings.Count(files[path], e.old); n != 1 {
			return fmt.Errorf("%s has %q %d times instead of once; update the edit in acceptance/sim/run", path, e.old, n)
		}
		files[path] = strings.Replace(files[path], e.old, e.new, 1)
	}
	return nil
}

// build compiles the tests with the runtime pinned and the product edited.
func build(ctx context.Context, dir string, product ...edit) (binary string, err error) {
	goroot, err := linkGoroot(ctx)
	if err != nil {
		return "", err
	}
	module, err := os.Getwd()
	if err != nil {
		return "", err
	}
	runtime, pinned := filepath.Join(goroot, "src", "runtime"), filepath.Join(module, ".tools", "pinned-runtime")
	files := map[string]string{filepath.Join(runtime, pinFile): pinSource}
	if err := errors.Join(os.MkdirAll(pinned, 0o755), apply(runtime, pins, files), apply(module, product, files)); err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range files {
		overlay.Replace[path] = filepath.Join(dir, filepath.Base(path))
		if filepath.Dir(path) == runtime {
			overlay.Replace[path] = filepath.Join(pinned, filepath.Base(path))
		}
		if err := renameio.WriteFile(overlay.Replace[path], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	if err := os.WriteFile(list, encoded, 0o600); err != nil {
		return "", err
	}
	// Under their usual names the runtime's files export what they always do,
	// and the build cache has every package that does not import it directly.
	names := "-gcflags=runtime='-trimpath=" + pinned + "=>$GOROOT/src/runtime'"
	cmd := shown(exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-tags=simulation", names, "-overlay", list, "-o", binary, "./acceptance/sim"))
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOROOT="+goroot)
	return binary, cmd.Run()
}

// linkGoroot returns a path to the toolchain at which its files may be
// overlaid. A toolchain that go has downloaded is in the module cache, where
// they may not.
func linkGoroot(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	goroot, cache, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if !strings.HasPrefix(goroot, cache) {
		return goroot, nil
	}
	link, err := filepath.Abs(filepath.Join(".tools", filepath.Base(goroot)))
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.RemoveAll(link)); err != nil {
		return "", err
	}
	return link, os.Symlink(goroot, link)
}

func shown(cmd *exec.Cmd) *exec.Cmd {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}
