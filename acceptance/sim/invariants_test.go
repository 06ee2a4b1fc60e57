//go:build simulation

package sim

import (
	"fmt"
	"maps"
	"strings"

	"moot/node/mail/mailbox"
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
	{"one-writer", oneWriter},
	{"follows-by-consent", followsByConsent},
	{"nothing-lost", nothingLost},
	{"threshold-met", thresholdMet},
	{"roots-rise", rootsRise},
	{"removal-holds", removalHolds},
	{"members-agree", membersAgree},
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
	h = h.remembered()
	latest := map[[2]string]int64{}
	for _, e := range h {
		at := [2]string{e.node, e.subject}
		if e.kind == forgot {
			delete(latest, at)
		}
		if e.kind != epoch {
			continue
		}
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
	for _, e := range h {
		if e.kind == renewed { // its owner has agreed to spend again what the backup lacks
			maps.DeleteFunc(used, func(a account, _ int64) bool { return a.node == e.node })
		}
		if e.kind != called {
			continue
		}
		used[account{e.node, e.value, "calls"}]++
		used[account{e.node, e.value, "tokens"}] += e.n
		for limit := range h.of(budget) {
			if n := used[account{limit.node, e.value, limit.subject}]; n > limit.n {
				return fmt.Errorf("%s used %d %s of %d on %s", limit.node, n, limit.subject, limit.n, e.value)
			}
		}
	}
	for e := range h.of(charged) {
		if n := used[account{e.node, e.value, "calls"}]; e.n < n && !h.did(e.node, restored) {
			return fmt.Errorf("%s made %d calls on %s, and charged %d", e.node, n, e.value, e.n)
		}
	}
	return nil
}

// revocationHolds starts at the commit in which the rooms' authority shuts the
// outcast out. What is written later never reaches it in the clear, and what
// the authority seals later is under no key that it was ever handed.
func revocationHolds(h history) error {
	out, found := h.remembered().first(shutOut, always)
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

func satisfied(method string) milestone {
	return after("a round of the method "+method+" is satisfied", asked, ending(method), closed, func(a, e event) bool {
		return e.subject == a.subject && e.value == "satisfied"
	})
}

func on(node string) func(event) bool { return func(e event) bool { return e.node == node } }

func anything(_, _ event) bool { return true }

// refetches holds of what a restored node stores again.
func refetches(back, e event) bool { return e.node == back.node }

var milestones = []milestone{
	some("a request is lost", exchange, ending("request lost")),
	some("a reply is lost", exchange, ending("reply lost")),
	some("a request arrives twice", exchange, ending("duplicate")),
	some("a request is overtaken", exchange, ending("overtook")),
	some("a node crashes at a commit", fault, about("crash at commit")),
	satisfied("panel"), satisfied("debate"), satisfied("vote"), satisfied("direct"),
	some("panelists argue a contradiction", called, func(e event) bool { return strings.HasPrefix(e.subject, "argue") }),
	some("a turn is interrupted", absence, ending("interrupted")),
	some("a budget refuses a call", absence, ending("budget")),
	some("a contract is settled", deal, ending(" settled ")),
	some("a member follows a failover", epoch, func(e event) bool { return e.node != authority && e.n > 2 }),
	some("an agent answers mail", called, func(e event) bool { return strings.HasPrefix(e.subject, "mail") }),
	after("an answer follows its requester's restart", fault,
		func(e event) bool { return e.subject == "restart" && e.node == authority }, answer, anything),
	after("a letter is written after a revocation", shutOut, always, accepted, func(_, e event) bool { return e.node != outcast }),
	after("a frame is sealed after a revocation", shutOut, always, sealed, func(_, e event) bool { return e.node == authority }),
	some("a letter is retracted", entry, ending(mailbox.EventRetracted)),

	after("a restored host takes entries back", restored, on(authority), entry, refetches),
	after("a restored member catches up", restored, func(e event) bool { return e.node != authority }, entry, refetches),
	after("a restored keeper takes a change back", restored, always, version, refetches),

	some("a room is handed over", entry, ending(mailbox.EventHanded)),
	after("a standby adopts a room", approved, about(string(mailbox.KindStandby)), entry, func(a, e event) bool { return e.subject == a.node }),
	after("a room outlives its host", gone, on(authority), head, anything),
	some("a host returns with a tail", cut, on(authority)),
	some("a member sets a tail aside", cut, func(e event) bool { return e.node != authority }),
	after("two members adopt a room", entry, func(e event) bool { return e.subject == e.node }, entry, func(a, e event) bool {
		return e.subject == e.node && e.node != a.node && e.n <= a.n
	}),
	some("an owner declines to follow", denied, about(string(mailbox.KindAdopt))),
	some("a letter is given back", unposted, always),

	some("a proposal is denied", denied, func(e event) bool { return e.subject == "+"+bystander || e.subject == "-"+authority }),
	after("a version of the root loses to a rival", chain, always, chain, func(a, e event) bool { return e.node == a.node && e.n == a.n && e.value != a.value }),
	after("a lost keeper is removed", gone, about("lost"), former, func(a, e event) bool { return e.value == a.node }),
	after("a member drops what a thief signed", gone, about("stolen"), logged, func(_, e event) bool { return strings.Contains(e.subject, "only a removed keeper") }),
	after("a sleeper wakes to two changes", fault, about("sleeps"), former, func(a, e event) bool { return e.node == a.node && len(listed(e.value)) == 2 }),
	after("a newcomer outlasts the keeper that admitted it", passport, func(e event) bool { return e.subject == newcomer && e.value != "" }, roll,
		func(a, e event) bool {
			return strings.Contains(e.value, newcomer) && !strings.Contains(e.subject, issuer(a))
		}),
	after("passports are renewed without the founder", fault, about("weeks pass"), roll, func(_, e event) bool { return !strings.Contains(e.subject, root) }),
}
