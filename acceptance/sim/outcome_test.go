//go:build simulation

package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// patience is how long after the last fault everything must have finished. It
// covers a round's deadline and the longest backoff.
const patience = 3 * time.Minute

// settle waits for the work to finish, and records how each node ends.
func (w *world) settle() {
	deadline := time.Now().Add(patience)
	for waiting := w.unfinished(); waiting != ""; waiting = w.unfinished() {
		if time.Now().After(deadline) {
			w.record("", stuck, waiting, "", 0)
			break
		}
		time.Sleep(time.Second)
	}
	for _, p := range w.members() {
		p.recordEnd()
	}
}

// members returns the running nodes that are still in the federation.
func (w *world) members() (members []*process) {
	for _, name := range nodeNames {
		if p := w.machines[name].process; p != nil && p.ready && (name != outcast || !w.banned) {
			members = append(members, p)
		}
	}
	return members
}

// unfinished names something that is still under way, if anything is.
func (w *world) unfinished() string {
	if w.errands > 0 {
		return "an owner is still waiting"
	}
	for _, name := range nodeNames {
		if p := w.machines[name].process; p == nil || !p.ready {
			return name + " is not up"
		}
	}
	for _, unfinished := range []func(*process) string{(*process).unfinishedRooms, (*process).unfinishedMail, (*process).unsent} {
		for _, p := range w.members() {
			if what := unfinished(p); what != "" {
				return p.machine.name + " " + what
			}
		}
	}
	return ""
}

func (p *process) unsent() string {
	w := p.machine.world
	if w.banned && !p.knowsBan() {
		return "has not heard of the revocation"
	}
	outbox := read(p, func(*store.Tx) (link.OutboxStatus, error) { return p.Federation.Link.Outbox() })
	for _, backlog := range outbox.Peers {
		if to := w.machineOf(backlog.Node).name; to != outcast || !w.banned {
			return "has facts waiting for " + to
		}
	}
	return ""
}

// reads reports whether the host has the node in the standing room.
func (p *process) reads() bool {
	return p.machine.standing != "" && p.machine.machines[authority].process.seats(p.machine.name)
}

func (p *process) unfinishedRooms() string {
	w := p.machine.world
	for _, id := range w.rooms {
		ours, hosts := p.Rooms.Status(id), w.machines[authority].process.Rooms.Status(id)
		switch belongs := id == w.standing && p.reads(); {
		case belongs && (!ours.Live || ours.HighWater != hosts.HighWater):
			return fmt.Sprint("is not live and up to date in the standing room: ", ours.Trouble)
		case !belongs && ours.Running:
			return "is still in a room that is over for it"
		}
	}
	return ""
}

func (p *process) unfinishedMail() string {
	if !p.reads() {
		return ""
	}
	if p.entries != p.machine.machines[authority].process.entries {
		return "lacks part of the ledger"
	}
	if len(read(p, p.Mailbox.Mailboxes.Lanes)) > 0 {
		return "has mail that waits for an agent"
	}
	for _, id := range p.machine.letters {
		receipts := read(p, func(tx *store.Tx) ([]mailbox.Receipt, error) { return p.Mailbox.Mailboxes.Receipts(tx, id) })
		if slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State == mailbox.Pending || r.State == mailbox.Claimed }) {
			return "has a letter without a final receipt"
		}
	}
	return ""
}

func (p *process) recordEnd() {
	w := p.machine.world
	report := read(p, func(tx *store.Tx) (agent.Report, error) { return p.Agents.Show(tx, oracle) })
	p.record(charged, "", report.Day, report.Spent.Calls)
	for _, e := range must(p.Rounds.Ledger()).Entries {
		own, cutOff := strings.HasPrefix(e.Payee, e.Payer+"/"), w.banned && strings.HasPrefix(e.Payee, outcast+"/")
		if !own && !cutOff {
			p.record(deal, short(e.Contract), fmt.Sprint(e.Payee, " ", e.Price, " ", e.State, " ", short(attestation.DigestOf(e.Receipt.Raw()))), 0)
		}
	}
	if w.machines[authority].process != nil && p.reads() {
		p.record(head, "", "", int64(p.entries))
	}
}
