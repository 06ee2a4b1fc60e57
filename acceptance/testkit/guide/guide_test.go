package guide

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

func fenced(page string) string { return strings.ReplaceAll(page, "~~~", "```") }

func TestParse(t *testing.T) {
	steps, err := parse(fenced("# Title\r\n~~~toml\n# no heading\n~~~\n~~~sh on=a,b\n# why\none \\\n  --flag\n\ntwo\n~~~\n## Next\n~~~sh on=a\nthree\n~~~\n"))
	testkit.Must(t, err)
	want := []Step{
		{"Title", 7, "a", "one \\\n--flag"}, {"Title", 10, "a", "two"},
		{"Title", 7, "b", "one \\\n--flag"}, {"Title", 10, "b", "two"},
		{"Next", 14, "a", "three"},
	}
	if !slices.Equal(steps, want) {
		t.Fatalf("got %+v, want %+v", steps, want)
	}
	for page, words := range map[string]string{
		"\n~~~sh\none\n~~~": "line 2: the block does not say", "~~~sh on=a\none": "does not end", "prose": "no commands",
	} {
		if _, err := parse(fenced(page)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", page, err, words)
		}
	}
}

func TestOnePartOfAPage(t *testing.T) {
	page := fenced("## Before\n~~~sh\none\n~~~\n## Part\r\n### Within\n~~~sh on=a\ntwo\n~~~\n## After\n~~~sh on=a\nthree\n~~~\n")
	steps, err := parse(under("Part", page))
	if want := []Step{{"Within", 8, "a", "two"}}; err != nil || !slices.Equal(steps, want) {
		t.Fatalf("got %+v, %v, want %+v", steps, err, want)
	}
	if _, err := parse(under("Missing", page)); err == nil {
		t.Error("a part that is not there has steps")
	}
}

func TestPastedTextStaysText(t *testing.T) {
	const value = "it's $HOME #1"
	output, err := exec.Command("sh", "-c", Step{Command: "echo URL MY_URL"}.Fill(map[string]string{"URL": value})).Output()
	if err != nil || string(output) != value+" MY_URL\n" {
		t.Fatalf("got %q, %v", output, err)
	}
}
