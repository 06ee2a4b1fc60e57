package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
)

// Refusals to change federation.
var (
	ErrHasMembers = refusal.New(refusal.Federation, refusal.Conflict, "root-has-members",
		"this node is a keeper of a federation that has members", "revoke them with `moot member revoke NAME` first, or use another --home")
	ErrMember = refusal.New(refusal.Federation, refusal.Conflict, "already-a-member",
		"this node is a member of another federation", "run `moot leave` first, or use another --home")
	ErrOwnFederation = refusal.New(refusal.Federation, refusal.Conflict, "own-federation",
		"this node is the keeper of its own federation", "give the ticket to the node that is to join")
	ErrRootAway = refusal.New(refusal.Federation, refusal.Unavailable, "root-away",
		"the federation's keeper does not answer", "start it with `moot up`, then run the same command again")
	ErrFounder = refusal.New(refusal.Federation, refusal.Conflict, "founder",
		"this node founded the federation, whose id is its owner's key, so it can have no other", "have a keeper run `moot member revoke` with its name, and use another --home")
	ErrMoving = refusal.New(refusal.Federation, refusal.Unavailable, "join-in-progress",
		"another join or leave is under way", "wait for it, then see `moot status`")
)

const redeemWait = 30 * time.Second

// A JoinRequest redeems a ticket.
type JoinRequest struct {
	Ticket string `json:"ticket"`
	Name   string `json:"name,omitzero"` // instead of the node's own
}

func (f *Federation) checkAlone(tx *store.Tx) error {
	members, err := f.Directory.Members(tx)
	if len(members) > 1 {
		return ErrHasMembers
	}
	return err
}

// Join makes the node a member of a ticket's federation, and returns once it
// is connected and synced. Its offers stay behind. For a node that is a member
// already, the ticket only says where the relays are now, and stays unused.
func (f *Federation) Join(ctx context.Context, req JoinRequest) (Status, error) {
	t, err := parseTicket(req.Ticket)
	if err != nil {
		return Status{}, err
	}
	if !f.moving.TryLock() {
		return Status{}, ErrMoving
	}
	defer f.moving.Unlock()
	switch same := t.pass.Value.Federation() == f.ID(); {
	case same && t.pass.Value.Root == f.self:
		err = ErrOwnFederation.Because("this node issued the ticket")
	case same:
		f.dialAlso(t.relays())
		err = cmp.Or(f.align(), reach(ctx, f.Relays, f.db.Hub, func() error { return f.fetchPapers(ctx) }))
		if errors.Is(err, ErrRecovering) {
			// The keeper needs us at that relay, and announces it only afterwards.
			return f.Status()
		}
		defer f.dialAlso(nil)
	case f.ID() != f.owner:
		err = ErrMember
	case !f.IsKeeper():
		err = ErrFounder
	default:
		err = f.enter(ctx, t, cmp.Or(req.Name, f.opts.Name))
	}
	if err != nil {
		return Status{}, explainAbsence(err)
	}
	if err := reach(ctx, f.Relays, f.db.Hub, func() error { return f.Directory.Sync(ctx, t.pass.Value.Root) }); err != nil {
		r := refusal.From(refusal.Federation, explainAbsence(err))
		return Status{}, r.Because("the node has joined, but has not caught up: %s", r.Message).Then("it keeps trying; see `moot status`")
	}
	if err := cmp.Or(f.align(), f.Ready(ctx)); err != nil {
		return Status{}, err
	}
	return f.Status()
}

func explainAbsence(err error) error {
	if errors.Is(err, link.ErrUnreachable) || errors.Is(err, link.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return ErrRootAway
	}
	return err
}

// dialAlso adds relays to the announced ones, from the next align on.
func (f *Federation) dialAlso(urls []relay.URL) {
	f.aligning.Lock()
	defer f.aligning.Unlock()
	f.ticketed = urls
	f.db.Hub.Announce(seeddir.RelayTopic)
}

// enter redeems a ticket and moves to its federation in one transaction.
func (f *Federation) enter(ctx context.Context, t ticket, name string) error {
	if err := cmp.Or(seeddir.CheckName(name), f.db.View(f.checkAlone)); err != nil {
		return err
	}
	pass := t.pass.Value
	if late := f.opts.Now().Sub(pass.Expires); late > 0 {
		return ErrTicketExpired.Because("the ticket expired %s ago by this machine's clock", late.Round(time.Second))
	}
	p, heard, err := f.apply(ctx, t, name)
	if err != nil {
		return err
	}
	file := f.filing(p, heard...)
	if err := f.db.Update(func(tx *store.Tx) error {
		if err := f.checkAlone(tx); err != nil {
			return err // one of our own tickets was redeemed meanwhile
		}
		if err := f.Directory.Switch(tx, pass.Federation(), true); err != nil {
			return err
		}
		if err := file(tx); err != nil {
			return err
		}
		return f.advertise(tx)
	}); err != nil {
		return err
	}
	return f.align()
}

// apply reaches the keeper over a pool and a link of its own, so that the node
// goes on serving, and a refusal changes nothing. It also returns the root records
// that relays showed: a removed keeper would keep the latest to itself.
func (f *Federation) apply(ctx context.Context, t ticket, name string) (p papers, _ []seeddir.Chain, err error) {
	owner := f.opts.Identity.Owner
	credential := func() attestation.Credential { return attestation.Credential{Pass: t.pass} }
	hub := new(wake.Hub)
	var hearing sync.Mutex
	var heard []seeddir.Chain
	pool := f.trialPool(credential, func(chain seeddir.Chain) {
		hearing.Lock()
		defer hearing.Unlock()
		heard = append(heard[max(0, len(heard)-seeddir.MaxRelays):], chain)
	}, hub)
	defer pool.Close()
	l, err := link.New(link.Options{
		Key: f.opts.Identity.Node, Version: f.opts.Version, Now: f.opts.Now, Log: f.opts.Log, Relays: pool, Credential: credential,
		Carrier: f.opts.Network.carrier(),
	})
	if err != nil {
		return p, nil, err
	}
	ctx, stop := context.WithTimeout(ctx, redeemWait)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = l.Run(ctx) }) // if it fails, so does the call
	pool.Set(t.relays())
	err = reach(ctx, pool, hub, func() error {
		signed, err := attestation.Sign(owner, application{Owner: owner.Participant(), Node: f.self, Name: name, Issued: f.opts.Now()})
		if err == nil {
			p, err = link.Call(ctx, l, t.pass.Value.Root, joinRoute, joinRequest{t.secret, signed})
		}
		return err
	})
	others, cancel := context.WithTimeout(ctx, otherRelayWait)
	defer cancel()
	_ = hub.Until(others, func() (bool, error) { return err != nil || settled(pool.Status()), nil }, relay.Topic) // or time is up
	hearing.Lock()
	defer hearing.Unlock()
	return p, slices.Clone(heard), explainAddress(err, t.relays()[0])
}

// explainAddress points out a ticket whose best relay is not for everyone to reach.
func explainAddress(err error, best relay.URL) error {
	switch r, ok := errors.AsType[*refusal.Refusal](err); {
	case !ok || !r.Is(relay.ErrUnreachable):
	case best.Loopback():
		return r.Then("the ticket works only on its keeper's machine, while that runs; for another machine, " +
			"restart the keeper with `moot up --listen HOST:PORT` or add a relay, and invite again")
	case best.Private():
		return r.Then("the ticket works only inside the relay's own network, while the relay runs; from outside, " +
			"restart the keeper or relay with `--public-url wss://HOST:PORT`, and invite again")
	}
	return err
}

// A Departure is the result of Leave.
type Departure struct {
	Left       attestation.ParticipantID `json:"left"`
	Federation attestation.ParticipantID `json:"federation"` // the node's own
	// Confirmed is false if no member could be told. A keeper should then revoke the name.
	Confirmed bool `json:"confirmed"`
}

func (f *Federation) checkMayLeave(tx *store.Tx) error {
	keepers, err := f.Directory.Keepers(tx)
	switch keeper, founder := keepers.HasOwner(f.owner), keepers.Federation == f.owner; {
	case err != nil:
		return err
	case founder && (!keeper || len(keepers.Present) > 1):
		return ErrFounder
	case founder:
		return cmp.Or[error](f.checkAlone(tx), ErrOwnFederation.Then("there is nothing to leave"))
	case keeper && f.checkAlone(tx) != nil:
		return attestation.ErrIsKeeper.Because("this node is a keeper").Then("first run `moot keeper remove %s`", f.Name())
	}
	return nil
}

// Leave revokes the node's own passport and founds a federation of one again.
// A new ticket lets it back in.
func (f *Federation) Leave(ctx context.Context) (Departure, error) {
	if !f.moving.TryLock() {
		return Departure{}, ErrMoving
	}
	defer f.moving.Unlock()
	if err := f.db.View(f.checkMayLeave); err != nil {
		return Departure{}, err
	}
	passport := f.passport.Load().Value
	revocation, err := attestation.Sign(f.opts.Identity.Node, f.revocationOf(f.self, passport.ID, "subject"))
	if err != nil {
		return Departure{}, err
	}
	answers, err := f.tell(ctx, seeddir.Pack(revocation))
	if err != nil {
		return Departure{}, err
	}
	f.Relays.Revoke(revocation)
	if err := f.db.Update(func(tx *store.Tx) error {
		if err := f.found(tx); err != nil {
			return err
		}
		return f.advertise(tx)
	}); err != nil {
		return Departure{}, err
	}
	departure := Departure{Left: passport.Federation(), Federation: f.opts.Identity.Owner.Participant()}
	for _, a := range answers {
		f.Link.Drop(a.member.Node)
		departure.Confirmed = departure.Confirmed || a.err == nil || errors.Is(a.err, attestation.ErrRevoked)
	}
	return departure, f.align()
}
