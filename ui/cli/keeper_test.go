package cli_test

import (
	"slices"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/permit/approval"
)

func TestKeepersApproveInTheirInboxes(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo", "cy")
	ana, bo, cy := all[0], all[1], all[2]
	keepers := func(u user) federation.Keeping {
		return get[federation.Keeping](u, "keepers threshold pending conflicts", "keeper", "list")
	}
	asked := func(u user) (item approval.Item) {
		testkit.Eventually(t, "the proposal", func() bool {
			items := get[api.Inbox](u, "items", "inbox").Items
			if len(items) == 1 {
				item = items[0]
			}
			return item.ID != ""
		})
		return item
	}

	contains(t, bo.refused("not-root", "keeper", "add", "bo").Next, "ana")
	ana.refused("unknown-member", "keeper", "add", "nobody")
	ana.refused("bad-keeper-change", "keeper", "remove", "bo")
	contains(t, ana.must("keeper", "add", "bo").Stderr, "not its theft")
	if k := get[federation.Keeping](bo, "keepers threshold", "keeper", "add", "cy"); len(k.Keepers) != 3 || k.Threshold != 2 {
		t.Fatalf("after two were added: %+v", k)
	}
	contains(t, bo.refused("is-a-keeper", "member", "revoke", "ana").Next, "keeper remove ana")

	contains(t, bo.must("keeper", "remove", "ana").Stdout, "Proposed", "not yet by ana")
	item := asked(ana)
	contains(t, item.Summary, "bo proposes to remove ana")
	ana.must("deny", string(item.ID))
	testkit.Eventually(t, "bo to be told", func() bool {
		return slices.ContainsFunc(get[api.Inbox](bo, "notices", "inbox").Notices, func(n approval.Notice) bool { return n.Summary == "ana declined to remove ana as a keeper" })
	})
	contains(t, bo.must("inbox").Stdout, "ana declined to remove ana as a keeper  (moot keeper list)")
	if k := keepers(cy); len(k.Keepers) != 3 {
		t.Fatalf("one of three changed the keepers: %+v", k)
	}
	cy.must("approve", string(asked(cy).ID))
	bo.must("member", "revoke", "ana")
	if k := keepers(bo); !slices.Equal(k.Keepers, []string{"bo", "cy"}) || k.Threshold != 1 || len(k.Pending) > 0 {
		t.Errorf("after the removal: %+v", k)
	}
}

// The round begins under the founder's passports, and its draft waits through the removal.
func TestARoundOutlastsAChangeOfKeepers(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo", "cy")
	ana, bo, cy := all[0], all[1], all[2]
	id := get[api.Status](ana, "federation", "status").Federation
	bo.offer("helper", "echo Tides.")
	query := get[struct {
		Query string `json:"query"`
	}](cy, "query", "ask", "Why?", "--with", "bo/helper").Query
	ana.must("keeper", "add", "bo")
	bo.must("keeper", "remove", "ana")
	bo.must("member", "revoke", "ana")
	testkit.Eventually(t, "cy to be served again", func() bool { return cy.Run(t, "ping", "bo").Code == 0 })
	cy.must("round", "publish", query, "--yes", "--out", "answer.json")
	report := get[struct {
		Changes int `json:"root_changes"`
	}](cy, "root_changes", "verify", "answer.json", "--federation", string(id))
	if report.Changes != 2 {
		t.Errorf("the bundle knows of %d changes", report.Changes)
	}
}
