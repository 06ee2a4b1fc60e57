package notes

import (
	"context"
	"fmt"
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
	maxFolderBytes = 256 << 20
	maxFiles       = 50_000
)

// progressBytes is how much text is indexed between two reports of progress.
// Less than that is done before anyone could read one.
const progressBytes = 2 << 20

// A file is one version of a file. It has no passages if it is binary.
type file struct {
	info         fs.FileInfo
	bytes        int
	first, count int // its slots
	order        int // in the latest walk
	walk         int // the latest that found it
}

func (f *file) is(info fs.FileInfo) bool {
	return f != nil && os.SameFile(f.info, info) && f.info.Size() == info.Size() && f.info.ModTime().Equal(info.ModTime())
}

// An index is a folder's passages, in memory.
type index struct {
	dir string
	// Whoever has put a token here owns the rest. Others wait for that scan
	// instead of repeating it.
	busy chan struct{}

	files map[string]*file
	walks int
	postings
}

func newIndex(dir string) *index {
	return &index{dir: dir, busy: make(chan struct{}, 1), files: map[string]*file{}, postings: postings{byTerm: map[term][]posting{}}}
}

// consult calls use with the folder as it is now.
func (x *index) consult(ctx context.Context, progress func(string), use func(*postings)) error {
	if x.dir == "" {
		use(&postings{})
		return nil
	}
	select {
	case x.busy <- struct{}{}:
		defer func() { <-x.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := x.refresh(ctx, progress)
	if err == nil {
		use(&x.postings)
	}
	return err
}

// A change is a file that is not in the index as it is now.
type change struct {
	*file
	Page
}

// refresh indexes the files that changed. What it has done stays if ctx ends,
// so a folder that takes longer than one call may is ready after a few.
func (x *index) refresh(ctx context.Context, progress func(string)) error {
	changes, err := x.changes(ctx)
	if err != nil {
		return err
	}
	x.compact()
	total, done, reported := 0, 0, -progressBytes
	for _, c := range changes {
		total += c.bytes
	}
	lex := newLexicon()
	for i, c := range changes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if total >= progressBytes && done-reported >= progressBytes {
			progress(fmt.Sprintf("indexing notes: %d%%, %d of %d files", 100*int64(done)/int64(total), i, len(changes)))
			reported = done
		}
		passages := lex.split(text.Line(c.Path, maxSource), c.Text)
		x.learn(lex)
		x.add(c.file, passages)
		x.files[c.Path], changes[i], done = c.file, change{}, done+c.bytes
	}
	return nil
}

// changes reads the files that are new or changed, and forgets what is gone.
// Reading is quick beside indexing, so too large a folder is refused early.
func (x *index) changes(ctx context.Context) (changes []change, err error) {
	root, err := os.OpenRoot(x.dir)
	if err != nil {
		return nil, inquirium.Fail(inquirium.Misconfigured, "cannot read the notes folder: %v", err)
	}
	defer root.Close()
	x.walks++
	files, bytes := 0, 0
	err = walk(ctx, root, func(path string, info fs.FileInfo) error {
		f := x.files[path]
		if !f.is(info) {
			content, ok := read(root, path, info)
			if f = (&file{info: info, bytes: len(content)}); ok { // otherwise it is tried again next time
				changes = append(changes, change{f, Page{path, content}})
			}
		}
		f.order, f.walk = files, x.walks
		files, bytes = files+1, bytes+f.bytes
		return checkSize(x.dir, files, bytes)
	})
	if err != nil {
		return nil, err
	}
	for path, f := range x.files {
		if f.walk != x.walks {
			x.remove(f)
			delete(x.files, path)
		}
	}
	return changes, nil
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
