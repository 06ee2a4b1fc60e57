package round

import (
	"context"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/permit/approval"
	"moot/node/room"
)

// A Summary is a round in a list.
type Summary struct {
	Query    corpus.QueryID `json:"query"`
	State    corpus.State   `json:"state"`
	Question string         `json:"question"`
	Topic    catalog.Term   `json:"topic"`
	Created  time.Time      `json:"created"`
}

// A View is a round as its requester sees it. Names, reasons and texts come
// from peers and models: make them inert before showing them.
type View struct {
	Summary
	Method   corpus.MethodName  `json:"method"`
	Choices  []string           `json:"choices,omitzero" doc:"Of a vote, lettered from A."`
	Phases   []corpus.Phase     `json:"phases"`
	Phase    corpus.PhaseName   `json:"phase,omitzero" doc:"That the panel is in."`
	Chair    string             `json:"chair"`
	Terminal *corpus.Terminal   `json:"terminal,omitzero"`
	Room     attestation.RoomID `json:"room,omitzero"`
	Epoch    uint64             `json:"epoch,omitzero"`
	Relay    string             `json:"relay,omitzero"`

	ChairQuotes bool     `json:"chair_quotes,omitzero" doc:"The chair has no model. It quotes the turns, and cannot follow a remark."`
	Remarks     []Remark `json:"remarks,omitzero"`

	Transcript bool `json:"transcript,omitzero" doc:"The turns' text is kept."`

	Attachments []attachment.Report `json:"attachments" doc:"What each became, once it is uploaded."`

	Snapshot *corpus.Snapshot `json:"snapshot,omitzero" doc:"Of the repository that the panel may read."`
	Reads    []corpus.Read    `json:"reads" doc:"Every use of a tool on it."`
	Review   *ReviewView      `json:"review,omitzero"`
	Fix      *FixView         `json:"fix,omitzero"`

	Bids    []BidView      `json:"bids"`
	Panel   []PanelistView `json:"panel"`
	Skipped []Skipped      `json:"skipped"`
	Turns   []TurnView     `json:"turns"`
	Writing []Writing      `json:"writing,omitzero" doc:"Turns and a draft that are being written. The topic round-live announces their changes."`

	Result

	Answer    string             `json:"answer" doc:"The text of the draft, or of the published answer."`
	Digest    attestation.Digest `json:"digest,omitzero" doc:"Of answer. Accepting and publishing name it."`
	Revision  int                `json:"revision,omitzero"`
	Shown     bool               `json:"shown,omitzero"`
	Accepted  bool               `json:"accepted,omitzero"`
	Published bool               `json:"published,omitzero"`

	Unsupplied []attestation.Digest `json:"unsupplied,omitzero" doc:"Attachments to upload."`
	Confirm    []string             `json:"confirm,omitzero" doc:"Who would get the attachments, the repository and the screen."`
	Shared     string               `json:"shared,omitzero" doc:"With confirm: what they would get, in words."`
	Inbox      approval.ID          `json:"inbox,omitzero" doc:"The inbox item that the round waits on."`
	Failure    *refusal.Refusal     `json:"failure,omitzero" doc:"Why the round failed or stalled."`
	Unrevised  *refusal.Refusal     `json:"unrevised,omitzero" doc:"Why the chair made no revision, so that the earlier draft stands."`

	Origin agent.Origin `json:"-"` // of its answer and its reasons
}

// A Remark is what the requester added to the question.
type Remark struct {
	Text    string `json:"text"`
	Drafted bool   `json:"drafted,omitzero" doc:"The draft was written after it."`
}

// A Result says how far a panel agreed, and what it took.
type Result struct {
	corpus.Count
	Comparison *Comparison  `json:"comparison,omitzero" doc:"By the chair, if it kept to the form."`
	Calls      int          `json:"calls" doc:"To panelists and the chair."`
	Spent      corpus.Spent `json:"spent"`
	ChairSpent corpus.Spent `json:"chair_spent"`
}

// A Comparison is what the chair found among the answers.
type Comparison struct {
	Agreed         []string `json:"agreed"`
	Contradictions []string `json:"contradictions"`
	Gaps           []string `json:"gaps"`
}

func resultOf(r *corpus.Round) Result {
	result := Result{Count: r.Count(), Calls: r.Spent().Calls, Spent: r.Spent(), ChairSpent: r.ChairSpent()}
	if found := r.Comparison; found.Stated {
		c := &Comparison{}
		for _, point := range found.Agreed {
			c.Agreed = append(c.Agreed, r.WithNames(point))
		}
		for _, contradiction := range found.Contradictions {
			c.Contradictions = append(c.Contradictions, r.WithNames(contradiction.Point))
		}
		for _, point := range found.Gaps {
			c.Gaps = append(c.Gaps, r.WithNames(point))
		}
		result.Comparison = c
	}
	return result
}

// A BidView is one candidate.
type BidView struct {
	Provider string                `json:"provider"`
	Agent    string                `json:"agent"`
	Name     string                `json:"name" doc:"NODE/AGENT, and from an agent's second seat on its number, as in bo/gpu#2."`
	Own      bool                  `json:"own,omitzero" doc:"The agent is this node's."`
	State    corpus.CandidateState `json:"state"`
	Bid      corpus.BidID          `json:"bid_id,omitzero"`
	Price    int64                 `json:"price"`
	Code     refusal.Code          `json:"code,omitzero"`
	Reason   string                `json:"reason,omitzero"`
}

// A PanelistView is one seat.
type PanelistView struct {
	Provider    string                    `json:"provider"`
	Agent       string                    `json:"agent"`
	Name        string                    `json:"name" doc:"As in its bid."`
	Alias       string                    `json:"alias,omitzero" doc:"What the models call it."`
	Spent       corpus.Spent              `json:"spent"`
	Turns       int                       `json:"turns"`
	Outcome     corpus.Outcome            `json:"outcome"`
	Reason      string                    `json:"reason,omitzero"`
	Away        bool                      `json:"away,omitzero" doc:"It owes a turn and cannot be reached. It keeps its seat until that is due."`
	Price       int64                     `json:"price"`
	Participant attestation.ParticipantID `json:"participant"`
	Invite      corpus.InviteID           `json:"invite_id,omitzero"`
	Ready       bool                      `json:"ready"`
	Assignment  corpus.AssignmentID       `json:"assignment_id,omitzero"`
	Role        corpus.Role               `json:"role,omitzero"`
	RoleStatus  corpus.ProposalStatus     `json:"role_status,omitzero"`
	Settlement  corpus.DealState          `json:"settlement,omitzero"`
}

// Skipped is a candidate that is not on the panel.
type Skipped struct {
	Provider string `json:"provider"`
	Agent    string `json:"agent"`
	Reason   string `json:"reason"`
}

// A TurnView is a turn that was called for.
type TurnView struct {
	Turn          int                   `json:"turn"`
	Speaker       string                `json:"speaker"`
	Phase         corpus.PhaseName      `json:"phase"`
	Choice        corpus.Letter         `json:"choice,omitzero" doc:"In a vote, unless it abstained."`
	Overlay       corpus.OverlayID      `json:"overlay_id"`
	OverlayStatus corpus.ProposalStatus `json:"overlay_status"`
	Digest        attestation.Digest    `json:"digest,omitzero" doc:"Set once the turn has come."`
	Text          string                `json:"text,omitzero" doc:"Until the round closes, unless it keeps a transcript."`
	Standing      Standing              `json:"standing" enum:"working,in-review,away,missed,here,fetching,gone,not-kept"`
	Due           time.Time             `json:"due,omitzero" doc:"Of a turn in review: when it lapses."`
}

// A Standing says where a turn's text is.
type Standing string

// The standings of a turn that has not come, then of one that has.
const (
	TurnWorking  Standing = "working"
	TurnInReview Standing = "in-review" // written; its agent's owner has yet to approve it
	TurnAway     Standing = "away"      // its node cannot be reached
	TurnMissed   Standing = "missed"

	TurnHere     Standing = "here"
	TurnFetching Standing = "fetching" // from the panel, after a restart
	TurnGone     Standing = "gone"     // from memory, by a restart or with time
	TurnNotKept  Standing = "not-kept" // the round has closed without a transcript
)

func summary(r *corpus.Round) Summary {
	return Summary{r.Query.ID, r.State(), r.Query.Text(), r.Query.Topic, r.Query.Created}
}

// View returns a round.
func (s *Requester) View(id corpus.QueryID) (View, error) {
	return store.Read(s.db, func(tx *store.Tx) (View, error) {
		r, err := loadRound(tx, id)
		if err != nil {
			return View{}, err
		}
		projection, err := s.roomOf(tx, r)
		if err != nil {
			return View{}, err
		}
		v := s.view(r, projection)
		chair, _ := s.o.Agents.Get(tx, agent.Name(r.Terms.Chair)) // one that is gone fails when it is called
		v.ChairQuotes = chair.Profile.Name != "" && s.quotes(chair.Profile)
		if v.Review, err = reviewView(tx, r); err == nil {
			v.Fix, err = fixView(tx, r)
		}
		return v, err
	})
}

func (s *Requester) view(r *corpus.Round, projection room.Projection) View {
	v := View{
		Summary: summary(r), Chair: r.Terms.Chair, Terminal: r.Terms.Terminal, Room: r.Policy.Room, Epoch: projection.Epoch, Relay: string(projection.Relay),
		Answer: r.Draft.Text, Digest: r.Draft.Digest, Revision: r.Draft.Revision, Shown: r.Draft.Shown,
		Accepted: r.Draft.Accepted != 0, Published: !r.Answer.IsZero(), Failure: r.Failure, Transcript: r.Query.Extensions.Transcript,
		Snapshot: r.Terms.Snapshot, Reads: r.Reads, Attachments: r.Attachments, Origin: viewOrigin(r), Result: resultOf(r), Writing: s.writings(r),
	}
	if v.Published {
		v.Chair = r.DraftedBy()
	}
	method := r.Query.Method()
	v.Method, v.Choices, v.Phases = method.Name, method.Choices, method.Phases
	if phase, _, ok := r.Upcoming(s.o.Now()); ok && v.State == corpus.StateDeliberating {
		v.Phase = phase.Name
	}
	switch v.State {
	case corpus.StateStalled:
		v.Failure = r.Chairing.Failure
	case corpus.StateConfirming:
		v.Confirm, v.Shared = proposedPanel(r), r.Confidential()
	case corpus.StateDraft:
		v.Unrevised = r.Chairing.Failure
	}
	for i, remark := range r.InputsOf(corpus.InputRemark) {
		v.Remarks = append(v.Remarks, Remark{r.Texts[remark.Digest], i < r.Draft.Remarks})
	}
	if !r.Closed() && r.Draft.Revision == 0 {
		v.Unsupplied = s.unsupplied(r)
	}
	if item := s.question(r); item.Kind != "" {
		v.Inbox = approval.IDOf(item.Kind, item.Subject)
	}
	for _, sp := range r.Terms.PassedOver {
		v.Skipped = append(v.Skipped, Skipped{sp.Provider, sp.Agent, "it can edit or run things, so it takes part only when named: --with " + sp.Agent + " or --chair " + sp.Agent})
	}
	for _, c := range r.Candidates {
		v.Bids = append(v.Bids, BidView{c.Provider, c.Agent, c.Label(), c.Node == s.self, c.State, c.Bid.Value.ID, c.Bid.Value.Offer.Price, c.Code, c.Reason})
		if c.Reason != "" {
			v.Skipped = append(v.Skipped, Skipped{c.Provider, c.Agent, c.Reason + s.limitBehind(r, c.Node, c.Agent, c.Bid.Value.Extensions.Cause)})
		}
	}
	for i := range r.Panel {
		seat := &r.Panel[i]
		p := PanelistView{
			Provider: seat.Provider, Agent: seat.Agent, Name: seat.Label(), Spent: r.SpentBy(seat), Turns: r.Spoken(seat), Outcome: r.Outcome(seat),
			Price: seat.Bid.Value.Offer.Price, Participant: seat.Participant, Invite: seat.Invite.Value.ID,
			Ready: isReady(projection, seat.Participant), Settlement: seat.Deal.State(),
			Assignment: seat.Assignment.ID, Role: seat.Assignment.Role, RoleStatus: seat.Assignment.Status,
		}
		p.Away = s.away(r, seat)
		if r.Policy.Room != "" && method.Chaired() {
			p.Alias = r.Alias(seat.Participant)
		}
		if seat.Out != nil {
			p.Reason = seat.Out.Reason + s.limitBehind(r, seat.Node, seat.Agent, seat.Out.Code)
		}
		v.Panel = append(v.Panel, p)
	}
	for _, turn := range r.Turns {
		v.Turns = append(v.Turns, s.turnView(r, turn))
	}
	return v
}

func (s *Requester) away(r *corpus.Round, seat *corpus.Seat) bool {
	return !r.Closed() && r.Awaited(seat) && s.link.Peer(seat.Node).Absent && s.online()
}

func (s *Requester) turnView(r *corpus.Round, turn corpus.Turn) TurnView {
	seat, seeking := r.Seat(turn.Speaker()), s.memory.seeking(r.Query.ID) // first, or a turn that just came would look gone
	text, held := s.held(r, turn.Digest.Value.Content)
	v := TurnView{
		Turn: turn.Overlay.Turn, Speaker: seat.Label(), Phase: turn.Phase, Choice: turn.Choice(), Overlay: turn.Overlay.ID,
		OverlayStatus: turn.Overlay.Status, Digest: turn.Digest.Value.Content, Text: string(text), Standing: TurnWorking,
	}
	switch spoken := turn.Spoken(); {
	case held:
		v.Standing = TurnHere
	case spoken && r.Closed():
		v.Standing = TurnNotKept
	case spoken && seeking:
		v.Standing = TurnFetching
	case spoken:
		v.Standing = TurnGone
	case seat.Out != nil || r.Closed():
		v.Standing = TurnMissed
	case s.away(r, seat):
		v.Standing = TurnAway
	case turn.InReview:
		v.Standing, v.Due = TurnInReview, turn.Overlay.Expires
	}
	return v
}

// limitBehind says which limit stopped an agent of this node. The round's facts,
// which peers get, have only the reason.
func (s *Requester) limitBehind(r *corpus.Round, node attestation.NodeID, name string, cause refusal.Code) string {
	advice := s.o.Agents.AdviceOn(agent.Name(name), cause, r.Query.Created, r.Query.Deadline.Add(attestation.Skew))
	if node != s.self || advice == "" {
		return ""
	}
	return ": " + advice
}

// Topics returns what the broker announces when a round changes.
func Topics(id corpus.QueryID) []wake.Topic { return []wake.Topic{rounds.Row(id), memoryTopic(id)} }

// Ask starts a driven round, or finds the one that the same request started,
// and shows each change of it until it closes or ctx ends. The turns' text
// stays in memory until the last view has been shown.
func (s *Requester) Ask(ctx context.Context, req Request, show func(View) error) error {
	req.Drive = true
	defer s.memory.hold(s.IDFor(req.Key), s.self)()
	id, err := s.Create(ctx, req)
	if err != nil {
		return err
	}
	return s.db.Hub.Until(ctx, func() (bool, error) {
		v, err := s.View(id)
		if err != nil {
			return false, err
		}
		if err := show(v); err != nil || !v.State.Final() {
			return false, err
		}
		return true, s.db.Update(func(tx *store.Tx) error { return s.o.Inbox.MarkRead(tx, approval.Reading{Place: approval.Place(id)}) })
	}, append(Topics(id), liveTopic(id))...)
}
