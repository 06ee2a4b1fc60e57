package sensorium

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room"
	"moot/node/room/seal"
)

// Watch calls each with the screen, at once and at every change, or with a
// refusal that may pass, after which the screen should no longer be shown.
// It returns each's error, a final refusal, or ctx's.
func (s *Service) Watch(ctx context.Context, look Look, each func(Sight, error) error) error {
	v, err := s.viewer(ctx, look)
	if err != nil {
		return err
	}
	v.request.Watch = true
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &watcher{viewer: v, each: each, stop: stop, pace: rate.NewLimiter(rate.Every(framePause), 2)}
	err = wake.Retry{
		Hub: s.o.DB.Hub, First: retryAfter, Limit: retryAfter, Topics: []wake.Topic{link.Topic, room.AnyTopic},
		GiveUp: wake.IfFinal,
	}.Run(ctx, func() error {
		reply, err := v.ask(ctx, v.request)
		for err == nil {
			reply, err = w.follow(ctx, reply)
		}
		if ctx.Err() == nil && !refusal.Final(err) {
			w.show(Sight{}, err)
		}
		return err
	})
	return cmp.Or(context.Cause(ctx), err)
}

// A watcher is a viewer that stays.
type watcher struct {
	*viewer
	each    func(Sight, error) error
	stop    context.CancelCauseFunc
	stopped bool
	pace    *rate.Limiter // of looks, which on the owner's own node are its frames
	shown   shown
}

// shown is what a watcher was last told, so that it is not told twice.
type shown struct {
	id         InterfaceID
	digest     attestation.Digest
	ended      bool
	scrollback bool
	refused    refusal.Code
}

func (w *watcher) show(sight Sight, err error) {
	next := shown{id: sight.Interface, digest: sight.Digest, ended: sight.Ended, scrollback: sight.Scrollback}
	if err != nil {
		next.refused = refusal.From(refusal.Sensorium, err).Code
	}
	if next == w.shown || w.stopped {
		return
	}
	w.shown = next
	if err := w.each(sight, err); err != nil {
		w.stopped = true
		w.stop(err)
	}
}

// trouble says why changes would not arrive: a screen left up would look current.
func (w *watcher) trouble(reply lookReply) error {
	if w.remote() && !w.s.o.Rooms.Status(reply.Room).Live {
		return ErrNoFeed.Because("this node is not on the room's relay")
	}
	return nil
}

// follow shows a reply, and then the relay's frames until the owner's next one.
// The key goes out of scope with the reply that brought it.
func (w *watcher) follow(ctx context.Context, reply lookReply) (lookReply, error) {
	moved, cancel := w.s.o.DB.Hub.Subscribe(room.Topic(reply.Room))
	defer cancel()
	if err := w.trouble(reply); err != nil {
		return reply, err
	}
	switch sight, err := w.see(reply, reply.Update, w.known(reply.Room)); {
	case refusal.Final(err):
		return reply, err
	case err == nil && reply.Status.Health == degraded:
		w.show(Sight{}, ErrNoFeed.Because("%s", text.Line(reply.Status.Reason, 256)))
	case !errors.Is(err, ErrStale): // else a later frame has come, or is about to
		w.show(sight, err)
	}
	letters, cancel, err := w.overhear(reply)
	if err != nil {
		return reply, err
	}
	defer cancel()

	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel = context.WithCancel(ctx)
	defer cancel()
	request, answered := w.request, make(chan error, 1)
	request.Room, request.After = reply.Room, reply.Revision
	var next lookReply
	asking.Go(func() {
		err := w.pace.Wait(ctx)
		if err == nil {
			next, err = w.ask(ctx, request)
		}
		answered <- err
	})
	for {
		select {
		case err := <-answered:
			return next, err
		case <-moved:
			if err := w.trouble(reply); err != nil {
				return reply, err
			}
		case letter := <-letters:
			// A frame that is refused changes nothing: the screen before it stays.
			if u, err := shape.Decode[update](letter.Payload); err == nil && u.At.Epoch == letter.Epoch {
				if sight, err := w.see(reply, &u, w.known(reply.Room)); err == nil {
					w.show(sight, nil)
				}
			}
		}
	}
}

// overhear keeps the latest frame that the terminal's owner signed under the reply's key.
func (w *watcher) overhear(reply lookReply) (<-chan seal.Letter, context.CancelFunc, error) {
	if reply.Key == nil {
		return nil, func() {}, nil
	}
	keys := seal.Follow(seal.Audience{Room: reply.Room, Owner: w.owner.Node, Number: reply.Audience})
	if err := keys.Install(*reply.Key); err != nil {
		return nil, nil, err
	}
	latest := make(chan seal.Letter, 1)
	return latest, w.s.o.Rooms.Overhear(keys.Audience, func(epoch uint64, body []byte) {
		letter, err := keys.Open(epoch, body)
		if err != nil || letter.From() != w.owner.Owner {
			return
		}
		select {
		case <-latest:
		default:
		}
		select {
		case latest <- letter:
		default:
		}
	}), nil
}
