//go:build simulation

package sim

import (
	"path/filepath"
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
	disks      map[string]disk
	standing   attestation.RoomID // empty in the template for rounds
}

// templates returns a federation whose nodes each offer an agent, and the same
// with a standing room.
func templates(t *testing.T) (rounds, mail *template) {
	dir := t.TempDir()
	inBubble(t, 0, func(t *testing.T) {
		blank := &template{homes: map[string]home.Home{}, identities: map[string]attestation.Identity{}, relayKeys: map[string]*attestation.Key{}}
		for _, name := range nodeNames {
			h := home.Home(filepath.Join(dir, name))
			check(h.Create())
			blank.homes[name], blank.identities[name] = h, must(h.Identity())
		}
		for _, name := range relayNames {
			blank.relayKeys[name] = attestation.NewKey()
		}
		w := newWorld(t, 0, blank)
		w.start()
		defer w.stop()
		w.federate()
		rounds = w.freeze("")
		mail = w.freeze(w.openRoom())
	})
	if t.Failed() {
		t.FailNow()
	}
	return rounds, mail
}

// prepare is own for a step that nothing may keep from working.
func (w *world) prepare(name string, do func(*process) error) {
	w.machines[name].own("prepare", func(p *process) error {
		check(do(p))
		return nil
	})
}

func profile(day agent.Amount) agent.Profile {
	return agent.Profile{Name: oracle, Runtime: inquirium.Config{Runtime: oracle}, Budget: agent.Budget{Day: day, ReplyTokens: 512}}
}

func (w *world) federate() {
	for _, name := range relayNames {
		url := must(relay.MakeURL(name+".invalid:443", w.relayKeys[name].Node()))
		w.prepare(root, func(p *process) error { return p.Federation.AddRelay(p.life, string(url)) })
	}
	for _, name := range nodeNames {
		w.prepare(name, func(p *process) error {
			if name != root {
				ticket := must(w.machines[root].process.Federation.Invite(federation.InviteRequest{})).Ticket
				must(p.Federation.Join(p.life, federation.JoinRequest{Ticket: ticket}))
			}
			added := must(p.Agents.Add(p.life, profile(agent.Amount{})))
			check(p.Agents.Qualify(p.life, oracle))
			_, err := p.Federation.Catalog.Publish(p.life, catalog.Terms{Agent: oracle, Participant: added.Participant, Price: 3})
			return err
		})
	}
}

func (w *world) openRoom() (id attestation.RoomID) {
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
	return id
}

func (w *world) freeze(standing attestation.RoomID) *template {
	time.Sleep(5 * time.Second)
	frozen := *w.template
	frozen.disks, frozen.standing = map[string]disk{}, standing
	for _, name := range nodeNames {
		frozen.disks[name] = image(w.machines[name].process.kv)
	}
	return &frozen
}
