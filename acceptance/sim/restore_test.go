//go:build simulation

package sim

import (
	"slices"
	"time"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/ops/recovery"
)

func (w *world) playRestore() {
	w.playMail()
	w.act(busy/2, w.anyMachine().goBack)
}

// goBack takes a backup, and some time later carries on from that as `moot restore` does.
func (m *machine) goBack() {
	var dump disk
	var letters int
	var taken time.Time
	if !m.own("backup", func(p *process) error {
		dump, letters, taken = image(p.kv), len(m.letters), m.now()
		p.record(backup, "", "", 0)
		return nil
	}) {
		return
	}
	lapse := func() { sleep(m.ctx, m.between(0, busy)) }
	if m.oneIn(3) { // a host then acknowledges what no member hears of
		m.partition(lapse, m.name, "to the relays", path{m.name, relayNames[0]}, path{m.name, relayNames[1]})
	} else {
		lapse()
	}
	m.switchOff("disk fails")
	// No owner is quicker than what the old node still had on its way.
	if !sleep(m.ctx, m.between(busy, 2*busy)) || m.lost {
		return
	}
	kv := dump.mount()
	db := store.Over(kv)
	check(recovery.Mark(m.ctx, db, taken))
	m.disk, m.letters = image(kv), m.letters[:letters]
	check(db.Close())
	m.lives++
	m.record(m.name, restored, "", "", 0)
	m.switchOn()
	if m.agents && slices.Contains(agentOwners, m.name) && !m.revoked() && m.oneIn(2) {
		m.act(time.Millisecond, m.renewBudget)
	}
	m.recover()
	if m.banned && m.name == root {
		m.ban() // nobody may have heard of it
	}
}

func (m *machine) renewBudget() {
	m.own("renew", func(p *process) error {
		p.record(renewed, "", "", 0)
		return p.db.Update(func(tx *store.Tx) error {
			_, _, err := p.Agents.Renew(tx, agent.Renewal{Peers: true})
			return err
		})
	})
}

// recover waits, and goes on without the others only where the manual says that waiting does not help.
func (m *machine) recover() {
	m.own("recover", func(p *process) error {
		for sleep(p.life, time.Second) && !m.revoked() {
			status := read(p, p.Recovery.Status)
			if status == nil {
				break
			}
			mayAnswer := func(a recovery.Awaited) bool { return m.machines[a.Name].mayAnswer() }
			if !slices.ContainsFunc(status.Waiting, mayAnswer) {
				p.record(approved, "recover --finish", "", 0)
				return p.Recovery.Finish(p.life)
			}
		}
		return nil
	})
}

func (m *machine) revoked() bool { return m.banned && m.name == outcast }

func (m *machine) mayAnswer() bool {
	if m.name == newcomer {
		return m.process != nil && m.process.joined()
	}
	return !m.off && !m.revoked()
}
