package room

import (
	"moot/attestation"
	"moot/node/room/seal"
	"moot/relay"
)

// AnyTopic is announced with every room's Topic.
var AnyTopic = ledgers.Topic()

// A tap is someone who wants the frames of an audience other than the room's own.
type tap struct {
	room     attestation.RoomID
	audience uint32
	hear     func(epoch uint64, body []byte)
}

// Overhear gives hear each sealed frame that the room's relay delivers under the
// audience's number, in this epoch and later ones, until cancel. Any member can
// send under any number. hear must not block, nor change the body.
func (s *Service) Overhear(audience seal.Audience, hear func(epoch uint64, body []byte)) (cancel func()) {
	t := &tap{audience.Room, audience.Number, hear}
	s.taps.Store(t, nil)
	if r := s.role(audience.Room); r != nil {
		r.core().stir()
	}
	return func() { s.taps.Delete(t) }
}

func (s *Service) tapped(room attestation.RoomID) bool {
	for key := range s.taps.Range {
		if key.(*tap).room == room {
			return true
		}
	}
	return false
}

func (s *Service) feedTaps(room attestation.RoomID, epoch uint64, frame relay.Frame) {
	for key := range s.taps.Range {
		if t := key.(*tap); t.room == room && t.audience == frame.Audience {
			t.hear(epoch, frame.Body)
		}
	}
}

// Broadcast queues a body that was sealed for an epoch, in place of this node's
// last one for that audience; an empty one only erases it. Any member's node
// may, and nothing is repeated: the room's Topic tells when to send again.
func (s *Service) Broadcast(audience seal.Audience, epoch uint64, body []byte) error {
	r := s.role(audience.Room)
	if r == nil {
		return ErrNoSeat
	}
	r.core().stir()
	switch _, c := r.core().snapshot(); {
	case c == nil:
		return ErrNoRelay
	case c.epoch != epoch:
		return ErrStaleEpoch
	default:
		return c.channel.Publish(relay.Frame{Class: relay.Latest, Audience: audience.Number, Body: body})
	}
}
