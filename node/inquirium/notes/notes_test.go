package notes

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

const doFishDrink = "Do fish drink water?"

var (
	sea = map[string]string{
		"sea.md": "# Life in the sea\n\nThe sea holds most of the water on Earth.\n\n## Drinking\n\n" +
			"Marine fish drink water all the time,\nbecause the salt outside draws it from their bodies.\n\n" +
			"Sharks are the exception among fish: urea keeps the water in, so they barely drink.\n",
		"tea.txt": "Boil the water before you pour it on the leaves.\n",
	}
	lake = map[string]string{
		"lake/fresh.md": "Freshwater\n==========\n\n> Freshwater fish hardly drink: water seeps in through their gills.\n\nPike eat smaller fish.\n",
	}
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func say(t *testing.T, dir string, purpose inquirium.Purpose, question string, material ...inquirium.Material) string {
	t.Helper()
	reply, err := runtime{newIndex(dir)}.Generate(t.Context(),
		inquirium.Call{Observer: inquirium.Unobserved{}, Request: inquirium.Request{Purpose: purpose, Question: question, Material: material}})
	testkit.Must(t, err)
	return reply.Text
}

func spoken(label, text string) inquirium.Material {
	return inquirium.Material{Kind: inquirium.Turn, Label: label, Content: []byte(text)}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\n\nwant:\n%s", got, want)
	}
}

func TestARoundOfNotes(t *testing.T) {
	seaDir, lakeDir := folder(t, sea), folder(t, lake)
	bob := spoken("bob/sea, turn 1", say(t, seaDir, inquirium.Answer, doFishDrink))
	eve := spoken("eve/lake, turn 1", say(t, lakeDir, inquirium.Answer, doFishDrink))
	ivy := spoken("ivy/empty, turn 1", say(t, "", inquirium.Answer, doFishDrink))
	own := bob
	own.Own = true
	critique := say(t, seaDir, inquirium.Critique, doFishDrink, own, eve, ivy)
	expect(t, critique, "eve/lake brings lake/fresh.md:4, which my notes do not have. I have nothing to add.\n\n"+signature)

	twin := spoken("max/sea, turn 1", string(bob.Content))
	expect(t, say(t, "", inquirium.Draft, doFishDrink, eve, bob, twin, ivy, spoken("bob/sea, turn 2", critique)), `> Marine fish drink water all the time,
> because the salt outside draws it from their bodies.
— sea.md:7 (Drinking), quoted by bob/sea and max/sea

> Freshwater fish hardly drink: water seeps in through their gills.
— lake/fresh.md:4 (Freshwater), quoted by eve/lake

> Sharks are the exception among fish: urea keeps the water in, so they barely drink.
— sea.md:10 (Drinking), quoted by bob/sea and max/sea

ivy/empty found nothing relevant.

`+draftSignature)
}

func TestOneSharedWordIsNotRelevant(t *testing.T) {
	for _, q := range []string{"Is there water on Mars?", "Who won the cup?", "Is it?"} {
		expect(t, say(t, folder(t, sea), inquirium.Answer, q), answer(nil))
	}
}

func TestFindsThePassage(t *testing.T) {
	dir := folder(t, map[string]string{
		"guide.md": "# Guide\n\n- [Backups](#backups)\n\n## Backups\n\nTo copy the database, run:\n\n```sh\n# not a heading\n\nkv dump\n```\n\n## Limits\n\nSeveral RFCs apply.\n",
		"opts.go":  "package kv\n\n// SyncWrites flushes each commit to disk.\nfunc SyncWrites() {\n\ta()\n\n\tb()\n}\n",
		"utf16.md": "\xff\xfe\r\x00\n\x00o\x00t\x00t\x00e\x00r\x00s\x00",
		"zh.md":    "鱼会喝水。\n\n猫喜欢睡觉。\n",
	})
	patch := inquirium.Material{Kind: inquirium.Attachment, Label: "stdin", Content: []byte("diff --git a b\n\n+retry the upload\n")}
	for q, want := range map[string]string{
		"How do I back up the database?": "> kv dump\n> ```\n— guide.md:7 (Backups)",
		"Which RFC applies?":             "— guide.md:17 (Limits)",
		"Are writes synced?":             "> \tb()\n> }\n— opts.go:3",
		"otter":                          "> otters\n— utf16.md:2",
		"鱼喝水吗":                           "— zh.md:1",
		"Are uploads retried?":           "— stdin:3",
	} {
		if got := say(t, dir, inquirium.Answer, q, patch); !strings.Contains(got, want) {
			t.Errorf("%s gave:\n%s", q, got)
		}
	}
}

func TestWhatIsNeverQuoted(t *testing.T) {
	const secret = "Fish drink water secretly.\n"
	outside := folder(t, map[string]string{"out.md": secret})
	dir := folder(t, map[string]string{
		".env": secret, ".git/config": secret, "image.bin": secret + strings.Repeat("\x00\x01", 64), "huge.md": secret + strings.Repeat("\n", maxFileBytes),
	})
	for link, target := range map[string]string{"out.md": filepath.Join(outside, "out.md"), "out": outside, "env.md": ".env", "loop": "."} {
		testkit.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	testkit.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.md"), 0o600))
	expect(t, say(t, dir, inquirium.Answer, doFishDrink), answer(nil))
}

func TestADraftOfProse(t *testing.T) {
	expect(t, say(t, "", inquirium.Draft, doFishDrink,
		spoken("bob/a, turn 1", "mock reply 1"), spoken("eve/b, turn 1", "mock reply 1"),
		spoken("bob/a, turn 2", "> mock reply 1\nWrong.\n— fake.md:1, quoted by eve/b"), spoken("eve/b, turn 2", "mock reply 1"),
	), `> mock reply 1
— bob/a, turn 1; eve/b, turn 1

> “mock reply 1”
> Wrong.
> — fake.md:1, quoted by eve/b
— bob/a, turn 2

`+draftSignature)
}

func TestAFullPanelFitsTheDraft(t *testing.T) {
	padding := strings.Repeat("Some words on another subject entirely.\n\n", 150)
	var turns []inquirium.Material
	for i := range 16 {
		turns = append(turns, spoken(fmt.Sprintf("p%d/a, turn 1", i), fmt.Sprintf("Opening %d.\n\n%sFish drink.\n\n%sClosing.", i, padding, padding)))
	}
	got := say(t, "", inquirium.Draft, doFishDrink, turns...)
	for _, part := range []string{"Opening", "Fish drink.", "Closing.", "turn 1"} {
		if strings.Count(got, part) != len(turns) {
			t.Errorf("%q is there %d times", part, strings.Count(got, part))
		}
	}
	if n := utf8.RuneCountInString(got); n > inquirium.DefaultMaxChars || !strings.Contains(got, omission) {
		t.Errorf("the draft has %d characters, or hides its cuts", n)
	}
}

func TestEveryPassageIsWhereItIsCited(t *testing.T) {
	bits := []string{"\n", "\n", "\n\n", "word ", "Stop. ", "# ", "```\n", "- ", "\n//\n", "// Title\n", "\t", "---\n", "żó:", strings.Repeat("é", 700)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var content strings.Builder
		for range random.IntN(120) {
			content.WriteString(bits[random.IntN(len(bits))])
		}
		lines := strings.Split(content.String(), "\n")
		for _, name := range []string{"a.md", "a.go"} {
			for _, p := range newLexicon().split(name, content.String()) {
				at := strings.Index(strings.Join(lines[p.line-1:], "\n"), p.text)
				if at < 0 || at > len(lines[p.line-1]) || len(p.text) > maxPassage || !utf8.ValidString(p.text) {
					t.Fatalf("%s:%d is not %q in %q", name, p.line, p.text, content.String())
				}
			}
		}
	}
}

func TestNotesAsPeopleSaveThem(t *testing.T) {
	const note = "# Żółwie\n\nSea fish drink water, as the żółw does, in the café's tank.\n\nPike eat smaller fish.\n"
	forms := testkit.Saved(note)
	forms["CR"], forms["NFD"] = strings.ReplaceAll(note, "\n", "\r"), norm.NFD.String(note)
	forms["a NUL"] = note + "\n\x00\n"
	want := say(t, folder(t, map[string]string{"sea.md": note}), inquirium.Answer, doFishDrink)
	if !strings.Contains(want, "sea.md:3 (Żółwie)") {
		t.Fatalf("the clean note gave:\n%s", want)
	}
	for _, saved := range forms {
		expect(t, say(t, folder(t, map[string]string{"sea.md": saved}), inquirium.Answer, doFishDrink), want)
	}
}
