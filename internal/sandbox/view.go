package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An access is what a program may do with a file, or within a folder.
type access string

const (
	hidden   access = "hidden"
	readable access = "read"
	writable access = "write"
)

// A view is the files that a program sees. Its paths have no links in them.
type view struct {
	// Paths holds for all beneath each one, but for what a longer path says.
	Paths map[string]access `json:"paths"`
	// Links are those on the way to the paths that lie outside them, with their targets.
	Links map[string]string `json:"links"`
	// Copies are the folders that are shown in place of some of the paths.
	Copies map[string]string `json:"copies"`
	// Layered are readable folders that take writes which nobody else sees, where the system can do that.
	Layered []string `json:"layered"`

	user, node string   // the two homes
	named      []string // the paths as they were given
}

// viewOf returns what a spec lets its program see.
func viewOf(spec Spec) view {
	v := view{Paths: map[string]access{}, Links: map[string]string{}}
	v.user, _ = follow(os.Getenv("HOME"))
	v.node, _ = follow(string(spec.Home))
	for _, path := range spec.Write {
		v.grant(path, writable)
	}
	for _, path := range slices.Concat(expand(system), spec.Read) {
		v.grant(path, readable)
	}
	v.addToolchain(append([]string{spec.Command[0]}, spec.Programs...), spec.Env)
	for _, dir := range spec.Read {
		if real, _ := follow(dir); within(real, spec.Original) { // a project's packages
			v.hideSecrets(real)
			for _, name := range PackageCaches {
				v.hide(filepath.Join(real, name))
			}
		}
	}
	if _, granted := v.Paths[v.user]; !granted && v.user != "/" {
		v.hide(v.user)
	}
	v.hide(v.node)
	for _, path := range v.sorted() {
		if around := v.at(filepath.Dir(path)); around == v.Paths[path] || around == writable && v.Paths[path] == readable {
			delete(v.Paths, path)
		}
	}
	maps.DeleteFunc(v.Links, func(link, _ string) bool { return v.at(link) != hidden })
	if spec.InPlace() {
		v.standIn(spec.Policy)
	}
	return v
}

// PackageCaches lie among a project's packages, and may hold what a bundler read from its .env.
var PackageCaches = []string{".cache", ".vite", ".vite-temp"}

// standIn shows a copy in its original's place. Of the original, only what was granted shows through.
func (v *view) standIn(p Policy) {
	original, _ := follow(p.Original)
	maps.DeleteFunc(v.Links, func(link, _ string) bool { return within(link, original) })
	maps.DeleteFunc(v.Paths, func(path string, a access) bool {
		return within(path, original) && (a != hidden || !slices.ContainsFunc(p.Read, func(dir string) bool { return within(path, dir) }))
	})
	for _, dir := range p.Read {
		if real, _ := follow(dir); real != original && within(real, original) && !within(real, v.node) {
			v.Paths[real], v.Layered = readable, append(v.Layered, real)
		}
	}
	copied, _ := follow(p.Write[0])
	v.Paths[original], v.Copies = writable, map[string]string{original: copied}
}

// sorted lists each folder before what is in it.
func (v *view) sorted() []string { return slices.Sorted(maps.Keys(v.Paths)) }

func (v *view) at(path string) access {
	for ; len(path) > 1; path = filepath.Dir(path) {
		if a, ok := v.Paths[path]; ok {
			return a
		}
	}
	return hidden
}

// grant shows a path, unless an earlier run could have pointed it elsewhere.
func (v *view) grant(path string, a access) {
	if real, links := follow(path); real != "" && !v.planted(links) {
		v.show(path, a)
	}
}

// planted reports whether any of the links lies where the program can write.
func (v *view) planted(links map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(links)), func(link string) bool { return v.at(link) == writable })
}

func (v *view) show(path string, a access) {
	real, links := follow(path)
	maps.Copy(v.Links, links)
	if v.named = append(v.named, path); v.Paths[real] != writable {
		v.Paths[real] = a
	}
}

func (v *view) hide(path string) {
	if real, _ := follow(path); real != "" {
		v.Paths[real] = hidden
	}
}

// linkInto gives the program's own home a link to all that it sees of the
// user's, so that a tool finds ~/.rustup or ~/go/pkg/mod where it looks for it.
func (v *view) linkInto(own string) {
	root, err := os.OpenRoot(own) // it does not follow the links that it has made
	if err != nil {
		return
	}
	defer root.Close()
	for _, path := range slices.Sorted(slices.Values(v.named)) {
		name, err := filepath.Rel(os.Getenv("HOME"), path)
		if real, _ := follow(path); err == nil && filepath.IsLocal(name) && !within(real, v.node) && root.MkdirAll(filepath.Dir(name), 0o700) == nil {
			_ = root.Symlink(path, name) // it is there already if it was named twice
		}
	}
}

// within reports whether path is dir or lies in it. Neither has links.
func within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// follow returns an absolute path without links, and the links on the way
// there. It returns nothing for a path that leads nowhere.
func follow(path string) (real string, links map[string]string) {
	const maxSteps = 40 // as in Linux
	if !filepath.IsAbs(path) {
		return "", nil
	}
	real, links = "/", map[string]string{}
	for rest, steps := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err == nil && info.Mode()&os.ModeSymlink == 0 {
			real = next
			continue
		}
		target, err := os.Readlink(next)
		if steps++; err != nil || steps > maxSteps {
			return "", nil
		}
		if links[next] = target; filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, links
}

func expand(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are ours
		paths = append(paths, found...)
	}
	return paths
}
