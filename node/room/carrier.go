package room

import (
	"cmp"
	"context"
	"errors"

	"moot/attestation"
	"moot/node/room/seal"
	"moot/relay"
)

var errOffRelay = ErrNoRelay.Because("this node is not connected to the room's relay")

// A carrier is a session's channel on the relay of one epoch.
type carrier struct {
	url     relay.URL
	epoch   uint64
	channel *relay.Channel
	stop    context.CancelFunc
	done    chan struct{} // closed when the reader has returned
	// The reader owns these until done.
	seq uint64
	err error
}

// ended is ready once the channel has failed. It never is for no carrier.
func (c *carrier) ended() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.done
}

// enter joins the room on a relay, without reading yet.
func (s *session) enter(ctx context.Context, url relay.URL, request relay.JoinRequest) (*carrier, error) {
	conn := s.service.opts.Relays.Conn(url)
	if conn == nil {
		return nil, errOffRelay
	}
	if err := s.entries.Wait(ctx); err != nil {
		return nil, err
	}
	// On a slow link the answer may be queued behind other traffic.
	ctx, cancel := conn.WhileHeard(ctx, joinTimeout)
	defer cancel()
	request.Room = s.room
	channel, err := conn.Knock(request)
	if err != nil {
		return nil, err
	}
	c := &carrier{url: url, epoch: request.Epoch, channel: channel, seq: request.After, done: make(chan struct{})}
	if !s.service.leads(s.room) { // whose epoch exists only once it is signed
		s.setEarly(c)
		defer s.setEarly(nil)
	}
	if err = channel.Admitted(ctx); err != nil && errors.Is(context.Cause(ctx), relay.ErrSilent) {
		return nil, ErrNoRelay.Because("the room's relay did not answer within %s", joinTimeout)
	} else if err != nil {
		return nil, err
	}
	return c, nil
}

// setEarly lets messages follow a request to join without waiting for its answer.
func (s *session) setEarly(c *carrier) {
	s.mu.Lock()
	s.early = c
	s.mu.Unlock()
	if c != nil {
		s.hub.Announce(changed)
	}
}

// reenter joins the room's current epoch, after the last frame that the
// previous carrier read of it.
func (s *session) reenter(ctx context.Context, view Projection, attested attestation.Signed[attestation.Membership]) (*carrier, error) {
	request := relay.JoinRequest{Epoch: view.Epoch, Attestation: attested}
	if previous := s.spent; previous != nil && previous.epoch == view.Epoch {
		request.Ring, request.After = previous.channel.Ring(), previous.seq
	}
	c, err := s.enter(ctx, view.Relay, request)
	if err == nil && c.ring() != view.Endpoint.Extensions.Ring {
		c.channel.Close()
		return nil, ErrRingLost
	}
	return c, err
}

func (c *carrier) ring() string { return c.channel.Ring().String() }

// listen makes c the session's carrier, and gives receive each of its frames
// for the room's own audience, opened or with the reason why not.
func (s *session) listen(c *carrier, receive func(seal.Letter, error)) {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(s.ctx)
	s.publishState(c, nil)
	go func() {
		defer close(c.done)
		for {
			var delivery relay.Delivery
			if delivery, c.err = c.channel.Next(ctx); c.err != nil {
				return
			}
			// A gap needs no remedy here: the next verdict or heartbeat shows what it held.
			c.seq = max(c.seq, delivery.Seq)
			switch {
			case len(delivery.Body) == 0:
			case delivery.Audience == roomAudience:
				receive(s.keys.Open(c.epoch, delivery.Body))
			default:
				s.service.feedTaps(s.room, c.epoch, delivery.Frame)
			}
		}
	}()
}

// hangUp leaves the current relay, if any.
func (s *session) hangUp(why error) {
	_, c := s.snapshot()
	s.publishState(nil, why)
	if c != nil {
		c.stop()
		c.channel.Close()
		<-c.done
		s.spent = c
	}
}

// publish seals a payload and, if there is a carrier, sends it. A failure shows
// as the channel's end, and whatever matters is sent again on the next one.
func (s *session) publish(class relay.Class, from *attestation.Key, payload []byte) (seal.Letter, error) {
	s.mu.Lock()
	epoch, c := s.view.Epoch, cmp.Or(s.carrier, s.early)
	s.mu.Unlock()
	if c != nil {
		epoch = c.epoch
	}
	letter, body, err := s.keys.Seal(epoch, from, payload)
	if err == nil && c != nil {
		_ = c.channel.Publish(relay.Frame{Class: class, Audience: roomAudience, Body: body})
	}
	return letter, err
}
