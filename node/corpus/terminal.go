package corpus

import (
	"cmp"
	"strings"

	"moot/internal/text"
)

// A Terminal is the publication of a requester's terminal that a round shows.
// It is fixed when the round is made, so that a terminal which has been shared
// anew under the same name is not one that the requester confirmed.
type Terminal struct {
	Name       string `json:"name" minLength:"1" maxLength:"64"`
	Interface  string `json:"interface" minLength:"1" maxLength:"512"`
	Generation string `json:"generation" minLength:"1" maxLength:"512"`
	Impact     string `json:"impact" enum:"research,experimental,test,production,critical"`
}

// Filenames lists the attachments among inputs, on one line.
func Filenames(inputs []Input) string {
	var names []string
	for _, in := range inputs {
		if in.Kind == InputAttachment {
			names = append(names, cmp.Or(text.Line(in.Label, 256), "file"))
		}
	}
	return strings.Join(names, ", ")
}

// Confidential names what only a confirmed panel may get, or is empty.
func (r *Round) Confidential() string {
	var parts []string
	if names := Filenames(r.Inputs); names != "" {
		parts = append(parts, "the attached "+names)
	}
	if s := r.Terms.Snapshot; s != nil {
		parts = append(parts, "the files of the repository "+s.Name())
	}
	if r.Terms.Terminal != nil {
		parts = append(parts, "the screen of terminal "+r.Terms.Terminal.Name)
	}
	return strings.Join(parts, " and ")
}

// OwesGrants reports whether the round has a terminal that it has yet to grant.
func (r *Round) OwesGrants() bool { return r.Terms.Terminal != nil && !r.Granted }

// GrantTerminal records that the round gives its grants. It does so only once,
// so one that the owner has revoked stays revoked.
func (r *Round) GrantTerminal() error {
	if err := r.changeable(); err != nil {
		return err
	}
	if len(r.Panel) == 0 || r.Panel[0].Invite.IsZero() {
		return early("grant the terminal", "invite the panel")
	}
	r.Granted = true
	return nil
}
