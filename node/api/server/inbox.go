package server

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/search"
	"moot/internal/store"
	"moot/node/api"
	"moot/node/permit/approval"
)

func (s server) routeInbox() {
	read(s, api.GetInbox, func(tx *store.Tx, _ none) (api.Inbox, error) {
		items, errItems := s.Inbox.List(tx)
		unread, err := s.Inbox.Unread(tx)
		return api.Inbox{Items: items, Unread: unread}, errors.Join(errItems, err)
	})
	write(s, api.MarkRead, func(tx *store.Tx, r request[approval.Reading]) (api.None, error) {
		return api.None{}, s.Inbox.MarkRead(tx, r.in)
	})
	stream(s.mux, api.FollowNews, s.followNews)
	write(s, api.ApproveReads, func(tx *store.Tx, r none) (approval.Decision, error) {
		return s.Inbox.ApproveReads(tx, approval.ID(r.arg("item_id")))
	})
	for e, approve := range map[api.Endpoint[api.None, approval.Decision]]bool{api.Approve: true, api.Deny: false} {
		write(s, e, func(tx *store.Tx, r none) (approval.Decision, error) {
			return s.Inbox.Decide(tx, approval.ID(r.arg("item_id")), approve)
		})
	}
	read(s, api.Search, s.search)
}

func (s server) followNews(ctx context.Context, r request[api.NewsQuery], send func(approval.Notice) error) error {
	after := uint64(r.in.After)
	return s.DB.Hub.Until(ctx, func() (bool, error) {
		news, err := store.Read(s.DB, func(tx *store.Tx) (news []approval.Notice, err error) {
			news, after, err = s.Inbox.News(tx, after)
			return news, err
		})
		for i := 0; err == nil && i < len(news); i++ {
			err = send(news[i])
		}
		return false, err
	}, approval.NewsTopic())
}

func (s server) search(tx *store.Tx, r request[api.SearchQuery]) (all api.Results, _ error) {
	q, err := search.New(r.in.Text, r.in.Since)
	if err != nil {
		return all, err
	}
	var room attestation.RoomID
	if r.in.Room != "" {
		room, err = s.Mailbox.Rooms.Find(tx, r.in.Room)
	} else {
		all.Results, err = s.Rounds.Requester.Search(tx, q)
	}
	if err != nil {
		return all, err
	}
	messages, err := s.Mailbox.Rooms.Search(tx, q, room)
	all.Results, all.More = search.Newest(append(all.Results, messages...))
	return all, err
}
