package mailbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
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

// Admin carries out the owner's commands on a room, wherever it is hosted.
type Admin struct {
	*base
	mailboxes   *Mailboxes
	ledger      *ledgerWriter
	inviter     *inviter
	host        *roomHost
	follower    *Follower
	memberships *memberships
	rooms       *Rooms
	successions *successions
}

// ready returns a room that takes orders, and its roster.
func (s *Admin) ready(ctx context.Context, id attestation.RoomID) (rs roomState, r roster, err error) {
	err = patiently(ctx, s.o.DB.Hub, func() error {
		return s.o.DB.View(func(tx *store.Tx) (err error) {
			if rs, err = load(tx, id); err != nil {
				return err
			}
			r = s.namer(tx).roster(rs)
			return cmp.Or(rs.checkOpen(), checkArrived(tx, rs))
		})
	})
	return rs, r, err
}

// checkArrived refuses while the ledger has not come as far as this node's joining.
func checkArrived(tx *store.Tx, rs roomState) error {
	last, err := head(tx, rs.ID)
	if err == nil && last < rs.Wanted {
		return ErrBehind
	}
	return err
}

// patiently tries again, for a moment, what an approval on its way would let through.
func patiently(ctx context.Context, hub *wake.Hub, try func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = hub.Until(ctx, func() (bool, error) { // the last try's error says more than a timeout
		err = try()
		return !errors.Is(err, ErrWaiting) && !errors.Is(err, ErrInvited) && !errors.Is(err, ErrBehind), nil
	}, RoomTopic)
	return err
}

func (s *Admin) call(ctx context.Context, host attestation.NodeID, o order) (orderResult, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	return link.Call(ctx, s.o.Link, host, orderRoute, o)
}

// command gives the host an order, and returns the room as that left it.
func (s *Admin) command(ctx context.Context, rs roomState, o order) (_ Room, err error) {
	o.Room = rs.ID
	done, err := s.give(ctx, o)
	if errors.Is(err, ErrMoved) { // and this node may be about to hear where to
		s.follower.Refresh(ctx, rs.ID)
		done, err = s.give(ctx, o)
	}
	if err != nil {
		return Room{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	// The order stands, even if this copy is slow to show it.
	_ = s.follower.catchUp(ctx, rs.ID)
	_ = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		channel, err := ChannelOf(tx, rs.ID)
		view, _ := s.o.Rooms.View(tx, channel)
		return view.Epoch >= done.Epoch, err
	}, room.AnyTopic)
	return s.rooms.show(rs.ID)
}

func (s *Admin) give(ctx context.Context, o order) (orderResult, error) {
	s.awaitBacklog(ctx, o.Room)
	rs, last, err := s.read(o.Room)
	if err := cmp.Or(err, rs.checkOpen()); err != nil {
		return orderResult{}, err
	}
	if o.Seen = last; rs.Cutting {
		return orderResult{}, ErrMoved
	}
	return s.call(ctx, rs.Host, o)
}

// awaitBacklog gives what waited for a room's new host a moment to go first.
func (s *Admin) awaitBacklog(ctx context.Context, id attestation.RoomID) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) { // it goes on by itself
		_, found, err := backlogs.Get(tx, id)
		return !found, err
	}, backlogs.Row(id))
}

// Configure sets a room's hop limit or default responder.
func (s *Admin) Configure(ctx context.Context, id attestation.RoomID, settings Settings) (Room, error) {
	rs, r, err := s.ready(ctx, id)
	o := order{Op: opConfigure, Hops: settings.Hops, Responder: settings.Responder != nil}
	if err == nil && o.Responder && *settings.Responder != "" {
		if o.Member, err = r.member(*settings.Responder); err != nil {
			err = refusal.From(refusal.Mail, err).About("responder")
		}
	}
	if err := cmp.Or(err, checkHops(settings.Hops)); err != nil {
		return Room{}, err
	}
	return s.command(ctx, rs, o)
}

// Move starts a new epoch, on another relay if there is one.
func (s *Admin) Move(ctx context.Context, id attestation.RoomID) (Room, error) {
	rs, _, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	return s.command(ctx, rs, order{Op: opMove})
}

func checkHops(hops *int) error {
	if hops != nil && (*hops < 0 || *hops > maxHops) {
		return ErrSettings.Because("%d is no hop limit", *hops)
	}
	return nil
}
