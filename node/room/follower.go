package room

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room/seal"
	"moot/relay"
	"moot/seeddir"
)

// How many beats a follower lets pass before it asks for a move. Both leave
// the authority time to notice first when a relay fails for everyone.
const (
	patienceOffRelay = 2
	patienceOnRelay  = 4
)

// A follower is a member node's session. Its run goroutine follows the room
// from relay to relay, another syncs with the authority, and a third gives
// messages to the handlers (feed.go).
type follower struct {
	*session
	stale  wake.Signal // a sync is wanted
	pushed wake.Signal // the authority is there, so a sync need not back off
	queued wake.Signal

	// Guarded by session.mu.
	attested attestation.Signed[attestation.Membership]
	renew    time.Time            // when attested is half spent, by our clock
	abandon  context.CancelFunc   // gives up joining an epoch that has passed
	beat     position             // the last heartbeat
	quiet    int                  // beats since then, or since the epoch began
	stranded bool                 // for long enough to ask for a move
	reported []attestation.NodeID // as the authority last heard them; nil before
	feed     feed

	reportedNeed bool

	// Owned by run.
	shown   attestation.Membership // the last one that the relay has seen
	conns   []*relay.Conn          // the node's, when last looked at
	doubted uint64                 // the last epoch whose relay was not in the directory
}

func newFollower(s *Service, held ledger) *follower {
	return &follower{
		session: newSession(s, held.View, seal.Follow(held.audience())),
		stale:   wake.NewSignal(),
		pushed:  wake.NewSignal(),
		queued:  wake.NewSignal(),
		abandon: func() {},
	}
}

func (f *follower) adopt(view Projection) {
	f.mu.Lock()
	if view.Epoch != f.view.Epoch {
		f.quiet, f.stranded = 0, false
		f.abandon()
	}
	f.view = view
	f.mu.Unlock()
	f.hub.Announce(changed)
	f.poke.Raise()
}

// expel ends the session if either end of it was revoked. No fact will say so:
// the two nodes no longer talk.
func (f *follower) expel(tx *store.Tx) error {
	for _, node := range []attestation.NodeID{f.keys.Owner, f.service.self} {
		if revoked, err := f.service.opts.Directory.Revoked(tx, node); err != nil {
			return err
		} else if revoked {
			return f.retire(tx, Closed)
		}
	}
	return nil
}

// retire ends the room on this node without the authority's word.
func (f *follower) retire(tx *store.Tx, state State) error {
	held, found, err := ledgers.Get(tx, f.room)
	if !found || !held.View.Open() {
		return err
	}
	held.View.State = state
	return f.service.save(tx, held)
}

func (f *follower) send(from *attestation.Key, payload []byte) {
	_, _ = f.publish(relay.Ordered, from, payload) // a key's arrival has it sent again
}

func (f *follower) install(key *seal.Key) error {
	if key == nil || key.ID == f.keys.Current() {
		return nil
	}
	defer f.hub.Announce(changed)
	return f.keys.Install(*key)
}

// take acts on the parts of an update that are not facts.
func (f *follower) take(u update) error {
	defer f.poke.Raise()
	if u.More {
		f.stale.Raise()
	}
	if err := f.install(u.Key); err != nil {
		return err
	}
	if u.Backlog != nil {
		if err := f.catchUp(*u.Backlog); err != nil {
			return err
		}
	}
	if !u.Attestation.IsZero() {
		// The relay is the one to judge it, and its refusal becomes our trouble.
		life := min(u.Attestation.Value.Expires.Sub(u.Attestation.Value.Attested), attestation.MaxMembershipLifetime)
		f.mu.Lock()
		// One that was overtaken on the way may have been evicted meanwhile.
		if u.Attestation.Value.HighWater >= f.attested.Value.HighWater {
			f.attested, f.renew = u.Attestation, f.service.opts.Now().Add(life/2)
		}
		f.mu.Unlock()
	}
	return nil
}

// After a channel has failed there may be a new epoch, or a need for a new attestation.
func (f *follower) run() { f.drive(f.steer, f.tick, f.stale.Raise, f.pace, f.keepInSync, f.deliver) }

// steer keeps the session on the relay of the current epoch.
func (f *follower) steer() {
	if f.rests() {
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	f.mu.Lock()
	view, c, attested, stranded := f.view, f.carrier, f.attested, f.stranded
	f.abandon = cancel
	f.mu.Unlock()

	if c != nil && (c.epoch != view.Epoch || c.url != view.Relay) {
		f.hangUp(ErrStaleEpoch)
	} else if c != nil && attested.Value.Subject != f.shown.Subject {
		f.hangUp(ErrNoSeat.Because("the member that this node joined the relay for has gone"))
	}
	switch _, c = f.snapshot(); {
	case c == nil:
		c, err := f.tune(ctx, view, attested)
		if err != nil {
			if ctx.Err() == nil {
				f.publishState(nil, err)
			}
			return
		}
		f.shown = attested.Value
		f.listen(c, f.receive)
		return
	case stranded:
		f.publishState(c, ErrSilent)
	default:
		f.publishState(c, nil)
	}
	if attested.Value.Signature != f.shown.Signature {
		f.shown = attested.Value
		_ = c.channel.Refresh(attested) // a failure ends the channel
	}
}

func (f *follower) tune(ctx context.Context, view Projection, attested attestation.Signed[attestation.Membership]) (*carrier, error) {
	switch {
	case attested.IsZero() || f.keys.Current() == seal.KeyID{}:
		return nil, seal.ErrNoKey.Because("the room's authority has not handed this node the room's key yet").
			Then("check that the authority's node is up; the room resumes by itself")
	case view.Relay == "":
		return nil, ErrNoRelay.Because("the room's authority has named no relay")
	}
	if !f.announced(view.Relay) {
		if f.doubted == view.Epoch {
			return nil, ErrUnannounced
		}
		// Our copy of the directory may just be older than the authority's.
		f.doubted = view.Epoch
		if f.service.opts.Directory.Refresh(ctx); !f.announced(view.Relay) {
			return nil, f.service.count(ErrUnannounced)
		}
	}
	return f.reenter(ctx, view, attested)
}

// announced goes by the relay's key. The address in an endpoint is never
// dialled: the pool connects only to those in the directory.
func (f *follower) announced(url relay.URL) bool {
	relays, err := store.Read(f.service.opts.DB, f.service.opts.Directory.Relays)
	return err == nil && slices.ContainsFunc(relays, func(r seeddir.Relay) bool { return r.URL.Node() == url.Node() })
}

func (f *follower) tick() {
	if view, _ := f.snapshot(); !view.Open() {
		if err := f.service.opts.DB.Update(func(tx *store.Tx) error { return f.retire(tx, view.State) }); err != nil {
			f.service.opts.Log.Error("cannot record that a room has expired", "room", f.room, "err", err)
		}
		return
	}
	now, working, needed := f.service.opts.Now(), f.working(), f.needed()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.resting && !needed {
		return
	}
	if f.quiet++; f.resting {
		f.resting = f.quiet < patienceOnRelay // the authority does not answer, which must show
		return
	}
	if f.quiet >= patienceOnRelay || f.quiet >= patienceOffRelay && f.carrier == nil {
		f.shunned[f.view.Relay.Node()] = now.Add(shunFor)
		if !f.stranded {
			f.stranded = true
			f.stale.Raise()
		}
	}
	// While the room is out of reach, ask after 8, 16, 32, … beats; renewal
	// sets the longest wait.
	ask := f.stranded && f.quiet&(f.quiet-1) == 0
	if ask || !now.Before(f.renew) || !slices.Equal(working, f.reported) {
		f.stale.Raise()
	}
}

// working returns the relays that this node could follow the room to.
func (f *follower) working() []attestation.NodeID {
	now, conns := f.service.opts.Now(), f.service.opts.Relays.Conns()
	f.mu.Lock()
	defer f.mu.Unlock()
	var keys []attestation.NodeID
	for _, conn := range conns {
		if !now.Before(f.shunned[conn.URL().Node()]) {
			keys = append(keys, conn.URL().Node())
		}
	}
	return keys
}

// keepInSync syncs whenever that is wanted, one call at a time and until it
// succeeds. The limiter is for a relay or a member that sends frames only to
// make us ask.
func (f *follower) keepInSync() {
	limiter := rate.NewLimiter(20, 32)
	retry := wake.Retry{
		What: "sync room " + string(f.room), Hub: f.service.opts.DB.Hub, First: 30 * time.Millisecond, Limit: 15 * time.Second,
		Topics: []wake.Topic{link.Topic, relay.Topic}, Signal: f.pushed,
	}
	for wake.Await(f.ctx, f.stale) {
		_ = retry.Run(f.ctx, func() error { // it fails only when the session ends
			f.stale.Lower()
			if err := limiter.Wait(f.ctx); err != nil {
				return err
			}
			return f.sync()
		})
	}
}

func (f *follower) sync() error {
	r := report{Relays: f.working(), Needed: f.needed()}
	f.mu.Lock()
	r.Heard = f.feed.heard
	if f.stranded {
		r.Stranded = f.view.Epoch
	}
	request := syncRequest{Room: f.room, Next: f.view.next(), Report: &r}
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(f.ctx, callTimeout)
	defer cancel()
	u, err := link.Call(ctx, f.service.opts.Link, f.keys.Owner, syncRoute, request)
	if err != nil {
		return err
	}
	f.mu.Lock()
	f.reported, f.reportedNeed = r.Relays, r.Needed
	f.mu.Unlock()
	received, err := u.read(f.room)
	if err == nil {
		err = f.service.apply(f.keys.Owner, u, received)
	}
	if err == nil {
		f.setResting(u.Resting)
	}
	return f.service.count(err)
}
