// Package gateway lets any client of OpenAI's or Anthropic's API use a member's
// model, or the panel. It listens on loopback, with a key that reaches nothing else.
//
//	client ─▶ door ─┬ NODE/AGENT ─▶ Borrower ═ peer link ═▶ lender ─▶ agent.Loan ─▶ its server
//	                └ panel ──────▶ a round, whose draft is the reply
//
// An agent on the lent runtime takes the same way, from the Borrower on.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/round"
)

// ErrListen reports a gateway whose port another program has.
var ErrListen = refusal.New(refusal.Gateway, refusal.Unavailable, "gateway-address",
	"the gateway cannot listen", "end the program that has its port, or run `moot gateway` for another")

// Options are what a Service needs.
type Options struct {
	DB       *store.DB
	Agents   *agent.Service
	Borrower *Borrower
	Rounds   *round.Requester
	Now      attestation.Clock
	Log      *slog.Logger
}

// settings outlast restarts, and being turned off.
type settings struct {
	On   bool   `json:"on"`
	Port int    `json:"port"`
	Key  string `json:"key"`
}

var stored = store.NewTable[string, settings]("gateway")

const row = "settings"

// A Service is a node's gateway, and its side of what it lends.
type Service struct {
	o       Options
	waiting waitingRounds

	mu      sync.Mutex
	stop    func() // nil unless it listens
	stopped bool   // with the node
}

// New returns the service, and registers the lender's handler.
func New(o Options) *Service {
	s := &Service{o: o}
	s.lend()
	return s
}

// A Status says how to point a client at the gateway.
type Status struct {
	On      bool    `json:"on"`
	URL     string  `json:"url" doc:"It ends in /v1, which Anthropic's clients add themselves. Empty while it is off."`
	Key     string  `json:"key"`
	Models  []Model `json:"models"`
	Problem string  `json:"problem,omitzero" doc:"Why it does not listen, though it is on."`
}

// A Change turns the gateway on or off.
type Change struct {
	Off    bool `json:"off,omitzero"`
	Rotate bool `json:"rotate,omitzero" doc:"Make a new key, and end the requests that came with the old one."`
}

// Status reports on the gateway.
func (s *Service) Status() (v Status, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.o.DB.View(func(tx *store.Tx) error {
		now, _, err := stored.Get(tx, row)
		if now.On {
			v = Status{On: true, URL: fmt.Sprintf("http://127.0.0.1:%d/v1", now.Port), Key: now.Key}
		}
		if now.On && s.stop == nil {
			v.Problem = "another program has its port; turning it on again takes a new one"
		}
		if err == nil {
			v.Models, err = s.models(tx)
		}
		return err
	})
	return v, err
}

// Set makes a change, which lasts.
func (s *Service) Set(c Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, _, err := stored.Read(s.o.DB, row)
	if err != nil {
		return err
	}
	if now.On = !c.Off; c.Rotate || now.Key == "" {
		now.Key = "moot-" + attestation.Nonce() + attestation.Nonce()
	} else if now.On && s.stop != nil {
		return nil
	}
	if s.close(); now.On {
		var taken error
		if now.Port, taken = s.listen(now); taken != nil {
			now.Port, err = s.listen(settings{Key: now.Key})
		}
	}
	if err == nil {
		err = s.o.DB.Update(func(tx *store.Tx) error { return stored.Put(tx, row, now) })
	}
	if err != nil {
		s.close()
	}
	return err
}

// Run listens if the gateway is on, until ctx ends. It takes no other port by itself, since clients know this one.
func (s *Service) Run(ctx context.Context) error {
	_ = wake.Retry{What: "open the gateway", Hub: s.o.DB.Hub, First: 100 * time.Millisecond, Limit: 10 * time.Second}.Run(ctx, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		now, _, err := stored.Read(s.o.DB, row)
		if now.On && s.stop == nil {
			if _, err = s.listen(now); err != nil {
				err = errors.New(refusal.From(refusal.Gateway, err).Message) // so that doctor reports it
			}
		}
		return err
	})
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.close()
	return nil
}

func (s *Service) close() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

const maxConnections = 512

func (s *Service) listen(with settings) (port int, _ error) {
	if s.stopped {
		return 0, ErrListen.Because("the node is stopping")
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: with.Port})
	if err != nil {
		return 0, ErrListen.Because("the gateway cannot listen: %v", err)
	}
	life, end := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: newDoor(s, with.Key), BaseContext: func(net.Listener) context.Context { return life },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.o.Log.Handler(), slog.LevelDebug),
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // it ends when it is stopped
	}()
	s.stop = func() {
		// Requests end with life. This leaves them a moment to tell their clients.
		end()
		grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
		<-served
	}
	return listener.Addr().(*net.TCPAddr).Port, nil
}
