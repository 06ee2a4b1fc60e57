package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/relay"
)

const (
	// pingPatience is all that silent peers may add to an examination.
	pingPatience = 3 * time.Second
	maxPings     = 64 // at once
	// driftNote is the offset from which a clock is worth setting.
	driftNote = 30 * time.Second
	// stuckAfter is how long a fact may wait before that is worth a word.
	stuckAfter = time.Minute
	// lossMemory is how long a fact that was given up on is mentioned.
	lossMemory = 24 * time.Hour
)

var (
	errDrift    = cause(refusal.Record, "clock-drift", "turn on time synchronisation on both machines; at two minutes they refuse each other")
	errStuck    = cause(refusal.Link, "outbox-waiting", "they are sent by themselves once that member is back")
	errNoRelays = cause(refusal.Relay, "no-relay", "on a keeper, run `moot up --listen HOST:PORT`, or `moot relay serve` and `moot relay add URL`")
	errCounted  = cause(refusal.Node, "refusals-counted", "nothing, unless a member cannot get in: then have them run `moot doctor`")
)

// Refusals counts, by layer and code, what has been refused since the node
// started. A room's request that came over the link is counted by both.
type Refusals struct {
	Rooms       refusal.Counts `json:"rooms" doc:"Peers' facts, frames and requests that a room refused."`
	Link        refusal.Counts `json:"link" doc:"Peers' requests that this node refused."`
	HostedRelay refusal.Counts `json:"hosted_relay" doc:"What the relay that this node hosts refused."`
	Dials       refusal.Counts `json:"dials" doc:"This node's own failed dials and lost connections to relays."`
}

// Refusals reads the node's counters.
func (n Node) Refusals() Refusals {
	f := n.Federation
	return Refusals{n.Rooms.Refusals(), f.Link.Stats().Refusals, f.Hosted().Refusals, f.Relays.Refusals()}
}

type carrierFacts struct {
	now      time.Time
	peers    []peer
	relays   []relayState
	outbox   link.OutboxStatus
	rooms    []mailbox.Health
	former   []mailbox.Room
	refusals Refusals
}

type peer struct {
	name   string
	node   attestation.NodeID
	err    *refusal.Refusal // from a ping
	offset time.Duration
}

type relayState struct {
	federation.RelayStatus
	offset   time.Duration
	proxy    string
	proxyErr error
}

func (r relayState) name() string {
	if r.Host != "" {
		return fmt.Sprintf("the relay of %s at %s", r.Host, r.URL.Address())
	}
	return "the relay at " + r.URL.Address()
}

// Carrier examines what moves the bytes. It pings every member.
func (n Node) Carrier() Domain { return Examine(n.gatherCarrier, carrierChecks) }

func (n Node) gatherCarrier(ctx context.Context, _ Request) (f carrierFacts, err error) {
	fed := n.Federation
	status, err := fed.Status()
	if err != nil {
		return f, err
	}
	f.peers = n.ping(ctx, status.Peers)
	// A ping makes the node dial again, so the relays are read afresh.
	if status, err = fed.Status(); err != nil {
		return f, err
	}
	for _, r := range status.Relays {
		state := relayState{RelayStatus: r}
		state.proxy, state.proxyErr = fed.Relays.Proxy(r.URL)
		if conn := fed.Relays.Conn(r.URL); conn != nil && r.URL.Node() != status.Node {
			state.offset = conn.ClockOffset()
		}
		f.relays = append(f.relays, state)
	}
	f.now, f.refusals = n.Now(), n.Refusals()
	if f.outbox, err = fed.Link.Outbox(); err != nil {
		return f, err
	}
	if f.former, err = store.Read(n.DB, n.Standing.Former); err != nil {
		return f, err
	}
	f.rooms, err = store.Read(n.DB, func(tx *store.Tx) ([]mailbox.Health, error) { return n.Standing.Health(tx, f.awaits) })
	return f, err
}

func (n Node) ping(ctx context.Context, members []federation.Peer) []peer {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	peers := make([]peer, len(members))
	var pings errgroup.Group
	pings.SetLimit(maxPings)
	for i, m := range members {
		pings.Go(func() error {
			before := n.Federation.Link.Peer(m.Node).Seen
			_, err := n.Federation.Link.Ping(ctx, m.Node)
			peers[i] = peer{name: m.Name, node: m.Node}
			// A peer that answered is there, even if the search for a direct path used up the time.
			seen := n.Federation.Link.Peer(m.Node)
			answered := err == nil || !seen.Seen.Equal(before)
			if answered {
				peers[i].offset = seen.ClockOffset
			}
			if err != nil && (ctx.Err() == nil || !answered) {
				peers[i].err = refusal.From(refusal.Link, err)
			}
			return nil
		})
	}
	_ = pings.Wait() // a failure is a fact, kept above
	return peers
}

var carrierChecks = []Check[carrierFacts]{
	{"outbox", refusal.Link, checkOutbox},
	{"clock", refusal.Record, checkClocks},
	{"peers", refusal.Link, checkPeers},
	{"proxy", refusal.Relay, checkProxy},
	{"relays", refusal.Relay, checkRelays},
	{"rooms", refusal.Mail, checkRooms},
	{"refusals", refusal.Node, checkRefusals},
}

const formerMember = "a former member"

func (f carrierFacts) nameOf(node attestation.NodeID) string {
	if at := slices.IndexFunc(f.peers, func(p peer) bool { return p.node == node }); at >= 0 {
		return f.peers[at].name
	}
	return formerMember
}

func checkOutbox(f carrierFacts) (all []Finding) {
	for _, b := range f.outbox.Peers {
		waited := f.now.Sub(b.Oldest)
		if waited < stuckAfter || f.nameOf(b.Node) == formerMember {
			continue // what waits for a former member simply expires
		}
		r := errStuck.Because("messages for %s have waited for %s (%d in all)", f.nameOf(b.Node), waited.Round(time.Second), b.Depth)
		refused := b.Cause != nil && !b.Cause.Retryable()
		if refused {
			r = advise(b.Cause.Because("%s: %s", r.Message, b.Cause.Message), "have that member run `moot doctor`")
		}
		all = append(all, found(failIf(refused), r))
	}
	var lost []string
	for _, loss := range f.outbox.Losses {
		if what := loss.Fact + " for " + f.nameOf(loss.Node); f.now.Sub(loss.At) < lossMemory && errors.Is(loss.Cause, link.ErrExpired) && !slices.Contains(lost, what) {
			lost = append(lost, what)
		}
	}
	if len(lost) > 0 {
		all = append(all, found(Note, link.ErrExpired.Because("expired undelivered in the last day: %s", some(lost)).
			Then("once that member is back, repeat whatever still matters")))
	}
	return all
}

func checkClocks(f carrierFacts) (all []Finding) {
	var worst time.Duration
	compare := func(who string, offset time.Duration) {
		worst = max(worst, offset.Abs())
		if err := attestation.CheckClock(who, f.now.Add(offset), f.now); err != nil {
			all = append(all, found(Fail, refusal.From(refusal.Record, err)))
		} else if offset.Abs() >= driftNote {
			all = append(all, found(Note, errDrift.Because("the clock of %s differs from this machine's by %s", who, offset.Abs().Round(time.Second))))
		}
	}
	for _, p := range f.peers {
		compare(p.name, p.offset)
	}
	for _, r := range f.relays {
		if r.Error != nil && errors.Is(r.Error, attestation.ErrClock) {
			all = append(all, found(Fail, attestation.ErrClock.Because("%s refuses: %s", r.name(), r.Error.Message)))
		} else if !slices.ContainsFunc(f.peers, func(p peer) bool { return p.node == r.URL.Node() && p.err == nil }) {
			compare(r.name(), r.offset)
		}
	}
	if len(all) == 0 {
		return fine("within %s of the peers and relays that answer", worst.Round(time.Millisecond))
	}
	return all
}

func checkPeers(f carrierFacts) (all []Finding) {
	var absent []string
	for _, p := range f.peers {
		switch {
		case p.err == nil:
		case link.Unanswered(p.err):
			absent = append(absent, p.name)
		default:
			all = append(all, found(failIf(!p.err.Retryable()), advise(p.err.Because("%s refuses this node: %s", p.name, p.err.Message), "have "+p.name+" run `moot doctor`")))
		}
	}
	if len(absent) > 0 {
		all = append(all, found(Note, link.ErrUnreachable.Because("offline, or on no relay that this node reaches: %s", some(absent)).
			Then("if they should be up, have them run `moot doctor`")))
	}
	if len(all) == 0 {
		return fine("%d of %[1]d other members answer", len(f.peers))
	}
	return all
}

func checkProxy(f carrierFacts) []Finding {
	var proxy string
	for _, r := range f.relays {
		if r.proxyErr != nil {
			refused := refusal.From(refusal.Relay, r.proxyErr)
			return one(Fail, refused.Then("%s, then run `moot down` and `moot up`", refused.Next))
		}
		proxy = cmp.Or(proxy, r.proxy)
	}
	if proxy == "" {
		return fine("no relay is dialled through a proxy")
	}
	return fine("relays are dialled through %s", proxy)
}

func checkRelays(f carrierFacts) (all []Finding) {
	if len(f.relays) == 0 {
		return one(failIf(len(f.peers) > 0), errNoRelays.Because("the federation has no relay, so no other node can reach this one"))
	}
	for _, r := range f.relays {
		if r.Connected {
			continue
		}
		refused := cmp.Or(r.Error, relay.ErrUnreachable.Because("it has not answered yet"))
		down := errors.Is(refused, relay.ErrUnreachable) || errors.Is(refused, relay.ErrDisconnected)
		// A relay on loopback cannot stand in for one that other machines reach.
		spare := slices.ContainsFunc(f.relays, func(other relayState) bool { return other.Connected && (r.URL.Loopback() || !other.URL.Loopback()) })
		next := "have its owner check its URL, federation and version; `moot relay list` shows the URL in full"
		switch {
		case errors.Is(refused, attestation.ErrClock), errors.Is(refused, attestation.ErrRevoked), r.proxyErr != nil:
			continue // an earlier check has named it
		case errors.Is(refused, relay.ErrReplaced):
			next = relay.ErrReplaced.Next
		case errors.Is(refused, relay.ErrVersion):
			next = cmp.Or(refused.Next, relay.ErrVersion.Next)
		case down && spare:
			next = "nothing for now: another relay carries the traffic"
		case down && r.proxy != "":
			next = "check that it runs, and that the proxy " + r.proxy + " lets this node through; HTTPS_PROXY and NO_PROXY are read at `moot up`"
		case down:
			next = "check that it runs, and that no firewall is in the way; behind a proxy, set HTTPS_PROXY before `moot up`. " +
				"If it is gone for good, a keeper runs `moot relay add URL` with another, and gives the members a ticket for `moot join`"
		}
		refused = refused.Because("%s: %s", r.name(), refused.Message)
		all = append(all, found(failIf(!spare || !refused.Retryable()), refused.Then("%s", next)))
	}
	if len(all) == 0 {
		connected := slices.DeleteFunc(slices.Clone(f.relays), func(r relayState) bool { return !r.Connected })
		return fine("%d of %d connected", len(connected), len(f.relays))
	}
	return all
}

func checkRefusals(f carrierFacts) (all []Finding) {
	// These come with any restart of a peer or a relay, and turn nobody away.
	routine := []refusal.Code{relay.ErrUnreachable.Code, relay.ErrDisconnected.Code, link.ErrBusy.Code}
	for _, counter := range []struct {
		where  string
		counts refusal.Counts
	}{{"by rooms", f.refusals.Rooms}, {"on the peer link", f.refusals.Link}, {"by the hosted relay", f.refusals.HostedRelay}, {"when dialling relays", f.refusals.Dials}} {
		var parts []string
		for _, c := range counter.counts {
			if !slices.Contains(routine, c.Code) {
				parts = append(parts, fmt.Sprintf("%d × %s: %s", c.Count, c.Layer, c.Code))
			}
		}
		if len(parts) > 0 {
			all = append(all, found(Note, errCounted.Because("refused %s since the node started: %s", counter.where, some(parts))))
		}
	}
	return all
}
