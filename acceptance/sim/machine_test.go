//go:build simulation

package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"moot/internal/config"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link/carrier"
	"moot/node"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/inquirium/notes"
	"moot/node/mail/mailbox"
	"moot/node/ops/recovery"
)

// A disk is the rows that a store had committed at some moment.
type disk []badger.Entry

func (d disk) mount() *badger.DB {
	kv := must(badger.Open(badger.DefaultOptions("").WithInMemory(true).WithLogger(nil).WithMetricsEnabled(false).
		WithDetectConflicts(false).WithMemTableSize(2 << 20).WithValueThreshold(256 << 10).WithBaseTableSize(64 << 10).
		WithNumCompactors(0).WithCompression(options.None).WithBlockCacheSize(0)))
	batch := kv.NewWriteBatch()
	for _, row := range d {
		check(batch.SetEntry(&row))
	}
	check(batch.Flush())
	return kv
}

func image(kv *badger.DB) (d disk) {
	check(kv.View(func(tx *badger.Txn) error {
		rows := tx.NewIterator(badger.IteratorOptions{})
		defer rows.Close()
		for rows.Rewind(); rows.Valid(); rows.Next() {
			row := rows.Item()
			d = append(d, badger.Entry{Key: row.KeyCopy(nil), Value: must(row.ValueCopy(nil)), ExpiresAt: row.ExpiresAt()})
		}
		return nil
	}))
	return d
}

// A machine is what outlasts a node's crash.
type machine struct {
	*world
	name    string
	disk    disk
	skew    time.Duration
	off     bool                // its owner does not start it, for now
	lost    bool                // or ever
	lives   int                 // how often it was restored
	writing bool                // its owner is sending letters
	letters []mailbox.MessageID // that it has accepted from its owner
	ledger  []string            // the standing room's, as last observed
	process *process            // nil while it is down
	started chan struct{}       // closed and replaced whenever a process gets ready, or none will
}

func (m *machine) now() time.Time { return m.world.now().Add(m.skew) }

func (m *machine) stir() {
	close(m.started)
	m.started = make(chan struct{})
}

// switchOff keeps a machine down, whatever the faults do.
func (m *machine) switchOff(why string) {
	m.record(m.name, fault, why, "", 0)
	if m.off = true; m.process != nil {
		m.process.crash()
	}
}

func (m *machine) switchOn() {
	m.off = false
	m.revive()
}

// revive starts a node that is down and should not be.
func (m *machine) revive() {
	if m.process == nil && !m.off && m.ctx.Err() == nil {
		m.record(m.name, fault, "restart", "", 0)
		m.start()
	}
}

// lose destroys a machine with its disk.
func (m *machine) lose() {
	m.record(m.name, gone, "lost", "", 0)
	m.lost = true
	m.switchOff("lost")
	m.stir()
}

// A process is one run of a node. Once it is dead it goes on for a moment to
// shut down, but nothing that it does reaches the disk, the network, a model
// or the history.
type process struct {
	node.Services
	machine *machine
	life    context.Context
	die     context.CancelFunc
	kv      *badger.DB
	db      *store.DB
	ready   bool
	serve   carrier.Handler
	users   sync.WaitGroup // of the store, from outside the node
	seen    sightings
	root    []byte // the latest root record that was observed
	// doom, if set, is called at each announcement of the store.
	doom     func()
	thinking chan struct{} // tells whoever listens that the model was called
}

func (m *machine) start() {
	p := &process{machine: m, kv: m.disk.mount(), seen: sightings{}, thinking: make(chan struct{})}
	p.life, p.die = context.WithCancel(m.ctx)
	p.db, m.process = store.Over(p.kv), p
	settings := config.Default()
	settings.Name, settings.Listen = m.name, ""
	m.tasks.Go(func() {
		err := node.Embed(p.life, node.Options{
			Home: m.homes[m.name], Version: "sim", Log: p, Now: m.now,
			Ready: func() {
				p.ready = true
				m.stir()
			},
		}, node.Surroundings{
			Settings: settings, DB: p.db, Runtimes: inquirium.Drivers{notes.Driver(), p.model()},
			Network: federation.Network{Carrier: p.carriers(), DialRelay: p.dial},
		}, p.observe)
		switch {
		case p.dead():
		case errors.Is(err, recovery.ErrRestart):
			p.crash()
			m.revive()
		default:
			m.t.Errorf("%s stopped by itself: %v", m.name, err)
			p.kill()
		}
		p.users.Wait()
		check(p.db.Close())
	})
}

func (p *process) dead() bool { return p.life.Err() != nil }

func (p *process) kill() {
	p.machine.process = nil
	p.die()
}

// crash is kill -9: the disk keeps what was committed, and no more.
func (p *process) crash() {
	if !p.dead() {
		p.users.Add(1)
		defer p.users.Done()
		p.kill()
		p.machine.disk = image(p.kv) // its snapshot is taken before anything else can run
	}
}

func (p *process) record(k kind, subject, value string, n int64) {
	if !p.dead() {
		p.machine.record(p.machine.name, k, subject, value, n)
	}
}

// Write takes a line of the node's log.
func (p *process) Write(line []byte) (int, error) {
	_, rest, _ := strings.Cut(strings.TrimSpace(string(line)), `"level":`)
	p.record(logged, rest, "", 0)
	return len(line), nil
}

// whileRecovering is what the API lets an owner do on a node that recovers. The rest waits.
var whileRecovering = []string{"recover", "invite", "join", "revoke"}

// own does something as the node's owner would: when the node is up, and again
// if it crashed before it answered or said "not now". It reports success.
func (m *machine) own(what string, do func(*process) error) bool {
	for m.ctx.Err() == nil && !m.lost {
		p := m.process
		if p == nil || !p.ready {
			select {
			case <-m.started:
			case <-m.ctx.Done():
			}
			continue
		}
		if !slices.Contains(whileRecovering, what) && p.Federation.Recovering() {
			if m.revoked() { // nobody will answer it
				return false
			}
			soon, cancel := context.WithTimeout(p.life, busy)
			_ = p.Federation.AwaitRecovery(soon) // the next turn of the loop tells
			cancel()
			continue
		}
		p.users.Add(1)
		err := do(p)
		p.users.Done()
		switch {
		case p.dead():
		case err == nil:
			return true
		case refusal.Final(err):
			p.record(refused, what, string(refusal.From(refusal.Node, err).Code), 0)
			return false
		default:
			sleep(m.ctx, time.Second)
		}
	}
	return false
}

// try is own for an owner who does not insist.
func (m *machine) try(what string, do func(*process) error) (done bool) {
	m.own(what, func(p *process) error {
		err := do(p)
		if done = err == nil; !done {
			p.record(refused, what, string(refusal.From(refusal.Node, err).Code), 0)
		}
		return nil
	})
	return done && !m.lost
}

// The one agent of each node, and its runtime.
const oracle = "oracle"

func (p *process) model() inquirium.Driver {
	return inquirium.Driver{
		Name:  oracle,
		Check: func(c inquirium.Config) (inquirium.Config, error) { return c, nil },
		Open:  func(inquirium.Config, inquirium.Host) inquirium.Runtime { return p },
	}
}

// Generate is the model. It spends when it is called, whatever happens next.
func (p *process) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	m := p.machine
	usage := inquirium.Usage{Known: true, Input: call.Prompt.Tokens(), Output: 1 + m.rand.Int64N(call.MaxTokens)}
	p.record(called, string(call.Purpose)+" "+secretPattern.FindString(call.Question), m.now().Format(time.DateOnly), usage.Input+usage.Output)
	select {
	case p.thinking <- struct{}{}:
	default:
	}
	if !sleep(ctx, m.between(50*time.Millisecond, 1500*time.Millisecond)) {
		return inquirium.Reply{}, ctx.Err()
	}
	text := m.secret(m.name)
	switch {
	case call.Purpose == inquirium.Choose:
		text = fmt.Sprintf("%s. The answer is (%s)", text, pick(m.world, "A", "A", "B"))
	case call.Purpose == inquirium.Compare && m.oneIn(2):
		text = "Contradictions:\n- Panelist 1 and Panelist 2 differ.\nAnswer:\n" + text
	}
	return inquirium.Reply{Text: text, Usage: usage}, nil
}
