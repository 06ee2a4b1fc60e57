// Package server serves the local API. A handler only translates: each rule
// lives in the service that it calls.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/api/broker"
	"moot/node/delivery"
	"moot/node/federation"
	"moot/node/gateway"
	"moot/node/mail/mailbox"
	"moot/node/ops/doctor"
	"moot/node/ops/probe"
	"moot/node/ops/recovery"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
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

// Options are the node's parts that the API exposes.
type Options struct {
	URL, Token, Version string

	DB         *store.DB
	Federation *federation.Federation
	Agents     *agent.Service
	Profiles   *profile.Service
	Roles      *role.Service
	Guardian   *guardian.Service
	Rounds     *round.Service
	Patches    *patch.Service
	Evals      *eval.Service
	Gateway    *gateway.Service
	Rooms      *room.Service
	Mailbox    *mailbox.Parts
	Control    *control.Service
	Delivery   *delivery.Service
	Probe      *probe.Service
	Recovery   *recovery.Service
	Sensorium  *sensorium.Service
	Teams      *team.Service
	Servers    *toolsearch.Service
	Toolbox    *toolbox.Box
	Inbox      *approval.Inbox
	Broker     *broker.Broker
	Doctor     doctor.Doctor
	Loss       doctor.Domain
	Refusals   func() doctor.Refusals

	Joined   func(name string) error // the node now has this name
	Shutdown func()
	Now      attestation.Clock
	Log      *slog.Logger
}

type server struct {
	Options
	*mux
}

// none is a request without input.
type none = request[api.None]

// New returns the API's handler.
func New(o Options) http.Handler {
	s := server{o, &mux{token: o.Token, agents: o.Toolbox, forAgents: map[string]bool{}, pace: newPacer(o.Now), log: o.Log}}
	s.routeNode()
	s.routeInbox()
	s.routeFederation()
	s.routeAgents()
	s.routeRoles()
	s.routeCatalog()
	s.routeRounds()
	s.routePatches()
	s.routeSteps()
	s.routeInvites()
	s.routeEvals()
	s.routeTools()
	s.routeGateway()
	s.routeRooms()
	s.routeMailboxes()
	s.routeTeams()
	s.routeTerminals()
	s.routeAttach()
	s.routeFeeds()
	s.routeChecks()
	s.routeBackup()
	s.routeConsole()
	return s.mux
}

// read serves an endpoint from one view of the store.
func read[In, Out any](s server, e api.Endpoint[In, Out], fn func(*store.Tx, request[In]) (Out, error)) {
	handle(s.mux, e, func(_ context.Context, r request[In]) (Out, error) {
		return store.Read(s.DB, func(tx *store.Tx) (Out, error) { return fn(tx, r) })
	})
}

// write serves an endpoint in one transaction.
func write[In, Out any](s server, e api.Endpoint[In, Out], fn func(*store.Tx, request[In]) (Out, error)) {
	handle(s.mux, e, func(_ context.Context, r request[In]) (Out, error) {
		return store.Write(s.DB, func(tx *store.Tx) (Out, error) { return fn(tx, r) })
	})
}

func (s server) status() (api.Status, error) {
	recovering, err := store.Read(s.DB, s.Recovery.Status)
	if err != nil {
		return api.Status{}, err
	}
	status, err := s.Federation.Status()
	disk, errDisk := s.DB.Space()
	all := api.Status{Status: status, PID: os.Getpid(), API: s.URL, Version: s.Version, Disk: disk, Recovery: recovering, Refusals: s.Refusals()}
	errInbox := s.DB.View(func(tx *store.Tx) (err error) {
		if all.Waiting, err = s.Inbox.Waiting(tx); err == nil {
			_, all.Unread, err = s.Inbox.Counts(tx)
		}
		return err
	})
	return all, errors.Join(err, errDisk, errInbox)
}

func (s server) routeNode() {
	handle(s.mux, api.GetOpenAPI, func(context.Context, none) (api.Bytes, error) { return s.openAPI(s.Version) })
	handle(s.mux, api.GetStatus, func(context.Context, none) (api.Status, error) { return s.status() })
	handle(s.mux, api.Shutdown, func(context.Context, none) (api.None, error) {
		s.Shutdown()
		return api.None{}, nil
	})
	handle(s.mux, api.Watch, func(ctx context.Context, r request[api.WatchQuery]) (broker.Batch, error) {
		var topics []wake.Topic
		for topic := range strings.SplitSeq(r.in.Topics, ",") {
			topics = append(topics, wake.Topic(topic))
		}
		wait := time.Duration(cmp.Or(r.in.WaitMS, 30_000)) * time.Millisecond
		return s.Broker.Watch(ctx, r.in.Cursor, wait, topics...)
	})
}
