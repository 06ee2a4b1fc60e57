//go:build simulation

package sim

import (
	"cmp"
	"fmt"
	"strings"
)

// The invariants are pure functions of a history. run/guards.go names them.
var invariants = []struct {
	name  string
	check func(history) error
}{
	{"one-answer", oneAnswer},
	{"no-turn-twice", noTurnTwice},
	{"epochs-rise", epochsRise},
	{"budgets-hold", budgetsHold},
	{"revocation-holds", revocationHolds},
	{"ledgers-agree", ledgersAgree},
	{"finishes", finishes},
}

// agree checks that the events of a kind that share a key share their value.
func agree(h history, k kind, key func(event) string) error {
	earlier := map[string]event{}
	for e := range h.of(k) {
		if other, seen := earlier[key(e)]; seen && other.value != e.value {
			return fmt.Errorf("%s %s was %s on %s, and then %s on %s", k, key(e), other.value, other.node, e.value, e.node)
		}
		earlier[key(e)] = e
	}
	return nil
}

func subject(e event) string  { return e.subject }
func numbered(e event) string { return fmt.Sprint(e.subject, " #", e.n) }
func number(e event) string   { return fmt.Sprint("#", e.n) }

func oneAnswer(h history) error {
	for e := range h.of(closed) {
		if answered := h.has(answer, func(a event) bool { return a.subject == e.subject }); answered != (e.value == "satisfied") {
			return fmt.Errorf("%s is %s, and has an answer: %t", e.subject, e.value, answered)
		}
	}
	return agree(h, answer, subject)
}

// noTurnTwice leaves out the chair, whose draft is made anew after a crash.
func noTurnTwice(h history) error {
	seen, restarts := map[string]bool{}, map[string]int{}
	for _, e := range h {
		what := e.node + "'s model was called for " + e.subject
		if e.kind == fault && e.subject == "restart" {
			restarts[e.node]++
		}
		if e.kind == called && strings.HasPrefix(e.subject, "compare") { // a chair's draft, which each restart may repeat
			what += fmt.Sprint(" after restart ", restarts[e.node])
		} else if e.kind == turn {
			what = e.subject + " holds the turn " + e.value
		} else if e.kind != called || strings.HasPrefix(e.subject, "draft") {
			continue
		}
		if seen[what] {
			return fmt.Errorf("%s twice", what)
		}
		seen[what] = true
	}
	return nil
}

func epochsRise(h history) error {
	latest := map[[2]string]int64{}
	for e := range h.of(epoch) {
		at := [2]string{e.node, e.subject}
		if e.n < latest[at] {
			return fmt.Errorf("%s went from epoch %d back to %d in %s", e.node, latest[at], e.n, e.subject)
		}
		latest[at] = e.n
	}
	return agree(h, epoch, numbered)
}

// budgetsHold counts at the model, so it does not rest on the node's accounts.
func budgetsHold(h history) error {
	type account struct{ node, day, unit string }
	used := map[account]int64{}
	for e := range h.of(called) {
		used[account{e.node, e.value, "calls"}]++
		used[account{e.node, e.value, "tokens"}] += e.n
		for limit := range h.of(budget) {
			if n := used[account{limit.node, e.value, limit.subject}]; n > limit.n {
				return fmt.Errorf("%s used %d %s of %d on %s", limit.node, n, limit.subject, limit.n, e.value)
			}
		}
	}
	for e := range h.of(charged) {
		if n := used[account{e.node, e.value, "calls"}]; e.n < n {
			return fmt.Errorf("%s made %d calls on %s, and charged %d", e.node, n, e.value, e.n)
		}
	}
	return nil
}

// revocationHolds starts at the commit in which the rooms' authority shuts the
// outcast out. What is written later never reaches it in the clear, and what
// the authority seals later is under no key that it was ever handed.
func revocationHolds(h history) error {
	out, found := h.first(shutOut, always)
	if !found {
		return nil
	}
	for _, e := range h {
		theirs := func(got event) bool { return got.node == outcast && got.subject == e.subject }
		switch {
		case e.at <= out.at || e.node == outcast:
		case e.kind == wrote && (h.has(saw, theirs) || h.has(entry, theirs)):
			return fmt.Errorf("%s was shut out at %s, and read %s, written at %s", outcast, out.at, e.subject, e.at)
		case e.kind == sealed && e.node == authority && h.has(handed, theirs):
			return fmt.Errorf("%s was shut out at %s, and holds the key of a frame sealed at %s", outcast, out.at, e.at)
		}
	}
	return nil
}

func ledgersAgree(h history) error {
	return cmp.Or(agree(h, fact, numbered), agree(h, entry, number), headsAgree(h), lettersOnceInOrder(h), dealsAgree(h))
}

func headsAgree(h history) error {
	hosted, _ := h.first(head, func(e event) bool { return e.node == authority })
	if e, differs := h.first(head, func(e event) bool { return e.n != hosted.n }); differs {
		return fmt.Errorf("%s ends with %d entries, and the host with %d", e.node, e.n, hosted.n)
	}
	return nil
}

// lettersOnceInOrder excuses the outcast's letters from arriving, and no others.
func lettersOnceInOrder(h history) error {
	place, latest := map[string]int64{}, map[string]int64{}
	for e := range h.of(entry) {
		if n, seen := place[e.subject]; seen && n != e.n && e.subject != "" {
			return fmt.Errorf("%s is entry %d and entry %d", e.subject, n, e.n)
		}
		place[e.subject] = e.n
	}
	for e := range h.of(accepted) {
		switch n, arrived := place[e.subject]; {
		case !arrived && (e.node != outcast || !h.has(shutOut, always)):
			return fmt.Errorf("%s accepted %s, which is in no ledger", e.node, e.subject)
		case arrived && n < latest[e.node]:
			return fmt.Errorf("%s overtook an earlier letter from %s", e.subject, e.node)
		case arrived:
			latest[e.node] = n
		}
	}
	return nil
}

// dealsAgree wants each settled contract on both sides, and none that is open.
func dealsAgree(h history) error {
	for e := range h.of(deal) {
		both := h.has(deal, func(other event) bool { return other.subject == e.subject && other.node != e.node })
		if !both && !strings.Contains(e.value, " canceled ") {
			return fmt.Errorf("only %s has the contract %s", e.node, e.value)
		}
	}
	return agree(h, deal, subject)
}

func finishes(h history) error {
	if e, found := h.first(stuck, always); found {
		return fmt.Errorf("%s after the last fault, %s", patience, e.subject)
	}
	return nil
}

// A milestone is a state that some seeds must reach, or an invariant would
// hold for want of a test.
type milestone struct {
	name    string
	reached func(history) bool
}

func some(name string, k kind, holds func(event) bool) milestone {
	return milestone{name, func(h history) bool { return h.has(k, holds) }}
}

func about(subject string) func(event) bool {
	return func(e event) bool { return e.subject == subject }
}

func ending(value string) func(event) bool {
	return func(e event) bool { return strings.Contains(e.value, value) }
}

// after reports whether, once an event has happened, another does.
func after(name string, k kind, first func(event) bool, then kind, second func(earlier, later event) bool) milestone {
	return milestone{name, func(h history) bool {
		return h.has(k, func(e event) bool {
			return first(e) && h.has(then, func(later event) bool { return later.at > e.at && second(e, later) })
		})
	}}
}

var milestones = []milestone{
	some("a request is lost", exchange, ending("request lost")),
	some("a reply is lost", exchange, ending("reply lost")),
	some("a request arrives twice", exchange, ending("duplicate")),
	some("a request is overtaken", exchange, ending("overtook")),
	some("a node crashes at a commit", fault, about("crash at commit")),
	some("a round is satisfied", closed, ending("satisfied")),
	some("a turn is interrupted", absence, ending("interrupted")),
	some("a budget refuses a call", absence, ending("budget")),
	some("a contract is settled", deal, ending(" settled ")),
	some("a member follows a failover", epoch, func(e event) bool { return e.node != authority && e.n > 2 }),
	some("an agent answers mail", called, func(e event) bool { return strings.HasPrefix(e.subject, "mail") }),
	after("an answer follows its requester's restart", fault,
		func(e event) bool { return e.subject == "restart" && e.node == authority }, answer, func(_, _ event) bool { return true }),
	after("a letter is written after a revocation", shutOut, always, accepted, func(_, e event) bool { return e.node != outcast }),
	after("a frame is sealed after a revocation", shutOut, always, sealed, func(_, e event) bool { return e.node == authority }),
}
