package guardian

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
	"moot/node/agent/role"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
	"moot/node/permit/approval"
)

func start(t *testing.T, db *store.DB) *Service {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	agents, err := agent.New(agent.Options{DB: db, Runtimes: runtimes.All(), Home: home.Home(t.TempDir()), Now: attestation.SystemClock, Log: log})
	testkit.Must(t, err)
	s, err := New(Options{
		DB: db, Agents: agents, Roles: role.New(role.Options{DB: db, Agents: agents}), Inbox: approval.New(attestation.SystemClock), Log: log,
		PeerName: func(*store.Tx, attestation.NodeID) string { return "bo" },
	})
	testkit.Must(t, err)
	return s
}

func awaitItems(t *testing.T, s *Service, n int) {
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
		why     Cause
	}{
		"full access allows once":          {mode: inquirium.FullAccess, options: []inquirium.Option{always, allow}, want: allow.ID},
		"but not always":                   {mode: inquirium.FullAccess, options: []inquirium.Option{always, reject}, want: reject.ID, why: Unsupported},
		"nor is never picked":              {mode: inquirium.Manual, options: []inquirium.Option{always, never}, why: Unsupported},
		"an id that also means always":     {mode: inquirium.FullAccess, options: []inquirium.Option{twin, allow}, why: Unsupported},
		"an action too long to read whole": {mode: inquirium.Manual, options: []inquirium.Option{allow}, action: strings.Repeat("x", maxAction+1), why: Oversized},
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
	denied := func(why Cause) {
		if got := s.Permit(ctx, asking(inquirium.Manual)); got.Option != reject.ID || !strings.Contains(got.Reason, string(why)) {
			t.Errorf("%+v, want a denial for %s", got, why)
		}
	}
	for range maxWaiting {
		calls.Go(func() { denied(Cancelled) })
	}
	awaitItems(t, s, maxWaiting)
	denied(InboxFailed)
	cancel()
	calls.Wait()
	awaitItems(t, s, 0)
}

func TestRequestsLeftByACrashAreCleared(t *testing.T) {
	db := testkit.Store(t)
	inbox := approval.New(attestation.SystemClock)
	for _, kind := range []approval.Kind{KindPermission, "other"} {
		testkit.Must(t, db.Update(func(tx *store.Tx) error { return inbox.File(tx, approval.Item{Kind: kind, Subject: "old"}) }))
	}
	items, err := store.Read(db, start(t, db).o.Inbox.List)
	if err != nil || len(items) != 1 || items[0].Kind != "other" {
		t.Errorf("the inbox has %+v: %v", items, err)
	}
}
