package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"moot/internal/refusal"
	"moot/internal/secrets"
	"moot/internal/text"
	"moot/node/corpus"
)

// ErrNoFile refuses a path that is not served. A panelist does not learn whether it exists.
var ErrNoFile = refusal.New(refusal.Repository, refusal.NotFound, "no-such-file",
	"there is no such file to read", "use a path that ListFiles shows")

// ForPanelist returns what a panelist may learn of a tool's failure. Git's words name the requester's directories.
func ForPanelist(err error) error {
	if refused := refusal.From(refusal.Repository, err); refused.Kind == refusal.Internal || refused.Layer == refusal.Workbench || errors.Is(err, ErrGit) {
		return ErrGit.Then("go on without it")
	}
	return err
}

const tooLarge = "larger than 4 MiB"

// Files are the files of a snapshot that a panel may read.
type Files struct {
	corpus.Snapshot
	git git

	paths   []string // sorted
	objects map[string]string

	verdicts sync.Map // by path
}

// Open lists a snapshot. Links and submodules are not in the list.
func Open(ctx context.Context, s corpus.Snapshot) (*Files, error) {
	f := &Files{Snapshot: s, git: git{top: s.Dir}, objects: map[string]string{}}
	out, err := f.git.run(ctx, "", "ls-tree", "-r", "-z", "--full-tree", string(s.Tree))
	for _, entry := range fields(out) {
		about, name, _ := strings.Cut(entry, "\t")
		if isFile(about) && utf8.ValidString(name) && within(s.Under, name) && secretIn(s.Allowed, name, "") == "" {
			f.paths, f.objects[name] = append(f.paths, name), about[strings.LastIndex(about, " ")+1:]
		}
	}
	slices.Sort(f.paths)
	return f, err
}

func isFile(mode string) bool { return strings.HasPrefix(mode, "100") }

func within(dir, name string) bool {
	return dir == "" || strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}

func printable(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// Quoted returns a path as a model is shown it, on one line.
func Quoted(path string) string {
	if strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}

// Find returns the path that a model means: as it is, as a diff writes it, or with its accents composed otherwise.
func (f *Files) Find(written string) (string, bool) {
	for _, name := range Spellings(written) {
		if _, ok := f.objects[name]; ok {
			return name, true
		}
	}
	return "", false
}

// Spellings returns the paths that a model may mean by one.
func Spellings(written string) (names []string) {
	if unquoted, err := strconv.Unquote(written); err == nil {
		written = unquoted
	}
	name := strings.TrimPrefix(path.Clean(written), "/")
	for _, name := range []string{name, strings.TrimPrefix(name, "b/"), strings.TrimPrefix(name, "a/")} {
		names = append(names, name, norm.NFC.String(name), norm.NFD.String(name))
	}
	return names
}

// A content is a file as a model gets it.
type content struct {
	text    string
	unshown string // why there is no text
}

func decode(saved []byte) content {
	reading, ok := text.Read(saved)
	if !ok {
		return content{unshown: "binary"}
	}
	return content{text: reading.Text}
}

func (c content) lines() []string {
	if c.text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(c.text, "\n"), "\n")
}

// maxRead bounds the bytes that are taken from git at once.
const maxRead = 128 << 20

// read returns the content of objects.
func (g git) read(ctx context.Context, objects ...string) (map[string]content, error) {
	contents := map[string]content{}
	if len(objects) == 0 {
		return contents, nil
	}
	sizes, err := g.run(ctx, strings.Join(objects, "\n")+"\n", "cat-file", "--batch-check")
	if err != nil {
		return nil, err
	}
	var wanted []string
	total := 0
	for line := range strings.Lines(sizes) {
		var object, kind string
		var size int
		if _, err := fmt.Sscan(line, &object, &kind, &size); err != nil {
			return nil, ErrGit.Because("the repository lacks the object %.64s", object).Then("if it is a partial clone, fetch the rest with `git fetch --refetch --no-filter`")
		}
		if size > MaxFile {
			contents[object] = content{unshown: tooLarge}
		} else if wanted, total = append(wanted, object), total+size; total > maxRead {
			return nil, ErrSize.Because("the changed files exceed %d MiB", maxRead>>20)
		}
	}
	if len(wanted) == 0 {
		return contents, nil
	}
	return contents, g.stream(ctx, strings.Join(wanted, "\n")+"\n", []string{"cat-file", "--batch=%(objectsize)"}, func(r *bufio.Reader) (bool, error) {
		for _, object := range wanted {
			var size int
			if _, err := fmt.Fscanln(r, &size); err != nil {
				return true, err
			}
			saved := make([]byte, size+1)
			if _, err := io.ReadFull(r, saved); err != nil {
				return true, err
			}
			contents[object] = decode(saved[:size])
		}
		return true, nil
	})
}

// Lines returns a file's text, unless it may not be shown.
func (f *Files) Lines(ctx context.Context, name string) ([]string, error) {
	object, ok := f.objects[name]
	if !ok {
		return nil, ErrNoFile
	}
	read, err := f.git.read(ctx, object)
	switch c := read[object]; {
	case err != nil:
		return nil, err
	case c.unshown != "":
		return nil, ErrNoFile.Because("the file is %s", c.unshown).Then("go on without it")
	case f.judged(name, c) != clean:
		return nil, ErrNoFile
	default:
		return c.lines(), nil
	}
}

// A verdict says whether a file's content may be shown.
type verdict int

const (
	unjudged verdict = iota
	clean
	secret
	noText
)

func (f *Files) verdict(name string) verdict {
	known, _ := f.verdicts.Load(name)
	v, _ := known.(verdict)
	return v
}

func (f *Files) judged(name string, c content) verdict {
	v := f.verdict(name)
	switch {
	case v != unjudged:
	case c.unshown != "":
		v = noText
	case secretIn(f.Allowed, name, c.text) != "":
		v = secret
	default:
		v = clean
	}
	f.verdicts.Store(name, v)
	return v
}

// judge reads those of some files that have no verdict yet.
func (f *Files) judge(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return f.verdict(name) != unjudged })
	for some := range slices.Chunk(names, maxRead/MaxFile) {
		var objects []string
		for _, name := range some {
			objects = append(objects, f.objects[name])
		}
		read, err := f.git.read(ctx, objects...)
		if err != nil {
			return err
		}
		for _, name := range some {
			f.judged(name, read[f.objects[name]])
		}
	}
	return nil
}

// Files that are secret whatever they hold. Samples of them are not.
var (
	secretName = regexp.MustCompile(`(?i)^(?:\.env(?:\..*)?|.*\.env|\.envrc|[._]netrc|\.pgpass|\.pypirc|\.git-credentials|\.htpasswd|id_(?:rsa|dsa|ecdsa|ed25519)|.*\.(?:key|p12|pfx|jks|keystore|kdbx|tfstate))$`)
	sampleName = regexp.MustCompile(`(?i)example|sample|template|\.dist$`)
)

// secretIn says why a file looks like a secret, if it does and was not allowed by name.
func secretIn(allowed []string, name, content string) string {
	base := path.Base(name)
	switch {
	case slices.Contains(allowed, name):
	case secretName.MatchString(base) && !sampleName.MatchString(base):
		return "its name is that of a secret"
	case content != "":
		// The rules would pass over a vendored directory, which can be read like any other.
		if found := secrets.Scan(base, text.Words(content)); len(found) > 0 {
			return fmt.Sprintf("it seems to hold a secret (%s, line %d)", found[0].Rule, found[0].Line)
		}
	}
	return ""
}
