package notes

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"moot/internal/text"
	"moot/node/inquirium"
)

// Limits on a folder. A larger file is data, not notes, and is skipped. A
// larger folder fails the call, since quoting from a part of it would mislead.
const (
	maxFileBytes   = 1 << 20
	maxFolderBytes = 64 << 20
	maxFiles       = 50_000
)

// A file is the passages of one version of a file; none, if it is binary.
type file struct {
	info     fs.FileInfo
	bytes    int
	passages []*passage
}

func (f file) is(info fs.FileInfo) bool {
	return f.info != nil && os.SameFile(f.info, info) && f.info.Size() == info.Size() && f.info.ModTime().Equal(info.ModTime())
}

// An index is a folder's passages, in memory. Whoever takes the map from files
// owns it; others wait for that scan instead of repeating it.
type index struct {
	dir   string
	files chan map[string]file
}

func newIndex(dir string) *index {
	x := &index{dir: dir, files: make(chan map[string]file, 1)}
	x.files <- nil
	return x
}

// passages returns the folder as it is now, reading only the files that changed.
func (x *index) passages(ctx context.Context) ([]*passage, error) {
	if x.dir == "" {
		return nil, nil
	}
	var known map[string]file
	select {
	case known = <-x.files:
		defer func() { x.files <- known }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	root, err := os.OpenRoot(x.dir)
	if err != nil {
		return nil, inquirium.Fail(inquirium.Misconfigured, "cannot read the notes folder: %v", err)
	}
	defer root.Close()

	var all []*passage
	seen, lex, bytes := map[string]file{}, lexicon{}, 0
	err = walk(ctx, root, func(path string, info fs.FileInfo) error {
		f := known[path]
		if !f.is(info) {
			f = file{}
			if content, ok := read(root, path, info); ok { // otherwise it is tried again next time
				f = file{info, len(content), lex.split(text.Line(path, maxSource), content)}
			}
		}
		seen[path], all, bytes = f, append(all, f.passages...), bytes+f.bytes
		return checkSize(x.dir, len(seen), bytes)
	})
	if err != nil {
		return nil, err
	}
	known = seen
	return all, nil
}

func checkSize(dir string, files, bytes int) error {
	if bytes > maxFolderBytes || files > maxFiles {
		return inquirium.Fail(inquirium.Misconfigured, "%s holds more than %d MiB of text or %d files; give --notes a smaller folder",
			dir, maxFolderBytes>>20, maxFiles)
	}
	return nil
}

// A Page is the text of one file, with the path that it is cited by.
type Page struct{ Path, Text string }

// Pages returns the text that an agent with this folder would quote from.
func Pages(ctx context.Context, root *os.Root) (pages []Page, err error) {
	files, bytes := 0, 0
	err = walk(ctx, root, func(path string, info fs.FileInfo) error {
		content, _ := read(root, path, info)
		if strings.TrimSpace(content) != "" {
			pages = append(pages, Page{path, content})
		}
		files, bytes = files+1, bytes+len(content)
		return checkSize(root.Name(), files, bytes)
	})
	return pages, err
}

// walk visits the files that may be quoted. It follows no link: a target inside
// the folder is found under its own name, unless it is hidden, and then a link
// must not reveal it. The root stops a link that is swapped in meanwhile.
func walk(ctx context.Context, root *os.Root, visit func(string, fs.FileInfo) error) error {
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case path == "." && err != nil:
			return inquirium.Fail(inquirium.Misconfigured, "cannot read the notes folder: %v", err)
		case entry.IsDir() && isHome(root, path):
			return fs.SkipDir
		case path == ".":
			return nil
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || err != nil || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if hidden || !entry.Type().IsRegular() {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Size() <= maxFileBytes {
			return visit(path, info)
		}
		return nil
	})
}

// isHome reports whether dir is a node's home, which holds keys and other
// members' words. A notes folder such as "." may well contain one.
func isHome(root *os.Root, dir string) bool {
	_, noKeys := root.Lstat(dir + "/identity.json")
	_, noLock := root.Lstat(dir + "/node.lock")
	return noKeys == nil && noLock == nil
}

// read returns a file's text, which is empty for a binary file, and whether it could be read.
func read(root *os.Root, path string, info fs.FileInfo) (string, bool) {
	// Without O_NONBLOCK, a pipe put in the file's place would hang the open.
	f, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if opened, err := f.Stat(); err != nil || !os.SameFile(info, opened) {
		return "", false
	}
	saved, err := io.ReadAll(io.LimitReader(f, maxFileBytes))
	if err != nil {
		return "", false
	}
	content, _ := inquirium.ReadText(saved)
	return content, true
}
