package agent

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"moot/attestation"
	"moot/internal/home"
	"moot/node/inquirium"
)

// An Asking is a harness's request to use a tool, with the call that it came from.
type Asking struct {
	Agent       Name
	Participant attestation.ParticipantID
	Binding     BindingID // empty outside a round
	Origin      Origin
	Mode        inquirium.ApprovalMode
	Folder      string // the one that the owner granted
	Request     inquirium.Request
	Permission  inquirium.Permission
}

// A Permit decides an Asking. It returns when ctx ends, and the zero Verdict denies.
type Permit func(ctx context.Context, asking Asking) inquirium.Verdict

// modes are ordered from most careful to least.
var modes = []inquirium.ApprovalMode{inquirium.Manual, inquirium.AutoReview, inquirium.FullAccess}

func granted(t inquirium.Tools) bool { return t.Folder != "" || len(t.Allow) > 0 || t.Approval != "" }

// checkTools refuses a grant that is unsafe or cannot work, and returns it in
// the form to store. A relative folder was typed in dir.
func checkTools(t inquirium.Tools, dir, keys string) (inquirium.Tools, error) {
	if !granted(t) {
		return t, nil
	}
	if t.Approval = cmp.Or(t.Approval, inquirium.Manual); !slices.Contains(modes, t.Approval) {
		return t, ErrTools.Because("there is no approval mode %.32q", t.Approval).Then("pass --approval with one of %v", modes)
	}
	if t.Folder == "" {
		return t, ErrTools.Because("tools need a folder to work in").Then("add --folder DIR")
	}
	if !filepath.IsAbs(t.Folder) {
		t.Folder = filepath.Join(dir, t.Folder)
	}
	if !filepath.IsAbs(t.Folder) {
		return t, ErrTools.Because("the folder %q is not an absolute path", t.Folder)
	}
	// Links are resolved once, so that pointing one elsewhere moves no grant.
	folder, err := filepath.EvalSymlinks(t.Folder)
	if info, statErr := os.Stat(folder); err != nil || statErr != nil || !info.IsDir() {
		return t, ErrTools.Because("there is no folder %q", t.Folder)
	}
	if keys, err = filepath.EvalSymlinks(keys); err != nil {
		return t, err
	}
	if home.Inside(keys, folder) || home.Inside(folder, keys) {
		return t, ErrTools.Because("the folder %q overlaps the node's home, which holds its keys", t.Folder)
	}
	t.Folder = folder
	return t, nil
}

func toolsWithin(child, parent inquirium.Tools) bool {
	_, more := beyond(child.Allow, parent.Allow)
	return !granted(child) || granted(parent) && !more && home.Inside(child.Folder, parent.Folder) &&
		slices.Index(modes, child.Approval) <= slices.Index(modes, parent.Approval)
}

func withoutTools(c inquirium.Config) inquirium.Config {
	c.Tools = inquirium.Tools{}
	return c
}
