package acceptance_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/round"
)

const price = int64(3)

// A market is a trio in which b and c each sell an agent, and a has a chair.
// All three run on mock models, which count the calls. It serves round after
// round, told apart by their questions.
type market struct {
	cluster.Trio
	models map[*cluster.Node]*clustertest.Model
}

func newMarket(t *testing.T, manual bool, modelSettings ...string) market {
	t.Helper()
	return openMarket(t, clustertest.Trio(t), manual, modelSettings...)
}

func openMarket(t *testing.T, trio cluster.Trio, manual bool, modelSettings ...string) market {
	t.Helper()
	m := market{trio, map[*cluster.Node]*clustertest.Model{}}
	m.models[m.A] = addModel(t, m.A, "editor", modelSettings...)
	for _, n := range m.providers() {
		m.models[n] = addModel(t, n, "expert", modelSettings...)
		clustertest.Call(t, n, api.PublishOffer, api.NewOffer{Agent: "expert", Topics: []string{"general"}, Price: new(price), Manual: manual})
	}
	return m
}

func (m market) providers() []*cluster.Node { return []*cluster.Node{m.B, m.C} }

// victims are the nodes to kill: the requester, and one of the providers.
var victims = map[string]func(market) *cluster.Node{
	"requester": func(m market) *cluster.Node { return m.A },
	"provider":  func(m market) *cluster.Node { return m.B },
}

// awaitReach waits until a reaches both providers. One that it does not is rightly skipped.
func (m market) awaitReach(t *testing.T) {
	t.Helper()
	for _, n := range m.providers() {
		testkit.Eventually(t, "a to reach "+n.Name, func() bool {
			_, err := api.Call(testkit.Context(t), m.A.Client, api.Ping.At(n.Name), none)
			return err == nil
		})
	}
}

// calls counts a node's model calls about a question.
func (m market) calls(n *cluster.Node, question string) int {
	return len(slices.DeleteFunc(m.models[n].Prompts(), func(prompt string) bool { return !strings.Contains(prompt, question) }))
}

func await[Out any](t *testing.T, n *cluster.Node, e api.Endpoint[api.None, Out], what string, wanted func(Out) bool) Out {
	t.Helper()
	out, err := cluster.Await(testkit.Context(t), n, e, wanted)
	if err != nil {
		t.Fatalf("waiting for %s on %s: %v\nlast seen: %+v", what, n.Name, err, out)
	}
	return out
}

func seatOf(v round.View, n *cluster.Node) round.PanelistView {
	for _, seat := range v.Panel {
		if seat.Provider == n.Name {
			return seat
		}
	}
	return round.PanelistView{}
}

// roundsAbout returns a's rounds with this question.
func (m market) roundsAbout(t *testing.T, question string) []round.Summary {
	t.Helper()
	return slices.DeleteFunc(clustertest.Call(t, m.A, api.ListRounds, none).Rounds, func(r round.Summary) bool { return r.Question != question })
}

// audit checks that a question made one round, one answer and one deal per
// bid, and that every model call is one turn: signed, or named as missing.
func (m market) audit(t *testing.T, question string) (round.View, bundle.Report) {
	t.Helper()
	rounds := m.roundsAbout(t, question)
	if len(rounds) != 1 || rounds[0].State != corpus.StateSatisfied {
		t.Fatalf("want one satisfied round, got %+v", rounds)
	}
	id := string(rounds[0].Query)
	v := await(t, m.A, api.GetRound.At(id), "the receipts", func(v round.View) bool {
		return !slices.ContainsFunc(v.Panel, func(seat round.PanelistView) bool { return seat.Settlement == corpus.DealPending })
	})
	report, err := bundle.Verify(clustertest.Call(t, m.A, api.GetBundle.At(id), none), bundle.Options{Federation: m.A.Status.Federation})
	testkit.Must(t, err)

	records := map[string]int{}
	for _, r := range clustertest.Call(t, m.A, api.GetRecords.At(id), none).Records {
		records[r.Schema]++
	}
	for schema, want := range map[string]int{
		"corpus-reasoning-answer.v1":      1,
		"corpus-reasoning-room-invite.v1": len(v.Panel),
		"procurement-contract.v1":         len(v.Panel),
		"procurement-receipt.v1":          len(v.Panel),
		"moot-turn-digest.v1":             len(report.Turns),
	} {
		if records[schema] != want {
			t.Errorf("want %d of %s, got %d", want, schema, records[schema])
		}
	}
	for _, n := range m.providers() {
		if seat := seatOf(v, n); seat.Provider != "" {
			m.auditTurns(t, n, seat, report)
			m.auditDeal(t, n, seat, v.Query)
		}
	}
	return v, report
}

func (m market) auditTurns(t *testing.T, n *cluster.Node, seat round.PanelistView, report bundle.Report) {
	t.Helper()
	name, signed, missing := seat.Provider+"/"+seat.Agent, 0, 0
	for _, turn := range report.Turns {
		if turn.Speaker == name {
			signed++
		}
	}
	for _, turn := range report.Missing {
		if turn.Speaker == name {
			missing++
		}
	}
	// A node may die between noting a call and making it.
	if calls := m.calls(n, report.Question); signed != seat.Turns || calls < signed || calls > signed+missing {
		t.Errorf("%s: %d model calls for %d signed and %d missing turns; %+v", name, calls, signed, missing, seat)
	}
}

func (m market) auditDeal(t *testing.T, n *cluster.Node, seat round.PanelistView, query corpus.QueryID) {
	t.Helper()
	ours := func(l round.Ledger) []round.LedgerEntry {
		return slices.DeleteFunc(slices.Clone(l.Entries), func(e round.LedgerEntry) bool {
			return e.Query != query || e.Payee != seat.Provider+"/"+seat.Agent
		})
	}
	paid := ours(clustertest.Call(t, m.A, api.GetLedger, none))
	earned := ours(await(t, n, api.GetLedger, "the contract", func(l round.Ledger) bool { return len(ours(l)) > 0 }))
	if len(paid) != 1 || len(earned) != 1 {
		t.Fatalf("want one contract in each ledger, got %+v and %+v", paid, earned)
	}
	want := corpus.DealSettled
	if seat.Turns == 0 {
		want = corpus.DealCanceled
	}
	if p, e := paid[0], earned[0]; p.State != want || e.State != want || p.Price != price || p.Contract != e.Contract || p.Receipt.Digest() != e.Receipt.Digest() {
		t.Errorf("want the same %s deal in both ledgers:\n%+v\n%+v", want, p, e)
	}
}
