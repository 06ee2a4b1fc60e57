// Package seeddir is the Seed Directory: one log of signed records that says
// who belongs to a federation, where its relays are and what is on offer.
//
// Every node keeps a copy and verifies each record before it enters, so any
// node can serve as a directory and nothing stops while the directories are away.
//
//	author ── publish (outbox) ──▶ each directory ── feed (long poll) ──▶ every member
//	any member ── revocation (outbox) ──▶ the directories and a few peers
//
// A record holds a slot, named by its node, schema and key, until a higher
// version takes the slot and the older entry leaves the log. So a renewed
// passport moves behind the offers that rest on it; whoever sends a record
// therefore sends what it needs ahead of it, and a receiver never has to hold
// a record that it cannot judge yet.
//
// Other packages add kinds of record with Carry.
package seeddir

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
)

// Topics, announced on the store's hub when the copy changes.
const (
	RootTopic          wake.Topic = "root"
	MemberTopic        wake.Topic = "member"
	RevocationTopic    wake.Topic = "revocation"
	AdvertisementTopic wake.Topic = "advertisement"
	RelayTopic         wake.Topic = "relay-announcement"
	HandoverTopic      wake.Topic = "directory-handover"
)

// ErrNoCopy refuses to read a directory that was never founded or joined.
var ErrNoCopy = refusal.New(refusal.Directory, refusal.NotFound, "no-federation",
	"the node belongs to no federation", "run `moot up`")

// A logID names one node's copy of one federation's directory. It prefixes
// every row of the copy, so a node changes federation in one small transaction.
type logID string

type replica struct {
	Log        logID                     `json:"log"`
	Federation attestation.ParticipantID `json:"federation"`
	Started    time.Time                 `json:"started"`
}

const inUse = "in-use"

var (
	replicas  = store.NewTable[string, replica]("directory-copy") // inUse, and by federation those set aside
	discarded = store.NewTable[logID, logID]("directory-discarded")
)

// Options configures a Directory.
type Options struct {
	DB   *store.DB
	Link *link.Link
	Now  attestation.Clock
	Log  *slog.Logger
}

// A Directory is this node's copy, with the service and the client that keep it current.
type Directory struct {
	db   *store.DB
	link *link.Link
	now  attestation.Clock
	log  *slog.Logger

	// Fixed once the link runs.
	kinds          map[string]kind
	roots          Reader[attestation.Root]
	chains         Reader[attestation.Chain]
	passports      Reader[attestation.Passport]
	revocations    Reader[attestation.Revocation]
	advertisements Reader[Advertisement]
	announcements  Reader[Announcement]

	decoded atomic.Pointer[decodedChain]
	away    sync.Map // attestation.NodeID → error: directories whose last poll failed
	unsaved sync.Map // attestation.NodeID → ban: those that the disk had no room for
}

// New registers the directory's routes on the link.
func New(o Options) *Directory {
	d := &Directory{db: o.DB, link: o.Link, now: o.Now, log: o.Log, kinds: map[string]kind{}}
	d.roots = Carry(d, Kind[attestation.Root]{Topic: RootTopic, MaxBytes: 16 << 10, Judge: d.judgeRoot})
	d.chains = Carry(d, Kind[attestation.Chain]{Topic: RootTopic, MaxBytes: attestation.MaxChainBytes, Judge: d.judgeChain, Stored: d.storedChain})
	d.passports = Carry(d, Kind[attestation.Passport]{Topic: MemberTopic, MaxBytes: 4 << 10, Judge: d.judgePassport, ByKeeper: Always[attestation.Passport]})
	d.revocations = Carry(d, Kind[attestation.Revocation]{
		Topic: RevocationTopic, MaxBytes: 4 << 10, Judge: d.judgeRevocation, Stored: d.storedRevocation,
		ByKeeper: func(r attestation.Revocation) bool { return r.SignedBy == "issuer" },
	})
	d.advertisements = Carry(d, Kind[Advertisement]{Topic: AdvertisementTopic, MaxBytes: 4 << 10, Quota: 1, Judge: d.judgeAdvertisement})
	d.announcements = Carry(d, Kind[Announcement]{Topic: RelayTopic, MaxBytes: 32 << 10, Judge: d.judgeAnnouncement, ByKeeper: Always[Announcement]})
	link.Handle(o.Link, feedRoute, d.serveFeed)
	link.Handle(o.Link, pushRoute, d.servePush)
	link.ReceivePrepared(o.Link, publishFact, func(b Batch) []verified { return d.verifyAll(b.Records, offered) }, d.receive)
	return d
}

func current(tx *store.Tx) (replica, error) {
	r, found, err := replicas.Get(tx, inUse)
	if err == nil && !found {
		err = ErrNoCopy
	}
	return r, err
}

// Federation returns the id of the federation whose copy is in use.
func (d *Directory) Federation(tx *store.Tx) (attestation.ParticipantID, error) {
	r, err := current(tx)
	return r.Federation, err
}

// Switch puts the copy of another federation in use: the one set aside for it,
// or an empty one. The copy used until now is set aside if keep, else discarded.
func (d *Directory) Switch(tx *store.Tx, federation attestation.ParticipantID, keep bool) error {
	old, found, err := replicas.Get(tx, inUse)
	if found && keep {
		err = replicas.Put(tx, string(old.Federation), old)
	} else if found {
		err = discarded.Put(tx, old.Log, old.Log)
	}
	if err != nil {
		return err
	}
	next, found, err := replicas.Get(tx, string(federation))
	if err != nil {
		return err
	}
	if !found {
		next = replica{logID(attestation.Nonce()[:16]), federation, d.now()}
	}
	if err := replicas.Delete(tx, string(federation)); err != nil {
		return err
	}
	for _, k := range d.kinds {
		tx.Announce(k.topic)
	}
	return replicas.Put(tx, inUse, next)
}

// others returns the directories but this node, and whether this node is one.
func (d *Directory) others(tx *store.Tx) (nodes []attestation.NodeID, serving bool, err error) {
	sources, err := d.Sources(tx)
	for _, source := range sources {
		if source.Node == d.link.Self() {
			serving = true
		} else {
			nodes = append(nodes, source.Node)
		}
	}
	return nodes, serving, err
}

// NextVersion returns the version that follows last. It is at least the time,
// so that an author who has lost its last record still supersedes it.
func NextVersion(last uint64, now time.Time) uint64 {
	return max(last+1, uint64(max(now.UnixMilli(), 0)))
}

// Due reports whether a record should be renewed: a third of its life is over,
// which leaves the rest for its signer to be away, or it is dated in the future.
func Due(issued, expires, now time.Time) bool {
	return now.Sub(issued) >= expires.Sub(issued)/3 || issued.Sub(now) > attestation.Skew
}

// Self returns the node whose copy this is.
func (d *Directory) Self() attestation.NodeID { return d.link.Self() }
