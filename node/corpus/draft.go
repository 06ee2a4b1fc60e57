package corpus

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/inquirium"
)

// Refusals around the draft.
var (
	ErrNoTurns = refusal.New(refusal.Corpus, refusal.Conflict, "no-turns",
		"no panelist gave a turn", "ask the providers to check their agents with `moot agent test NAME`, then ask again")
	ErrStaleDraft = refusal.New(refusal.Corpus, refusal.Conflict, "stale-draft",
		"the draft is not the text that was shown", "read the current one with `moot round show`, then publish again")
	ErrRoomMoved = refusal.New(refusal.Corpus, refusal.Conflict, "room-changed",
		"the room has changed since the draft was accepted", "accept the draft again, then publish")
)

// Chairing is the chair's work toward the next draft.
type Chairing struct {
	Attempts int              `json:"attempts"`         // calls begun, so that each has its own step
	Remarks  int              `json:"remarks"`          // how many the latest call was given
	Failure  *refusal.Refusal `json:"failure,omitzero"` // of the latest call
}

// A Draft is the chair's text. It is inert until the requester publishes it.
type Draft struct {
	Revision int                `json:"revision"`
	Text     string             `json:"text"`
	Digest   attestation.Digest `json:"digest"`
	Remarks  int                `json:"remarks"` // how many the chair had been given
	Shown    bool               `json:"shown,omitzero"`
	// Accepted is the room's high-water mark when the draft was accepted.
	Accepted uint64 `json:"accepted,omitzero"`
}

// DraftIsCurrent reports whether there is a draft that takes in every remark.
func (r *Round) DraftIsCurrent() bool {
	return r.Draft.Revision > 0 && r.Draft.Remarks == len(r.InputsOf(InputRemark))
}

// Remark adds the requester's words. Later turns see them, and the chair
// revises its draft. Saying the last remark again only retries a failed chair.
func (r *Round) Remark(label, text string) error {
	if err := r.changeable(); err != nil {
		return err
	}
	if err := CheckText("remark", text); err != nil {
		return err
	}
	remarks := r.InputsOf(InputRemark)
	if len(remarks) == 0 || r.Texts[remarks[len(remarks)-1].Digest] != text {
		if len(remarks) == MaxRemarks {
			return ErrLimit.Because("a round takes at most %d remarks", MaxRemarks).Then("publish, then follow up with `moot ask --continue`")
		}
		r.AddText(InputRemark, label, text)
	}
	r.Chairing.Failure = nil
	return nil
}

// BeginDraft starts a call to the chair.
func (r *Round) BeginDraft() error {
	if err := r.changeable(); err != nil {
		return err
	}
	if r.Selected.IsZero() {
		return early("draft", "select a panel")
	}
	if seat := find(r.Panel, r.Awaited); seat != nil {
		return early("draft", "wait for the turn of "+seat.Name())
	}
	if r.Speakers() == 0 {
		why, none := "no panelist gave a turn", ErrNoTurns
		var causes []refusal.Code
		for _, seat := range r.Panel {
			why, causes = why+"; "+seat.Name()+" "+seat.Out.String(), append(causes, seat.Out.Code)
		}
		if tooLarge := inquirium.ContextTooLarge.Refusal(); slices.Contains(causes, tooLarge.Code) {
			none = none.Then("ask a shorter question, or agents that can take more")
		}
		return r.blame(causes, why, none.Because("%s", why))
	}
	r.Chairing = Chairing{Attempts: r.Chairing.Attempts + 1, Remarks: len(r.InputsOf(InputRemark))}
	return nil
}

// EndDraft records the text of the call that BeginDraft started.
func (r *Round) EndDraft(text string) error {
	if err := r.changeable(); err != nil {
		return err
	}
	r.Draft = Draft{Revision: r.Draft.Revision + 1, Text: text, Digest: attestation.DigestOf(text), Remarks: r.Chairing.Remarks}
	return nil
}

func (r *Round) isDraft(step string, digest attestation.Digest) error {
	switch {
	case r.Draft.Revision == 0:
		return early(step, "wait for the chair's draft")
	case digest != r.Draft.Digest:
		return ErrStaleDraft
	}
	return nil
}

// MarkShown records that the requester was shown this draft.
func (r *Round) MarkShown(digest attestation.Digest) error {
	if err := r.isDraft("show the draft", digest); err != nil {
		return err
	}
	r.Draft.Shown = true
	return nil
}

// Accept takes the draft as the candidate answer. It publishes nothing.
func (r *Round) Accept(digest attestation.Digest, highWater uint64) error {
	if err := r.isDraft("accept a draft", digest); err != nil || !r.Answer.IsZero() {
		return err
	}
	if err := r.changeable(); err != nil {
		return err
	}
	r.Draft.Accepted = highWater
	return nil
}

// CanPublish checks that exactly this text may become the answer. seatsChanged
// numbers the room's last fact about its members: a change of relay, which may
// come at any time, voids no acceptance.
func (r *Round) CanPublish(digest attestation.Digest, seatsChanged uint64) error {
	if err := r.isDraft("publish", digest); err != nil || !r.Answer.IsZero() {
		return err
	}
	switch {
	case r.Closed():
		return r.changeable()
	case r.Draft.Accepted == 0:
		return early("publish", "accept the draft")
	case r.Draft.Accepted < seatsChanged:
		return ErrRoomMoved
	case r.Speakers() < r.Policy.Quorum:
		return ErrNoTurns
	}
	return nil
}

// Evidence returns the bids and turn digests that the answer rests on, and the
// passports of those who signed them.
func (r *Round) Evidence() (bids []attestation.Signed[Bid], turns []attestation.Signed[TurnDigest], passports []attestation.Signed[attestation.Passport]) {
	for _, seat := range r.Panel {
		bids = append(bids, seat.Bid)
	}
	for _, turn := range r.Turns {
		if turn.Spoken() {
			turns = append(turns, turn.Digest)
		}
	}
	passports = slices.DeleteFunc(slices.Clone(r.Passports), func(p attestation.Signed[attestation.Passport]) bool {
		return p.Value.Node != r.Query.Node && find(r.Panel, func(s *Seat) bool { return s.Node == p.Value.Node }) == nil
	})
	return bids, turns, passports
}

// Publish signs the draft, which CanPublish has passed, over the evidence refs.
func (r *Round) Publish(key *attestation.Key, requester string, refs []string, approval Approval, now time.Time) error {
	answer := Answer{
		Version: 1, ID: NewAnswerID(), Query: r.Query.ID, Correlation: r.Query.Correlation, Node: r.Query.Node,
		Revision: 1, Room: r.Policy.Room, HighWater: r.Draft.Accepted, Created: now,
		Text: r.Draft.Text, Digest: r.Draft.Digest, Policy: r.Query.Taxonomy, Class: ClassCommunity, Evidence: refs,
		Extensions: AnswerExtensions{Approval: approval, Chair: requester + "/" + r.Terms.Chair},
	}
	if len(r.Panel) == 1 {
		answer.Bid = r.Panel[0].Bid.Value.ID
	}
	ext := &answer.Extensions
	for i := range r.Panel {
		seat := &r.Panel[i]
		ext.Panel = append(ext.Panel, Panelist{seat.Provider, seat.Agent, seat.Node, seat.Participant, string(r.Outcome(seat))})
		if r.Spoken(seat) > 0 {
			answer.Weights = append(answer.Weights, Weight{string(seat.Participant), 1 / float64(r.Speakers())})
		}
	}
	for _, turn := range r.Turns {
		if !turn.Spoken() { // so its panelist was dropped, or no draft would have begun
			ext.Missing = append(ext.Missing, MissingTurn{turn.Overlay.Turn, turn.Speaker(), r.Seat(turn.Speaker()).Out.String()})
		}
	}
	for _, input := range r.Inputs {
		if !slices.Contains(ext.Inputs, input.Digest) {
			ext.Inputs = append(ext.Inputs, input.Digest)
		}
	}
	var err error
	r.Answer, err = attestation.Sign(key, answer)
	return err
}
