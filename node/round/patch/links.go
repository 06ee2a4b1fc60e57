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

// LinkDependencies gives a copy those of some folders that are in the repository. It follows no link
// out of the copy. Whatever fails here is missing, and the tests say so.
func LinkDependencies(top, copied string, dirs []string) {
	root, err := os.OpenRoot(copied)
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range dirs {
		if name, inside := strings.CutPrefix(dir, top+"/"); inside && filepath.Base(name) == "node_modules" {
			linkPackages(root, dir, name)
		} else if inside {
			_ = root.Symlink(dir, name) // unless the copy has that folder itself
		}
	}
}

// linkPackages links each package by itself. A workspace's are relative links, which then lead into the copy.
func linkPackages(root *os.Root, from, to string) {
	entries, _ := os.ReadDir(from)
	_ = root.Mkdir(to, 0o755)
	for _, entry := range entries {
		name := entry.Name()
		switch target, err := os.Readlink(filepath.Join(from, name)); {
		case slices.Contains(sandbox.PackageCaches, name):
		case err == nil:
			_ = root.Symlink(target, filepath.Join(to, name))
		case strings.HasPrefix(name, "@") || name == ".bin":
			linkPackages(root, filepath.Join(from, name), filepath.Join(to, name))
		default:
			_ = root.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
}
