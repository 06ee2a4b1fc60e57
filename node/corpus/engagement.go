package corpus

import (
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"moot/attestation"
)

// An Engagement is everything durable that a provider knows of one agent's
// part in one round, from its bid on.
type Engagement struct {
	Speaker
	Query     Query                   `json:"query"`
	Requester string                  `json:"requester"` // the asking node's name
	Bid       attestation.Signed[Bid] `json:"bid"`
	Review    bool                    `json:"review,omitzero"` // the owner approves each turn
	Manual    bool                    `json:"manual,omitzero"` // the owner's script takes each step

	Invite     attestation.Signed[Invite]  `json:"invite,omitzero"`
	Panel      []attestation.ParticipantID `json:"panel"`
	Terminal   *Terminal                   `json:"terminal,omitzero"`
	Joined     bool                        `json:"joined,omitzero"`
	Ready      bool                        `json:"ready,omitzero"`
	Assignment Assignment                  `json:"assignment,omitzero"`
	Duties     []Duty                      `json:"duties"`
	Out        *Absence                    `json:"out,omitzero"`
	Ended      bool                        `json:"ended,omitzero"`
	Deal       Deal                        `json:"deal,omitzero"`
}

// A Duty is a call for a turn, and how far the turn has come. Its text is
// never here: only in memory, under Content.
type Duty struct {
	Call
	Content  attestation.Digest             `json:"content,omitzero"`
	Choice   Letter                         `json:"choice,omitzero"` // in a vote
	Spent    Spent                          `json:"spent,omitzero"`
	Saw      []attestation.Digest           `json:"saw"`
	Effect   string                         `json:"effect,omitzero"`   // the agent's inert proposal to speak
	Approved bool                           `json:"approved,omitzero"` // by the owner, where the offer asks for review
	Digest   attestation.Signed[TurnDigest] `json:"digest,omitzero"`   // signed once the host admits it
	Done     bool                           `json:"done,omitzero"`     // acknowledged, or excused
	Excuse   *Absence                       `json:"excuse,omitzero"`
}

// Room returns the room that the agent was invited to.
func (e *Engagement) Room() attestation.RoomID { return e.Invite.Value.Room }

// Claim returns what an ended engagement comes down to: enough for the ledger,
// and for a settlement, which may come at any time. The question is not in it.
func (e *Engagement) Claim() *Engagement {
	q := e.Query
	q.Question, q.Keywords, q.Extensions = attestation.Signed[Question]{}, nil, QueryExtensions{}
	return &Engagement{Speaker: e.Speaker, Query: q, Requester: e.Requester, Bid: e.Bid, Out: e.Out, Ended: true, Deal: e.Deal}
}

// Active refuses once the agent has no further part in the round.
func (e *Engagement) Active() error {
	if e.Ended || e.Out != nil {
		return ErrClosed.Because("%s has no further part in this round", e.Agent).Then("wait for the next query")
	}
	return nil
}

// Invited checks and records an invite from the requester.
func (e *Engagement) Invited(signed attestation.Signed[Invite], panel []attestation.ParticipantID, now time.Time) error {
	if err := VerifyInvite(signed); err != nil {
		return err
	}
	invite := signed.Value
	if !e.Invite.IsZero() {
		if e.Invite.Value.ID != invite.ID {
			return ErrConflict.Because("the agent already has another invite to this round")
		}
		return nil
	}
	offList := func(p attestation.ParticipantID) bool { return !slices.Contains(invite.Access, p.Subject()) }
	switch {
	case e.Bid.Value.Decision == BidDecline:
		return ErrOutOfOrder.Because("the agent declined this query").Then("invite only those who bid")
	case invite.Query != e.Query.ID || invite.Inviter != e.Query.Node || invite.Room.Authority() != e.Query.Requester:
		return ErrBinding.Because("the invite is not from the query's requester")
	case invite.Recipient != e.Node || invite.Subject.Ref() != string(e.Participant):
		return ErrBinding.Because("the invite is for another node or agent")
	case !slices.Contains(panel, e.Participant) || slices.ContainsFunc(panel, offList):
		return ErrBinding.Because("the panel does not match the invite's access list")
	case invite.Policy.Version != 1:
		return ErrBinding.Because("the room's policy gives the chair controls that this node does not honour")
	case !slices.Contains(invite.Grants, attestation.GrantSpeak):
		return ErrBinding.Because("the invite does not let the agent speak")
	}
	if err := attestation.CheckLifetime("invite", invite.Issued, earlier(invite.Expires, e.Query.Deadline), now); err != nil {
		return err
	}
	// The attestation shows who seated the agent. It may have lapsed on the way,
	// and joining fetches a fresh one.
	if err := attestation.CheckMembership(invite.Attestation, invite.Room, e.Node, invite.Issued); err != nil {
		return err
	}
	e.Invite, e.Panel = signed, panel
	return nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// CanBeReady refuses to declare the agent ready before it has joined.
func (e *Engagement) CanBeReady() error {
	if !e.Joined {
		return early("be ready", "join the room")
	}
	return e.Active()
}

// RoleProposed checks and records the requester's proposal.
func (e *Engagement) RoleProposed(a Assignment, now time.Time) error {
	if e.Assignment.ID != "" && e.Assignment.ID != a.ID {
		return ErrConflict.Because("the agent already has another role")
	}
	return e.takeUp(a, now)
}

func (e *Engagement) takeUp(a Assignment, now time.Time) error {
	id, err := a.DeriveID()
	switch {
	case err != nil:
		return err
	case e.Invite.IsZero():
		return early("propose a role", "invite the agent")
	case id != a.ID || a.Status != Proposed || a.Room != e.Room():
		return ErrBinding.Because("that is no proposal of a role in this room")
	case e.Assignment.ID == id:
		return nil
	}
	if err := attestation.CheckLifetime("role assignment", a.Proposed, a.Expires, now); err != nil {
		return err
	}
	e.Assignment = a
	return nil
}

func status(accept bool) ProposalStatus {
	if accept {
		return Accepted
	}
	return Declined
}

// decidable reports whether a proposal is still open, and refuses the opposite
// of a decision already made.
func (e *Engagement) decidable(what string, current ProposalStatus, accept bool) (bool, error) {
	switch current {
	case status(accept):
		return false, nil
	case Proposed:
		return e.Active() == nil, e.Active()
	}
	return false, ErrConflict.Because("the %s was already %s", what, current)
}

// DecideRole accepts or declines the proposed role. byPolicy tells the node's
// standing policy from a decision of its owner's.
func (e *Engagement) DecideRole(accept, byPolicy bool, now time.Time) error {
	a := &e.Assignment
	if open, err := e.decidable("role", a.Status, accept); !open {
		return err
	}
	a.Status, a.Revision, a.DecidedBy, a.Decided, a.Mode = status(accept), 2, string(e.Participant), now, "local-participant"
	if byPolicy {
		a.Mode = "local-policy"
	}
	return nil
}

// Called checks and records the requester's call for a turn, and the role that
// comes with it, if one does. A panelist gives at most one turn in each phase.
func (e *Engagement) Called(call Call, role *Assignment, now time.Time) error {
	o := call.Overlay
	id, err := o.DeriveID()
	if err != nil || e.Duty(id) != nil {
		return err
	}
	if _, err := e.Query.Method().PanelPhase(call.Phase); err != nil {
		return err
	}
	if role != nil {
		if err := e.takeUp(*role, now); err != nil {
			return err
		}
	}
	switch {
	case role == nil && e.Assignment.Status != Accepted:
		return early("propose an overlay", "have a role accepted")
	case id != o.ID || o.Status != Proposed || o.Room != e.Room() || o.Assignment != e.Assignment.ID || o.Role != e.Assignment.Role:
		return ErrBinding.Because("that is no proposal of an overlay for the agent's role")
	case find(e.Duties, func(d *Duty) bool { return d.Phase == call.Phase || d.Overlay.Turn == o.Turn }) != nil:
		return ErrConflict.Because("the agent was already called for this phase or turn")
	}
	if err := CheckInputs(call.Inputs); err != nil {
		return err
	}
	if err := attestation.CheckLifetime("overlay", o.Proposed, earlier(o.Expires, e.Query.Deadline), now); err != nil {
		return err
	}
	e.Duties = append(e.Duties, Duty{Call: call})
	return nil
}

// CheckInputs refuses inputs that are larger than their kinds allow.
func CheckInputs(inputs []Input) error {
	attached, count := 0, 0
	for _, in := range inputs {
		if in.Kind == InputAttachment || in.Kind == InputChange {
			attached, count = attached+in.Size, count+1
		} else if in.Size > MaxAnswerChars*utf8.UTFMax {
			return ErrLimit.Because("an input is larger than any turn or answer")
		}
	}
	if attached > MaxAttachmentBytes || count > MaxAttachments {
		return ErrLimit.Because("a round takes at most %d attachments, %d MiB in all", MaxAttachments, MaxAttachmentBytes>>20)
	}
	return nil
}

// Duty returns the duty with that overlay, or nil.
func (e *Engagement) Duty(overlay OverlayID) *Duty {
	return find(e.Duties, func(d *Duty) bool { return d.Overlay.ID == overlay })
}

// maxRenderedChars is the format's limit on a rendered overlay.
const maxRenderedChars = 10240

// Fits reports whether the overlay is short enough once it is quoted.
func (o Overlay) Fits() bool { return utf8.RuneCountInString(o.Render()) <= maxRenderedChars }

// DecideOverlay accepts or declines a duty's overlay.
func (e *Engagement) DecideOverlay(duty *Duty, accept bool, now time.Time) error {
	o := &duty.Overlay
	if open, err := e.decidable("overlay", o.Status, accept); !open {
		return err
	}
	if accept {
		if e.Assignment.Status != Accepted || e.Assignment.ID != o.Assignment {
			return early("accept the overlay", "accept its role")
		}
		if !o.Fits() {
			return ErrLimit.Because("the overlay is too long once it is quoted").Then("decline it")
		}
		o.Rendered = o.Render()
	}
	o.Status, o.Revision, o.DecidedBy, o.Decided, o.Policy = status(accept), 2, string(e.Participant), now, "prompt-policy:moot-host.v1"
	return nil
}

// Guidance returns the text for the model, after checking that it is still
// the rendering of what was proposed and accepted.
func (d *Duty) Guidance() (string, error) {
	if id, err := d.Overlay.DeriveID(); err != nil || id != d.Overlay.ID || d.Overlay.Rendered != d.Overlay.Render() {
		return "", ErrInconsistent.Because("the overlay has changed since it was accepted")
	}
	return d.Overlay.Rendered, nil
}

// Sign signs the digest of a turn that the host has admitted.
func (e *Engagement) Sign(key *attestation.Key, duty *Duty, now time.Time) (err error) {
	duty.Digest, err = attestation.Sign(key, TurnDigest{
		Version: 1, Query: e.Query.ID, Question: attestation.DigestOf(e.Query.Text()), Room: e.Room(), Panel: e.Panel,
		Participant: e.Participant, Turn: duty.Overlay.Turn, Content: duty.Content, Saw: duty.Saw, Signed: now, Signer: e.Node,
		Ballot: e.Query.Method().Ballot(duty.Choice),
	})
	return err
}

// Speech returns the message that carries a signed turn. It is the same each time.
func (d *Duty) Speech(text string) (Speech, error) {
	o := d.Overlay
	turn := TurnProposal{
		Version: 1, Query: o.Query, Room: o.Room, Participant: o.Participant, Assignment: o.Assignment, Turn: o.Turn,
		Kind: TurnContribution, Type: "text/plain", Content: text, Digest: d.Content, Class: o.Class,
		Proposed: d.Digest.Value.Signed, Expires: o.Expires, Key: fmt.Sprintf("turn:%d", o.Turn),
	}
	var err error
	turn.ID, err = turn.DeriveID()
	return Speech{turn, d.Digest, o, d.Spent}, err
}
