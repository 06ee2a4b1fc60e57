//go:build simulation

package sim

import (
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
	p.observeLedger()
	p.observeRevocation()
	p.db.Hub.Tap(func(topic wake.Topic) {
		if p.dead() {
			return
		}
		switch source, key, _ := strings.Cut(string(topic), "/"); {
		case topic == room.Topic(attestation.RoomID(key)):
			p.observeRoom(attestation.RoomID(key))
		case topic == mailbox.LedgerTopic(w.standing):
			p.observeLedger()
		case source == string(seeddir.RevocationTopic):
			p.observeRevocation()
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

func (p *process) observeLedger() {
	id := p.machine.standing
	if id == "" {
		return
	}
	page := read(p, func(tx *store.Tx) (mailbox.Page, error) {
		return p.Mailbox.Rooms.Log(tx, id, store.Window{After: p.entries})
	})
	p.entries = page.Next
	for _, e := range page.Entries {
		p.record(entry, secretPattern.FindString(e.Text), fmt.Sprint(short(e.Message), " ", e.Event, " ", e.Sent.UnixMilli()), int64(e.Seq))
		if e.Event == mailbox.EventRemoved && p.machine.name == authority && !p.seats(outcast) {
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
	if p.machine.name == authority && p.knowsBan() {
		p.sight(shutOut, "", "", 0)
	}
}

func (p *process) knowsBan() bool {
	return read(p, func(tx *store.Tx) (bool, error) {
		return p.Federation.Directory.Revoked(tx, p.machine.identities[outcast].Node.Node())
	})
}
