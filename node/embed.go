package node

import (
	"context"
	"log/slog"

	"moot/internal/config"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/ops/recovery"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/node/round"
)

// Surroundings are what Run takes from the machine, and Embed from its caller.
type Surroundings struct {
	Settings config.Config
	DB       *store.DB
	Network  federation.Network
	Runtimes inquirium.Drivers
}

// Services are an embedded node's parts, with the methods that the API calls.
type Services struct {
	Federation *federation.Federation
	Agents     *agent.Service
	Inbox      *approval.Inbox
	Rooms      *room.Service
	Rounds     *round.Service
	Mailbox    *mailbox.Parts
	Recovery   *recovery.Service
}

// Embed is Run in other surroundings and without the API, as the simulation
// needs it. wired gets the services before any of them runs. After
// recovery.ErrRestart it is for the caller to start the node again.
func Embed(ctx context.Context, o Options, s Surroundings, wired func(Services)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	n := &node{
		Options: o, settings: s.Settings, db: s.DB, runtimes: s.Runtimes, network: s.Network, stop: stop,
		log: slog.New(slog.NewJSONHandler(o.Log, &slog.HandlerOptions{Level: s.Settings.LogLevel})),
	}
	if err := n.build(); err != nil {
		return err
	}
	wired(Services{Federation: n.federation, Agents: n.agents, Inbox: n.inbox, Rooms: n.rooms, Rounds: n.rounds, Mailbox: n.mailbox, Recovery: n.recovery})
	return n.serve(ctx, nil, func(ctx context.Context) error {
		err := n.federation.Ready(ctx)
		if err == nil && n.Ready != nil {
			n.Ready()
		}
		return err
	})
}
