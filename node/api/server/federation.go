package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/mail/mailbox"
)

const pingWait = 10 * time.Second

// relays returns the relays once a change has succeeded.
func (s server) relays(changed error) (api.Relays, error) {
	if changed != nil {
		return api.Relays{}, changed
	}
	status, err := s.Federation.Status()
	return api.Relays{Relays: status.Relays}, err
}

func (s server) routeFederation() {
	f := s.Federation
	handle(s.mux, api.Invite, func(_ context.Context, r request[federation.InviteRequest]) (federation.Invitation, error) {
		return f.Invite(r.in)
	})
	handle(s.mux, api.Join, func(ctx context.Context, r request[federation.JoinRequest]) (api.Status, error) {
		joined, err := f.Join(ctx, r.in)
		if err == nil {
			err = s.Joined(joined.Name)
		}
		if err != nil {
			return api.Status{}, err
		}
		return s.status()
	})
	handle(s.mux, api.Leave, func(ctx context.Context, _ none) (federation.Departure, error) { return f.Leave(ctx) })
	handle(s.mux, api.ListMembers, func(ctx context.Context, _ none) (api.Members, error) {
		s.Federation.Directory.Refresh(ctx)
		members, err := f.Members()
		return api.Members{Members: members}, err
	})
	handle(s.mux, api.Ping, func(ctx context.Context, r none) (api.Pong, error) { return s.ping(ctx, r.arg("name")) })
	handle(s.mux, api.RevokeMember, func(ctx context.Context, r none) (federation.Revoked, error) { return f.Revoke(ctx, r.arg("name")) })
	handle(s.mux, api.ListRelays, func(ctx context.Context, _ none) (api.Relays, error) {
		s.Federation.Directory.Refresh(ctx)
		return s.relays(nil)
	})
	handle(s.mux, api.AddRelay, func(ctx context.Context, r request[api.RelayURL]) (api.Relays, error) {
		return s.relays(f.AddRelay(ctx, r.in.URL))
	})
	handle(s.mux, api.RemoveRelay, func(ctx context.Context, r request[api.RelayURL]) (api.Relays, error) {
		return s.relays(f.RemoveRelay(ctx, r.in.URL))
	})
	handle(s.mux, api.ListKeepers, func(ctx context.Context, _ none) (federation.Keeping, error) {
		f.Directory.Refresh(ctx)
		return f.Keeping()
	})
	handle(s.mux, api.AddKeeper, func(ctx context.Context, r request[api.MemberName]) (federation.Keeping, error) {
		return f.Propose(ctx, attestation.AddKeeper, r.in.Name)
	})
	handle(s.mux, api.RemoveKeeper, func(ctx context.Context, r none) (federation.Keeping, error) {
		return f.Propose(ctx, attestation.RemoveKeeper, r.arg("name"))
	})
	handle(s.mux, api.AddDirectory, func(ctx context.Context, r request[api.MemberName]) (api.Directories, error) {
		if _, err := f.Propose(ctx, attestation.AddDirectory, r.in.Name); err != nil {
			return api.Directories{}, err
		}
		status, err := f.Status()
		return api.Directories{Directories: status.Directories}, err
	})
	handle(s.mux, api.GetMap, func(context.Context, none) (m api.Map, err error) {
		if m.Status, err = s.Federation.Status(); err == nil {
			m.Rooms, err = store.Read(s.DB, s.mappedRooms)
		}
		return m, err
	})
}

func (s server) ping(ctx context.Context, name string) (api.Pong, error) {
	member, err := s.Federation.Directory.Find(ctx, name)
	if err != nil {
		return api.Pong{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	pong, err := s.Federation.Link.Ping(ctx, member.Node)
	if errors.Is(err, link.ErrUnreachable) {
		err = link.ErrUnreachable.Because("%s is on none of the relays that this node is connected to", member.Name)
	}
	return api.Pong{
		Name: member.Name, Node: member.Node, Path: pong.Path, Version: pong.Version,
		RTTMS: float64(pong.RTT.Microseconds()) / 1000, SkewMS: pong.Time.Sub(s.Now()).Milliseconds(),
	}, err
}

func (s server) mappedRooms(tx *store.Tx) ([]api.MappedRoom, error) {
	standing, err := s.Mailbox.Rooms.Rooms(tx)
	if err != nil {
		return nil, err
	}
	byChannel := map[attestation.RoomID]mailbox.Room{}
	for _, r := range standing {
		byChannel[r.Channel] = r
	}
	views, err := s.Rooms.Attended(tx)
	if err != nil {
		return nil, err
	}
	rooms := make([]api.MappedRoom, len(views))
	for i, view := range views {
		host, err := s.Rooms.Host(tx, view.Room)
		if err != nil {
			return nil, err
		}
		nodes := []attestation.NodeID{host}
		for _, member := range view.Members {
			if member.Node != "" {
				nodes = append(nodes, member.Node)
			}
		}
		slices.Sort(nodes)
		session := s.Rooms.Status(view.Room)
		rooms[i] = api.MappedRoom{
			ID: cmp.Or(byChannel[view.Room].ID, view.Room), Name: byChannel[view.Room].Name, Host: host, Nodes: slices.Compact(nodes),
			Epoch: view.Epoch, Relay: view.Relay, Live: session.Live, Trouble: session.Trouble,
		}
	}
	return rooms, nil
}
