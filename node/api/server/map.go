package server

import (
	"context"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/api"
)

func (s server) routeMap() {
	handle(s.mux, api.GetMap, func(context.Context, none) (m api.Map, err error) {
		if m.Status, err = s.Federation.Status(); err == nil {
			m.Rooms, err = store.Read(s.DB, s.mappedRooms)
		}
		return m, err
	})
}

func (s server) mappedRooms(tx *store.Tx) ([]api.MappedRoom, error) {
	standing, err := s.Mailbox.Rooms.Rooms(tx)
	if err != nil {
		return nil, err
	}
	names := map[attestation.RoomID]string{}
	for _, r := range standing {
		names[r.ID] = r.Name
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
			ID: view.Room, Name: names[view.Room], Host: host, Nodes: slices.Compact(nodes),
			Epoch: view.Epoch, Relay: view.Relay, Live: session.Live, Trouble: session.Trouble,
		}
	}
	return rooms, nil
}
