package gateway

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

// Refusals at the door.
var (
	errKey = refusal.New(refusal.Gateway, refusal.Unauthenticated, "no-key",
		"the request lacks this gateway's key", "give your client the key that `moot gateway` prints")
	errBrowser = refusal.New(refusal.Gateway, refusal.Denied, "foreign-origin",
		"the request comes from a web page, or names a foreign Host", "use the address that `moot gateway` prints, from a program on this machine")
	errRoute = refusal.New(refusal.Gateway, refusal.NotFound, "no-such-route",
		"the gateway has no such route", "it serves /v1/models, /v1/chat/completions, /v1/responses and /v1/messages; Anthropic's clients take its address without /v1")
	errTooLarge = refusal.New(refusal.Gateway, refusal.TooLarge, "too-large",
		"the request is larger than 16 MiB", "send less")
	errCrowded = refusal.New(refusal.Gateway, refusal.Limited, "busy",
		"the gateway has 128 requests in progress", "try again when some have ended")
)

const (
	maxRequests = 128
	readTimeout = time.Minute
)

// A door takes the requests that come with one key.
type door struct {
	*Service
	key    string
	active chan struct{}
}

func newDoor(s *Service, key string) door { return door{s, key, make(chan struct{}, maxRequests)} }

func (d door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, _ := strings.CutPrefix(r.URL.Path, "/v1/")
	dialect, known := inquirium.Dialect(route), slices.Contains(inquirium.Dialects, inquirium.Dialect(route))
	if !known && r.Header.Get("Anthropic-Version") != "" {
		dialect = inquirium.Messages
	}
	out := &answer{w: w, dialect: dialect}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	// net/http also drains the body of a request that is refused, and would wait for it without end.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	err := d.admit(r)
	switch model, one := strings.CutPrefix(route, "models/"); {
	case err != nil:
		w.Header().Set("Connection", "close") // or strangers' idle connections could use up maxConnections
	case r.Method == http.MethodPost && known:
		err = d.generate(out, r)
	case r.Method == http.MethodGet && (one || route == "models"):
		err = d.list(r.Context(), out, one, model)
	default:
		err = errRoute.Because("the gateway has no route %.20s %.200s", r.Method, r.URL.Path)
	}
	if r.Context().Err() != nil && err != nil {
		err = errStopped
	} else if refusal.Unexpected(err) && !errors.Is(err, errGone) {
		d.o.Log.Error("gateway request failed", "route", text.Line(route, 80), "err", err)
	}
	out.end(err)
}

func (d door) admit(r *http.Request) error {
	is := func(shown, key string) bool { return subtle.ConstantTimeCompare([]byte(shown), []byte(key)) == 1 }
	// A page that rebinds its own name to loopback still sends that name.
	switch host, _, _ := strings.Cut(r.Host, ":"); {
	case r.Header["Origin"] != nil, host != "127.0.0.1" && host != "localhost":
		return errBrowser
	case !is(r.Header.Get("Authorization"), "Bearer "+d.key) && !is(r.Header.Get("X-Api-Key"), d.key):
		return errKey
	}
	return nil
}

func (d door) generate(out *answer, r *http.Request) error {
	select {
	case d.active <- struct{}{}:
		defer func() { <-d.active }()
	default:
		return errCrowded.After(time.Second)
	}
	if r.ContentLength > link.MaxContent {
		return errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(out.w, r.Body, link.MaxContent))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errTooLarge
	} else if err != nil {
		return raw.ErrRequest.Because("the body did not arrive whole")
	}
	// Past the deadline, net/http would take the client for gone.
	_ = http.NewResponseController(out.w).SetReadDeadline(time.Time{})
	req, err := raw.Read(out.dialect, body)
	if err != nil {
		return err
	}
	if out.stream = req.Stream; len(req.Ignored) > 0 {
		out.w.Header().Set("Moot-Ignored", text.Line(strings.Join(req.Ignored, ", "), 500))
	}
	if strings.EqualFold(req.Model, Panel) {
		return d.askPanel(r.Context(), out, req, body)
	}
	defer out.keepAlive(func() []byte { return []byte(": waiting\n\n") })()
	return d.o.Borrower.Send(r.Context(), req.Model, out.dialect, r.Header, body, out.send)
}

// A listedModel has the members of both OpenAI's list and Anthropic's.
type listedModel struct {
	ID        string    `json:"id"`
	Object    string    `json:"object"`
	Created   int64     `json:"created"`
	OwnedBy   string    `json:"owned_by"`
	Type      string    `json:"type"`
	Name      string    `json:"display_name"`
	CreatedAt time.Time `json:"created_at"`
}

func (d door) list(ctx context.Context, out *answer, one bool, name string) error {
	d.o.Borrower.federation.Directory.Refresh(ctx)
	models, err := store.Read(d.o.DB, d.models)
	if err != nil {
		return err
	}
	var all []listedModel
	for _, m := range models {
		owner, _, _ := strings.Cut(m.Name, "/")
		listed := listedModel{ID: m.Name, Object: "model", OwnedBy: owner, Type: "model", Name: m.Name, CreatedAt: time.Unix(0, 0).UTC()}
		if all = append(all, listed); one && strings.EqualFold(m.Name, name) {
			return out.send(encode(listed))
		}
	}
	if one {
		return unknownModel(name)
	}
	return out.send(encode(struct {
		Object string        `json:"object"`
		Data   []listedModel `json:"data"`
		More   bool          `json:"has_more"`
		First  string        `json:"first_id"`
		Last   string        `json:"last_id"`
	}{"list", all, false, all[0].ID, all[len(all)-1].ID}))
}
