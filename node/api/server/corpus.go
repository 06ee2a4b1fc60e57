package server

import (
	"context"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// inRound serves an endpoint under one of this node's rounds.
func inRound[In, Out any](s server, e api.Endpoint[In, Out], fn func(context.Context, corpus.QueryID, In) (Out, error)) {
	handle(s.mux, e, func(ctx context.Context, r request[In]) (out Out, err error) {
		id, err := s.Rounds.Requester.Find(r.arg("query_id"))
		if err != nil {
			return out, err
		}
		return fn(ctx, id, r.in)
	})
}

// step serves a step that answers with the round as it then stands.
func step[In any](s server, e api.Endpoint[In, round.View], take func(context.Context, corpus.QueryID, In) error) {
	inRound(s, e, func(ctx context.Context, id corpus.QueryID, in In) (round.View, error) {
		return s.viewAfter(id, take(ctx, id, in))
	})
}

func (s server) viewAfter(id corpus.QueryID, err error) (round.View, error) {
	if err != nil {
		return round.View{}, err
	}
	return s.Rounds.Requester.View(id)
}

func plain(take func(corpus.QueryID) error) func(context.Context, corpus.QueryID, api.None) error {
	return func(_ context.Context, id corpus.QueryID, _ api.None) error { return take(id) }
}

func waiting(take func(context.Context, corpus.QueryID) error) func(context.Context, corpus.QueryID, api.None) error {
	return func(ctx context.Context, id corpus.QueryID, _ api.None) error { return take(ctx, id) }
}

func onDraft(take func(corpus.QueryID, attestation.Digest) error) func(context.Context, corpus.QueryID, api.DraftRef) error {
	return func(_ context.Context, id corpus.QueryID, in api.DraftRef) error { return take(id, in.Digest) }
}

func (s server) routeSteps() {
	rounds := s.Rounds.Requester
	handle(s.mux, api.CreateQuery, func(ctx context.Context, r request[round.Request]) (round.View, error) {
		return s.viewAfter(rounds.Create(ctx, r.in))
	})
	step(s, api.Attach, func(_ context.Context, id corpus.QueryID, content api.Bytes) error { return rounds.Attach(id, content) })
	handle(s.mux, api.DispatchQuery, func(ctx context.Context, r request[api.QueryRef]) (round.View, error) {
		return s.viewAfter(r.in.Query, rounds.Dispatch(ctx, r.in.Query))
	})
	step(s, api.SelectPanel, func(_ context.Context, id corpus.QueryID, in round.Selection) error { return rounds.Select(id, in) })
	step(s, api.OpenRoom, plain(rounds.OpenRoom))
	step(s, api.ActivateRelay, waiting(rounds.Activate))
	step(s, api.InvitePanel, plain(rounds.Invite))
	step(s, api.GrantToPanel, waiting(rounds.GrantTerminal))
	inRound(s, api.ProposeRole, func(_ context.Context, id corpus.QueryID, in round.RoleProposal) (corpus.Assignment, error) {
		return rounds.ProposeRole(id, in)
	})
	inRound(s, api.ProposeOverlay, func(_ context.Context, id corpus.QueryID, in round.OverlayProposal) (corpus.Overlay, error) {
		return rounds.ProposeOverlay(id, in)
	})
	step(s, api.DraftAnswer, waiting(rounds.Draft))
	step(s, api.MarkShown, onDraft(rounds.MarkShown))
	step(s, api.AcceptDraft, onDraft(rounds.Accept))
	step(s, api.PublishDraft, onDraft(rounds.Publish))
	step(s, api.Settle, plain(rounds.Settle))
	step(s, api.Satisfy, plain(rounds.Satisfy))
}

func (s server) routeRounds() {
	rounds := s.Rounds.Requester
	stream(s.mux, api.Ask, func(ctx context.Context, r request[round.Request], show func(round.View) error) error {
		return rounds.Ask(ctx, r.in, show)
	})
	handle(s.mux, api.Examine, func(_ context.Context, r request[api.Bytes]) (attachment.Report, error) {
		return attachment.Examine(text.Line(r.arg("name"), 256), r.in), nil
	})
	handle(s.mux, api.ListRounds, func(context.Context, none) (api.Rounds, error) {
		all, err := rounds.List()
		return api.Rounds{Rounds: all}, err
	})
	inRound(s, api.GetRound, func(_ context.Context, id corpus.QueryID, _ api.None) (round.View, error) { return rounds.View(id) })
	step(s, api.Remark, func(_ context.Context, id corpus.QueryID, in api.RemarkText) error {
		return rounds.Remark(id, in.Text, in.Chair)
	})
	read(s, api.ListPanelists, func(tx *store.Tx, _ none) (round.Pool, error) { return rounds.Pool(tx) })
	step(s, api.CancelRound, plain(rounds.Cancel))
	inRound(s, api.GetBundle, func(_ context.Context, id corpus.QueryID, _ api.None) (api.Bytes, error) { return rounds.Bundle(id) })
	inRound(s, api.ShareAnswer, rounds.Share)
	inRound(s, api.GetTranscript, func(_ context.Context, id corpus.QueryID, _ api.None) (api.Bytes, error) {
		return rounds.Transcript(id)
	})
	inRound(s, api.GetRecords, func(_ context.Context, id corpus.QueryID, _ api.None) (api.Records, error) {
		records, err := rounds.Records(id)
		return api.Records{Records: records}, err
	})
	inRound(s, api.GetChange, func(ctx context.Context, id corpus.QueryID, _ api.None) (repo.Change, error) {
		return rounds.Change(ctx, id)
	})
	write(s, api.DecideFinding, func(tx *store.Tx, r request[review.Decision]) (review.Known, error) {
		return review.Decide(tx, r.arg("finding_id"), r.in)
	})
	read(s, api.ListDismissals, func(tx *store.Tx, _ none) (api.Dismissals, error) {
		all, err := review.Dismissals(tx)
		return api.Dismissals{Dismissed: all}, err
	})
	handle(s.mux, api.GetLedger, func(context.Context, none) (round.Ledger, error) { return s.Rounds.Ledger() })
}

// inInvite serves a provider's step, which answers with the engagement as it then stands.
func inInvite[In any](s server, e api.Endpoint[In, round.InviteView], take func(context.Context, corpus.InviteID, In) error) {
	handle(s.mux, e, func(ctx context.Context, r request[In]) (round.InviteView, error) {
		id := corpus.InviteID(r.arg("invite_id"))
		if err := take(ctx, id, r.in); err != nil {
			return round.InviteView{}, err
		}
		return s.Rounds.Provider.InviteView(id)
	})
}

func (s server) routeInvites() {
	rounds := s.Rounds.Provider
	handle(s.mux, api.ListInvites, func(context.Context, none) (api.Invites, error) {
		invites, err := rounds.Invites()
		return api.Invites{Invites: invites}, err
	})
	inInvite(s, api.JoinRoom, func(ctx context.Context, id corpus.InviteID, _ api.None) error { return rounds.Join(ctx, id) })
	inInvite(s, api.ReadyInRoom, func(ctx context.Context, id corpus.InviteID, _ api.None) error { return rounds.Ready(ctx, id) })
	inInvite(s, api.SendTurn, func(ctx context.Context, id corpus.InviteID, in api.TurnRef) error {
		return rounds.Speak(ctx, id, in.Overlay)
	})
	accepted := string(corpus.Accepted)
	handle(s.mux, api.DecideRole, func(_ context.Context, r request[api.Decision]) (corpus.Assignment, error) {
		return rounds.DecideRole(corpus.QueryID(r.arg("query_id")), corpus.AssignmentID(r.arg("assignment_id")), r.in.Status == accepted)
	})
	handle(s.mux, api.DecideOverlay, func(_ context.Context, r request[api.Decision]) (corpus.Overlay, error) {
		return rounds.DecideOverlay(corpus.QueryID(r.arg("query_id")), corpus.OverlayID(r.arg("overlay_id")), r.in.Status == accepted)
	})
}
