// Package corpus keeps the facts of a round and the rules between them: which
// problem, who bid, who was chosen, which answer stands.
//
// A Round is the requester's side and an Engagement one agent's side. Their
// methods are pure transitions. Each refuses to run out of order, changes
// nothing when repeated, and conflicts when repeated with other content.
// Package round stores the results and carries them between nodes.
package corpus

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/attachment"
)

// Limits of a round.
const (
	MaxQuestionChars   = 16384
	MaxTurnChars       = 16384
	MaxAnswerChars     = 65536
	MaxAttachmentBytes = attachment.MaxBytes
	MaxAttachments     = 64
	MaxRemarks         = 16
	MaxRoomMembers     = 16
	MaxPanel           = MaxRoomMembers - 2 // the requester and the chair have the other seats
	MaxCandidates      = 64
	MaxDuration        = 12 * time.Hour

	// Linger is how long after its deadline a round's room and the text in
	// memory last, so that a draft can still be revised.
	Linger = time.Hour
)

// Refusals of steps.
var (
	ErrOutOfOrder = refusal.New(refusal.Corpus, refusal.Conflict, "out-of-order",
		"an earlier step of the round is still to be taken", "see the round's state with `moot round show`")
	ErrConflict = refusal.New(refusal.Corpus, refusal.Conflict, "conflict",
		"this step was already taken with other content", "repeat it unchanged, or start another round")
	ErrClosed = refusal.New(refusal.Corpus, refusal.Conflict, "round-closed",
		"the round is over", "start another with `moot ask`")
	ErrUnknown = refusal.New(refusal.Corpus, refusal.NotFound, "not-found",
		"there is no such round", "run `moot round list`")
	ErrBinding = refusal.New(refusal.Corpus, refusal.Denied, "wrong-binding",
		"the record belongs to another round, room or participant", "send the record that was made for this step")
	ErrLimit = refusal.New(refusal.Corpus, refusal.TooLarge, "over-limit",
		"the input is past a limit of a round", "send less")
)

func early(step, first string) error {
	return ErrOutOfOrder.Because("it is too early to %s", step).Then("first %s", first)
}

// A State is how far a round has come.
type State string

// The states, in order. The last three are final.
const (
	StateBidding      State = "bidding"
	StateSelecting    State = "selecting"
	StateConfirming   State = "confirming" // the requester has yet to confirm who gets the attachments or the screen
	StateDeliberating State = "deliberating"
	StateStalled      State = "stalled" // the chair failed, and there is no draft to decide on; the turns are kept
	StateDraft        State = "draft"
	StatePublished    State = "published"
	StateSettled      State = "settled"
	StateSatisfied    State = "satisfied"
	StateCancelled    State = "cancelled"
	StateFailed       State = "failed"
)

// Final reports whether a round in this state is closed.
func (s State) Final() bool { return s == StateSatisfied || s == StateCancelled || s == StateFailed }

// Terms are the requester's choices that the query does not carry.
type Terms struct {
	Request    attestation.Digest `json:"request"` // of the request that started the round
	Panel      int                `json:"panel"`
	Chair      string             `json:"chair"`
	BidWindow  int64              `json:"bid_window_ms"`
	Manual     bool               `json:"manual,omitzero"`     // the caller takes each step, not the daemon
	Beforehand bool               `json:"beforehand,omitzero"` // the draft is approved unseen
	Quorum     int                `json:"quorum,omitzero"`     // with fewer answers, nothing is drafted
	Named      bool               `json:"named,omitzero"`      // the candidates are the panel, in their order
	Trial      bool               `json:"trial,omitzero"`      // it only measures the panel, and is neither listed nor published
	Terminal   *Terminal          `json:"terminal,omitzero"`
	Snapshot   *Snapshot          `json:"snapshot,omitzero"`
	// Behind are the nodes whose words led to the question or are in the earlier
	// answer. With Unknown, there may be more.
	Behind  []attestation.NodeID `json:"behind,omitzero"`
	Unknown bool                 `json:"unknown,omitzero"`
	// PassedOver are the requester's agents that can write, and were not named.
	PassedOver []Speaker `json:"passed_over,omitzero"`
	// Credited is the agent whose score a review's findings move, where another sits for it.
	Credited Speaker `json:"credited,omitzero"`
	// Lent has the requester's agents whose models are other members', with the offers that they run on.
	Lent map[string]Speaker `json:"lent,omitempty"`
	// Prices are the most that some agents may ask, by name, within the query's limit.
	Prices map[string]int64 `json:"prices,omitempty"`
	// Place is where a program asked from. The owner's word on its panel holds for later rounds from there.
	Place string `json:"place,omitzero"`
	// Quiet is for a draft that a program reads. It is not put in the inbox, and lapses with its room.
	Quiet bool `json:"quiet,omitzero"`
	// AllowSecrets names the files whose secrets may go to other members.
	AllowSecrets []string `json:"allow_secrets,omitzero"`
}

// An InputKind says what a speaker is being shown.
type InputKind string

// The kinds of input.
const (
	InputAttachment InputKind = "attachment"
	InputEarlier    InputKind = "earlier-answer"
	InputRemark     InputKind = "remark"
	InputTurn       InputKind = "turn"
	InputChange     InputKind = "change"   // under review
	InputDisputes   InputKind = "disputes" // findings to check
	InputBrief      InputKind = "brief"    // of a fix
)

// An Input refers to content that is fetched by its digest.
type Input struct {
	Kind   InputKind          `json:"kind" enum:"attachment,earlier-answer,remark,turn,change,disputes,brief"`
	Label  string             `json:"label" minLength:"1" maxLength:"256"`
	Digest attestation.Digest `json:"digest"`
	Size   int                `json:"size" minimum:"0" maximum:"16777216"`
}

// A Round is everything durable that the requester knows of one query.
type Round struct {
	Query Query `json:"query"`
	Terms Terms `json:"terms"`

	// Inputs are the attachments, a change, an earlier answer and the requester's
	// remarks. Texts holds the last two, and a review's disputes; the rest is never stored.
	Inputs []Input                       `json:"inputs"`
	Texts  map[attestation.Digest]string `json:"texts"`
	// Attachments says what each became, once it has been uploaded.
	Attachments []attachment.Report `json:"attachments,omitzero"`

	// Passports are those that were current when each record was signed.
	Passports []attestation.Signed[attestation.Passport] `json:"passports"`

	Candidates []Candidate `json:"candidates"`
	BidsClosed time.Time   `json:"bids_closed,omitzero"`
	Confirming bool        `json:"confirming,omitzero"`
	Confirmed  bool        `json:"confirmed,omitzero"`
	Selected   time.Time   `json:"selected,omitzero"`
	Panel      []Seat      `json:"panel"`

	Policy    RoomPolicy `json:"policy,omitzero"`
	Activated bool       `json:"activated,omitzero"`
	Granted   bool       `json:"granted,omitzero"` // the terminal
	Turns     []Turn     `json:"turns"`
	Reads     []Read     `json:"reads,omitzero"` // of the snapshot

	Review     *Review                    `json:"review,omitzero"`
	Fix        *Fix                       `json:"fix,omitzero"`
	Comparison Comparison                 `json:"comparison,omitzero"`
	Chairing   Chairing                   `json:"chairing,omitzero"`
	Draft      Draft                      `json:"draft,omitzero"`
	Answer     attestation.Signed[Answer] `json:"answer,omitzero"`
	Settled    time.Time                  `json:"settled,omitzero"`
	Satisfied  bool                       `json:"satisfied,omitzero"`
	Cancelled  bool                       `json:"cancelled,omitzero"`
	Failure    *refusal.Refusal           `json:"failure,omitzero"`
}

// State derives the round's state from its facts.
func (r *Round) State() State {
	switch {
	case r.Satisfied:
		return StateSatisfied
	case r.Cancelled:
		return StateCancelled
	case r.Failure != nil:
		return StateFailed
	case !r.Settled.IsZero():
		return StateSettled
	case !r.Answer.IsZero():
		return StatePublished
	case r.Chairing.Failure != nil && (r.Draft.Revision == 0 || r.Terms.Beforehand):
		return StateStalled
	case r.DraftIsCurrent(), r.Chairing.Failure != nil: // a revision that fails leaves the earlier draft standing
		return StateDraft
	case !r.Selected.IsZero():
		return StateDeliberating
	case r.Confirming:
		return StateConfirming
	case !r.BidsClosed.IsZero():
		return StateSelecting
	}
	return StateBidding
}

// Closed reports whether the round has reached a final state.
func (r *Round) Closed() bool { return r.State().Final() }

// changeable refuses once the round is closed or its answer stands.
func (r *Round) changeable() error {
	if r.Closed() || !r.Answer.IsZero() {
		return ErrClosed.Because("the round is already %s", r.State())
	}
	return nil
}

// Expires is when the round's room ends and its text leaves memory.
func (q Query) Expires() time.Time { return q.Deadline.Add(Linger) }

// InputsOf returns the round's inputs of one kind.
func (r *Round) InputsOf(kind InputKind) []Input {
	return slices.DeleteFunc(slices.Clone(r.Inputs), func(in Input) bool { return in.Kind != kind })
}

// AddText stores an earlier answer or a remark as an input.
func (r *Round) AddText(kind InputKind, label, text string) {
	r.Inputs = append(r.Inputs, r.keep(kind, label, text))
}

func (r *Round) keep(kind InputKind, label, text string) Input {
	digest := attestation.DigestOf(text)
	if r.Texts == nil {
		r.Texts = map[attestation.Digest]string{}
	}
	r.Texts[digest] = text
	return Input{kind, label, digest, len(text)}
}

// KeepPassports remembers passports for the answer's evidence.
func (r *Round) KeepPassports(passports ...attestation.Signed[attestation.Passport]) {
	for _, passport := range passports {
		same := func(kept attestation.Signed[attestation.Passport]) bool {
			// A renewal keeps the id.
			return kept.Value.ID == passport.Value.ID && kept.Value.Scope.Serial == passport.Value.Scope.Serial
		}
		if !passport.IsZero() && !slices.ContainsFunc(r.Passports, same) {
			r.Passports = append(r.Passports, passport)
		}
	}
}

// Cancel ends a round that has no answer yet.
func (r *Round) Cancel() error {
	if r.Cancelled {
		return nil
	}
	if err := r.changeable(); err != nil {
		return err
	}
	r.Cancelled = true
	return nil
}

// Fail ends a round that cannot go on.
func (r *Round) Fail(cause *refusal.Refusal) {
	if !r.Closed() {
		r.Failure = cause
	}
}

// Satisfy closes a settled round. Nothing else does: silence never closes one.
func (r *Round) Satisfy() error {
	switch {
	case r.Satisfied:
		return nil
	case r.Closed():
		return r.changeable()
	case r.Settled.IsZero():
		return early("mark the round satisfied", "settle it")
	}
	r.Satisfied = true
	return nil
}
