package sensorium

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/wake"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/node/room/seal"
	"moot/relay"
	"moot/seeddir"
)

const (
	// A flood costs viewers at most 60 frames and 4 MB a second. A change waits
	// only for what is left of the pause after the frame before it.
	framePause = time.Second / 60
	bytePause  = time.Second / 4e6

	// Topics of terminal.local.
	outlineTopic wake.Topic = "outline"
	screenTopic  wake.Topic = "screen"
)

// A feed carries a terminal's screen through one room. Its terminal's lock guards it.
type feed struct {
	standing standing // as of the last settle
	audience map[grantee]bool
	keys     *seal.Keyring
	sent     position // of the last frame; zero if the next is due whatever it shows
}

func newFeed(id attestation.RoomID, owner attestation.NodeID) *feed {
	// Number 0 is the room's own.
	return &feed{keys: seal.Own(seal.Audience{Room: id, Owner: owner, Number: 1 + rand.Uint32N(math.MaxUint32)})}
}

// rekey gives a new audience a new key, also when it is on the same nodes as the
// last, and takes the frame under the old key off the relay.
func (f *feed) rekey(rooms *room.Service, audience map[grantee]bool) {
	var nodes []attestation.NodeID
	for to := range audience {
		nodes = append(nodes, to.node)
	}
	f.audience, f.keys, f.sent = audience, seal.Own(f.keys.Audience), position{}
	f.keys.SetReaders(nodes)
	// If this fails, what stays there is a screen that its readers were allowed to see.
	_ = rooms.Broadcast(f.keys.Audience, f.standing.view.Epoch, nil)
}

// pump sends the screen whenever it or its way has changed, until ctx ends.
func (t *terminal) pump(ctx context.Context) {
	defer close(t.done)
	defer t.end()
	facts, cancel := t.s.o.DB.Hub.Subscribe(room.AnyTopic, mailbox.RoomTopic, seeddir.RevocationTopic)
	defer cancel()
	for moved := false; ctx.Err() == nil; {
		pause, alarm := t.emit(moved)
		t.local.Announce(screenTopic)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		moved = false
		select {
		case <-t.nudged:
		case <-facts:
			moved = true
		case <-time.After(alarm):
		case <-ctx.Done():
		}
	}
}

// emit sends the screen through each room where a remote viewer is watching,
// again if the rooms may have moved. It returns how long to hold the next frame
// back, and when to look again unasked.
func (t *terminal) emit(again bool) (pause, alarm time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settle() != nil {
		return framePause, time.Second // nothing goes out unchecked
	}
	now, alarm := t.s.o.Now(), MaxGrant
	watched := map[*feed]bool{}
	for to, g := range t.grants {
		if alarm = min(alarm, g.expires.Sub(now)); g.linger.After(now) {
			alarm = min(alarm, g.linger.Sub(now))
		}
		if g.looks > 0 && to.node != t.s.self && !t.paused {
			watched[t.feeds[to.room]] = true
		}
	}
	if len(watched) > 0 {
		t.capture()
	}
	size := 0
	for f := range watched {
		if at := t.picture.at(f.standing.view); again || at != f.sent {
			f.sent = at
			size += len(t.picture.raw)
			if errors.Is(t.send(f), relay.ErrBusy) {
				f.sent, alarm = position{}, 0
			}
		}
	}
	return max(framePause, time.Duration(size)*bytePause), alarm
}

// send fails for good only when the room changes, which has it called again.
func (t *terminal) send(f *feed) error {
	payload, err := json.Marshal(t.update(f.standing.view))
	if err != nil {
		return err
	}
	epoch := f.standing.view.Epoch
	_, body, err := f.keys.Seal(epoch, t.s.o.Identity.Owner, payload)
	if err != nil {
		return err
	}
	return t.s.o.Rooms.Broadcast(f.keys.Audience, epoch, body)
}
