package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/api"
	"moot/node/api/console"
	"moot/node/corpus"
	"moot/node/tools/toolbox"
)

// Refusals at the door.
var (
	errToken = refusal.New(refusal.API, refusal.Unauthenticated, "no-token",
		"the request lacks this node's token", "use `moot api`, or send the token in the home's run.json as a Bearer token")
	errScoped = refusal.New(refusal.API, refusal.Denied, "out-of-scope",
		"an agent's token reaches only its tools", "use the endpoints under /v1/tools; the rest is for the owner")
	errForeign = refusal.New(refusal.API, refusal.Denied, "foreign-origin",
		"the request names a foreign Host or Origin", "use the address that `moot status` prints")
	errNoRoute = refusal.New(refusal.API, refusal.NotFound, "no-such-endpoint",
		"there is no such endpoint", "see `moot api GET /v1/openapi.json`")
	errTooLarge = refusal.New(refusal.API, refusal.TooLarge, "too-large",
		"the request body is too large", "send less")
)

const drainTime = 2 * time.Second

// A mux routes requests that pass the door, and describes what it routes.
type mux struct {
	routes     http.ServeMux
	operations []operation
	token      string // the owner's
	agents     *toolbox.Box
	forAgents  map[string]bool // the patterns that take an agent's token instead
	console    *console.Console
	pace       *pacer
	held       func(method, pattern string) error // if set, may refuse a request that is in order
	log        *slog.Logger
}

// An operation is what OpenAPI needs to know of an endpoint.
type operation struct {
	method, path, summary string
	in, out               reflect.Type
	stream                bool
}

func (m *mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.console != nil && !foreign(r) && m.console.Serve(w, r, http.HandlerFunc(m.asOwner)) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	owner := subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+m.token)) == 1
	agent := !owner && m.agents != nil && m.agents.Knows(bearer(r))
	if !owner {
		// Or idle connections of strangers and agents could use up maxConnections.
		w.Header().Set("Connection", "close")
	}
	if agent {
		done, err := m.pace.agent(r)
		if err != nil {
			m.refuse(w, r, err)
			return
		}
		defer done()
	}
	switch err := m.check(r, owner, agent); {
	case err == nil:
		m.routes.ServeHTTP(w, r)
	case owner || agent:
		m.refuse(w, r, err)
	default:
		m.refuse(w, r, m.pace.stranger(err))
	}
}

// check decides on a request from its head alone.
func (m *mux) check(r *http.Request, owner, agent bool) error {
	_, pattern := m.routes.Handler(r)
	switch {
	case foreign(r):
		return errForeign
	case m.forAgents[pattern] && !agent:
		return toolbox.ErrToken
	case agent && !m.forAgents[pattern]:
		return errScoped
	case !owner && !agent:
		return errToken
	case pattern == "":
		return errNoRoute.Because("there is no endpoint %s %.200s", r.Method, r.URL.Path)
	case m.held != nil:
		return m.held(r.Method, strings.TrimPrefix(pattern, r.Method+" "))
	}
	return nil
}

// foreign holds for another site's page. One that rebinds its own name to
// loopback still sends that name.
func foreign(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return !loopback(r.Host) || origin != "" && origin != "http://"+r.Host
}

func loopback(hostport string) bool {
	host, _, _ := net.SplitHostPort(hostport)
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// refusalOf is what a client is told of a failure.
func (m *mux) refusalOf(r *http.Request, err error) *refusal.Refusal {
	if r.Context().Err() != nil {
		return api.ErrLost
	}
	refused := *refusal.From(refusal.API, err)
	if refused.Kind == refusal.Internal {
		m.log.Error("request failed", "endpoint", r.Pattern, "err", err)
	}
	refused.Kind = cmp.Or(refused.Kind, refusal.Conflict) // the store keeps no kind
	return &refused
}

func (m *mux) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refused := m.refusalOf(r, err)
	// net/http drains what is left of the body, and would wait for it without end.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainTime))
	if errors.Is(err, errToken) && console.WantsPage(r) {
		console.SignedOut(w)
		return
	}
	if hint := refusal.Hint(refused); hint > 0 {
		w.Header().Set("Retry-After", refusal.Seconds(hint))
	}
	w.WriteHeader(int(refused.Kind))
	_ = writeLine(w, refusal.Body{Error: refused}) // the client may be gone
}

// A request is an operation's input.
type request[In any] struct {
	in   In
	http *http.Request
}

// arg returns a placeholder of the path.
func (r request[In]) arg(name string) string { return r.http.PathValue(name) }

func handle[In, Out any](m *mux, e api.Endpoint[In, Out], fn func(context.Context, request[In]) (Out, error)) {
	route(m, e, false, func(w http.ResponseWriter, r request[In]) error {
		out, err := fn(r.http.Context(), r)
		if err != nil {
			return err
		}
		if raw, ok := any(out).(api.Bytes); ok {
			_, err = w.Write(raw)
			return err
		}
		return writeLine(w, out)
	})
}

// forward serves an endpoint by a function of its input alone.
func forward[In, Out any](m *mux, e api.Endpoint[In, Out], fn func(context.Context, In) (Out, error)) {
	handle(m, e, func(ctx context.Context, r request[In]) (Out, error) { return fn(ctx, r.in) })
}

func stream[In, Out any](m *mux, s api.Stream[In, Out], fn func(context.Context, request[In], func(Out) error) error) {
	route(m, api.Endpoint[In, Out](s), true, func(w http.ResponseWriter, r request[In]) error {
		started := false
		err := fn(r.http.Context(), r, func(out Out) error {
			started = true
			w.Header().Set("Content-Type", api.StreamType)
			if err := writeLine(w, out); err != nil {
				return err
			}
			return http.NewResponseController(w).Flush()
		})
		if !started {
			return err
		}
		if err = cmp.Or(err, r.http.Context().Err()); err != nil { // too late for a status
			refused := m.refusalOf(r.http, err)
			_ = writeLine(w, api.StreamFailure{Error: refused, Status: refused.Kind}) // the client may be gone
		}
		return nil
	})
}

func route[In, Out any](m *mux, e api.Endpoint[In, Out], stream bool, serve func(http.ResponseWriter, request[In]) error) {
	m.operations = append(m.operations, operation{e.Method, e.Path, e.Summary, reflect.TypeFor[In](), reflect.TypeFor[Out](), stream})
	m.routes.HandleFunc(e.Method+" "+e.Path, func(w http.ResponseWriter, r *http.Request) {
		in, err := input[In](w, r)
		if err == nil {
			err = serve(w, request[In]{in, r})
		}
		if err != nil {
			m.refuse(w, r, err)
		}
	})
}

func input[In any](w http.ResponseWriter, r *http.Request) (in In, err error) {
	if inQuery(r.Method) {
		params := map[string]string{}
		for name, values := range r.URL.Query() {
			params[name] = values[0]
		}
		raw, err := json.Marshal(params)
		if err != nil {
			return in, api.ErrNotText
		}
		return shape.Decode[In](raw)
	}
	if raw, ok := any(&in).(*api.Bytes); ok {
		*raw, err = readBody(w, r, corpus.MaxAttachmentBytes)
		return in, err
	}
	raw, err := readBody(w, r, shape.MaxBytes)
	if err != nil {
		return in, err
	}
	if len(raw) == 0 {
		raw = []byte("{}")
	}
	return shape.Decode[In](raw)
}

func inQuery(method string) bool { return method == http.MethodGet || method == http.MethodDelete }

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := errTooLarge.Because("the request body is larger than %d MiB", limit>>20)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	}
	return raw, err
}

func writeLine(w io.Writer, value any) error {
	raw, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		_, err = w.Write(append(raw, '\n'))
	}
	return err
}
