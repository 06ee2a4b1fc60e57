package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	xunicode "golang.org/x/text/encoding/unicode"

	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/inquirium"
)

// Refusals of an edit.
var (
	ErrUnwritable = refusal.New(refusal.Repository, refusal.Denied, "path-not-writable",
		"a patch cannot write that path", "change a file that ListFiles shows, or make a new one beside it")
	ErrEdit = refusal.New(refusal.Repository, refusal.Conflict, "edit-failed",
		"old does not stand in the file", "read the file, and copy the lines exactly, without their numbers")
)

// The tools that change a panelist's overlay.
const (
	EditFile  = "EditFile"
	WriteFile = "WriteFile"
)

// Edits are the tools that a fix has besides. They write git's objects, and no file.
var Edits = []Tool{
	declare(EditFile, "Replace text in a file of your own copy of the repository.", (*Files).edit),
	declare(WriteFile, "Write a whole file in your own copy of the repository, or delete one.", (*Files).write),
}

// EditsIn says what a call of one of those would change, for whoever approves it.
func EditsIn(tool string, arguments jsontext.Value) []inquirium.Edit {
	if in, err := inquirium.Arguments[editing](arguments); tool == EditFile && err == nil {
		return []inquirium.Edit{{Path: in.Path, Old: in.Old, New: in.New, Everywhere: in.All}}
	}
	if in, err := inquirium.Arguments[writing](arguments); tool == WriteFile && err == nil && !in.Delete {
		return []inquirium.Edit{{Path: in.Path, New: in.Text, Whole: true}}
	}
	return nil
}

const maxDepth = 32 // of a path

// CheckPath refuses a path that leaves a tree, or leads into git's own files by any of their names.
func CheckPath(name string) error {
	if sandbox.CheckPath(name) != nil || name == "." || strings.ContainsFunc(name, unicode.IsControl) || strings.Count(name, "/") >= maxDepth {
		return ErrUnwritable.Because("%.200q is not a plain path within the repository", name)
	}
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		// Some file systems pass over invisible characters, and dots or spaces at the end.
		part = strings.Join(strings.FieldsFunc(part, func(r rune) bool { return unicode.Is(unicode.Cf, r) }), "")
		if part, _, _ = strings.Cut(part, ":"); slices.Contains([]string{".git", "git~1"}, strings.TrimRight(part, ". ")) {
			return ErrUnwritable.Because("%.200q is one of git's own files", name)
		}
	}
	return nil
}

// A form is how a file is saved, which an edit keeps.
type form struct {
	mark string // of its byte order
	crlf bool
}

const markUTF8, markLittle, markBig = "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"

// unsave returns a file's form, and its text as UTF-8 with line feeds where that loses nothing.
func unsave(saved []byte) (form, string, error) {
	var f form
	for _, mark := range []string{markUTF8, markLittle, markBig} {
		if bytes.HasPrefix(saved, []byte(mark)) {
			f.mark = mark
		}
	}
	decoded, err := text.Decode(saved)
	if f.crlf = AllCRLF(decoded); f.crlf {
		decoded = bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n"))
	}
	return f, string(decoded), err
}

// AllCRLF reports whether a text has lines, and each ends as on Windows.
func AllCRLF(content []byte) bool {
	n := bytes.Count(content, []byte("\r\n"))
	return n > 0 && n == bytes.Count(content, []byte("\n"))
}

func (f form) save(content string) (string, error) {
	if f.crlf {
		content = strings.ReplaceAll(strings.ReplaceAll(content, "\r\n", "\n"), "\n", "\r\n")
	}
	switch f.mark {
	case markLittle:
		return xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(content)
	case markBig:
		return xunicode.UTF16(xunicode.BigEndian, xunicode.UseBOM).NewEncoder().String(content)
	}
	return f.mark + content, nil
}

// open returns the text of a file that may be read, and how it is saved.
func (f *Files) open(ctx context.Context, name string) (form, string, error) {
	if _, err := f.Lines(ctx, name); err != nil {
		return form{}, "", err
	}
	saved, err := f.git.run(ctx, "", "cat-file", "blob", f.objects[name])
	if err != nil {
		return form{}, "", err
	}
	return unsave([]byte(saved))
}

type editing struct {
	Path string `json:"path" minLength:"1" maxLength:"1024"`
	Old  string `json:"old" minLength:"1" doc:"Exactly as it stands, and only once, in the file."`
	New  string `json:"new"`
	All  bool   `json:"all,omitzero" doc:"Replace it wherever it stands."`
}

func (f *Files) edit(ctx context.Context, in editing, out *Result) error {
	name, _ := f.Find(in.Path)
	out.Read.Path = cmp.Or(name, in.Path)
	how, content, err := f.open(ctx, name)
	if err != nil {
		return err
	}
	if how.crlf {
		in.Old = strings.ReplaceAll(in.Old, "\r\n", "\n")
	}
	switch n := strings.Count(content, in.Old); {
	case n == 0:
		return ErrEdit
	case n > 1 && !in.All:
		return ErrEdit.Because("old stands in the file %d times", n).Then("give more of the lines around it, or set all")
	case len(content)+n*(len(in.New)-len(in.Old)) > MaxFile:
		return ErrSize.Because("the file would be %s", tooLarge).Then("write less")
	}
	return f.store(ctx, name, how, strings.ReplaceAll(content, in.Old, in.New), out)
}

type writing struct {
	Path   string `json:"path" minLength:"1" maxLength:"1024"`
	Text   string `json:"text,omitzero"`
	Delete bool   `json:"delete,omitzero"`
}

func (f *Files) write(ctx context.Context, in writing, out *Result) (err error) {
	var how form
	name := strings.TrimPrefix(in.Path, "./")
	if found, ok := f.Find(name); ok && !strings.HasPrefix(name, "a/") && !strings.HasPrefix(name, "b/") {
		name = found
	}
	if out.Read.Path = name; f.objects[name] != "" || in.Delete {
		how, _, err = f.open(ctx, name)
	} else {
		err = f.mayCreate(ctx, name)
	}
	switch {
	case errors.Is(err, ErrNoFile) && !in.Delete:
		return ErrUnwritable
	case err != nil:
		return err
	case in.Delete:
		return f.replace(ctx, name, "", "", out)
	}
	return f.store(ctx, name, how, in.Text, out)
}

// mayCreate refuses a new file that the owner would not see, as git hides it or a review would.
func (f *Files) mayCreate(ctx context.Context, name string) error {
	if err := CheckPath(name); err != nil {
		return err
	}
	if secretIn(f.Allowed, name, "") != "" || !within(f.Under, name) {
		return ErrUnwritable
	}
	if _, err := f.git.run(ctx, "./"+name+"\x00", "--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin"); !errors.Is(err, errNothing) {
		return cmp.Or(ctx.Err(), error(ErrUnwritable.Because("git ignores that path, or it leads through a link")))
	}
	return nil
}

func (f *Files) store(ctx context.Context, name string, how form, content string, out *Result) error {
	saved, err := how.save(content)
	if err != nil {
		return err
	}
	object, err := f.git.run(ctx, saved, "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return err
	}
	mode := "100644"
	if strings.HasPrefix(content, "#!") {
		mode = "100755"
	}
	return f.replace(ctx, name, mode, strings.TrimSpace(object), out)
}

// replace makes the tree in which a path has that object, or without one is gone. A file keeps its mode.
func (f *Files) replace(ctx context.Context, name, mode, object string, out *Result) error {
	if err := CheckPath(name); err != nil {
		return err
	}
	var rewrite func(tree string, parts []string) (string, error)
	rewrite = func(tree string, parts []string) (_ string, err error) {
		var listed string
		if tree != "" {
			if listed, err = f.git.run(ctx, "", "ls-tree", "-z", "--full-tree", tree); err != nil {
				return "", err
			}
		}
		var oldMode, kind, old string
		entries := slices.DeleteFunc(fields(listed), func(entry string) bool {
			about, entryName, _ := strings.Cut(entry, "\t")
			if entryName == parts[0] {
				_, _ = fmt.Sscan(about, &oldMode, &kind, &old) // as git writes it
			}
			return entryName == parts[0]
		})
		entry, last := "", len(parts) == 1
		switch {
		case old != "" && (last && f.objects[name] == "" || !last && kind != "tree"):
			return "", ErrUnwritable.Because("a link, a folder or another file is in the way of %.200q", path.Base(name))
		case last && object != "":
			entry = cmp.Or(oldMode, mode) + " blob " + object
		case !last:
			if entry, err = rewrite(old, parts[1:]); err != nil {
				return "", err
			} else if entry != "" {
				entry = "040000 tree " + entry
			}
		}
		if entry != "" {
			entries = append(entries, entry+"\t"+parts[0])
		} else if len(entries) == 0 && tree != string(f.Tree) {
			return "", nil
		}
		made, err := f.git.run(ctx, strings.Join(append(entries, ""), "\x00"), "mktree", "-z", "--missing")
		return strings.TrimSpace(made), err
	}
	tree, err := rewrite(string(f.Tree), strings.Split(name, "/"))
	if out.Tree = corpus.GitID(tree); err == nil {
		out.note("done")
	}
	return err
}
