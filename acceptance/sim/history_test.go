//go:build simulation

package sim

import (
	"fmt"
	"iter"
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

	// What owners and models saw.
	called   kind = "called"   // purpose and question; the node's day; tokens used
	accepted kind = "accepted" // a letter's secret; -; its place among its sender's
	refused  kind = "refused"  // what the owner tried; the code
	closed   kind = "closed"   // a round; its last state
	turn     kind = "turn"     // a round; speaker and phase
	absence  kind = "absence"  // a round; the panelist's outcome
	logged   kind = "logged"   // a line of a node's log

	// What was on the network.
	saw    kind = "saw"    // a secret that reached the node
	handed kind = "handed" // a room key's id that reached the node
	sealed kind = "sealed" // the key id of a frame that the node sent to a relay

	// What was on disk after a commit, after a restart, or at the end.
	answer  kind = "answer"   // a round; its bundle's digest
	epoch   kind = "epoch"    // a room; relay and ring; the epoch
	fact    kind = "fact"     // a room; its latest fact's id; that fact's number
	entry   kind = "entry"    // the secret, for a letter; the entry's id; its number
	shutOut kind = "shut-out" // the authority has revoked or removed the outcast
	head    kind = "head"     // -; -; the length of a member's ledger at the end
	deal    kind = "deal"     // a contract; payee, price, state and receipt at the end
	charged kind = "charged"  // -; the node's day; calls charged at the end
	stuck   kind = "stuck"    // what had not finished long after the faults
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

func always(event) bool { return true }

func (h history) String() string {
	var b strings.Builder
	for _, e := range h {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}
