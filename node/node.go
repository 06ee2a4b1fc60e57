// Package node is the daemon: it wires the parts together in one home, starts
// them and stops them. It holds no rules of its own.
package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/store"
	"moot/internal/throttle"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api/broker"
	"moot/node/api/server"
	"moot/node/delivery"
	"moot/node/federation"
	"moot/node/gateway"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
	"moot/node/mail/mailbox"
	"moot/node/ops/backup"
	"moot/node/ops/doctor"
	"moot/node/ops/probe"
	"moot/node/ops/recovery"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
	"moot/node/permit/notify"
	"moot/node/room"
	"moot/node/round"
	"moot/node/round/eval"
	"moot/node/round/patch"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
	"moot/node/team"
	"moot/node/tools/profile"
	"moot/node/tools/toolbox"
	"moot/node/tools/toolsearch"
)

// Options are what a node is started with.
type Options struct {
	Home    home.Home
	Flags   Flags
	Version string
	Log     io.Writer
	// Now is the clock; nil is the machine's.
	Now attestation.Clock
	// Ready, if set, is called once the node serves.
	Ready func()
}

// Run runs a node until ctx ends, the API is told to stop it, or a part fails.
func Run(ctx context.Context, o Options) (err error) {
	if o.Now == nil {
		o.Now = attestation.SystemClock
	}
	if err := o.Home.Create(); err != nil {
		return err
	}
	release, err := o.Home.Claim(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := backup.Complete(o.Home); err != nil {
		return err
	}
	settings, err := settle(o.Home, o.Flags)
	if err != nil {
		return err
	}
	db, err := store.Open(o.Home.Path("store"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	listener, err := listenAPI(db, settings.API.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.Ready != nil {
		o.Ready = sync.OnceFunc(o.Ready)
	}
	log := slog.New(throttle.Log(slog.NewJSONHandler(o.Log, &slog.HandlerOptions{Level: settings.LogLevel})))
	run := home.Run{PID: os.Getpid(), API: "http://" + listener.Addr().String(), Token: attestation.Nonce() + attestation.Nonce()}
	// A node that finds its store out of date starts its parts again, where it was.
	for {
		n := &node{Options: o, settings: settings, db: db, runtimes: runtimes.All(), stop: stop, api: run.API, log: log}
		if err := n.build(); err != nil {
			return err
		}
		err := n.serve(ctx, n.remember(), func(ctx context.Context) error { return n.serveAPI(ctx, listener, run) })
		if !errors.Is(err, recovery.ErrRestart) {
			return err
		}
		if ctx.Err() != nil {
			return nil
		}
		settings.Name, settings.Listen = n.federation.Name(), n.listening()
	}
}

type node struct {
	Options
	settings config.Config
	db       *store.DB
	runtimes inquirium.Drivers
	network  federation.Network
	log      *slog.Logger
	stop     context.CancelFunc
	api      string // the local API's URL

	federation *federation.Federation
	rooms      *room.Service
	agents     *agent.Service
	inbox      *approval.Inbox
	roles      *role.Service
	guardian   *guardian.Service
	profiles   *profile.Service
	rounds     *round.Service
	patches    *patch.Service
	evals      *eval.Service
	gateway    *gateway.Service
	mailbox    *mailbox.Parts
	sensorium  *sensorium.Service
	control    *control.Service
	teams      *team.Service
	servers    *toolsearch.Service
	toolbox    *toolbox.Box
	delivery   *delivery.Service
	probe      *probe.Service
	recovery   *recovery.Service
	notify     func(context.Context) error
}

func (n *node) build() (err error) {
	n.db.Hub.Log = n.log
	identity, err := n.Home.Identity()
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	stamp, err := recovery.ReadStamp(n.db, n.Home, identity.Node.Node())
	if err != nil {
		return err
	}
	n.inbox = approval.New(n.Now)
	n.federation, err = federation.New(federation.Options{
		DB: n.db, Identity: identity, Name: cmp.Or(n.settings.Name, defaultName(n.Home)),
		Listen: n.settings.Listen, PublicURL: n.settings.PublicURL, Version: n.Version, Now: n.Now, Log: n.log,
		Network: n.network, RecallRoutes: recovery.Routes, Unsure: stamp.Suspect, Inbox: keeperInbox{n.inbox},
	})
	if err != nil {
		return err
	}
	f := n.federation
	defer func() {
		if err != nil { // only its Run releases the sockets that it has bound
			ended, end := context.WithCancel(context.Background())
			end()
			_ = f.Run(ended)
		}
	}()
	n.inbox.Register(kindKeepers, approval.Handler{Decide: f.DecideProposal})
	borrower := gateway.NewBorrower(n.db, f)
	n.agents, err = agent.New(agent.Options{DB: n.db, Runtimes: n.runtimes, Home: n.Home, Lenders: borrower, Now: n.Now, Log: n.log})
	if err != nil {
		return err
	}
	n.roles = role.New(role.Options{DB: n.db, Agents: n.agents, Catalog: f.Catalog, Self: identity.Node.Node()})
	n.guardian = guardian.New(guardian.Options{DB: n.db, Agents: n.agents, Roles: n.roles})
	gate := permit.New(permit.Options{DB: n.db, Self: identity.Node.Node(), Agents: n.agents, Guardian: n.guardian, Inbox: n.inbox, PeerName: n.peerName, Log: n.log})
	if err := n.db.Update(gate.Clear); err != nil {
		return err
	}
	n.profiles = profile.New(profile.Options{DB: n.db, Home: n.Home, Agents: n.agents, Gate: gate})
	n.rooms = room.New(room.Options{DB: n.db, Link: f.Link, Relays: f.Relays, Directory: f.Directory, Identity: identity, Now: n.Now, Log: n.log})
	n.probe = probe.New(probe.Options{DB: n.db, Identity: identity, Federation: f, Rooms: n.rooms, Now: n.Now, Log: n.log})
	n.mailbox = mailbox.New(mailbox.Options{
		DB: n.db, Identity: identity, Link: f.Link, Directory: f.Directory, Relays: f.Relays, Rooms: n.rooms, Agents: n.agents, Inbox: n.inbox,
		Quota: n.settings.Mail, Now: n.Now,
	})
	n.sensorium = sensorium.New(sensorium.Options{
		DB: n.db, Home: n.Home, Identity: identity, Link: f.Link, Directory: f.Directory, Rooms: n.rooms, Standing: n.mailbox.Rooms, Inbox: n.inbox, Now: n.Now,
	})
	n.control = control.New(control.Options{Link: f.Link, Terminals: n.sensorium, Hub: n.db.Hub, Person: identity.Owner.Participant(), Now: n.Now})
	n.patches = patch.New(n.db, n.Home, n.Now)
	n.rounds = round.New(round.Options{
		DB: n.db, Identity: identity, Federation: f, Rooms: n.rooms, Agents: n.agents, Permit: gate.Permit, Inbox: n.inbox, Terminals: n.sensorium, Mailbox: n.mailbox,
		Patches: n.patches, Home: n.Home, Bridge: func(tools []inquirium.Tool) (inquirium.MCPServer, func()) { return n.toolbox.Carry(tools) },
		Ask: n.settings.Ask, Provider: n.settings.Provider, Now: n.Now, Log: n.log,
	})
	n.evals = eval.New(eval.Options{DB: n.db, Agents: n.agents, Rounds: n.rounds.Requester, Now: n.Now})
	n.gateway = gateway.New(gateway.Options{DB: n.db, Agents: n.agents, Borrower: borrower, Rounds: n.rounds.Requester, Now: n.Now, Log: n.log})
	n.recovery = recovery.New(recovery.Options{
		DB: n.db, Home: n.Home, Stamp: stamp, Federation: f, Agents: n.agents, Rounds: n.rounds, Mailbox: n.mailbox.Recovery, Log: n.log,
	})
	self := identity.Node.Node()
	n.teams = team.New(team.Options{DB: n.db, Home: n.Home, Agents: n.agents, Mailbox: n.mailbox, Roles: n.roles, Rounds: n.rounds.Requester, Patches: n.patches, Gate: gate, Now: n.Now})
	n.servers = toolsearch.New(toolsearch.Options{
		DB: n.db, Agents: n.agents, Roles: n.roles, Gate: gate, Controller: team.ControllerOf,
		Scratch: n.Home.Scratch(), Version: n.Version,
	})
	n.toolbox = toolbox.New(toolbox.Options{
		DB: n.db, Home: n.Home, Self: self, Agents: n.agents, Rounds: n.rounds.Requester, Profiles: n.profiles, Servers: n.servers,
		Rooms: n.mailbox.Rooms, Sender: n.mailbox.Sender, Mailboxes: n.mailbox.Mailboxes,
		Gate: gate, Teams: n.teams, Viewing: n.sensorium.Viewing,
		Program: program, API: n.api, Dir: n.Home.Scratch(), Log: n.log,
	})
	n.delivery = delivery.New(delivery.Options{
		DB: n.db, Agents: n.agents, Mailbox: n.mailbox, Teams: n.teams, Tools: n.toolbox, Permit: gate.Permit, Log: n.log,
	})
	n.notify, err = notify.New(notify.Options{DB: n.db, Inbox: n.inbox, Command: n.settings.Notify.Command, Dir: n.Home.Path(""), Log: n.log})
	return err
}

// peerName returns a member's name, or the id of a node that is none any more.
func (n *node) peerName(tx *store.Tx, id attestation.NodeID) string {
	member, err := n.federation.Directory.Member(tx, id)
	if err != nil {
		return string(id)
	}
	return member.Name
}

// serve runs the parts, and front for the owner. After a failed start it runs
// them only for them to release what they hold.
func (n *node) serve(ctx context.Context, failed error, front func(context.Context) error) error {
	parts, ctx := errgroup.WithContext(ctx)
	run := func(part func(context.Context) error) {
		parts.Go(func() error {
			if err := part(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	if failed = errors.Join(failed, n.recovery.Void(ctx)); failed != nil {
		n.stop()
	}
	failed = errors.Join(failed, n.rounds.Start(ctx))
	run(n.federation.Run)
	run(n.recovery.Run)
	run(n.recovery.After(n.rooms.Run))
	run(n.agents.Run)
	run(n.evals.Run)
	run(n.gateway.Run)
	run(n.servers.Run)
	run(n.recovery.After(n.probe.Run))
	run(n.recovery.After(n.mailbox.Run))
	run(n.control.Run)
	run(n.sensorium.Run)
	run(n.notify)
	run(n.keepHouse)
	run(func(ctx context.Context) error {
		// Mail that waited may have attachments to fetch from peers.
		if err := n.federation.Ready(ctx); err != nil {
			return err
		}
		if err := n.teams.Recover(ctx); err != nil {
			n.log.Warn("a team's copies were not all put in order", "err", err)
		}
		return n.recovery.After(n.delivery.Run)(ctx)
	})
	run(func(ctx context.Context) error {
		if failed != nil {
			return failed
		}
		return front(ctx)
	})
	err := parts.Wait()
	n.rounds.Wait()
	n.log.Info("stopped")
	return cmp.Or(failed, err)
}

func (n *node) serveAPI(ctx context.Context, listener *net.TCPListener, run home.Run) error {
	if err := n.federation.Ready(ctx); err != nil {
		return err
	}
	n.recovery.Ready(ctx)
	parts := doctor.Node{DB: n.db, Federation: n.federation, Rooms: n.rooms, Agents: n.agents, Rounds: n.rounds, Standing: n.mailbox.Rooms, Now: n.Now}
	api := &http.Server{
		Handler: server.New(server.Options{
			URL: run.API, Token: run.Token, Version: n.Version,
			DB: n.db, Federation: n.federation, Agents: n.agents, Roles: n.roles, Guardian: n.guardian, Rounds: n.rounds, Patches: n.patches, Rooms: n.rooms, Probe: n.probe, Inbox: n.inbox, Broker: broker.New(n.db.Hub),
			Mailbox: n.mailbox, Delivery: n.delivery, Teams: n.teams, Toolbox: n.toolbox, Profiles: n.profiles, Control: n.control, Sensorium: n.sensorium,
			Doctor:   doctor.Doctor{parts.Disk(), parts.Work(), parts.Recovery(n.recovery), parts.Authority(), parts.Offers(), parts.Deliberations(), parts.Terminals(n.sensorium, n.control), parts.Sandbox(n.Home), parts.Carrier(), parts.Loss(n.Home)},
			Loss:     parts.Loss(n.Home),
			Refusals: parts.Refusals,
			Recovery: n.recovery,
			Servers:  n.servers,
			Evals:    n.evals,
			Gateway:  n.gateway,
			Joined:   func(name string) error { return config.Remember(n.Home.Config(), map[string]string{"name": name}) },
			Shutdown: n.stop, Now: n.Now, Log: n.log,
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	api.Handler = n.monitored(run.Token, api.Handler)
	if err := errors.Join(listener.SetDeadline(time.Time{}), n.Home.Announce(run)); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- api.Serve(server.Limit(lentListener{listener, ctx})) }()
	n.log.Info("ready", "name", n.federation.Name(), "address", n.federation.Address(), "api", run.API, "version", n.Version)
	if n.Ready != nil {
		n.Ready()
	}
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// Requests end with ctx. This waits for them, and for the reply to a shutdown.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if api.Shutdown(grace) != nil {
		_ = api.Close()
	}
	return <-served
}
