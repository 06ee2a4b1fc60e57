package tui

import (
	"errors"
	"maps"
	"os"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/home"
)

func mustRecall(t *testing.T, h home.Home) (*memory, remembered) {
	t.Helper()
	m, r, err := recall(h)
	testkit.Must(t, err)
	return m, r
}

func TestWorkspacesKeepEachOthersDrafts(t *testing.T) {
	h := home.Home(t.TempDir())
	first, one := mustRecall(t, h)
	second, two := mustRecall(t, h)
	one.Drafts["a/parent"], one.Arrangement.Layout = draft{Text: "one"}, stacked
	two.Drafts["b/parent"] = draft{Text: "two"}
	testkit.Must(t, errors.Join(first.save(2, one), second.save(1, two), first.save(1, blank())))
	want := map[draftID]draft{"a/parent": {Text: "one"}, "b/parent": {Text: "two"}}
	if _, got := mustRecall(t, h); !maps.Equal(got.Drafts, want) || got.Arrangement.Layout != stacked {
		t.Errorf("remembered %+v", got)
	}
}

func TestAnEditedMemory(t *testing.T) {
	h := home.Home(t.TempDir())
	path := h.Path(memoryFile)
	testkit.Must(t, os.WriteFile(path, []byte("\ufeff"+`{"arrangement":{"layout":"round","left_right":900},"drafts":null}`+"\r\n"), 0o600))
	if _, got := mustRecall(t, h); got.Arrangement != (arrangement{sideBySide, maxRatio, evenRatio}) || got.Drafts == nil {
		t.Errorf("remembered %+v", got)
	}
	testkit.Must(t, os.WriteFile(path, []byte(`{"drafts":"precious`), 0o600))
	_, got, err := recall(h)
	if kept, _ := os.ReadFile(path + ".damaged"); !errors.Is(err, errMemory) || got.Arrangement != defaultArrangement || len(kept) == 0 {
		t.Errorf("remembered %+v, %v, and kept %q", got, err, kept)
	}
}
