//go:build simulation

package sim

import (
	"time"

	"moot/internal/store"
	"moot/node/mail/mailbox"
)

// playSuccession gives the standing room another host while its members write.
func (w *world) playSuccession() {
	w.changesHost = true
	w.correspond()
	host, members := w.machines[authority], without(w.nodes, []string{authority})
	objector := pick(w, authority, outcast, outcast, "")
	for _, name := range w.nodes {
		w.machines[name].attend(func(matter string) bool { return name != objector || matter != string(mailbox.KindAdopt) })
	}
	heir := pick(w, append([]string{root}, members...)...)
	if w.oneIn(3) {
		w.act(busy/5, func() {
			host.try("standby", func(p *process) error {
				_, err := p.Mailbox.Admin.SetStandby(p.life, w.standing, heir)
				return err
			})
		})
	}
	adopters := []string{heir}
	if w.oneIn(2) {
		adopters = append(adopters, pick(w, without(members, adopters)...))
	}
	transfer := func() { w.transfer(pick(w, members...)) }
	switch w.rand.IntN(5) {
	case 0:
		w.act(busy/2, transfer)
		if w.oneIn(2) {
			w.act(2*busy, transfer)
		}
		if w.oneIn(2) {
			w.act(busy/2, w.anyMachine().goBack)
		}
		return
	case 1, 2:
		w.act(busy, func() { w.loseHost(adopters) })
	default:
		w.act(busy, func() { w.cutHostOff(adopters) })
	}
	if w.oneIn(5) {
		w.act(busy/2, transfer)
	}
}

// transfer is asked for by the room's creator, whoever hosts it by then.
func (w *world) transfer(to string) {
	w.machines[authority].try("transfer", func(p *process) error {
		_, err := p.Mailbox.Admin.Transfer(p.life, w.standing, to)
		return err
	})
}

func (p *process) room() mailbox.Room {
	return read(p, func(tx *store.Tx) (mailbox.Room, error) { return p.Mailbox.Rooms.Room(tx, p.machine.standing) })
}

// adopt reports whether the room has left its first host, as far as this node can tell.
func (m *machine) adopt() (moved bool) {
	m.try("adopt", func(p *process) error {
		if r := p.room(); r.Host != authority || !r.Adoptable {
			moved = true
			return nil
		}
		p.record(approved, "adopt", "", 0)
		_, err := p.Mailbox.Admin.Adopt(p.life, m.standing)
		return err
	})
	return moved
}

// adoptionSpan is often so short that adopters do not hear of each other in time.
func (w *world) adoptionSpan() time.Duration { return pick(w, busy/500, busy/500, busy/2) }

func (w *world) loseHost(adopters []string) {
	w.machines[authority].lose()
	if w.oneIn(3) {
		w.act(busy, func() { w.revoke(root, authority) })
	}
	within := w.adoptionSpan()
	for _, name := range adopters {
		w.act(within, func() {
			for !w.machines[name].adopt() && sleep(w.ctx, busy) {
			}
		})
	}
}

// cutHostOff leaves it writing, alone or with one member, and then lets it come back.
func (w *world) cutHostOff(adopters []string) {
	side := []string{authority}
	if rest := without(w.nodes, append(side, adopters...)); len(rest) > 0 && w.oneIn(3) {
		side = append(side, pick(w, rest...), relayNames[0])
	}
	within := w.adoptionSpan()
	for _, name := range adopters {
		w.act(within, func() { w.machines[name].adopt() })
	}
	w.act(busy, func() { w.write(w.machines[authority]) })
	w.split(func() { sleep(w.ctx, w.between(busy/2, 3*busy)) }, side...)
}
