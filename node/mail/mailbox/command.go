package mailbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
)

const (
	// grace is how long a command waits for news that may be on its way, such
	// as an approval given a moment ago on another node.
	grace = 2 * time.Second
	// orderTimeout is how long a command waits for a host.
	orderTimeout = 20 * time.Second
)

// ready returns a room that takes orders, and its roster.
func (s *Service) ready(ctx context.Context, id attestation.RoomID) (c charter, r roster, err error) {
	err = s.patiently(ctx, func() error {
		return s.o.DB.View(func(tx *store.Tx) (err error) {
			if c, err = load(tx, id); err != nil {
				return err
			}
			r = s.namer(tx).roster(c)
			return cmp.Or(c.checkOpen(), s.checkArrived(tx, c))
		})
	})
	return c, r, err
}

// checkArrived refuses while the ledger has not come as far as this node's joining.
func (s *Service) checkArrived(tx *store.Tx, c charter) error {
	last, err := head(tx, c.ID)
	if err == nil && last < c.Wanted {
		return ErrBehind
	}
	return err
}

// patiently tries again, for a moment, what an approval on its way would let through.
func (s *Service) patiently(ctx context.Context, try func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = s.o.DB.Hub.Until(ctx, func() (bool, error) { // the last try's error says more than a timeout
		err = try()
		return !errors.Is(err, ErrWaiting) && !errors.Is(err, ErrInvited) && !errors.Is(err, ErrBehind), nil
	}, RoomTopic)
	return err
}

func (s *Service) call(ctx context.Context, host attestation.NodeID, o order) (obeyed, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	return link.Call(ctx, s.o.Link, host, orderRoute, o)
}

// command gives the host an order, and returns the room as that left it.
func (s *Service) command(ctx context.Context, c charter, o order) (Room, error) {
	o.Room = c.ID
	done, err := s.call(ctx, c.Host, o)
	if err != nil {
		return Room{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	// The order stands, even if this copy is slow to show it.
	_ = s.catchUp(ctx, c.ID)
	_ = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		view, _ := s.o.Rooms.View(tx, c.ID)
		return view.Epoch >= done.Epoch, nil
	}, room.Topic(c.ID))
	return s.show(c.ID)
}

// Configure sets a room's hop limit or default responder.
func (s *Service) Configure(ctx context.Context, id attestation.RoomID, settings Settings) (Room, error) {
	c, r, err := s.ready(ctx, id)
	o := order{Op: opConfigure, Hops: settings.Hops, Responder: settings.Responder != nil}
	if err == nil && o.Responder && *settings.Responder != "" {
		if o.Member, err = r.member(*settings.Responder); err != nil {
			err = refusal.From(refusal.Mail, err).About("responder")
		}
	}
	if err := cmp.Or(err, checkHops(settings.Hops)); err != nil {
		return Room{}, err
	}
	return s.command(ctx, c, o)
}

// Move starts a new epoch, on another relay if there is one.
func (s *Service) Move(ctx context.Context, id attestation.RoomID) (Room, error) {
	c, _, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	return s.command(ctx, c, order{Op: opMove})
}

func checkHops(hops *int) error {
	if hops != nil && (*hops < 0 || *hops > maxHops) {
		return ErrSettings.Because("%d is no hop limit", *hops)
	}
	return nil
}
