//go:build simulation

package sim

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/relay"
)

// A template is a federation at rest, which seeds start from. It is made once,
// by the product's own commands on a network without faults.
type template struct {
	homes      map[string]home.Home
	identities map[string]attestation.Identity
	relayKeys  map[string]*attestation.Key
	nodes      []string // the members
	disks      map[string]disk
	agents     bool               // the first three each offer one
	standing   attestation.RoomID // if there is a standing room
	changes    int                // of the keepers so far
}

func (t *template) federationID() attestation.ParticipantID {
	return t.identities[root].Owner.Participant()
}

// keeping reports whether the seed is about keepers.
func (t *template) keeping() bool { return t.changes > 0 }

type templates struct {
	offers, room             *template // of three nodes
	largerRoom               *template // of four, as are the rest
	twoKeepers, threeKeepers *template
}

func makeTemplates(t *testing.T) (all templates) {
	dir := t.TempDir()
	blank := &template{
		homes: map[string]home.Home{}, identities: map[string]attestation.Identity{}, relayKeys: map[string]*attestation.Key{}, nodes: []string{root},
	}
	inBubble(t, 0, func(t *testing.T) {
		for _, name := range nodeNames {
			h := home.Home(filepath.Join(dir, name))
			check(h.Create())
			blank.homes[name], blank.identities[name] = h, must(h.Identity())
		}
		for _, name := range relayNames {
			blank.relayKeys[name] = attestation.NewKey()
		}
		bare := blank.after(t, (*world).federate)
		all.offers = bare.after(t, (*world).offerAgents)
		all.room = all.offers.after(t, (*world).openRoom)
		all.largerRoom = all.room.after(t, (*world).enlargeRoom)
		all.twoKeepers = bare.after(t, func(w *world) {
			w.admit(bystander)
			w.addKeeper(authority)
		})
		all.threeKeepers = all.twoKeepers.after(t, func(w *world) { w.addKeeper(outcast) })
	})
	if t.Failed() {
		t.FailNow()
	}
	return all
}

// after returns the template that some steps make of this one.
func (t *template) after(test *testing.T, steps func(*world)) *template {
	next := *t
	w := newWorld(test, 0, &next)
	w.start()
	defer w.stop()
	steps(w)
	time.Sleep(5 * time.Second)
	next.disks = map[string]disk{}
	for _, name := range next.nodes {
		next.disks[name] = image(w.machines[name].process.kv)
	}
	return &next
}

// prepare is own for a step that nothing may keep from working.
func (w *world) prepare(name string, do func(*process) error) {
	w.machines[name].own("prepare", func(p *process) error {
		check(do(p))
		return nil
	})
}

var agentOwners = []string{root, authority, outcast}

func profile(day agent.Amount) agent.Profile {
	return agent.Profile{Name: oracle, Runtime: inquirium.Config{Runtime: oracle}, Budget: agent.Budget{Day: day, ReplyTokens: 512}}
}

func (w *world) federate() {
	for _, name := range relayNames {
		url := must(relay.MakeURL(name+".invalid:443", w.relayKeys[name].Node()))
		w.prepare(root, func(p *process) error { return p.Federation.AddRelay(p.life, string(url)) })
	}
	w.admit(authority)
	w.admit(outcast)
}

func (w *world) admit(name string) {
	w.nodes = append(slices.Clone(w.nodes), name)
	w.machines[name].switchOn()
	var ticket string
	w.prepare(root, func(p *process) error {
		ticket = must(p.Federation.Invite(federation.InviteRequest{})).Ticket
		return nil
	})
	w.prepare(name, func(p *process) error {
		_, err := p.Federation.Join(p.life, federation.JoinRequest{Ticket: ticket})
		return err
	})
}

func (w *world) addKeeper(name string) {
	w.changes++
	w.prepare(root, func(p *process) error {
		_, err := p.Federation.Propose(p.life, attestation.AddKeeper, name)
		return err
	})
}

func (w *world) offerAgents() {
	w.agents = true
	for _, name := range agentOwners {
		w.prepare(name, func(p *process) error {
			added := must(p.Agents.Add(p.life, profile(agent.Amount{})))
			check(p.Agents.Qualify(p.life, oracle))
			_, err := p.Federation.Catalog.Publish(p.life, catalog.Terms{Agent: oracle, Participant: added.Participant, Price: 3})
			return err
		})
	}
}

func (w *world) openRoom() {
	var id attestation.RoomID
	w.prepare(authority, func(p *process) error {
		id = must(p.Mailbox.Admin.Create(p.life, mailbox.NewRoom{Name: "ops"})).ID
		for _, member := range []string{root, outcast, root + "/" + oracle, outcast + "/" + oracle} {
			must(p.Mailbox.Admin.Add(p.life, id, member))
		}
		return nil
	})
	time.Sleep(time.Second)
	for _, name := range []string{root, outcast} {
		w.prepare(name, func(p *process) error {
			return p.db.Update(func(tx *store.Tx) error {
				_, err := p.Inbox.Decide(tx, must(p.Inbox.List(tx))[0].ID, true)
				return err
			})
		})
	}
	w.standing = id
}

func (w *world) enlargeRoom() {
	w.admit(bystander)
	w.prepare(authority, func(p *process) error {
		_, err := p.Mailbox.Admin.Add(p.life, w.standing, bystander)
		return err
	})
}
