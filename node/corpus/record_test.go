package corpus_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/shape"
	"moot/node/corpus"
)

func upstreamExample[T any](t *testing.T, name string) T {
	t.Helper()
	record, err := shape.Decode[T](upstream.Read(t, "valid/"+name+".json"))
	testkit.Must(t, err)
	return record
}

func TestDerivedValuesMatchUpstream(t *testing.T) {
	invite := upstreamExample[corpus.Invite](t, "expert.corpus-reasoning-room-invite")
	if id, err := invite.DeriveID(); err != nil || id != invite.ID {
		t.Errorf("invite id: got %s, %v; want %s", id, err, invite.ID)
	}
	if digest, err := invite.Policy.DeriveDigest(); err != nil || digest != invite.PolicyDigest {
		t.Errorf("policy digest: got %s, %v; want %s", digest, err, invite.PolicyDigest)
	}
	if answer := upstreamExample[corpus.Answer](t, "fish-water.corpus-reasoning-answer"); answer.DeriveDigest() != answer.Digest {
		t.Errorf("answer digest: got %s, want %s", answer.DeriveDigest(), answer.Digest)
	}
	turn := upstreamExample[corpus.TurnProposal](t, "expert-contribution.corpus-reasoning-turn-proposal")
	testkit.Must(t, turn.Verify())
	reworded, renumbered := turn, turn
	reworded.Content += "!"
	renumbered.Turn++
	for _, changed := range []corpus.TurnProposal{reworded, renumbered} {
		if err := changed.Verify(); !errors.Is(err, corpus.ErrInconsistent) {
			t.Errorf("a changed turn: got %v", err)
		}
	}
}

func TestADecisionKeepsTheIDOfItsProposal(t *testing.T) {
	decided := upstreamExample[corpus.Assignment](t, "accepted.corpus-reasoning-role-assignment")
	proposed, widened := decided, decided
	proposed.Status, proposed.Revision, proposed.DecidedBy, proposed.Decided, proposed.Mode = corpus.Proposed, 1, "", time.Time{}, ""
	widened.Expires = decided.Expires.Add(time.Hour)
	wantOneID(t, proposed, decided, widened)

	rendered := upstreamExample[corpus.Overlay](t, "accepted.corpus-reasoning-instruction-overlay")
	offered, reworded := rendered, rendered
	offered.Status, offered.Revision, offered.DecidedBy, offered.Decided, offered.Policy, offered.Rendered = corpus.Proposed, 1, "", time.Time{}, "", ""
	reworded.Text += "!"
	wantOneID(t, offered, rendered, reworded)
}

func wantOneID[ID comparable, T interface{ DeriveID() (ID, error) }](t *testing.T, proposed, decided, changed T) {
	t.Helper()
	idOf := func(record T) ID {
		id, err := record.DeriveID()
		testkit.Must(t, err)
		return id
	}
	if idOf(proposed) != idOf(decided) || idOf(proposed) == idOf(changed) {
		t.Errorf("proposed %v, decided %v, with other terms %v", idOf(proposed), idOf(decided), idOf(changed))
	}
}

func TestAnInviteMustAgreeWithWhatItCarries(t *testing.T) {
	key := attestation.NewKey()
	issue := func(change func(*corpus.Invite)) error {
		invite := upstreamExample[corpus.Invite](t, "expert.corpus-reasoning-room-invite")
		invite.Inviter, invite.ID = key.Node(), ""
		change(&invite)
		if invite.ID == "" {
			var err error
			invite.ID, err = invite.DeriveID()
			testkit.Must(t, err)
		}
		signed, err := attestation.Sign(key, invite)
		testkit.Must(t, err)
		return corpus.VerifyInvite(signed)
	}
	testkit.Must(t, issue(func(*corpus.Invite) {}))
	for want, change := range map[string]func(*corpus.Invite){
		"id does not match":       func(i *corpus.Invite) { i.ID = corpus.InviteID("corpus-room-invite:" + attestation.DigestOf("other")) },
		"policy digest":           func(i *corpus.Invite) { i.Policy.Budget.Steps++ },
		"query, room or access":   func(i *corpus.Invite) { i.Query = newQueryID() },
		"not on its access list":  func(i *corpus.Invite) { i.Subject = key.Participant().Subject() },
		"another room or subject": func(i *corpus.Invite) { i.Subject = i.Access[0] },
		"differ in grants":        func(i *corpus.Invite) { i.Grants = append(i.Grants, attestation.GrantModerate) },
		"attestation.v1 was not signed": func(i *corpus.Invite) {
			raw, err := attestation.With(i.Attestation.Raw(), "high-water/seq-no", 3)
			testkit.Must(t, errors.Join(err, json.Unmarshal(raw, &i.Attestation)))
		},
	} {
		if err := issue(change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestQueryExtensionsAreOpenButBounded(t *testing.T) {
	for size, want := range map[int]error{16_000: nil, 17_000: shape.ErrShape} {
		raw, err := attestation.With(upstream.Read(t, "valid/cpp-sort.corpus-reasoning-query.json"),
			"extensions", map[string]string{"other": strings.Repeat("x", size)})
		testkit.Must(t, err)
		if _, err := shape.Decode[corpus.Query](raw); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestBothSidesSignAReceipt(t *testing.T) {
	payer, payee, now := attestation.NewKey(), attestation.NewKey(), attestation.SystemClock()
	receipt := corpus.Receipt{
		Version: 1, ID: corpus.NewReceiptID(), Contract: corpus.NewContractID(), Query: newQueryID(), Created: now,
		Payer: payer.Participant(), Payee: payee.Participant(), Settled: now, Accepted: true,
		Outcome: corpus.SettlementSettled, Confirmation: "self-confirmed", Rail: "none",
	}
	sent, err := corpus.SignAsPayer(payer, receipt)
	testkit.Must(t, err)
	raw, err := json.Marshal(sent)
	testkit.Must(t, err)
	draft, err := shape.Decode[corpus.ReceiptDraft](raw)
	testkit.Must(t, err)
	signed, err := draft.SignAsPayee(payee)
	testkit.Must(t, err)
	testkit.Must(t, signed.Verify())
	if _, err := draft.Final(); !errors.Is(err, shape.ErrShape) {
		t.Errorf("settled without the payee: got %v", err)
	}

	moved := draft
	moved.Contract = corpus.NewContractID()
	_, wrongPayer := corpus.SignAsPayer(payee, receipt)
	_, wrongPayee := draft.SignAsPayee(payer)
	_, changed := moved.SignAsPayee(payee)
	for name, err := range map[string]error{"wrong payer": wrongPayer, "wrong payee": wrongPayee, "changed draft": changed} {
		if !errors.Is(err, attestation.ErrSignature) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	receipt.Outcome, receipt.Accepted, receipt.Reason = corpus.SettlementRejected, false, "no turn came"
	draft, err = corpus.SignAsPayer(payer, receipt)
	testkit.Must(t, err)
	rejected, err := draft.Final()
	testkit.Must(t, err)
	upstream.Validate(t, "procurement-receipt.v1", signed.Raw())
	upstream.Validate(t, "procurement-receipt.v1", rejected.Raw())
}

func newQueryID() corpus.QueryID { return corpus.QueryID("query:" + attestation.Nonce()) }
