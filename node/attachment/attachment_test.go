package attachment_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/attachment"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

// password is in two halves, so that no scanner takes this file for a leak.
const password = "DB_PASS" + "WORD=k9#Qz!v2Lm8@Xw"

func added(path string, lines ...string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1,%d @@\n+%s\n", path, len(lines), strings.Join(lines, "\n+"))
}

func examine(content string) attachment.Report { return attachment.Examine("stdin", []byte(content)) }

func TestWhatAFileBecomes(t *testing.T) {
	for _, c := range []struct {
		content          string
		kind             attachment.Kind
		summary, warning string
	}{
		{"plain words", attachment.Text, "text, 11 B", ""},
		{"\x1b[31mFAIL\x1b[0m", attachment.Text, "text without its colours, 13 B", ""},
		{"\xff\xfe\r\x00\n\x00", attachment.Text, "text, 6 B", "it is empty"},
		{added("a", "one") + added("b", "t\x00o"), attachment.Text, "a diff of 2 files, 166 B", `1 control or invisible character as escapes such as ⟨\x00⟩`},
		{added("a", "one\r"), attachment.Text, "a diff of 1 file, 84 B", "line endings are mixed"},
		{added("a", "Gr\xfc\xdfe"), attachment.Text, "a diff of 1 file, 85 B", "not UTF-8: agents get 2 bytes"},
		{"diff --git a/x.go b/x.go\nBinary files a/x.go and b/x.go differ\n", attachment.Text, "a diff of 1 file, 63 B", "git took x.go for binary"},
		{png, attachment.Image, "an image, 16 B", ""},
		{png + strings.Repeat("x", 4<<20), attachment.Unreadable, "an image over 3.75 MiB, 4.2 MB", "only its name"},
		{"%PDF-1.4\n", attachment.Unreadable, "a PDF, 9 B", "only its name"},
		{"PK\x03\x04\x14\x00", attachment.Unreadable, "a zip archive or an office document, 6 B", "only its name"},
	} {
		r := examine(c.content)
		warnings := strings.Join(r.Warnings, "; ")
		if r.Kind != c.kind || r.Summary != c.summary || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%.30q: %+v", c.content, r)
		}
		if err := attachment.CheckReadable([]attachment.Report{r}); errors.Is(err, attachment.ErrUnreadable) != (c.kind == attachment.Unreadable) {
			t.Errorf("%.30q: %v", c.content, err)
		}
	}
	images := slices.Repeat([]attachment.Report{examine(png)}, 21)
	if attachment.CheckReadable(images[1:]) != nil || !errors.Is(attachment.CheckReadable(images), attachment.ErrUnreadable) {
		t.Error("the limit is not 20 images")
	}
}

func TestADiffsFilesAreNamed(t *testing.T) {
	const hunk = "@@ -1 +1 @@\n-a\n+b\n"
	for diff, want := range map[string]string{
		added("my dir/b/x y", "a"):                                         "my dir/b/x y",
		"diff --git a/x a/x\n--- a/x\n+++ a/x\n" + hunk:                    "a/x",
		"diff --git i/x w/x\n--- i/x\n+++ w/x\n" + hunk:                    "x",
		"diff --git a/old b/newer\nrename from old\n":                      "newer",
		`diff --git "a/\305\274" "b/\305\274"` + "\n":                      "ż",
		"Subject: fix\n\n--- x.orig\t2026\n+++ x\t2026\n" + hunk + "-- \n": "x",
		"--- a/gone\n+++ /dev/null\n" + hunk:                               "gone",
	} {
		if got := examine(diff).Largest; len(got) != 1 || got[0].Path != want {
			t.Errorf("%q: %+v", diff, got)
		}
	}
}

func TestASecretLeavesOnlyByName(t *testing.T) {
	key := append(append([]string{"-----BEGIN OPENSSH PRIVATE " + "KEY-----"}, slices.Repeat([]string{strings.Repeat("b3BlbnNz", 8)}, 3)...), "-----END OPENSSH PRIVATE "+"KEY-----")
	diff := added("main.go", `password := os.Getenv("DB_PASSWORD")`) + added(".env", "PORT=80\r", password+"\r") + added("my key", key...)
	want := []attachment.Secret{{File: ".env", Rule: "environment-secret", Line: 13}, {File: "my key", Rule: "private-key", Line: 19}}
	for how, saved := range testkit.Saved(strings.ReplaceAll(diff, "\r", "")) {
		if got := examine(saved).Secrets; !slices.Equal(got, want) {
			t.Errorf("%s: %+v", how, got)
		}
	}
	reports := []attachment.Report{examine(diff)}
	refused := refusal.From(refusal.CLI, attachment.CheckSecrets(reports, []string{"stdin"}, "bo"))
	if !strings.Contains(refused.Message, "bo: .env (environment-secret, line 13 of stdin)") || !strings.HasSuffix(refused.Next, "--allow-secret .env --allow-secret 'my key'") {
		t.Errorf("%+v", refused)
	}
	if attachment.CheckSecrets(reports, []string{".env"}, "bo") == nil || attachment.CheckSecrets(reports, []string{".env", "my key"}, "bo") != nil {
		t.Error("each file is not allowed by its own name")
	}
	if got := examine("--- a/.env\n+++ b/.env\n@@ -1 +0,0 @@\n-" + password + "\n").Secrets; len(got) != 1 {
		t.Errorf("a removed line goes out too: %+v", got)
	}
}

func TestTextAfterADiffIsNotItsLastFile(t *testing.T) {
	r := examine(added("yarn.lock", "one") + password + "\n")
	if len(r.Secrets) != 1 || r.Secrets[0].File != "stdin" || r.Secrets[0].Line != 7 {
		t.Errorf("%+v", r)
	}
}
