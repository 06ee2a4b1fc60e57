package permit

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
)

func start(t *testing.T, db *store.DB) *Gate {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	agents, err := agent.New(agent.Options{DB: db, Runtimes: runtimes.All(), Home: home.Home(t.TempDir()), Now: attestation.SystemClock, Log: log})
	testkit.Must(t, err)
	g := New(Options{
		DB: db, Self: "node:ana", Agents: agents, Inbox: approval.New(attestation.SystemClock), Log: log,
		PeerName: func(*store.Tx, attestation.NodeID) string { return "bo" },
	})
	testkit.Must(t, db.Update(g.Clear))
	return g
}

var (
	always = inquirium.Option{ID: "always", Label: "Always", Kind: inquirium.AllowAlways}
	allow  = inquirium.Option{ID: "yes", Label: "Allow", Kind: inquirium.AllowOnce}
	reject = inquirium.Option{ID: "no", Label: "Reject", Kind: inquirium.RejectOnce}
	never  = inquirium.Option{ID: "never", Label: "Never", Kind: inquirium.RejectAlways}
)

func asking(mode inquirium.ApprovalMode) agent.Asking {
	return agent.Asking{
		Agent: "coder", Origin: agent.FromOwner(), Mode: mode,
		Permission: inquirium.Permission{Tool: "Bash", Action: `{"command":"go test"}`, Options: []inquirium.Option{always, allow, reject, never}},
	}
}

func TestWordsOfUnknownSourceGoToTheOwner(t *testing.T) {
	g, a := start(t, testkit.Store(t)), asking(inquirium.FullAccess)
	a.Origin = agent.Origin{} // as in a row of store format 1
	verdict := make(chan inquirium.Verdict)
	go func() { verdict <- g.Permit(testkit.Context(t), a) }()
	awaitItems(t, g, 1)
	items, err := store.Read(g.o.DB, g.o.Inbox.List)
	testkit.Must(t, err)
	_, err = store.Write(g.o.DB, func(tx *store.Tx) (approval.Decision, error) { return g.o.Inbox.Decide(tx, items[0].ID, true) })
	testkit.Must(t, err)
	if got := <-verdict; got.Option != allow.ID || !strings.Contains(items[0].Summary, "words from an unknown source") {
		t.Errorf("%+v, after %+v", got, items[0])
	}
}

func awaitItems(t *testing.T, s *Gate, n int) {
	t.Helper()
	testkit.Must(t, s.o.DB.Until(testkit.Context(t), func(tx *store.Tx) (bool, error) {
		items, err := s.o.Inbox.List(tx)
		return len(items) == n, err
	}, "inbox"))
}

func TestWhatIsDecidedWithoutAsking(t *testing.T) {
	s := start(t, testkit.Store(t))
	twin := inquirium.Option{ID: allow.ID, Kind: inquirium.AllowAlways}
	for name, c := range map[string]struct {
		mode    inquirium.ApprovalMode
		options []inquirium.Option
		action  string
		want    string
		why     guardian.Cause
	}{
		"full access allows once":          {mode: inquirium.FullAccess, options: []inquirium.Option{always, allow}, want: allow.ID},
		"but not always":                   {mode: inquirium.FullAccess, options: []inquirium.Option{always, reject}, want: reject.ID, why: guardian.Unsupported},
		"nor is never picked":              {mode: inquirium.Manual, options: []inquirium.Option{always, never}, why: guardian.Unsupported},
		"an id that also means always":     {mode: inquirium.FullAccess, options: []inquirium.Option{twin, allow}, why: guardian.Unsupported},
		"an action too long to read whole": {mode: inquirium.Manual, options: []inquirium.Option{allow}, action: strings.Repeat("x", maxAction+1), why: guardian.Oversized},
	} {
		a := asking(c.mode)
		a.Permission.Options, a.Permission.Action = c.options, c.action
		if got := s.Permit(testkit.Context(t), a); got.Option != c.want || !strings.Contains(got.Reason, string(c.why)) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestWaitingRequestsAreBoundedAndEndWithTheirCall(t *testing.T) {
	s := start(t, testkit.Store(t))
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	denied := func(why guardian.Cause) {
		if got := s.Permit(ctx, asking(inquirium.Manual)); got.Option != reject.ID || !strings.Contains(got.Reason, string(why)) {
			t.Errorf("%+v, want a denial for %s", got, why)
		}
	}
	for range maxWaiting {
		calls.Go(func() { denied(guardian.Cancelled) })
	}
	awaitItems(t, s, maxWaiting)
	denied(guardian.InboxFailed)
	cancel()
	calls.Wait()
	awaitItems(t, s, 0)
}

func TestRequestsLeftByACrashAreCleared(t *testing.T) {
	db := testkit.Store(t)
	inbox := approval.New(attestation.SystemClock)
	for _, kind := range []approval.Kind{KindPermission, KindProposal, "other"} {
		testkit.Must(t, db.Update(func(tx *store.Tx) error { return inbox.File(tx, approval.Item{Kind: kind, Subject: "old"}) }))
	}
	items, err := store.Read(db, start(t, db).o.Inbox.List)
	if err != nil || len(items) != 1 || items[0].Kind != "other" {
		t.Errorf("the inbox has %+v: %v", items, err)
	}
}
