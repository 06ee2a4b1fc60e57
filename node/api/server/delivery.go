package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
)

func (s server) routeDelivery() {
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
