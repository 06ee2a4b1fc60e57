package corpus

import (
	"cmp"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
)

// Refusals around the draft.
var (
	ErrNoTurns = refusal.New(refusal.Corpus, refusal.Conflict, "no-turns",
		"no panelist gave a turn", "ask the providers to check their agents with `moot agent test NAME`, then ask again")
	ErrQuorum = refusal.New(refusal.Corpus, refusal.Conflict, "no-quorum",
		"fewer panelists answered than the quorum", "ask again, with a lower --quorum or other panelists")
	ErrNoChoice = refusal.New(refusal.Corpus, refusal.Conflict, "no-choice",
		"no panelist made a clear choice", "reword the choices, or ask without them")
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
	Spent    Spent            `json:"spent,omitzero"`   // by all calls
}

// A Draft is the chair's text. It is inert until the requester publishes it.
type Draft struct {
	Revision int                `json:"revision"`
	Text     string             `json:"text"`
	Digest   attestation.Digest `json:"digest"`
	Remarks  int                `json:"remarks"` // how many the chair had been given
	Shown    bool               `json:"shown,omitzero"`
	// Chair is who chaired when it was written, if the round has had another since.
	Chair string `json:"chair,omitzero"`
	// Accepted is the room's high-water mark when the draft was accepted.
	Accepted uint64 `json:"accepted,omitzero"`
}

// DraftIsCurrent reports whether there is a draft that takes in every remark.
func (r *Round) DraftIsCurrent() bool {
	return r.Draft.Revision > 0 && r.Draft.Remarks == len(r.InputsOf(InputRemark))
}

// DraftedBy names the chair under which the draft was written.
func (r *Round) DraftedBy() string { return cmp.Or(r.Draft.Chair, r.Terms.Chair) }

// Remark adds the requester's words. Later turns see them, and the chair revises its draft, unless
// another is named for that. Saying the last remark again to the same chair only retries one that failed.
func (r *Round) Remark(label, text, chair string) error {
	if err := r.changeable(); err != nil {
		return err
	}
	if err := CheckText("remark", text); err != nil {
		return err
	}
	if r.Query.Method().Votes() {
		return ErrMethod.Because("a vote is counted, so nobody could take a remark in").Then("ask again, or follow up with `moot ask --continue`")
	}
	if r.Review != nil {
		return ErrMethod.Because("a review's list is made by rule, so nobody could take a remark in").Then("review again with --focus, or follow up with `moot ask --continue`")
	}
	if r.Fix != nil {
		return ErrMethod.Because("a patch is chosen by the tests, so nobody could take a remark in").Then("run `moot fix` again, with more in its task")
	}
	replaced := chair != "" && chair != r.Terms.Chair
	if replaced {
		if err := r.replaceChair(chair); err != nil {
			return err
		}
	}
	remarks := r.InputsOf(InputRemark)
	if len(remarks) == 0 || r.Texts[remarks[len(remarks)-1].Digest] != text || replaced && r.DraftIsCurrent() {
		if len(remarks) == MaxRemarks {
			return ErrLimit.Because("a round takes at most %d remarks", MaxRemarks).About("text").Then("publish, then follow up with `moot ask --continue`")
		}
		r.AddText(InputRemark, label, text)
	}
	r.Chairing.Failure = nil
	return nil
}

func (r *Round) replaceChair(chair string) error {
	switch state := r.State(); {
	case state != StateDraft && state != StateStalled:
		return early("change the chair", "wait for the draft")
	case r.Terms.Terminal != nil:
		return ErrConflict.Because("the terminal was granted to the chair %s, so the round keeps it", r.Terms.Chair).
			About("chair").Then("ask again with the other chair")
	}
	r.Draft.Chair, r.Terms.Chair = r.DraftedBy(), chair
	return nil
}

// BeginDraft starts on the next draft. Drafting says how.
func (r *Round) BeginDraft() error {
	if err := r.changeable(); err != nil {
		return err
	}
	if r.Selected.IsZero() {
		return early("draft", "select a panel")
	}
	if seat := find(r.Panel, func(s *Seat) bool { return r.Awaited(s) && !r.Spare(s) }); seat != nil {
		return early("draft", "wait for the turn of "+seat.Name())
	}
	if r.OwesTests() {
		return early("draft", "wait for the tests")
	}
	for seat := find(r.Panel, r.Awaited); seat != nil; seat = find(r.Panel, r.Awaited) {
		r.Drop(seat, Absence{Outcome: OutcomeSpare, Reason: "the vote was decided without it"})
	}
	if err := r.enoughSaid(); err != nil {
		return err
	}
	r.Chairing = Chairing{Attempts: r.Chairing.Attempts + 1, Remarks: len(r.InputsOf(InputRemark)), Spent: r.Chairing.Spent}
	return nil
}

func (r *Round) enoughSaid() error {
	var why string
	var causes []refusal.Code
	for _, seat := range r.Panel {
		if r.Spoken(&seat) == 0 {
			why, causes = why+"; "+seat.Label()+" "+seat.Out.String(), append(causes, seat.Out.Code)
		}
	}
	switch speakers := r.Speakers(); {
	case speakers == 0 && r.Fix != nil && slices.ContainsFunc(r.Fix.Patches, func(p Patch) bool { return p.ID != "" }):
		return ErrNoTurns.Because("no panelist finished%s", why).Then("`moot patch list` shows how far they came, with the tests' results")
	case speakers == 0:
		why, none := ErrNoTurns.Message+why, ErrNoTurns
		if tooLarge := inquirium.ContextTooLarge.Refusal(); slices.Contains(causes, tooLarge.Code) {
			none = none.Then("ask a shorter question, or agents that can take more")
		}
		return r.blame(causes, why, none.Because("%s", why))
	case speakers < r.Terms.Quorum:
		return ErrQuorum.Because("the quorum is %d, and only %d answered%s", r.Terms.Quorum, speakers, why)
	case r.Query.Method().Votes() && r.Count().Choice == "":
		return ErrNoChoice
	}
	return nil
}

// Drafting is how the next draft comes about. One of its fields is set.
type Drafting struct {
	Text     string // it is this
	Turn     Input  // it is this turn's text
	Chair    Phase  // the chair writes it
	Findings bool   // it is a review's list
}

// Drafting says how the draft that BeginDraft has started comes about.
func (r *Round) Drafting() Drafting {
	m := r.Query.Method()
	redraft := Phase{Who: Chair, Task: inquirium.Draft}
	for _, p := range m.Phases {
		redraft.Reads = append(redraft.Reads, p.Name)
	}
	unread := func(by []Input) bool {
		return slices.ContainsFunc(r.InputsOf(InputRemark), func(remark Input) bool { return !slices.Contains(by, remark) })
	}
	switch chairs := slices.DeleteFunc(slices.Clone(m.Phases), func(p Phase) bool { return p.Who != Chair }); {
	case m.Votes():
		return Drafting{Text: m.Tally(r.chosen())}
	case m.Reviews():
		return Drafting{Findings: true}
	case m.Fixes():
		return Drafting{Chair: chairs[0]}
	case r.Draft.Revision > 0, m.Alone() && unread(r.Turns[0].Inputs), m.Chaired() && r.Speakers() == 1:
		return Drafting{Chair: redraft}
	case m.Alone():
		return Drafting{Turn: Input{InputTurn, "the turn", r.Turns[0].Digest.Value.Content, r.Turns[0].Size}}
	case r.Comparison.Draft == "":
		return Drafting{Chair: chairs[0]}
	case r.Comparison.Remarks == r.Chairing.Remarks && !slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Spoken() && t.Phase != PhaseAnswer }):
		return Drafting{Text: r.Comparison.Draft}
	default:
		return Drafting{Chair: chairs[len(chairs)-1]}
	}
}

// EndDraft records the text that BeginDraft started on.
func (r *Round) EndDraft(text string) error {
	if err := r.changeable(); err != nil {
		return err
	}
	r.Draft = Draft{Revision: r.Draft.Revision + 1, Text: text, Digest: attestation.DigestOf(text), Remarks: r.Chairing.Remarks}
	r.Comparison.Draft = ""
	return nil
}

// Judged is EndDraft for a review whose findings have been checked.
func (r *Round) Judged(findings []finding.Finding) error {
	r.Review.Findings, r.Review.Disputes = findings, nil
	for _, turn := range r.Turns { // they repeat the findings
		for _, input := range turn.Inputs {
			if input.Kind == InputDisputes {
				delete(r.Texts, input.Digest)
			}
		}
	}
	return r.EndDraft(r.reviewed().Text())
}

// Compared is EndDraft for a chair that has compared the answers. Its draft is held
// back if there is a contradiction to argue, unless the caller takes the steps.
func (r *Round) Compared(c Comparison, draft string) error {
	if r.Comparison = c; r.Terms.Manual || !slices.ContainsFunc(c.Contradictions, Contradiction.argued) {
		return r.EndDraft(draft)
	}
	r.Comparison.Draft, r.Comparison.Attempt, r.Comparison.Remarks = draft, r.Chairing.Attempts, r.Chairing.Remarks
	return r.changeable()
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
		Extensions: AnswerExtensions{Approval: approval, Count: r.Count(), Review: r.reviewed(), Fix: r.fixed()},
	}
	if len(r.Panel) == 1 {
		answer.Bid = r.Panel[0].Bid.Value.ID
	}
	ext := &answer.Extensions
	// A chair that failed to revise a lone panelist's reply has no part in it.
	verbatim := r.Query.Method().Alone() && r.Draft.Revision == 1 && r.Draft.Digest == r.Turns[0].Digest.Value.Content
	if r.Query.Method().Chaired() && r.Fix == nil || r.Chairing.Spent.Calls > 0 && !verbatim {
		ext.Chair = requester + "/" + r.DraftedBy()
	}
	if r.Comparison.Stated {
		ext.Contradictions = new(len(r.Comparison.Contradictions))
	}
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
	remarks := 0
	inputs := slices.DeleteFunc(slices.Clone(r.Inputs), func(in Input) bool { // but for remarks that came after the draft
		if in.Kind == InputRemark {
			remarks++
		}
		return in.Kind == InputRemark && remarks > r.Draft.Remarks
	})
	for _, turn := range r.Turns {
		inputs = append(inputs, turn.Inputs...)
	}
	for _, input := range inputs {
		if input.Kind != InputTurn && !slices.Contains(ext.Inputs, input.Digest) {
			ext.Inputs = append(ext.Inputs, input.Digest)
		}
	}
	var err error
	r.Answer, err = attestation.Sign(key, answer)
	return err
}
