package server

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

// maxLogWait bounds one long poll of a ledger.
const maxLogWait = 15 * time.Minute

// handleInRoom serves an endpoint whose path names a standing room.
func handleInRoom[In, Out any](s server, e api.Endpoint[In, Out], fn func(context.Context, attestation.RoomID, request[In]) (Out, error)) {
	handle(s.mux, e, func(ctx context.Context, r request[In]) (out Out, err error) {
		id, err := store.Read(s.DB, func(tx *store.Tx) (attestation.RoomID, error) { return s.Mailbox.Rooms.Find(tx, r.arg("room")) })
		if err != nil {
			return out, err
		}
		return fn(ctx, id, r)
	})
}

func (s server) routeRooms() {
	read(s, api.ListRooms, func(tx *store.Tx, _ none) (all api.Rooms, err error) {
		rooms, errRooms := s.Mailbox.Rooms.Rooms(tx)
		all.Rooms = rooms
		all.Left, err = s.Mailbox.Rooms.Former(tx)
		for _, r := range all.Left {
			all.Former = append(all.Former, r.Host+"/"+r.Name)
		}
		return all, errors.Join(errRooms, err)
	})
	forward(s.mux, api.CreateRoom, s.Mailbox.Admin.Create)
	handleInRoom(s, api.GetRoom, func(_ context.Context, id attestation.RoomID, _ none) (mailbox.Room, error) {
		return store.Read(s.DB, func(tx *store.Tx) (mailbox.Room, error) { return s.Mailbox.Rooms.Room(tx, id) })
	})
	handleInRoom(s, api.DeleteRoom, func(ctx context.Context, id attestation.RoomID, _ none) (mailbox.Room, error) {
		return s.Mailbox.Admin.Delete(ctx, id)
	})
	handleInRoom(s, api.ConfigureRoom, func(ctx context.Context, id attestation.RoomID, r request[mailbox.Settings]) (mailbox.Room, error) {
		return s.Mailbox.Admin.Configure(ctx, id, r.in)
	})
	handleInRoom(s, api.AddToRoom, func(ctx context.Context, id attestation.RoomID, r request[api.MemberName]) (mailbox.Room, error) {
		return s.Mailbox.Admin.Add(ctx, id, r.in.Name)
	})
	handleInRoom(s, api.RemoveFromRoom, func(ctx context.Context, id attestation.RoomID, r request[api.MemberName]) (mailbox.Room, error) {
		return s.Mailbox.Admin.Remove(ctx, id, r.in.Name)
	})
	handleInRoom(s, api.MoveRoom, func(ctx context.Context, id attestation.RoomID, _ none) (mailbox.Room, error) {
		return s.Mailbox.Admin.Move(ctx, id)
	})
	handleInRoom(s, api.TransferRoom, func(ctx context.Context, id attestation.RoomID, r request[api.MemberName]) (mailbox.Room, error) {
		return s.Mailbox.Admin.Transfer(ctx, id, r.in.Name)
	})
	handleInRoom(s, api.SetStandby, func(ctx context.Context, id attestation.RoomID, r request[api.MemberName]) (mailbox.Room, error) {
		return s.Mailbox.Admin.SetStandby(ctx, id, r.in.Name)
	})
	handleInRoom(s, api.ClearStandby, func(ctx context.Context, id attestation.RoomID, _ none) (mailbox.Room, error) {
		return s.Mailbox.Admin.ClearStandby(ctx, id)
	})
	handleInRoom(s, api.AdoptRoom, func(ctx context.Context, id attestation.RoomID, _ none) (mailbox.Room, error) {
		return s.Mailbox.Admin.Adopt(ctx, id)
	})
	handleInRoom(s, api.Say, func(ctx context.Context, id attestation.RoomID, r request[mailbox.Letter]) (mailbox.Sent, error) {
		return s.Mailbox.Sender.Send(ctx, id, r.in)
	})
	handleInRoom(s, api.ReadLog, s.readLog)
	handleInRoom(s, api.ReadAside, func(_ context.Context, id attestation.RoomID, _ none) (mailbox.Aside, error) {
		return store.Read(s.DB, func(tx *store.Tx) (mailbox.Aside, error) { return s.Mailbox.Mailboxes.Aside(tx, id) })
	})
	handleInRoom(s, api.UploadToRoom, func(_ context.Context, id attestation.RoomID, r request[api.Bytes]) (mailbox.Attachment, error) {
		return s.Mailbox.Attachments.Upload(id, r.in)
	})
	handleInRoom(s, api.GetAttachment, func(ctx context.Context, id attestation.RoomID, r none) (api.Bytes, error) {
		return s.Mailbox.Attachments.Attachment(ctx, id, attestation.Digest(r.arg("digest")))
	})
}

func (s server) readLog(ctx context.Context, id attestation.RoomID, r request[api.Reading]) (page mailbox.Page, err error) {
	if r.in.After == 0 {
		s.Mailbox.Follower.Refresh(ctx, id)
	}
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(r.in.WaitMS)*time.Millisecond, maxLogWait))
	defer cancel()
	err = s.DB.Until(ctx, func(tx *store.Tx) (done bool, err error) {
		if page, err = s.Mailbox.Rooms.Log(tx, id, r.in.Window()); err == nil {
			err = s.Mailbox.Rooms.Thread(tx, id, page.Entries)
		}
		return len(page.Entries) > 0, err
	}, mailbox.LedgerTopic(id))
	if errors.Is(err, context.DeadlineExceeded) {
		return page, nil
	}
	return page, err
}

func (s server) routeMailboxes() {
	read(s, api.ListMail, func(tx *store.Tx, r request[api.MailQuery]) (api.Mail, error) {
		if r.in.As != "" {
			if _, err := s.Agents.Get(tx, agent.Name(r.in.As)); err != nil {
				return api.Mail{}, err
			}
		}
		items, err := s.Mailbox.Mailboxes.Items(tx, r.in.As, mailbox.ItemQuery{Window: r.in.Window()})
		return api.Mail{Mail: items}, err
	})
	read(s, api.GetReceipts, func(tx *store.Tx, r none) (api.Receipts, error) {
		receipts, err := s.Mailbox.Mailboxes.Receipts(tx, mailbox.MessageID(r.arg("message")))
		return api.Receipts{Receipts: receipts}, err
	})
	read(s, api.ListReceipts, func(tx *store.Tx, r request[api.MessageIDs]) (all api.ReceiptsByMessage, _ error) {
		for id := range strings.FieldsFuncSeq(r.in.Messages, func(c rune) bool { return c == ',' }) {
			receipts, err := s.Mailbox.Mailboxes.Receipts(tx, mailbox.MessageID(id))
			if err != nil && !errors.Is(err, mailbox.ErrUnknownMessage) {
				return all, err
			}
			all.Messages = append(all.Messages, mailbox.Sent{Message: mailbox.MessageID(id), Receipts: receipts})
		}
		return all, nil
	})
	handle(s.mux, api.RetryMail, func(ctx context.Context, r none) (api.Receipts, error) {
		receipts, err := s.Mailbox.Sender.Retry(ctx, mailbox.MessageID(r.arg("message")))
		return api.Receipts{Receipts: receipts}, err
	})
	write(s, api.Retract, func(tx *store.Tx, r none) (mailbox.Retraction, error) {
		return s.Mailbox.Sender.Retract(tx, mailbox.MessageID(r.arg("message")))
	})
	handle(s.mux, api.WaitForMail, s.waitForMail)
	handle(s.mux, api.DrainMail, func(ctx context.Context, _ none) (api.None, error) { return api.None{}, s.Delivery.Drain(ctx) })
}

func (s server) waitForMail(ctx context.Context, r request[api.MailWait]) (api.Mail, error) {
	var room attestation.RoomID
	if r.in.Room != "" {
		var err error
		if room, err = store.Read(s.DB, func(tx *store.Tx) (attestation.RoomID, error) { return s.Mailbox.Rooms.Find(tx, r.in.Room) }); err != nil {
			return api.Mail{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(r.in.WaitMS, 30_000))*time.Millisecond)
	defer cancel()
	mail, err := s.Toolbox.Collect(ctx, agent.Name(r.in.As), room)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return api.Mail{Mail: mail}, err
}
