//go:build simulation

package sim

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// A kind of event. The comments give subject, value and n.
type kind string

const (
	// What the simulation did.
	fault    kind = "fault"    // its name; whom it hit
	exchange kind = "exchange" // the route; how it ended
	budget   kind = "budget"   // calls or tokens; -; the day's limit
	wrote    kind = "wrote"    // a secret, before any node has it
	backup   kind = "backup"   // the node's disk is copied
	restored kind = "restored" // and put back
	gone     kind = "gone"     // lost or revoked

	// What owners and models saw and did.
	called    kind = "called"    // purpose and question; the node's day; tokens used
	accepted  kind = "accepted"  // a letter's secret; its id; its place among its sender's
	retracted kind = "retracted" // a letter's secret; its id; 1 once the node has accepted that
	approved  kind = "approved"  // a change of keepers, or the kind of an item in the inbox
	denied    kind = "denied"    // the same
	renewed   kind = "renewed"   // the day's budget, after a restore
	refused   kind = "refused"   // what the owner tried; the code
	asked     kind = "asked"     // a round; its method
	closed    kind = "closed"    // a round; its last state
	turn      kind = "turn"      // a round; speaker and phase
	absence   kind = "absence"   // a round; the panelist's outcome
	logged    kind = "logged"    // a line of a node's log

	// What was on the network.
	saw    kind = "saw"    // a secret that reached the node
	handed kind = "handed" // a room key's id that reached the node
	sealed kind = "sealed" // the key id of a frame that the node sent to a relay

	// What was on disk after a commit or a restart.
	answer   kind = "answer"   // a round; its bundle's digest
	epoch    kind = "epoch"    // a room; relay and ring; the epoch
	fact     kind = "fact"     // a room; its latest fact's id; that fact's number
	forgot   kind = "forgot"   // a room whose facts the node has dropped; the last of them
	entry    kind = "entry"    // a letter's secret, or a successor; id, kind and time; the entry's number
	cut      kind = "cut"      // -; -; the entries that are left
	shutOut  kind = "shut-out" // the authority has revoked or removed the outcast
	version  kind = "version"  // a root record; the keepers before it, those after it and its signers
	chain    kind = "chain"    // -; the root records; how many
	former   kind = "former"   // -; the keepers that were removed
	passport kind = "passport" // a member; issuer and signature, if there is one
	ban      kind = "ban"      // the same

	// What was there at the end.
	head     kind = "head"     // -; its channel; the length of a member's ledger
	unposted kind = "unposted" // -; the id of a letter that is shown beside the ledger
	legible  kind = "legible"  // a secret that is shown in the ledger or beside it
	roll     kind = "roll"     // the keepers; the members
	deal     kind = "deal"     // a contract; payee, price, state and receipt
	charged  kind = "charged"  // -; the node's day; calls charged
	stuck    kind = "stuck"    // what had not finished long after the faults
	drew     kind = "drew"     // -; -; how many choices the runtime made, which shows any other order of goroutines
)

type event struct {
	at             time.Duration
	node           string
	kind           kind
	subject, value string
	n              int64
}

func (e event) String() string {
	return fmt.Sprintf("%10.6f %-6s %-8s %s %s %d", e.at.Seconds(), e.node, e.kind, e.subject, e.value, e.n)
}

// A history is all that was observed of one seed, in order.
type history []event

func (h history) of(k kind) iter.Seq[event] {
	return func(yield func(event) bool) {
		for _, e := range h {
			if e.kind == k && !yield(e) {
				return
			}
		}
	}
}

func (h history) first(k kind, holds func(event) bool) (event, bool) {
	for e := range h.of(k) {
		if holds(e) {
			return e, true
		}
	}
	return event{}, false
}

func (h history) has(k kind, holds func(event) bool) bool {
	_, found := h.first(k, holds)
	return found
}

func (h history) did(node string, k kind) bool {
	return h.has(k, func(e event) bool { return e.node == node })
}

// remembered leaves out what a node stored between a backup and its restore, and the room
// facts of a revoked node, which a restored host does not ask for them.
func (h history) remembered() history {
	back, found := h.first(restored, always)
	if !found {
		return h
	}
	taken, _ := h.first(backup, always)
	stored := []kind{accepted, retracted, epoch, fact, forgot, entry, shutOut, chain, former, passport, ban}
	from, to := slices.Index(h, taken), slices.Index(h, back)
	forgotten := func(e event) bool {
		return e.node == back.node && slices.Contains(stored, e.kind) || back.node == authority && (e.kind == fact || e.kind == epoch) && h.did(e.node, gone)
	}
	return slices.Concat(h[:from], slices.DeleteFunc(slices.Clone(h[from:to]), forgotten), h[to:])
}

func always(event) bool { return true }

func (h history) String() string {
	var b strings.Builder
	for _, e := range h {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}
