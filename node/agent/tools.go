package agent

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/node/inquirium"
)

// An Asking is an agent's request to take an action, with the work that it came from.
type Asking struct {
	Agent       Name
	Participant attestation.ParticipantID
	Binding     BindingID // empty outside a round
	Origin      Origin
	Mode        inquirium.ApprovalMode
	Folder      string // the one that the owner granted, or the agent's copy of it
	Work        *Work  // of a turn
	Request     inquirium.Request
	Permission  inquirium.Permission
}

// A Permit decides an Asking. It returns when ctx ends, and the zero Verdict denies.
type Permit func(ctx context.Context, asking Asking) inquirium.Verdict

func granted(t inquirium.Tools) bool {
	return t.Folder != "" || len(t.Allow)+len(t.Read) > 0 || t.Approval != "" || t.Unconfined
}

// checkTools refuses a grant that is unsafe or cannot work, and returns it in
// the form to store. A relative folder was typed in dir.
func checkTools(t inquirium.Tools, dir string, h home.Home) (inquirium.Tools, error) {
	if !granted(t) {
		return t, nil
	}
	if t.Approval = cmp.Or(t.Approval, inquirium.Manual); !slices.Contains(inquirium.ApprovalModes, t.Approval) {
		return t, ErrTools.Because("there is no approval mode %.32q", t.Approval).Then("pass --approval with one of %v", inquirium.ApprovalModes)
	}
	if t.Folder == "" {
		return t, ErrTools.Because("tools need a folder to work in").Then("add --folder DIR")
	}
	t = anchored(t, dir)
	folders, err := sandbox.Policy{Home: h, Write: []string{t.Folder}, Read: t.Read}.Resolved()
	if err != nil {
		return t, ErrTools.Because("%s", refusal.From(refusal.Agent, err).Message)
	}
	t.Folder, t.Read = folders.Write[0], folders.Read
	return t, nil
}

// anchored returns a grant whose relative folders were typed in dir, with whole paths.
func anchored(t inquirium.Tools, dir string) inquirium.Tools {
	folders := append([]string{t.Folder}, t.Read...)
	for i, folder := range folders {
		if folder != "" && !filepath.IsAbs(folder) {
			folders[i] = filepath.Join(dir, folder)
		}
	}
	t.Folder, t.Read = folders[0], append([]string(nil), folders[1:]...)
	return t
}

func toolsWithin(child, parent inquirium.Tools) bool {
	_, more := beyond(child.Allow, parent.Allow)
	_, readsMore := beyond(child.Read, parent.Read)
	wider := more || !parent.Unconfined && (child.Unconfined || readsMore)
	return !granted(child) || granted(parent) && !wider && home.Inside(child.Folder, parent.Folder) &&
		slices.Index(inquirium.ApprovalModes, child.Approval) <= slices.Index(inquirium.ApprovalModes, parent.Approval)
}

func withoutTools(c inquirium.Config) inquirium.Config {
	c.Tools = inquirium.Tools{}
	return c
}
