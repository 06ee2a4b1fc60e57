//go:build simulation

package sim

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/federation"
	"moot/seeddir"
)

// How long after its issue a passport must be renewed, and has run out.
const (
	pastDue    = attestation.PassportLifetime / 2
	pastExpiry = attestation.PassportLifetime * 4 / 3
)

// skipAhead is what machines find that have all slept for weeks.
func (w *world) skipAhead() {
	w.record("", fault, "weeks pass", "", 0)
	w.ahead += pastExpiry
}

// playRivals has two keepers, of whom either suffices, each add a third.
func (w *world) playRivals() {
	wanted := []string{"+" + outcast, "+" + bystander}
	for _, name := range w.nodes {
		w.machines[name].attend(func(matter string) bool { return slices.Contains(wanted, matter) })
	}
	w.act(busy/2, func() {
		within := pick(w, busy/500, busy/10)
		w.act(within, func() { w.machines[root].propose(wanted[0]) })
		w.act(within, func() { w.machines[authority].propose(wanted[1]) })
		if w.oneIn(2) {
			w.split(func() { sleep(w.ctx, w.between(busy/2, busy)) }, root, pick(w, outcast, relayNames[0]))
		}
	})
	if w.oneIn(2) {
		w.act(busy, func() { w.welcome(pick(w, root, authority)) })
	}
	if w.oneIn(3) {
		w.act(busy/2, w.machines[pick(w, root, authority)].goBack)
	}
}

// playRemoval takes one of three keepers out, which has stepped down, is lost or is stolen.
func (w *world) playRemoval() {
	leaver := w.machines[pick(w, root, root, outcast)]
	other := w.machines[without([]string{root, outcast}, []string{leaver.name})[0]]
	fate := pick(w, "steps down", "lost", "stolen", "stolen")
	wanted, again, over := []string{"-" + leaver.name}, w.oneIn(8), false
	for _, name := range w.nodes {
		w.machines[name].attend(func(matter string) bool {
			return slices.Contains(wanted, matter) && (name != leaver.name || fate == "steps down")
		})
	}
	if w.oneIn(2) {
		w.act(busy/2, func() { w.welcome(pick(w, leaver.name, leaver.name, other.name)) })
	}
	switch w.rand.IntN(6) {
	case 0:
		w.act(busy/2, func() { w.revoke(leaver.name, bystander) })
	case 1: // too few want it
		w.act(busy/2, func() { other.propose("+" + bystander) })
	case 2: // it competes with the removal
		wanted = append(wanted, "+"+bystander)
		w.act(busy/2, func() { other.propose("+" + bystander) })
	case 3, 4:
		again = !w.oneIn(4)
		w.act(busy/5, func() {
			w.machines[bystander].switchOff("sleeps")
			w.await(func() bool { return over })
			w.machines[bystander].switchOn()
		})
	}
	w.act(busy/2, func() {
		defer func() { over = true }()
		switch fate {
		case "lost":
			leaver.lose()
		case "stolen":
			leaver.steal()
		default:
			w.act(busy/2, func() { leaver.propose(wanted[0]) })
			if w.oneIn(2) {
				w.act(busy/2, pick(w, other, w.machines[authority]).goBack)
			}
		}
		if w.oneIn(3) {
			w.act(busy/5, func() { other.propose(wanted[0]) })
		}
		if w.remove(leaver); fate == "stolen" {
			leaver.forge()
		}
		if fate != "steps down" {
			w.revoke(authority, leaver.name)
		}
		if again {
			wanted = append(wanted, "-"+other.name)
			w.remove(other)
		}
	})
}

// propose takes a change as +NAME or -NAME.
func (m *machine) propose(change string) {
	m.try("propose "+change, func(p *process) error {
		p.record(approved, change, "", 0)
		_, err := p.Federation.Propose(p.life, map[byte]attestation.ChangeKind{'+': attestation.AddKeeper, '-': attestation.RemoveKeeper}[change[0]], change[1:])
		return err
	})
}

// remove proposes again while other changes come first, until all who are keepers then have heard.
func (w *world) remove(leaver *machine) {
	m := w.machines[authority]
	for w.ctx.Err() == nil {
		var was attestation.Digest
		var keepers []string
		m.own("list", func(p *process) error {
			was, keepers = p.version(), must(p.Federation.Keeping()).Keepers
			return nil
		})
		heard := func(name string) bool {
			p := w.machines[name].process
			return p != nil && p.ready && !p.Federation.Recovering() && p.version() == was
		}
		later := time.Now().Add(4 * busy)
		if slices.Contains(keepers, leaver.name) {
			m.propose("-" + leaver.name)
			w.await(func() bool {
				return time.Now().After(later) || m.process != nil && m.process.ready && m.process.version() != was
			})
		} else if !slices.ContainsFunc(keepers, func(name string) bool { return !heard(name) }) {
			return
		} else {
			sleep(w.ctx, time.Second)
		}
	}
}

func (p *process) version() attestation.Digest {
	return attestation.RootDigest(read(p, p.Federation.Directory.Chain).Value.Head())
}

func (p *process) joined() bool { return p.ready && p.Federation.ID() == p.machine.federationID() }

func (w *world) revoke(keeper, name string) {
	w.machines[keeper].own("revoke", func(p *process) error {
		_, err := p.Federation.Revoke(p.life, name)
		return err
	})
}

// welcome has a keeper admit the newcomer, or else the one that stays.
func (w *world) welcome(keeper string) {
	m := w.machines[newcomer]
	m.switchOn()
	for joined := false; !joined && w.ctx.Err() == nil; keeper = authority {
		var ticket federation.Invitation
		if w.machines[keeper].own("invite", func(p *process) (err error) {
			ticket, err = p.Federation.Invite(federation.InviteRequest{})
			return err
		}) {
			m.try("join", func(p *process) error {
				_, err := p.Federation.Join(p.life, federation.JoinRequest{Ticket: ticket.Ticket})
				joined = p.joined()
				return err
			})
		}
		sleep(w.ctx, time.Second)
	}
}

// steal has a keeper's machine go on against the others, often with a relay and a member that hear only from it.
func (m *machine) steal() {
	m.record(m.name, gone, "stolen", "", 0)
	if !m.oneIn(3) {
		side := []string{m.name, relayNames[1], newcomer}
		if !m.oneIn(4) {
			side = append(side, bystander)
		}
		m.act(time.Millisecond, func() { m.split(func() { sleep(m.ctx, m.between(busy, 4*busy)) }, side...) })
	}
	if m.oneIn(3) {
		m.act(2*busy, func() { m.revoke(m.name, bystander) })
	}
	if m.oneIn(3) {
		m.act(busy, func() { m.propose("-" + authority) })
	}
	m.act(busy/2, func() { m.push(m.loneChange) })
}

// forge signs what the commands would refuse to, once the keepers know of the removal.
func (m *machine) forge() {
	m.push(m.falsePassport(phantom))
	m.push(pick(m.world, m.falseBan, m.falsePassport(bystander)))
	m.push(pick(m.world, m.loneChange, m.earlierChain))
}

func (m *machine) push(forged func(*process) seeddir.Record) {
	m.try("push", func(p *process) error {
		var nodes []attestation.NodeID
		for _, name := range without(m.nodes, []string{m.name}) {
			nodes = append(nodes, m.identities[name].Node.Node())
		}
		record := forged(p)
		p.record(fault, "forgery", record.Schema, 0)
		p.Federation.Directory.Push(p.life, nodes, seeddir.Batch{Records: []seeddir.Record{record}})
		return nil
	})
}

// chainAtFirst returns the root records that the seed began with.
func (p *process) chainAtFirst() attestation.Chain {
	return attestation.Chain{Roots: read(p, p.Federation.Directory.Chain).Value.Roots[:p.machine.changes+1]}
}

func (m *machine) earlierChain(p *process) seeddir.Record {
	return seeddir.PackChain(must(attestation.NewChain(p.chainAtFirst().Roots[:m.changes+m.rand.IntN(2)]...)))
}

// loneChange removes another keeper with one signature.
func (m *machine) loneChange(p *process) seeddir.Record {
	victim := m.identities[authority]
	draft := must(p.chainAtFirst().Draft(attestation.Change{Kind: attestation.RemoveKeeper, Node: victim.Node.Node(), Owner: victim.Owner.Participant()}))
	return seeddir.PackChain(must(draft.Append(must(draft.Sign(m.identities[m.name].Owner)))))
}

func (m *machine) falseBan(p *process) seeddir.Record {
	owner := m.identities[m.name].Owner
	return seeddir.Pack(must(attestation.Sign(owner, attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:" + attestation.Nonce(), Passport: p.passportID(bystander),
		Node: m.identities[bystander].Node.Node(), Capability: attestation.CapabilityMember, Revoked: m.now().Add(-time.Hour),
		SignedBy: "issuer", Issuer: owner.Participant(), For: p.chainAtFirst().Keepers().Naming(owner.Participant()),
	})))
}

// falsePassport admits or renews a node, with a date from before the removal.
func (m *machine) falsePassport(name string) func(*process) seeddir.Record {
	return func(p *process) seeddir.Record {
		thief, holder, issued := m.identities[m.name], m.identities[name], m.now().Add(-time.Hour)
		return seeddir.Pack(must(attestation.Sign(thief.Owner, attestation.Passport{
			Schema: "capability-passport.v1", ID: p.passportID(name), Node: holder.Node.Node(), Capability: attestation.CapabilityMember,
			Scope: attestation.Scope{
				Name: name, Owner: holder.Owner.Participant(), Serial: 1 << 50, For: p.chainAtFirst().Keepers().Naming(thief.Owner.Participant()),
			},
			Issued: issued, Expires: new(issued.Add(attestation.PassportLifetime)), Issuer: thief.Owner.Participant(), IssuerNode: thief.Node.Node(),
		})))
	}
}

// passportID makes one up for a node that has none.
func (p *process) passportID(name string) attestation.PassportID {
	return read(p, func(tx *store.Tx) (attestation.PassportID, error) {
		held, found, err := p.Federation.Directory.Passport(tx, p.machine.identities[name].Node.Node(), attestation.CapabilityMember)
		if !found {
			return seeddir.Membership(name).Passport(attestation.CapabilityMember), err
		}
		return held.Value.ID, err
	})
}
