package cli_test

import (
	"strings"
	"testing"
)

func TestTabOffersWhatTheNodeHas(t *testing.T) {
	t.Parallel()
	const noFiles = ":4\n" // cobra's last line
	u := members(t, "ana")[0]
	u.write("notes/tea.md", "Tea steeps for four minutes.\n")
	u.must("agent", "add", "docs", "--runtime", "notes", "--notes", "notes")
	u.must("room", "create", "design")
	query := get[struct {
		Query string `json:"query"`
	}](u, "query", "ask", "How long does tea steep?").Query
	item, _, _ := strings.Cut(u.must("inbox").Stdout, " ")

	for line, want := range map[string]string{
		"agent show d":     "docs\n" + noFiles,
		"agent show x":     noFiles,
		"agent add ":       noFiles,
		"room say ":        "design\n" + noFiles,
		"room say design ": noFiles,
		"round publish ":   strings.TrimPrefix(query, "query:")[:10] + "\n" + noFiles,
		"approve ":         item + "\n" + noFiles,
		"verify ":          ":0\n",
	} {
		if got := u.must(strings.Split("__complete "+line, " ")...).Stdout; got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
	if got := newcomer(t).must("__complete", "agent", "show", "").Stdout; got != noFiles {
		t.Errorf("without a node: got %q", got)
	}
}

func TestHelpOnAMistypedCommand(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	contains(t, u.must("help", "agent", "add").Stdout, "--runtime")
	if result := u.Run(t, "help", "agent", "lst"); result.Code != 2 || !strings.Contains(result.Stderr, "did you mean `list`?") {
		t.Errorf("%+v", result)
	}
}
