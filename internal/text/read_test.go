package text_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/text"
)

const head = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n"

func read(t *testing.T, saved string) text.Reading {
	t.Helper()
	r, ok := text.Read([]byte(saved))
	if !ok {
		t.Fatalf("%.200q is read as binary", saved)
	}
	return r
}

func TestWhatADiffChangesStaysVisible(t *testing.T) {
	for name, c := range map[string]struct{ hunk, want string }{
		"a NUL":               {"-a\n+a\x00\n", "-a\n+a⟨\\x00⟩\n"},
		"many NULs":           {"+" + strings.Repeat("\x00", 99) + "\n", "+" + strings.Repeat(`⟨\x00⟩`, 99) + "\n"},
		"Latin-1":             {"-Gr\xf6\xdfe\n+Gr\xfc\xdfe\n", `-Gr\xf6\xdfe` + "\n" + `+Gr\xfc\xdfe` + "\n"},
		"Shift-JIS":           {"-\x93\xfa\n+\x96\x7b\n", `-\x93\xfa` + "\n" + `+\x96{` + "\n"},
		"a byte, spelled out": {"-\xf6\n+\\xf6\n", "-⟨\\xf6⟩\n+\\xf6\n"},
		"CRLF to LF":          {"-a\r\n+a\n", "-a⟨\\r⟩\n+a\n"},
		"a lone CR":           {"-ab\n+a\rb\n", "-ab\n+a⟨\\r⟩b\n"},
		"a byte order mark":   {"-a\n+\ufeffa\n", "-a\n+⟨\\ufeff⟩a\n"},
		"bidi and zero width": {"+a\u202eb\u200bc\u200dd\n", "+a⟨\\u202e⟩b⟨\\u200b⟩c⟨\\u200d⟩d\n"},
		"an escape code":      {"-red\n+\x1b[31mred\n", "-red\n+⟨\\x1b⟩[31mred\n"},
		"trailing space":      {"-a\n+a \t\n \n", "-a\n+a \t\n \n"},
		"joined emoji":        {"+👩\u200d💻\n", "+👩\u200d💻\n"},
	} {
		if got := read(t, head+c.hunk).Text; got != head+c.want {
			t.Errorf("%s: %q", name, got)
		}
		if got := read(t, strings.ReplaceAll(head+c.hunk, "\n", "\r\n")).Text; got != head+c.want {
			t.Errorf("%s, saved with CRLF: %q", name, got)
		}
	}
	if got := read(t, "1c1\n< a\r\n---\n> a\n").Text; got != "1c1\n< a⟨\\r⟩\n---\n> a\n" {
		t.Errorf("plain diff's format: %q", got)
	}
	if r := read(t, head+"-\xf6\xdf\r\n"); r.OddBytes != 2 || r.Unseen != 1 || !r.Diff {
		t.Errorf("%+v", r)
	}
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	for _, clean := range []string{head + "-żółw\n+żółć\n \n", "# Notes\n\nשלום\u200f żółw\n"} {
		for how, saved := range testkit.Saved(clean) {
			if r := read(t, saved); r.Text != clean || r.Unseen+r.OddBytes > 0 {
				t.Errorf("%s: %+v", how, r)
			}
		}
	}
	for saved, want := range map[string]string{
		"a\r\n1c1\nb\r\n":           "a\n1c1\nb\n",
		"a\rb\r":                    "a\nb\n",
		"\x1b[31mFAIL\x1b[0m one\n": "FAIL one\n",
		"Tea\x00 steeps.\n":         "Tea⟨\\x00⟩ steeps.\n",
		"BMW parts\x00 are late.\n": "BMW parts⟨\\x00⟩ are late.\n",
		"GIF89a is a format":        "GIF89a is a format",
	} {
		if got := read(t, saved).Text; got != want {
			t.Errorf("%q reads as %q", saved, got)
		}
	}
}

func TestAColouredDiffEqualsThePlainOne(t *testing.T) {
	dir := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.org"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
		out, err := cmd.Output()
		testkit.Must(t, err)
		return string(out)
	}
	git("init")
	for _, content := range []string{
		"func f() {\n1\n2\n3\n4\n\n\x1b[1mkept\x1b[0m\nold word\r\n\x1b[32mgone\x1b[0m\nend",
		"func f() {\n1\n2\n3\n4\n\n\x1b[1mkept\x1b[0m\nnew word\r\n \tspaces  \n\n\t\x1b[31mred\x1b[0m\nend\n",
	} {
		for _, name := range []string{"a", "b"} {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		git("add", ".")
		git("commit", "-m", "change")
	}
	for _, args := range [][]string{{"diff", "HEAD~"}, {"diff", "HEAD~", "--ws-error-highlight=all"}, {"log", "-p", "--stat"}, {"log", "-p", "--oneline"}} {
		plain, coloured := read(t, git(args...)), read(t, git(append(args, "--color=always")...))
		if coloured.Text != plain.Text || !coloured.Uncoloured || plain.Uncoloured || !strings.Contains(plain.Text, `⟨\x1b⟩[31mred`) {
			t.Errorf("%v:\n%s\nis not\n%s", args, coloured.Text, plain.Text)
		}
	}
	if words := read(t, git("diff", "HEAD~", "--color-words")).Text; !strings.Contains(words, `[31mold⟨\x1b⟩[m⟨\x1b⟩[32mnew`) {
		t.Errorf("the changed word cannot be told:\n%s", words)
	}
}

func TestBinariesAreKnown(t *testing.T) {
	prose := []byte(strings.Repeat(head+"+Plain words.\n", 2000))
	var tarred, zipped, packed bytes.Buffer
	tw, zw, gw := tar.NewWriter(&tarred), zip.NewWriter(&zipped), gzip.NewWriter(&packed)
	testkit.Must(t, tw.WriteHeader(&tar.Header{Name: "a", Size: int64(len(prose))}))
	entry, err := zw.CreateHeader(&zip.FileHeader{Name: "word/document.xml", Method: zip.Store})
	testkit.Must(t, err)
	for _, write := range []func([]byte) (int, error){tw.Write, entry.Write, gw.Write} {
		_, err := write(prose)
		testkit.Must(t, err)
	}
	for _, finish := range []func() error{tw.Close, zw.Close, gw.Close} {
		testkit.Must(t, finish())
	}
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	const unknown = "application/octet-stream"
	for saved, want := range map[string]string{
		tarred.String(): "application/x-tar", zipped.String(): "application/zip", packed.String(): "application/x-gzip",
		"%PDF-1.4\n1 0 obj\n<<>>\nendobj\n": "application/pdf", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR": "image/png",
		string(noise): unknown, string(noise[:64]): unknown, string(make([]byte, 512)): unknown, "n\x00o\x00 \x00m\x00a\x00r\x00k\x00": unknown,
	} {
		if _, ok := text.Read([]byte(saved)); ok || text.MediaType([]byte(saved)) != want {
			t.Errorf("%.20q: text %v, %s", saved, ok, text.MediaType([]byte(saved)))
		}
	}
}
