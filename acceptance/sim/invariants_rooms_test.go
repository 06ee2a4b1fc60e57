//go:build simulation

package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"moot/node/mail/mailbox"
)

// A ledgerLink is an entry of the standing room together with all before it. Two
// ledgers that are alike up to an entry have the same link there.
type ledgerLink struct {
	event                // as it was first stored, which is by its writer
	prior  *ledgerLink   // nil for the start
	host   string        // who may write the next; nobody once the room is handed over
	onward []*ledgerLink // more than one where ledgers part
}

func (e event) id() string        { return strings.Fields(e.value)[0] }
func (e event) entryKind() string { return strings.Fields(e.value)[1] }

// ledgers returns the last link of each node's.
func (h history) ledgers() (start *ledgerLink, last map[string]*ledgerLink) {
	start, last = &ledgerLink{host: authority}, map[string]*ledgerLink{}
	for _, e := range h {
		if e.kind != entry && e.kind != cut {
			continue
		}
		at := cmp.Or(last[e.node], start)
		for e.kind == cut && at.n > e.n {
			at = at.prior
		}
		if e.kind == entry {
			at = at.followedBy(e)
		}
		last[e.node] = at
	}
	return start, last
}

func (l *ledgerLink) followedBy(e event) *ledgerLink {
	if i := slices.IndexFunc(l.onward, func(next *ledgerLink) bool { return next.value == e.value }); i >= 0 {
		return l.onward[i]
	}
	next := &ledgerLink{event: e, prior: l, host: l.host}
	switch e.entryKind() {
	case mailbox.EventHanded:
		next.host = ""
	case mailbox.EventSucceeded:
		next.host = e.subject
	}
	l.onward = append(l.onward, next)
	return next
}

// lastLedger returns the one that the members end with, first entry first.
func (h history) lastLedger() (entries []event, found bool) {
	end, found := h.first(head, always)
	_, last := h.ledgers()
	for l := last[end.node]; l != nil && l.prior != nil; l = l.prior {
		entries = append(entries, l.event)
	}
	slices.Reverse(entries)
	return entries, found
}

// oneWriter wants every ledger that a node ever holds to be one that the host of its last entry
// held first. A node that took two hosts' entries without setting one's aside would hold a new one.
func oneWriter(h history) error {
	start, _ := h.ledgers()
	for open := []*ledgerLink{start}; len(open) > 0; open = append(open[1:], open[0].onward...) {
		written := 0
		for _, next := range open[0].onward {
			host := next.host
			if next.entryKind() != mailbox.EventSucceeded {
				host, written = open[0].host, written+1
			}
			switch {
			case next.at == 0: // from the template
			case next.node != host:
				return fmt.Errorf("%s made %s entry %d of a ledger whose host was %q", next.node, next.value, next.n, host)
			case written > 1 && !h.did(host, restored):
				return fmt.Errorf("%s wrote entry %d twice", host, next.n)
			}
		}
	}
	succeeded := h.has(entry, ending(mailbox.EventSucceeded))
	if e, found := h.first(cut, func(e event) bool { return !succeeded && !h.did(e.node, restored) }); found {
		return fmt.Errorf("%s dropped entries of a room that never moved", e.node)
	}
	return nil
}

// followsByConsent is about plain members. Hosts and adopters settle among themselves by a rule.
func followsByConsent(h history) error {
	for e := range h.of(entry) {
		by := func(node string, matters ...string) bool {
			return h.has(approved, func(a event) bool { return a.node == node && a.at <= e.at && slices.Contains(matters, a.subject) })
		}
		if e.entryKind() != mailbox.EventSucceeded || e.node == authority || by(e.subject, string(mailbox.KindTransfer), string(mailbox.KindStandby)) {
			continue
		}
		if !by(e.node, string(mailbox.KindAdopt), string(mailbox.KindTransfer), "adopt") {
			return fmt.Errorf("%s follows %s, whom neither its owner nor a host has agreed to", e.node, e.subject)
		}
	}
	return nil
}

func ledgersAgree(h history) error {
	return cmp.Or(agree(h.remembered(), fact, numbered), headsAgree(h), lettersOnceInOrder(h), retractionsHold(h), dealsAgree(h))
}

func headsAgree(h history) error {
	one, _ := h.first(head, always)
	_, last := h.ledgers()
	if e, differs := h.first(head, func(e event) bool { return e.value != one.value || last[e.node] != last[one.node] }); differs {
		return fmt.Errorf("%s ends with %d entries on %s, and %s with another %d on %s", e.node, e.n, e.value, one.node, one.n, one.value)
	}
	return nil
}

func lettersOnceInOrder(h history) error {
	entries, _ := h.lastLedger()
	place, latest := map[string]int64{}, map[string]int64{}
	for _, e := range entries {
		for _, name := range []string{e.id(), e.subject} {
			if n, seen := place[name]; seen && name != "" && e.entryKind() == letter {
				return fmt.Errorf("%s is entry %d and entry %d", name, n, e.n)
			}
			place[name] = e.n
		}
	}
	for e := range h.of(unposted) {
		if n, arrived := place[e.value]; arrived && h.did(e.node, head) {
			return fmt.Errorf("%s shows entry %d beside the ledger too", e.node, n)
		}
	}
	for e := range h.remembered().of(accepted) {
		if n, arrived := place[e.value]; arrived && n < latest[e.node] {
			return fmt.Errorf("%s overtook an earlier letter from %s", e.subject, e.node)
		} else if arrived && !h.givenBack(e) {
			latest[e.node] = n
		}
	}
	return nil
}

// givenBack reports whether a letter was still queued when its sender declined a successor. Later ones
// do not wait for it, though a host that had stored it may yet carry it into the ledger.
func (h history) givenBack(sent event) bool {
	return h.has(denied, func(d event) bool {
		return d.node == sent.node && d.subject == string(mailbox.KindAdopt) && d.at >= sent.at &&
			!h.has(entry, func(e event) bool { return e.node == sent.node && e.id() == sent.id() && e.at <= d.at })
	})
}

// retractionsHold is about senders that are in the room to the end.
func retractionsHold(h history) error {
	for e := range h.remembered().of(retracted) {
		if shown, found := h.first(legible, about(e.subject)); found && e.n == 1 && h.did(e.node, head) {
			return fmt.Errorf("%s retracted %s, which %s still shows", e.node, e.subject, shown.node)
		}
	}
	return nil
}

// nothingLost is about each letter that a node which survives has accepted or stored. It ends in the
// ledger. Only if that node or its sender is out of the room, or the sender has declined
// a successor and so was given it back, may it instead stay readable there.
func nothingLost(h history) error {
	entries, found := h.lastLedger()
	if !found {
		return nil
	}
	for _, e := range h.remembered() {
		if e.kind != accepted && (e.kind != entry || e.entryKind() != letter) || h.did(e.node, gone) {
			continue
		}
		same := func(other event) bool { return other.id() == e.id() }
		if slices.ContainsFunc(entries, same) || h.has(retracted, same) {
			continue
		}
		sender, _ := h.first(wrote, about(e.subject))
		shown := h.has(unposted, func(u event) bool { return u.node == e.node && same(u) }) ||
			!h.did(e.node, head) && h.has(entry, func(kept event) bool { return kept.node == e.node && same(kept) })
		declined := h.has(denied, func(d event) bool { return d.node == sender.node && d.subject == string(mailbox.KindAdopt) })
		if !shown || h.did(e.node, head) && h.did(sender.node, head) && !declined {
			return fmt.Errorf("%s had %s %s from %s, which is not in the ledger; still readable: %t", e.node, e.subject, e.id(), sender.node, shown)
		}
	}
	return nil
}
