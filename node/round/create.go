package round

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/round/score"
)

// A Request starts a round. What it leaves out comes from the node's config.
type Request struct {
	Key          string            `json:"idempotency_key" minLength:"1" maxLength:"256" doc:"Any text. The same key and request give the same round."`
	Question     string            `json:"question,omitzero" doc:"For a review it is optional, and says what to look for."`
	Method       corpus.MethodName `json:"method,omitzero" maxLength:"32" doc:"panel, debate, vote or direct. Without it, choices make a vote, a round that is not driven is a debate, and a panel of one without a chair is direct."`
	Choices      []string          `json:"choices,omitzero" maxItems:"1024" doc:"Of a vote, lettered from A."`
	Quorum       int               `json:"quorum,omitzero" minimum:"1" doc:"With fewer answers, nothing is drafted. So many are waited for."`
	Topic        catalog.Term      `json:"topic,omitzero" pattern:"." doc:"Without it, the question's words pick one."`
	Panel        int               `json:"panel,omitzero" minimum:"1" doc:"At most this many panelists."`
	With         []string          `json:"with,omitzero" maxItems:"64" doc:"The panel by name: NODE/AGENT, NODE or AGENT. Naming it confirms it. A name that is repeated gets a seat each time."`
	MinPrice     int64             `json:"min_price,omitzero" minimum:"0"`
	MaxPrice     *int64            `json:"max_price,omitzero" minimum:"0" maximum:"1000000000000"`
	Prices       map[string]int64  `json:"prices,omitzero" maxProperties:"64" doc:"The most that some agents may ask, by NODE/AGENT, within max_price."`
	Chair        string            `json:"chair,omitzero" doc:"The local agent that drafts the answer."`
	Attachments  []Attachment      `json:"attachments,omitzero" doc:"Declared here, then uploaded to the round. A driven round sends nothing until all have come."`
	AllowSecrets []string          `json:"allow_secrets,omitzero" maxItems:"256" maxLength:"256" doc:"Files whose secrets may go to other members, as their reports name them, or \"question\"."`
	Repo         string            `json:"repo,omitzero" maxLength:"4096" doc:"The absolute path of a directory in a git repository, whose files the panel may read."`
	Review       *Reviewing        `json:"review,omitzero" doc:"Review a change in the repository around repo."`
	Fix          *Fixing           `json:"fix,omitzero" doc:"Have the panel make patches to the repository around repo. The question is the task."`
	Terminal     string            `json:"terminal,omitzero" maxLength:"64" doc:"One of this node's shared terminals, whose screen each call is shown."`
	Continue     string            `json:"continue,omitzero" doc:"A published round to follow up, with its answer and, unless others are given, its panel, prices and chair."`
	BidWindowMS  int64             `json:"bid_window_ms,omitzero" minimum:"1" maximum:"900000"`
	TimeoutMS    int64             `json:"timeout_ms,omitzero" minimum:"1" maximum:"43200000"`
	Transcript   bool              `json:"transcript,omitzero" doc:"Keep the turns' text. Providers are told."`
	Verbatim     bool              `json:"verbatim,omitzero" doc:"The same as the method direct."`
	Yes          bool              `json:"yes,omitzero" doc:"Confirm any panel and approve the draft beforehand."`
	Drive        bool              `json:"drive,omitzero" doc:"Let the node take the steps. Otherwise the caller takes each."`

	// Origin is set if an agent asks, and says whose words led it to.
	Origin *agent.Origin `json:"-"`
	// Confirm has the owner asked before another node gets anything, whoever is named.
	Confirm bool `json:"-"`
	// Place is where a program asks from. It implies Confirm, unless the owner has allowed that panel there.
	Place string `json:"-"`
	Quiet bool   `json:"-"`
	// Delegate is a participant in a team, and the whole panel.
	Delegate agent.Name `json:"-"`

	trial   bool
	chaired bool // even if the panel is one
	frozen  *frozen
}

// QuestionName, among a request's AllowSecrets, lets every secret in its question go.
const QuestionName = "question"

// An Attachment declares content for the panel.
type Attachment struct {
	Name   string             `json:"name" minLength:"1" maxLength:"256"`
	Digest attestation.Digest `json:"digest"`
	Size   int                `json:"size" minimum:"0"`
}

func correlation(key string) string { return string(attestation.DigestOf(key)) }

// IDFor returns the id of the round that a request with this key starts.
func (s *Requester) IDFor(key string) corpus.QueryID {
	return corpus.DeriveQueryID(s.self, correlation(key))
}

// Create makes the query and picks its candidates. It sends nothing.
func (s *Requester) Create(ctx context.Context, req Request) (corpus.QueryID, error) {
	id := s.IDFor(req.Key)
	if err := corpus.CheckText("question", req.Question); err != nil && req.Review == nil && req.Fix == nil {
		return id, err
	}
	digest, err := attestation.DigestJSON(req)
	if err != nil {
		return id, err
	}
	if req.Continue != "" {
		earlier, err := s.Find(req.Continue)
		if err != nil {
			return id, err
		}
		req.Continue = string(earlier)
	}
	// A failure is no matter for a repeated request, whose terminal or providers may have gone since.
	var r *corpus.Round
	var unplanned error
	if req.frozen, unplanned = s.freeze(ctx, &req); unplanned == nil {
		r, unplanned = s.plan(ctx, req)
	}
	return id, s.db.Update(func(tx *store.Tx) error {
		if earlier, found, err := rounds.Get(tx, id); err != nil || found {
			if found && earlier.Terms.Request != digest {
				return corpus.ErrConflict.Because("the idempotency key was used for another request").Then("use a new key")
			}
			return err
		}
		if unplanned != nil {
			return unplanned
		}
		r.Terms.Request = digest
		if err := errors.Join(rounds.Put(tx, id, r), indexRound(tx, Summary{}, r)); err != nil {
			return err
		}
		tx.OnCommit(func() {
			if r.Review != nil {
				defer s.memory.hold(id, s.self)()
				_ = s.memory.put(id, req.frozen.change) // or it is made again when it is needed
			}
			s.driveRound(id)
		})
		return openRounds.Put(tx, id, true)
	})
}

// plan makes a round without the write lock, since finding its candidates may
// read every offer.
func (s *Requester) plan(ctx context.Context, req Request) (r *corpus.Round, err error) {
	var terminal *corpus.Terminal
	if req.Terminal != "" {
		if terminal, err = s.terminal(req.Terminal); err != nil {
			return nil, err
		}
	}
	s.o.Federation.Directory.Refresh(ctx)
	if r, err = store.Read(s.db, func(tx *store.Tx) (*corpus.Round, error) { return s.newRound(tx, req) }); err != nil {
		return nil, err
	}
	r.Terms.Terminal = terminal
	return r, checkQuestion(r, r.Candidates)
}

// checkQuestion keeps a secret from other members, since a diff may be pasted into the question.
func checkQuestion(r *corpus.Round, readers []corpus.Candidate) error {
	if len(r.Outsiders(readers)) == 0 || slices.Contains(r.Terms.AllowSecrets, QuestionName) {
		return nil
	}
	return r.CheckSecrets([]attachment.Report{attachment.ExamineWords(QuestionName, r.Query.Asked())}, readers)
}

func (s *Requester) newRound(tx *store.Tx, req Request) (*corpus.Round, error) {
	defaults := s.o.Ask
	usualChair, err := s.o.Agents.DefaultChair(tx)
	if err != nil {
		return nil, err
	}
	r := &corpus.Round{
		Confirmed: !req.Confirm && req.Place == "" && (req.Yes || len(req.With) > 0 || req.Continue != "" && req.frozen == nil),
		Terms: corpus.Terms{
			Panel: cmp.Or(req.Panel, defaults.Panel), Chair: cmp.Or(req.Chair, defaults.Chair, string(usualChair.Agent)),
			BidWindow: cmp.Or(req.BidWindowMS, defaults.BidWindow.Milliseconds()), Manual: !req.Drive, Beforehand: req.Yes,
			Quorum: req.Quorum, Trial: req.trial, AllowSecrets: req.AllowSecrets, Place: req.Place, Quiet: req.Quiet, Prices: req.Prices,
		},
	}
	for _, a := range req.Attachments {
		r.Inputs = append(r.Inputs, corpus.Input{Kind: corpus.InputAttachment, Label: a.Name, Digest: a.Digest, Size: a.Size})
	}
	if err := corpus.CheckInputs(r.Inputs); err != nil {
		return nil, err
	}
	if o := req.Origin; o != nil {
		r.Terms.Behind, r.Terms.Unknown = o.Peers, !o.Known
	}
	if req.Continue != "" {
		if err := s.followUp(tx, r, &req); err != nil {
			return nil, err
		}
	}
	var code corpus.Code
	if req.frozen != nil {
		code = req.frozen.snapshot.Code
		req.frozen.addTo(r, req)
	}
	taxonomy, err := s.o.Federation.Catalog.Taxonomy(tx)
	if err != nil {
		return nil, err
	}
	problem := corpus.Problem{
		Correlation: correlation(req.Key), Federation: s.o.Federation.ID(), Text: req.Question, Code: code,
		Keywords: catalog.Keywords(req.Question), Taxonomy: taxonomy.Value.Digest,
		MinPrice: req.MinPrice, MaxPrice: *cmp.Or(req.MaxPrice, &defaults.MaxPrice),
		Timeout:    cmp.Or(time.Duration(req.TimeoutMS)*time.Millisecond, defaults.Timeout.Duration),
		Extensions: corpus.QueryExtensions{Transcript: req.Transcript || defaults.Transcripts, Continues: corpus.QueryID(req.Continue)},
	}
	// How many seats there are is known only from the candidates.
	if problem.Method, err = s.method(req, max(r.Terms.Panel, len(req.With))); err != nil {
		return nil, err
	}
	var speakers []corpus.Speaker
	if problem.Topic, speakers, err = s.finder.candidates(tx, req, &r.Terms, problem, taxonomy.Value); err != nil {
		return nil, err
	}
	if r.Terms.Named = len(req.With) > 0; r.Terms.Named {
		r.Terms.Panel = len(speakers)
	} else if req.Method == corpus.MethodDirect {
		r.Terms.Panel = cmp.Or(req.Panel, 1)
	}
	seats := min(r.Terms.Panel, len(speakers))
	if problem.Method, err = s.method(req, seats); err != nil {
		return nil, err
	}
	if problem.Method.Chaired() || req.Chair != "" {
		if err := s.o.Agents.Available(tx, agent.Name(r.Terms.Chair), ""); err != nil {
			return nil, refusal.From(refusal.Agent, err).About("chair")
		}
	}
	if req.Review != nil && req.Review.FailOn != "" {
		r.Terms.Quorum = cmp.Or(req.Quorum, seats/2+1)
	}
	switch {
	case problem.Method.Reviews() != (req.Review != nil):
		return nil, corpus.ErrMethod.Because("the method review is for a change in a repository, and the only one for that").About("method").Then("use `moot review`, without a method")
	case problem.Method.Fixes() != (req.Fix != nil):
		return nil, corpus.ErrMethod.Because("the method fix is for a task with tests, and the only one for that").About("method").Then("use `moot fix`, without a method")
	case problem.Method.Alone() && seats > 1:
		return nil, corpus.ErrMethod.Because("the method %s takes one panelist, not %d", problem.Method.Name, seats).About("method").Then("name one, or use another method")
	case req.Quorum > seats:
		return nil, corpus.ErrQuorum.Because("the quorum is %d, and the panel would have %d at most", req.Quorum, seats).About("quorum")
	case req.Terminal != "" && slices.ContainsFunc(speakers, func(sp corpus.Speaker) bool { return sp.Sample > 0 }):
		return nil, corpus.ErrLimit.Because("an agent that is shown a terminal has one seat").About("with").Then("name each agent once")
	}
	if r.Terms.Panel > corpus.MaxPanel {
		return nil, corpus.ErrLimit.Because("a panel has at most %d members: its room holds %d, with the requester and the chair",
			corpus.MaxPanel, corpus.MaxRoomMembers).About("panel").Then("ask for a smaller panel")
	}
	for _, speaker := range speakers {
		c := corpus.Candidate{Speaker: speaker, State: corpus.CandidateChosen}
		if c.Score, err = score.Of(tx, speaker); err != nil {
			return nil, err
		}
		r.Candidates = append(r.Candidates, c)
	}
	problem.Candidates = len(speakers)
	if r.Query, err = corpus.NewQuery(s.o.Identity, problem, s.o.Now()); err != nil {
		return nil, err
	}
	return r, errors.Join(s.noteLenders(tx, r, req), s.keepPassports(tx, r, s.self))
}

// method returns what a request asks for, or else the usual method for so many seats.
func (s *Requester) method(req Request, seats int) (corpus.Method, error) {
	usual := corpus.MethodName(s.o.Ask.Method)
	switch {
	case req.Review != nil:
		usual = corpus.MethodReview
	case req.Fix != nil:
		usual = corpus.MethodFix
	case len(req.Choices) > 0:
		usual = corpus.MethodVote
	case req.Verbatim, req.Drive && req.Chair == "" && !req.chaired && seats == 1:
		usual = corpus.MethodDirect
	case !req.Drive:
		usual = corpus.MethodDebate
	}
	return corpus.NewMethod(cmp.Or(req.Method, usual), req.Choices)
}

// followUp makes r a follow-up: it has the earlier answer and, unless the request
// names others, the earlier topic, the chair, and the panel at what it was paid.
func (s *Requester) followUp(tx *store.Tx, r *corpus.Round, req *Request) error {
	earlier, err := loadRound(tx, corpus.QueryID(req.Continue))
	if err != nil {
		return err
	}
	if earlier.Draft.Revision == 0 {
		return corpus.ErrOutOfOrder.Because("the round to continue has no answer").Then("continue one that `moot round list` shows as draft or satisfied")
	}
	r.AddText(corpus.InputEarlier, "the answer to: "+text.Line(earlier.Query.Text(), 200), earlier.Draft.Text)
	told := answerOrigin(earlier)
	r.Terms.Behind, r.Terms.Unknown = told.Peers, !told.Known
	req.Topic = cmp.Or(req.Topic, earlier.Query.Topic)
	if len(req.With) == 0 {
		highest, prices := s.o.Ask.MaxPrice, map[string]int64{}
		for _, seat := range earlier.Panel {
			prices[seat.Name()] = max(s.o.Ask.MaxPrice, seat.Bid.Value.Offer.Price)
			req.With, highest = append(req.With, seat.Name()), max(highest, prices[seat.Name()])
		}
		if req.MaxPrice == nil {
			req.MaxPrice, r.Terms.Prices = &highest, prices
		}
	}
	chair, chaired := earlier.DraftedBy(), earlier.Query.Method().Chaired() && earlier.Fix == nil
	if req.Chair != "" || !chaired && earlier.Draft.Revision == 1 {
		return nil
	}
	if err := s.o.Agents.Available(tx, agent.Name(chair), ""); errors.Is(err, agent.ErrUnknown) {
		return nil
	} else if err != nil { // it may have been chosen for what it keeps private
		return refusal.From(refusal.Agent, err).About("chair")
	}
	// The built-in chair would only quote a lone reply.
	r.Terms.Chair, req.chaired = chair, chaired && len(earlier.Panel) == 1 && agent.Name(chair) != agent.Chair
	return nil
}

// keepPassports adds a member's current passports to the round's evidence.
func (s *Requester) keepPassports(tx *store.Tx, r *corpus.Round, node attestation.NodeID) error {
	member, err := s.o.Federation.Directory.Member(tx, node)
	if err != nil {
		return err
	}
	r.KeepPassports(member.Passport)
	if node != s.self {
		r.KeepPassports(member.Provider)
	}
	return nil
}
