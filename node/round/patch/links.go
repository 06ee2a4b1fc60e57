package patch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moot/internal/sandbox"
)

// standApart readies a run whose copy cannot appear at the repository's own path. What
// leads into the repository must lead into the copy, or the tests would judge the unpatched code.
func standApart(spec *sandbox.Spec, top, copied string) {
	spec.Dir = copied + strings.TrimPrefix(spec.Dir, top)
	spec.Env = append(spec.Env, "PYTHONPATH="+filepath.Join(copied, "src")+":"+copied)
	LinkDependencies(top, copied, spec.Read)
}

// LinkDependencies gives a copy those of some folders that are in the repository.
func LinkDependencies(top, copied string, dirs []string) {
	for _, dir := range dirs {
		if name, inside := strings.CutPrefix(dir, top+"/"); inside && filepath.Base(name) == "node_modules" {
			linkPackages(dir, filepath.Join(copied, name))
		} else if inside {
			_ = os.Symlink(dir, filepath.Join(copied, name)) // unless the copy has that folder itself
		}
	}
}

// linkPackages links each package by itself. A workspace's are relative links, which then
// lead into the copy. Whatever fails here is missing, and the tests say so.
func linkPackages(from, to string) {
	entries, _ := os.ReadDir(from)
	_ = os.Mkdir(to, 0o755)
	for _, entry := range entries {
		name := entry.Name()
		switch target, err := os.Readlink(filepath.Join(from, name)); {
		case slices.Contains(sandbox.PackageCaches, name):
		case err == nil:
			_ = os.Symlink(target, filepath.Join(to, name))
		case strings.HasPrefix(name, "@") || name == ".bin":
			linkPackages(filepath.Join(from, name), filepath.Join(to, name))
		default:
			_ = os.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
}
