package permit

import (
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestOnlyAReadWithinTheFolderCanBeAllowedForATurn(t *testing.T) {
	folder, outside := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Mkdir(filepath.Join(folder, "src"), 0o700))
	testkit.Must(t, os.Symlink(outside, filepath.Join(folder, "link")))
	for path, want := range map[string]bool{
		"": true, "src": true, folder + "/src": true, outside: false, "link": false, "link/../src": false, "~": false, "missing": false,
	} {
		a := Action{Asking: agent.Asking{Folder: folder, Work: new(agent.Work), Permission: inquirium.Permission{Reads: []string{"src", path}}}}
		if a.onlyReads() != want {
			t.Errorf("%q: want %t", path, want)
		}
	}
}

func TestAnEditIsShownAsADiffThatItsTextCannotForge(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(folder+"/c", []byte("lost\n"), 0o600))
	a := Action{Asking: agent.Asking{Folder: folder, Permission: inquirium.Permission{Action: "{}", Edits: []inquirium.Edit{
		{Path: "c", Whole: true}, {Path: folder + "/a", Old: "same\nold", New: "same\nFile: b", Everywhere: true}, {Path: "/etc/x\n@@", New: "all\n", Whole: true},
	}}}}
	if want := "File: c\n@@\n-lost\nFile: a, wherever these lines stand\n@@\n same\n-old\n+File: b\nFile: /etc/x\\n@@, in place of anything that it holds\n@@\n+all"; a.shown() != want {
		t.Errorf("shown as\n%s", a.shown())
	}
}
