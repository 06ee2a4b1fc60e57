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
	"moot/seeddir"
)

// patience is how long after the last fault everything must have finished. It
// covers a round's deadline and the longest backoff.
const patience = 3 * time.Minute

// settle waits for the work to finish, and reports whether it did.
func (w *world) settle() bool {
	deadline := time.Now().Add(patience)
	for waiting := w.unfinished(); waiting != ""; waiting = w.unfinished() {
		if time.Now().After(deadline) {
			w.record("", stuck, waiting, "", 0)
			return false
		}
		time.Sleep(time.Second)
	}
	return true
}

// up returns the node's process, if that is ready.
func (w *world) up(name string) *process {
	if p := w.machines[name].process; p != nil && p.ready {
		return p
	}
	return nil
}

// members returns the running nodes that are still in the federation. Where
// keepers change, that goes by the one that stays.
func (w *world) members() (members []*process) {
	names := w.nodes
	if p := w.up(authority); p != nil && w.keeping() {
		names = p.roll()
	}
	for _, name := range names {
		if p := w.up(name); p != nil && p.joined() && !p.machine.revoked() {
			members = append(members, p)
		}
	}
	return members
}

// roll returns the members that the node knows.
func (p *process) roll() (names []string) {
	for _, member := range read(p, p.Federation.Directory.Members) {
		names = append(names, p.machine.machineOf(member.Node).name)
	}
	return names
}

// findHost returns the standing room's, as the root knows it, if that is up.
func (w *world) findHost() *process {
	name := authority
	if p := w.up(root); p != nil && w.changesHost {
		name = p.room().Host
	}
	return w.up(name)
}

// unfinished names something that is still under way, if anything is.
func (w *world) unfinished() string {
	if w.errands > 0 {
		return "an owner is still waiting"
	}
	for _, name := range nodeNames {
		if !w.machines[name].off && w.up(name) == nil {
			return name + " is not up"
		}
	}
	if w.host = w.findHost(); w.host == nil {
		return "the standing room has no host"
	}
	members := w.members()
	for _, unfinished := range []func(*process) string{
		(*process).unfinishedDirectory, (*process).undecided, (*process).unfinishedRooms, (*process).unfinishedMail,
		func(p *process) string { return p.unsent(members) },
	} {
		for _, p := range members {
			if what := unfinished(p); what != "" {
				return p.machine.name + " " + what
			}
		}
	}
	return ""
}

func (p *process) unfinishedDirectory() string {
	w, f := p.machine.world, p.Federation
	switch {
	case f.Recovering():
		return "is still recovering"
	case w.banned && !p.knowsBan():
		return "has not heard of the revocation"
	case !w.keeping():
		return ""
	case p.version() != w.up(authority).version():
		return "has other root records than " + authority
	case !read(p, f.Directory.Settled):
		return "has not settled the removal of a keeper"
	case !slices.Equal(p.roll(), w.up(authority).roll()):
		return "has other members than " + authority
	}
	status, now := must(f.Status()), p.machine.now()
	if seeddir.Due(status.PassportExpires.Add(-attestation.PassportLifetime), status.PassportExpires, now) {
		return "has not renewed its passport"
	}
	for _, r := range status.Relays {
		if !r.Connected {
			return fmt.Sprint("is not on a relay: ", r.Error)
		}
	}
	for _, d := range status.Directories {
		if d.Error != nil {
			return fmt.Sprint("cannot read the directory of ", d.Name, ": ", d.Error)
		}
	}
	return ""
}

func (p *process) undecided() string {
	if w := p.machine.world; (w.keeping() || w.changesHost) && read(p, p.Inbox.Waiting) > 0 {
		return "has something in its inbox"
	}
	return ""
}

func (p *process) unsent(members []*process) string {
	outbox := read(p, func(*store.Tx) (link.OutboxStatus, error) { return p.Federation.Link.Outbox() })
	for _, backlog := range outbox.Peers {
		if to := p.machine.machineOf(backlog.Node); slices.Contains(members, to.process) {
			return "has facts waiting for " + to.name
		}
	}
	return ""
}

// reads reports whether the host has the node in the standing room.
func (p *process) reads() bool {
	host := p.machine.host
	return p.machine.standing != "" && host != nil && host.seats(p.machine.name)
}

func (p *process) channel() attestation.RoomID {
	return read(p, func(tx *store.Tx) (attestation.RoomID, error) { return mailbox.ChannelOf(tx, p.machine.standing) })
}

func (p *process) unfinishedRooms() string {
	w := p.machine.world
	var channel attestation.RoomID
	if p.reads() {
		if channel = w.host.channel(); p.channel() != channel {
			return "does not follow the standing room's host"
		}
	}
	// A host that nobody has followed needs no relay.
	company := func(name string) bool {
		return name != w.host.machine.name && !w.machines[name].lost && w.host.seats(name)
	}
	for _, id := range w.rooms {
		switch ours, hosts := p.Rooms.Status(id), w.host.Rooms.Status(id); {
		case id == channel && (!ours.Live && slices.ContainsFunc(w.nodes, company) || ours.HighWater != hosts.HighWater):
			return fmt.Sprint("is not live and up to date in the standing room: ", ours.Trouble)
		case id != channel && ours.Running:
			return "is still in a room that is over for it"
		}
	}
	return ""
}

func (p *process) aside() mailbox.Aside {
	return read(p, func(tx *store.Tx) (mailbox.Aside, error) { return p.Mailbox.Mailboxes.Aside(tx, p.machine.standing) })
}

func (p *process) unfinishedMail() string {
	m := p.machine
	switch {
	case m.standing == "":
		return ""
	case len(p.aside().Queued) > 0:
		return "has a letter that is still queued"
	case !p.reads():
		return ""
	case !slices.Equal(m.ledger, m.host.machine.ledger):
		return "has another ledger than the host"
	case len(read(p, p.Mailbox.Mailboxes.Lanes)) > 0:
		return "has mail that waits for an agent"
	}
	for _, id := range m.letters {
		receipts := read(p, func(tx *store.Tx) ([]mailbox.Receipt, error) { return p.Mailbox.Mailboxes.Receipts(tx, id) })
		if slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State == mailbox.Pending || r.State == mailbox.Claimed }) {
			return "has a letter without a final receipt"
		}
	}
	return ""
}

// recordEnd records how each member ends.
func (w *world) recordEnd() {
	w.host = w.findHost()
	for _, p := range w.members() {
		if w.keeping() {
			p.record(roll, list(must(p.Federation.Keeping()).Keepers), list(p.roll()), 0)
		}
		if w.agents && slices.Contains(agentOwners, p.machine.name) {
			p.recordAccounts()
		}
		if w.standing != "" {
			p.recordRoom()
		}
	}
}

func (p *process) recordAccounts() {
	report := read(p, func(tx *store.Tx) (agent.Report, error) { return p.Agents.Show(tx, oracle) })
	p.record(charged, "", report.Day, report.Spent.Calls)
	for _, e := range must(p.Rounds.Ledger()).Entries {
		own, cutOff := strings.HasPrefix(e.Payee, e.Payer+"/"), p.machine.banned && strings.HasPrefix(e.Payee, outcast+"/")
		if !own && !cutOff {
			p.record(deal, short(e.Contract), fmt.Sprint(e.Payee, " ", e.Price, " ", e.State, " ", short(attestation.DigestOf(e.Receipt.Raw()))), 0)
		}
	}
}

func (p *process) recordRoom() {
	beside := p.aside().Unposted
	for _, e := range beside {
		p.record(unposted, "", short(e.Message), 0)
	}
	if !p.reads() {
		return
	}
	p.record(head, "", short(p.channel()), int64(len(p.machine.ledger)))
	for _, e := range append(p.readLedger(0), beside...) {
		if secret := secretPattern.FindString(e.Text); secret != "" {
			p.record(legible, secret, "", 0)
		}
	}
}
