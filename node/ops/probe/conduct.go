package probe

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
	"moot/relay"
)

const (
	// runLength is how many messages of each node are heard before the fault, and after the move.
	runLength = 25
	// stepWait bounds a step, and failoverWait the move with the traffic after it.
	stepWait     = 10 * time.Second
	failoverWait = 20 * time.Second
	// dismissWait is short: a player that is not told ends by itself.
	dismissWait = 2 * time.Second
)

// A Plan says how a failover drill makes its room change relay.
type Plan struct {
	Move bool `json:"move,omitzero" doc:"Move the room once the traffic flows. Otherwise the caller breaks its relay then."`
}

// An Event is a line of a drill's progress. The last has the result.
type Event struct {
	Flowing relay.URL `json:"flowing,omitzero" doc:"Every node's traffic passes through this relay."`
	Result  *Failover `json:"result,omitzero"`
}

// Failover is what a drill measured.
type Failover struct {
	Tally
	Epochs  uint64    `json:"epochs" doc:"How many relay epochs the room went through."`
	Sent    int       `json:"sent"`
	From    relay.URL `json:"from"`
	To      relay.URL `json:"to"`
	Members []string  `json:"members" doc:"Those who took part, this node first."`
	Absent  []Absence `json:"absent"`
}

// An Absence is a member that took no part.
type Absence struct {
	Name  string           `json:"name"`
	Error *refusal.Refusal `json:"error"`
}

// The ways in which a drill that ran to its end can fail.
var (
	ErrNoFailover = refusal.New(refusal.Node, refusal.Conflict, "no-failover",
		"the room did not settle on another relay", "check with `moot drill federation`, on each member, that it reaches two relays")
	ErrMiscount = refusal.New(refusal.Node, refusal.Conflict, "messages-miscounted",
		"messages were lost or duplicated", "read `moot logs` on each member")
)

// Verdict is nil if the room changed relay and every message was heard once by every node.
func (f Failover) Verdict() *refusal.Refusal {
	switch {
	case f.To.Node() == f.From.Node():
		return ErrNoFailover
	case f.Lost > 0 || f.Duplicated > 0:
		return ErrMiscount.Because("%d messages were lost and %d duplicated", f.Lost, f.Duplicated)
	}
	return nil
}

// An attendee is a node in a drill, as its conductor sees it.
type attendee struct {
	name        string
	node        attestation.NodeID
	participant attestation.ParticipantID
}

type drill struct {
	*Service
	cue       cue
	attendees []attendee // this node's first
	result    Failover
}

// Failover conducts a drill with the members that answer. It calls flowing
// once, when it is time for the fault.
func (s *Service) Failover(ctx context.Context, plan Plan, flowing func(relay.URL) error) (Failover, error) {
	survey, err := s.Survey(ctx)
	if err != nil {
		return Failover{}, err
	}
	if n := survey.workingRelays(); n < 2 {
		return Failover{}, ErrRelays.Because("a room needs two relays to move between, and this node reaches %d", n).
			Then("on a server run `moot relay serve --federation %s --listen HOST:PORT`, and on a keeper `moot relay add URL`", s.o.Federation.ID())
	}
	d := &drill{Service: s, cue: cue{Room: attestation.NewRoomID(s.o.Identity.Owner.Participant())}}
	defer d.dismiss(context.WithoutCancel(ctx))
	if err := d.gather(ctx, survey.Peers); err != nil {
		return Failover{}, err
	}
	if err := d.run(ctx, plan, flowing); err != nil {
		return Failover{}, err
	}
	err = d.settle(ctx)
	return d.result, err
}

// ask calls for a step on every attendee at once.
func ask[Resp any](ctx context.Context, d *drill, attendees []attendee, route link.Route[cue, Resp]) ([]Resp, []error) {
	ctx, cancel := context.WithTimeout(ctx, stepWait)
	defer cancel()
	replies, errs := make([]Resp, len(attendees)), make([]error, len(attendees))
	var calls sync.WaitGroup
	for i, attendee := range attendees {
		calls.Go(func() { replies[i], errs[i] = link.Call(ctx, d.o.Federation.Link, attendee.node, route, d.cue) })
	}
	calls.Wait()
	return replies, errs
}

// require is ask for a step that no attendee may miss.
func require[Resp any](ctx context.Context, d *drill, route link.Route[cue, Resp]) ([]Resp, error) {
	replies, errs := ask(ctx, d, d.attendees, route)
	for i, err := range errs {
		if err != nil {
			cause := refusal.From(refusal.Link, err)
			return nil, cmp.Or[error](ctx.Err(), cause.Because("%s dropped out of the drill: %s", d.attendees[i].name, cause.Message))
		}
	}
	return replies, nil
}

// gather opens the room, and returns once everyone who is willing is in it.
func (d *drill) gather(ctx context.Context, peers []Peer) error {
	own, err := d.enlist(ctx, d.self, d.cue)
	if err != nil {
		return err
	}
	d.attendees = []attendee{{d.o.Federation.Name(), d.self, own.Participant}}
	var asked []attendee
	for _, p := range peers {
		switch {
		case p.Error != nil:
			d.result.Absent = append(d.result.Absent, Absence{p.Name, p.Error})
		case len(asked)+1 == maxSeats:
			d.result.Absent = append(d.result.Absent, Absence{p.Name, room.ErrFull.Because("a test room has %d seats", maxSeats).Then("run the drill on that member")})
		default:
			asked = append(asked, attendee{name: p.Name, node: p.Node})
		}
	}
	replies, errs := ask(ctx, d, asked, enlistRoute)
	alone := ErrAlone
	for i, attendee := range asked {
		if errs[i] != nil {
			cause := refusal.From(refusal.Link, errs[i])
			d.result.Absent = append(d.result.Absent, Absence{attendee.name, cause})
			alone = ErrAlone.Because("no other member takes part; %s: %s", attendee.name, cause.Message).Then("%s", cause.Next)
			continue
		}
		attendee.participant = replies[i].Participant
		d.attendees = append(d.attendees, attendee)
	}
	if len(d.attendees) == 1 {
		return alone
	}
	if err := d.o.DB.Update(d.open); err != nil {
		return err
	}
	if _, err := d.o.Rooms.Activate(ctx, d.cue.Room); err != nil {
		return err
	}
	_, err = require(ctx, d, joinRoute)
	return err
}

func (d *drill) open(tx *store.Tx) error {
	err := d.o.Rooms.Open(tx, room.Spec{ID: d.cue.Room, MaxMembers: maxSeats, Expires: d.o.Now().Add(lifetime)})
	for _, s := range d.attendees {
		err = errors.Join(err, d.o.Rooms.Grant(tx, d.cue.Room, room.Occupant{
			Participant: s.participant, Node: s.node, Name: s.name + "/probe",
			Grants: []attestation.Grant{attestation.GrantObserve, attestation.GrantSpeak},
		}))
	}
	return err
}

// run has traffic flow before, through and after the change of relay. Traffic
// that does not come back is no error: it is what the tally is for.
func (d *drill) run(ctx context.Context, plan Plan, flowing func(relay.URL) error) error {
	if _, err := require(ctx, d, speakRoute); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stepWait+failoverWait)
	defer cancel()
	if err := d.flow(ctx); errors.Is(err, context.DeadlineExceeded) {
		return room.ErrNoRelay.Because("the test room's traffic does not pass, even before any fault")
	} else if err != nil {
		return err
	}
	before := d.o.Rooms.Status(d.cue.Room)
	d.result.From = before.Relay
	if err := flowing(before.Relay); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, failoverWait)
	defer cancel()
	var err error
	if plan.Move {
		_, err = d.o.Rooms.Move(ctx, d.cue.Room)
	} else {
		err = d.o.DB.Hub.Until(ctx, func() (bool, error) { return d.o.Rooms.Status(d.cue.Room).Epoch != before.Epoch, nil }, room.Topic(d.cue.Room))
	}
	if err == nil {
		err = d.flow(ctx)
	}
	after := d.o.Rooms.Status(d.cue.Room)
	d.result.To, d.result.Epochs = after.Relay, after.Epoch
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// flow waits for runLength more messages from every node.
func (d *drill) flow(ctx context.Context) error {
	p := d.playerIn(d.cue.Room)
	if p == nil {
		return ErrNoDrill
	}
	var marks []int
	err := p.until(ctx, func() bool {
		passed := true
		for i, s := range d.attendees {
			heard := p.count.distinct(s.node)
			if i == len(marks) {
				marks = append(marks, heard+runLength)
			}
			passed = passed && heard >= marks[i]
		}
		return passed
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// settle stops the traffic, and has every node compare what it heard with what was sent.
func (d *drill) settle(ctx context.Context) error {
	outputs, err := require(ctx, d, hushRoute)
	if err != nil {
		return err
	}
	for i, s := range d.attendees {
		d.cue.Outputs = append(d.cue.Outputs, output{s.node, outputs[i].Sent})
		d.result.Members = append(d.result.Members, s.name)
		d.result.Sent += outputs[i].Sent
	}
	tallies, err := require(ctx, d, tallyRoute)
	for _, t := range tallies {
		d.result.Tally = d.result.plus(t)
	}
	return err
}

// dismiss ends this node's player last, as the room goes with it.
func (d *drill) dismiss(ctx context.Context) {
	if len(d.attendees) == 0 {
		return
	}
	for _, attendees := range [][]attendee{d.attendees[1:], d.attendees[:1]} {
		ctx, cancel := context.WithTimeout(ctx, dismissWait)
		ask(ctx, d, attendees, dismissRoute)
		cancel()
	}
}
