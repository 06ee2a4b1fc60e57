package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/api"
	"moot/node/sensorium"
	"moot/node/sensorium/workbench"
)

var (
	errNotWebsocket = refusal.New(refusal.API, refusal.Invalid, "not-websocket",
		"this endpoint speaks only the websocket protocol", "use `moot term attach`")
	errReplaced = refusal.New(refusal.Workbench, refusal.Conflict, "attached-elsewhere",
		"another window has attached to the terminal", "take it back with `moot term attach`")
)

const (
	maxConsoleMessage = 16 << 10
	maxWaitingKeys    = 1024 // messages that a program has not read yet
	consoleFrameRate  = 60   // per second, under a flood; an echo is sent at once
	lastKeysWait      = time.Second
)

func (s server) routeAttach() {
	route(s.mux, api.Endpoint[api.None, api.ConsoleUpdate](api.AttachTerminal), true, func(w http.ResponseWriter, r none) error {
		source, err := s.Sensorium.Source(r.arg("name"))
		if err != nil {
			return err
		}
		upgrader := websocket.Upgrader{Error: func(http.ResponseWriter, *http.Request, int, error) {}}
		conn, err := upgrader.Upgrade(w, r.http, nil)
		if err != nil {
			return errNotWebsocket
		}
		conn.SetReadLimit(maxConsoleMessage)
		a := window{
			server: s, name: r.arg("name"), source: source, conn: conn,
			keys: make(chan []byte, maxWaitingKeys), asked: make(chan struct{}, 1),
		}
		a.serve(r.http.Context())
		return nil
	})
}

// A window is the owner's, joined to a terminal. Keys are typed by a
// goroutine of their own, so the picture goes on while a program does not read.
type window struct {
	server
	name   string
	source *workbench.Terminal
	conn   *websocket.Conn

	keys  chan []byte
	asked chan struct{}
}

func (a window) serve(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	// What was typed just before a detach still counts.
	typing, stopTyping := context.WithCancel(context.WithoutCancel(ctx))
	workers.Go(func() {
		defer stopTyping()
		a.typeKeys(typing)
	})
	workers.Go(func() {
		<-ctx.Done()
		_ = a.conn.NetConn().SetDeadline(time.Now().Add(lastKeysWait))
		select {
		case <-typing.Done():
		case <-time.After(lastKeysWait):
			stopTyping()
		}
	})
	console := a.source.Attach()
	var receiver sync.WaitGroup
	receiver.Go(func() { detach(a.receive(console)) })
	if err := a.show(ctx, console); err != nil {
		_ = a.send(api.ConsoleUpdate{Refused: refusal.From(refusal.API, err)})
	}
	detach(nil)
	receiver.Wait() // the client closes first, so that the last update is not lost to a reset
	_ = a.conn.Close()
}

// receive returns a refusal of what the client sent, or nil when it is gone.
func (a window) receive(console *workbench.Console) error {
	defer close(a.keys)
	for {
		_, raw, err := a.conn.ReadMessage()
		if err != nil {
			return nil //nolint:nilerr // a detach
		}
		input, err := shape.Decode[api.ConsoleInput](raw)
		if err != nil {
			return err
		}
		if input.Rows > 0 && input.Cols > 0 {
			console.Resize(input.Rows, input.Cols)
		}
		if len(input.Keys) > 0 {
			a.keys <- input.Keys
		}
		if input.Next {
			select {
			case a.asked <- struct{}{}:
			default:
			}
		}
	}
}

func (a window) typeKeys(ctx context.Context) {
	for keys := range a.keys {
		if workbench.IsKeystroke(keys) {
			a.Control.Preempt(a.name)
		}
		_ = a.source.Write(ctx, keys) // show reports the program's end
	}
}

// show sends an update whenever one is asked for and there is news.
func (a window) show(ctx context.Context, console *workbench.Console) error {
	audience, unsubscribe := a.DB.Hub.Subscribe(sensorium.Topic(a.name))
	defer unsubscribe()
	pace := rate.NewLimiter(consoleFrameRate, 8)
	for {
		select {
		case <-a.asked:
		case <-ctx.Done():
			return whyDetached(ctx)
		}
		if pace.Wait(ctx) != nil {
			return whyDetached(ctx)
		}
		var update api.ConsoleUpdate
		select {
		case <-console.Changed():
		case <-audience:
		case <-a.source.Done():
			update.Exit = new(a.source.Exit())
		case <-console.Replaced():
			return errReplaced
		case <-ctx.Done():
			return whyDetached(ctx)
		}
		terminal, err := a.Sensorium.Get(a.name)
		if err != nil { // it has been stopped
			update.Exit = new(a.source.Exit())
		}
		update.View, update.Terminal = console.View(), terminal
		if err := a.send(update); err != nil || update.Exit != nil {
			return err
		}
	}
}

func whyDetached(ctx context.Context) error {
	if cause := context.Cause(ctx); refusal.Final(cause) {
		return cause
	}
	return api.ErrLost.Because("the node has stopped, and the program with it").Then("start it with `moot up`, and share again")
}

func (a window) send(update api.ConsoleUpdate) error {
	raw, err := json.Marshal(update)
	if err != nil {
		return err
	}
	return a.conn.WriteMessage(websocket.TextMessage, raw)
}
