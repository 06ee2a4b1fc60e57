//go:build simulation

package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/seeddir"
)

// sightings keep a process from recording the same state twice running. A new
// process has none, so it records all that it finds on disk.
type sightings map[string]string

func (p *process) sight(k kind, subject, value string, n int64) {
	if key, state := string(k)+subject, fmt.Sprint(value, n); p.seen[key] != state {
		p.seen[key] = state
		p.record(k, subject, value, n)
	}
}

// observe reads the node's state now, and again within each commit that changes it.
func (p *process) observe(services node.Services) {
	p.Services = services
	w := p.machine.world
	for _, id := range w.rooms {
		p.observeRoom(id)
	}
	for _, id := range w.queries {
		p.observeAnswer(id)
	}
	p.observeLedger(0)
	p.observeRevocation()
	p.observeDirectory()
	p.db.Hub.Tap(func(topic wake.Topic) {
		if p.dead() {
			return
		}
		switch source, key, _ := strings.Cut(string(topic), "/"); {
		case topic == room.Topic(attestation.RoomID(key)):
			p.observeRoom(attestation.RoomID(key))
		case topic == mailbox.LedgerTopic(w.standing):
			p.observeLedger(max(0, len(p.machine.ledger)-1))
		case source == string(seeddir.RevocationTopic):
			p.observeRevocation()
			p.observeDirectory()
		case topic == seeddir.RootTopic, topic == seeddir.MemberTopic:
			p.observeDirectory()
		case source == "round-bundle":
			p.observeAnswer(corpus.QueryID(key))
		}
		if p.doom != nil && !p.dead() {
			p.doom()
		}
	})
}

func read[T any](p *process, fn func(*store.Tx) (T, error)) T { return must(store.Read(p.db, fn)) }

func short[ID ~string](id ID) string { return string(id[max(0, len(id)-12):]) }

func (p *process) observeRoom(id attestation.RoomID) {
	view, err := store.Read(p.db, func(tx *store.Tx) (room.Projection, error) { return p.Rooms.View(tx, id) })
	if errors.Is(err, room.ErrUnknown) {
		if p.machine.changesHost || p.machine.machines[authority].lives > 0 {
			p.sight(forgot, short(id), p.seen[string(fact)+short(id)], 0)
		}
		return
	}
	check(err)
	if w := p.machine.world; !slices.Contains(w.rooms, id) {
		w.rooms = append(w.rooms, id)
	}
	p.sight(fact, short(id), short(view.Head), int64(view.HighWater))
	p.sight(epoch, short(id), view.Relay.Address()+" "+view.Endpoint.Extensions.Ring, int64(view.Epoch))
}

func (p *process) observeAnswer(id corpus.QueryID) {
	if file, err := p.Rounds.Requester.Bundle(id); !errors.Is(err, corpus.ErrOutOfOrder) {
		check(err)
		p.sight(answer, short(id), short(attestation.DigestOf(file)), 0)
	}
}

func (p *process) readLedger(after int) []mailbox.Entry {
	return read(p, func(tx *store.Tx) (mailbox.Page, error) {
		return p.Mailbox.Rooms.Log(tx, p.machine.standing, store.Window{After: uint64(after)})
	}).Entries
}

func describe(e mailbox.Entry) string {
	return fmt.Sprint(short(e.Message), " ", cmp.Or(e.Event, letter), " ", e.Sent.UnixMilli())
}

// letter is the kind of an entry that is no event.
const letter = "letter"

// observeLedger records how the ledger differs from what it was, given that its first entries are the same.
func (p *process) observeLedger(same int) {
	m := p.machine
	if m.standing == "" || m.disk == nil {
		return
	}
	entries, from := p.readLedger(same), same
	if p.dead() {
		return
	}
	for len(entries) > 0 && same < len(m.ledger) && describe(entries[0]) == m.ledger[same] {
		same, entries = same+1, entries[1:]
	}
	if same < len(m.ledger) {
		if same == from && from > 0 {
			p.observeLedger(0)
			return
		}
		m.ledger = m.ledger[:same]
		p.record(cut, "", "", int64(same))
	}
	for _, e := range entries {
		about := secretPattern.FindString(e.Text)
		if e.Event == mailbox.EventSucceeded {
			about = e.From
		}
		m.ledger = append(m.ledger, describe(e))
		p.record(entry, about, describe(e), int64(e.Seq))
		if e.Event == mailbox.EventRemoved && m.name == authority && !m.changesHost && !p.seats(outcast) {
			p.sight(shutOut, "", "", 0)
		}
	}
}

// seats reports whether a node has anyone in the standing room.
func (p *process) seats(name string) bool {
	present := read(p, func(tx *store.Tx) (map[attestation.NodeID][]attestation.ParticipantID, error) {
		return p.Mailbox.Rooms.Present(tx, p.machine.standing)
	})
	return len(present[p.machine.identities[name].Node.Node()]) > 0
}

func (p *process) observeRevocation() {
	if p.machine.name == authority && p.machine.banned && p.knowsBan() {
		p.sight(shutOut, "", "", 0)
	}
}

func (p *process) knowsBan() bool {
	return read(p, func(tx *store.Tx) (bool, error) {
		return p.Federation.Directory.Revoked(tx, p.machine.identities[outcast].Node.Node())
	})
}

// observeDirectory records the root records last, since a commit that has others too may have stored those first.
func (p *process) observeDirectory() {
	w, d := p.machine.world, p.Federation.Directory
	if !w.keeping() {
		return
	}
	check(p.db.View(func(tx *store.Tx) error {
		held := must(d.Chain(tx)).Value
		if held.Federation() != w.federationID() {
			return nil
		}
		bans := must(d.Revocations(tx))
		for _, name := range nodeNames {
			id, admitted, banned := w.identities[name].Node.Node(), "", ""
			signed, found, err := d.Passport(tx, id, attestation.CapabilityMember)
			if check(err); found {
				admitted = w.ownerOf(signed.Value.Issuer) + " " + short(signed.Value.Signature.Value)
			}
			for _, b := range bans {
				if b.Value.Node == id {
					banned = w.ownerOf(b.Value.Issuer) + " " + short(b.Value.Signature.Value)
				}
			}
			p.sight(passport, name, admitted, 0)
			p.sight(ban, name, banned, 0)
		}
		if !bytes.Equal(p.root, held.Head().Raw()) {
			p.root = held.Head().Raw()
			p.observeChain(held)
		}
		return nil
	}))
}

func (p *process) observeChain(held attestation.Chain) {
	w := p.machine.world
	var digests, before, removed []string
	for i, signed := range held.Roots {
		var keepers, signers []string
		for _, k := range (attestation.Chain{Roots: held.Roots[:i+1]}).Keepers().Present {
			keepers = append(keepers, w.ownerOf(k.Owner))
		}
		for _, name := range nodeNames {
			if signed.Value.SignedBy(w.identities[name].Owner.Participant()) {
				signers = append(signers, name)
			}
		}
		if digests = append(digests, short(attestation.RootDigest(signed))); i > w.changes {
			p.sight(version, digests[i], list(before)+" "+list(keepers)+" "+list(signers), int64(i))
		}
		removed, before = without(append(removed, before...), keepers), keepers
	}
	p.sight(chain, "", list(digests), int64(len(digests)))
	p.sight(former, "", list(removed), 0)
}

func list(names []string) string { return strings.Join(names, ",") }

func listed(names string) []string {
	return strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
