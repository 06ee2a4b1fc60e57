package round_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/room"
	"moot/node/round"
)

// twice takes a step and repeats it: both calls succeed, and the second leaves
// the round's records as they were.
func twice[In, Out any](t *testing.T, requester, on *nodetest.Node, id string, e api.Endpoint[In, Out], in In, settled func(round.View) bool) Out {
	t.Helper()
	nodetest.Must(on, e, in)
	if settled != nil {
		nodetest.Await(requester, api.GetRound.At(id), "the effect of "+e.Path, settled)
	}
	before := nodetest.Must(requester, api.GetRecords.At(id), none)
	out := nodetest.Must(on, e, in)
	if after := nodetest.Must(requester, api.GetRecords.At(id), none); !reflect.DeepEqual(before, after) {
		t.Fatalf("repeating %s changed the round", e.Path)
	}
	return out
}

func TestEachStepRefusesWhenEarlyAndIsIdempotent(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b, expert := nodes[0], nodes[1], newScript(t, "my view")
	price := int64(3)
	b.Lend(api.NewOffer{Agent: "expert", Manual: true, Price: &price}, expert.line())
	participant := nodetest.Must(b, api.ShowAgent.At("expert"), none).Participant

	request := round.Request{Key: "k", Question: "What holds?", MaxPrice: &price}
	query := nodetest.Must(a, api.CreateQuery, request).Query
	id := string(query)
	twice(t, a, a, id, api.CreateQuery, request, nil)
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: "Something else?"}, corpus.ErrConflict)

	role := round.RoleProposal{Participant: participant, Role: corpus.RoleReviewer}
	overlay := round.OverlayProposal{
		Assignment: corpus.AssignmentID("corpus-role-assignment:" + attestation.DigestOf("none yet")), Kind: corpus.OverlayTask, Text: `Be "brief".`,
	}
	draft := api.DraftRef{Digest: attestation.DigestOf("none yet")}
	// The requester's steps after dispatch. stillEarly(n) shows that step n and all later ones are refused.
	steps := []func(){
		func() { nodetest.Refused(a, api.SelectPanel.At(id), round.Selection{}, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.OpenRoom.At(id), none, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.ActivateRelay.At(id), none, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.InvitePanel.At(id), none, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.ProposeRole.At(id), role, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.ProposeOverlay.At(id), overlay, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.DraftAnswer.At(id), none, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.AcceptDraft.At(id), draft, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.PublishDraft.At(id), draft, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.Settle.At(id), none, corpus.ErrOutOfOrder) },
		func() { nodetest.Refused(a, api.Satisfy.At(id), none, corpus.ErrOutOfOrder) },
	}
	stillEarly := func(from int) {
		for _, refused := range steps[from:] {
			refused()
		}
	}
	stillEarly(0)
	twice(t, a, a, id, api.DispatchQuery, api.QueryRef{Query: query}, nil)
	stillEarly(1)
	twice(t, a, a, id, api.SelectPanel.At(id), round.Selection{}, nil)
	stillEarly(2)
	twice(t, a, a, id, api.OpenRoom.At(id), none, nil)
	stillEarly(3)
	twice(t, a, a, id, api.ActivateRelay.At(id), none, nil)
	stillEarly(4)
	invite := string(twice(t, a, a, id, api.InvitePanel.At(id), none, nil).Panel[0].Invite)
	onB := func(what string, wanted func(round.InviteView) bool) {
		nodetest.Await(b, api.ListInvites, what, func(all api.Invites) bool { return slices.ContainsFunc(all.Invites, wanted) })
	}
	onB("the invite", func(v round.InviteView) bool { return string(v.Invite) == invite })
	nodetest.Refused(b, api.ReadyInRoom.At(invite), none, corpus.ErrOutOfOrder)
	twice(t, a, b, id, api.JoinRoom.At(invite), none, nil)
	stillEarly(4)
	twice(t, a, b, id, api.ReadyInRoom.At(invite), none, nil)

	accept, decline := api.Decision{Status: "accepted"}, api.Decision{Status: "declined"}
	nodetest.Refused(b, api.DecideRole.At(id, string(overlay.Assignment)), accept, corpus.ErrUnknown)
	overlay.Assignment = twice(t, a, a, id, api.ProposeRole.At(id), role, nil).ID
	nodetest.Refused(a, api.ProposeRole.At(id), round.RoleProposal{Participant: participant, Role: corpus.RoleCritic}, corpus.ErrConflict)
	stillEarly(5)
	onB("the role", func(v round.InviteView) bool { return v.Assignment != "" })
	nodetest.Refused(a, api.DecideRole.At(id, string(overlay.Assignment)), accept, corpus.ErrUnknown) // only the participant's side decides
	twice(t, a, b, id, api.DecideRole.At(id, string(overlay.Assignment)), accept, func(v round.View) bool { return v.Panel[0].RoleStatus == corpus.Accepted })
	nodetest.Refused(b, api.DecideRole.At(id, string(overlay.Assignment)), decline, corpus.ErrConflict)

	turn := api.TurnRef{Overlay: twice(t, a, a, id, api.ProposeOverlay.At(id), overlay, nil).ID}
	onB("the overlay", func(v round.InviteView) bool { return len(v.Turns) == 1 })
	nodetest.Refused(b, api.SendTurn.At(invite), turn, corpus.ErrOutOfOrder)
	twice(t, a, b, id, api.DecideOverlay.At(id, string(turn.Overlay)), accept, func(v round.View) bool { return v.Turns[0].OverlayStatus == corpus.Accepted })
	onB("the proposed turn", func(v round.InviteView) bool { return v.Turns[0].Text == "my view 1" })
	stillEarly(6) // the turn is inert until its host sends it
	twice(t, a, b, id, api.SendTurn.At(invite), turn, nil)
	stillEarly(7)

	drafted := twice(t, a, a, id, api.DraftAnswer.At(id), none, nil)
	nodetest.Refused(a, api.AcceptDraft.At(id), draft, corpus.ErrStaleDraft)
	draft.Digest = drafted.Digest
	stillEarly(8)
	if v := twice(t, a, a, id, api.AcceptDraft.At(id), draft, nil); v.Published {
		t.Fatal("accepting published")
	}
	nodetest.Refused(a, api.GetBundle.At(id), none, corpus.ErrOutOfOrder)
	stillEarly(9)
	twice(t, a, a, id, api.PublishDraft.At(id), draft, nil)
	stillEarly(10)
	if v := twice(t, a, a, id, api.Settle.At(id), none, func(v round.View) bool { return v.Panel[0].Settlement == corpus.DealSettled }); v.State != corpus.StateSettled {
		t.Fatalf("settling left the round %s", v.State)
	}
	twice(t, a, a, id, api.Satisfy.At(id), none, nil)
	twice(t, a, a, id, api.PublishDraft.At(id), draft, nil)

	if report := verified(t, a, id); report.Answer != drafted.Answer || report.Approval != corpus.ApprovalShown || !strings.Contains(report.Answer, "my view 1") {
		t.Errorf("report: %+v", report)
	}
	if prompts := expert.prompts(); len(prompts) != 1 || !strings.Contains(prompts[0], `"Be \"brief\"."`) {
		t.Errorf("want one call with the overlay quoted, got %q", prompts)
	}
	paid, earned := nodetest.Must(a, api.GetLedger, none), nodetest.Must(b, api.GetLedger, none)
	if paid.Paid != price || earned.Earned != price || paid.Entries[0].Receipt.Digest() != earned.Entries[0].Receipt.Digest() {
		t.Errorf("the ledgers differ:\n%+v\n%+v", paid, earned)
	}
}

func TestEveryRecordOfARoundIsValidUpstream(t *testing.T) {
	t.Parallel()
	a, _, c, _, _ := panelOfTwo(t)
	c.Lend(api.NewOffer{Agent: "broken"}, "exit 1")
	id := start(a, round.Request{Yes: true})
	awaitState(t, a, id, corpus.StateSatisfied)

	seen := map[string]bool{}
	for _, r := range nodetest.Must(a, api.GetRecords.At(id), none).Records {
		if seen[r.Schema] = true; !strings.HasPrefix(r.Schema, "moot-") {
			upstream.Validate(t, r.Schema, r.Record)
		}
		if r.Schema == "agora-record.v1" {
			var fact room.Record
			testkit.Must(t, json.Unmarshal(r.Record, &fact))
			seen[fact.ContentSchema] = true
			upstream.Validate(t, fact.ContentSchema, fact.Content)
		}
	}
	if len(seen) != 17 {
		t.Errorf("want 17 kinds of record, got %v", seen)
	}
}
