package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room"
)

const (
	messageType = "application/vnd.moot.probe"
	// Pace is the time between a node's messages, and so the least gap there is.
	Pace = 20 * time.Millisecond
	// stragglerWait is how long a message may take once the traffic has stopped.
	stragglerWait = 5 * time.Second

	progressed wake.Topic = "progressed"
)

// Every step bears a repeat.
var (
	enlistRoute  = link.Route[cue, enlisted]("probe/enlist")
	joinRoute    = link.Route[cue, struct{}]("probe/join")
	speakRoute   = link.Route[cue, struct{}]("probe/speak")
	hushRoute    = link.Route[cue, output]("probe/hush")
	tallyRoute   = link.Route[cue, Tally]("probe/tally")
	dismissRoute = link.Route[cue, struct{}]("probe/dismiss")
)

// A cue calls for a step in a test room.
type cue struct {
	Room    attestation.RoomID `json:"room"`
	Outputs []output           `json:"outputs,omitzero" maxItems:"16"` // for the tally
}

type enlisted struct {
	Participant attestation.ParticipantID `json:"participant"`
}

// A stage is how far a player has been told to go.
type stage int

const (
	stageEnlisted stage = iota
	stageJoined
	stageSpeaking
	stageHushed
)

// A player is this node in one test room. Only play acts on the room, so once
// that has returned the room can be forgotten; the steps tell it how far to go.
type player struct {
	o         Options
	conductor attestation.NodeID
	room      attestation.RoomID
	key       *attestation.Key
	ctx       context.Context
	end       context.CancelCauseFunc
	gone      chan struct{} // closed once the room is forgotten
	hub       wake.Hub      // announces progressed, for the fields below

	mu     sync.Mutex
	told   stage
	seated bool
	sent   int
	count  count
}

func newPlayer(ctx context.Context, o Options, conductor attestation.NodeID, id attestation.RoomID) *player {
	p := &player{o: o, conductor: conductor, room: id, key: attestation.NewKey(), gone: make(chan struct{}), count: count{}}
	p.ctx, p.end = context.WithCancelCause(ctx)
	return p
}

func (p *player) change(do func()) {
	p.mu.Lock()
	do()
	p.mu.Unlock()
	p.hub.Announce(progressed)
}

// until waits for a condition on the guarded fields.
func (p *player) until(ctx context.Context, holds func() bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	err := p.hub.Until(ctx, func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return holds(), nil
	}, progressed)
	if err != nil && p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	return err
}

func (p *player) play() {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(p.watch)
	err := p.upon(stageJoined, p.takeSeat)
	if err == nil {
		err = p.upon(stageSpeaking, p.send)
	}
	if err != nil {
		p.end(err)
	}
}

func (p *player) upon(due stage, act func() error) error {
	if err := p.until(p.ctx, func() bool { return p.told >= due }); err != nil {
		return err
	}
	return act()
}

// watch ends the player when its time is up, or the room is more than a drill needs.
func (p *player) watch() {
	defer p.end(ErrNoDrill)
	ctx, cancel := context.WithTimeout(p.ctx, lifetime)
	defer cancel()
	_ = p.o.DB.Hub.Until(ctx, func() (bool, error) { // however the wait ends, so does the player
		view, err := store.Read(p.o.DB, func(tx *store.Tx) (room.Projection, error) { return p.o.Rooms.View(tx, p.room) })
		if errors.Is(err, room.ErrUnknown) {
			return false, nil
		}
		return view.HighWater > maxFacts || !view.Open(), err
	}, room.Topic(p.room))
}

func (p *player) takeSeat() error {
	if err := p.o.Rooms.Join(p.ctx, p.room, p.key); err != nil {
		return err
	}
	if err := p.o.Rooms.Ready(p.ctx, p.room, p.key); err != nil {
		return err
	}
	p.change(func() { p.seated = true })
	return nil
}

// send says each number once. Any resending is the room's own.
func (p *player) send() error {
	pace := time.NewTicker(Pace)
	defer pace.Stop()
	for seq := uint64(0); ; seq++ {
		hushed := false
		p.change(func() {
			if hushed = p.told == stageHushed || seq == maxMessages; !hushed {
				p.sent++
			}
		})
		if hushed {
			return nil
		}
		if err := p.o.Rooms.Say(p.ctx, room.Message{Room: p.room, From: p.key, Ref: room.NewMessageRef(), Seq: seq, Type: messageType}); err != nil {
			return err
		}
		select {
		case <-pace.C:
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
}

// hear reads the machine's monotonic clock: a gap is a length, not a time stamp.
func (p *player) hear(heard room.Heard) {
	p.change(func() { p.count.note(heard.Node, heard.Seq, time.Now()) })
}

func (p *player) tell(next stage) { p.change(func() { p.told = max(p.told, next) }) }

func (p *player) join(ctx context.Context, _ cue) (struct{}, error) {
	p.tell(stageJoined)
	return struct{}{}, p.until(ctx, func() bool { return p.seated })
}

func (p *player) speak(context.Context, cue) (struct{}, error) {
	p.tell(stageSpeaking)
	return struct{}{}, nil
}

// hush counts a message that is still on its way as sent.
func (p *player) hush(context.Context, cue) (output, error) {
	p.tell(stageHushed)
	p.mu.Lock()
	defer p.mu.Unlock()
	return output{p.o.Identity.Node.Node(), p.sent}, nil
}

func (p *player) tally(ctx context.Context, c cue) (Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, stragglerWait)
	defer cancel()
	_ = p.until(ctx, func() bool { return p.count.against(c.Outputs, time.Now()).Lost == 0 }) // what has not come by then is lost
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.count.against(c.Outputs, time.Now()), nil
}

func (p *player) dismiss(context.Context, cue) (struct{}, error) {
	p.end(ErrNoDrill)
	<-p.gone
	return struct{}{}, nil
}
