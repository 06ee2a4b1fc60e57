package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/link/carrier"
)

// callTimeout leaves a handler a minute to long-poll.
const callTimeout = 75 * time.Second

// A Route names a request that is not durable, and the types of its two bodies.
type Route[Req, Resp any] string

// Bytes is a reply that travels as it is, not as JSON.
type Bytes []byte

type callHandler func(ctx context.Context, from attestation.NodeID, body []byte) ([]byte, error)

// Handle serves a route. A request whose connection breaks is sent again, so h
// must bear a repeat. The caller sees h's refusal, but no other error's text.
func Handle[Req, Resp any](l *Link, r Route[Req, Resp], h func(ctx context.Context, from attestation.NodeID, req Req) (Resp, error)) {
	register(l.calls, string(r), func(ctx context.Context, from attestation.NodeID, body []byte) ([]byte, error) {
		req, err := shape.Decode[Req](body)
		if err != nil {
			return nil, err
		}
		resp, err := h(ctx, from, req)
		if err != nil {
			return nil, err
		}
		if raw, ok := any(resp).(Bytes); ok {
			return raw, nil
		}
		return encode(resp)
	})
}

func register[H any](handlers map[string]H, name string, h H) {
	if _, taken := handlers[name]; taken {
		panic("link: two handlers for " + name)
	}
	handlers[name] = h
}

// Call sends a request and waits for the reply. It fails with ErrUnreachable,
// ErrTimeout (also at ctx's deadline), ErrTransport or the peer's refusal; or
// with context.Canceled, if the caller gave up. It waits out ErrRate while ctx
// leaves the time.
func Call[Req, Resp any](ctx context.Context, l *Link, to attestation.NodeID, r Route[Req, Resp], req Req) (Resp, error) {
	return CallOver(ctx, l, to, 0, r, req)
}

// Connections bounds the number that CallOver takes.
const Connections = carrier.Connections

// CallOver is Call over a further connection, for bulk. Through a relay QUIC runs
// over TCP, whose least queue it takes for congestion, and from then on it speeds up
// only slowly. A new connection starts afresh.
func CallOver[Req, Resp any](ctx context.Context, l *Link, to attestation.NodeID, connection int, r Route[Req, Resp], req Req) (Resp, error) {
	return call(ctx, l, to, carrier.Head{Connection: connection}, r, req)
}

// CallQuietly is Call for a long poll that nobody waits for. It spares an idle
// node the heartbeats, so only QUIC's keep-alive shows that the peer has gone.
func CallQuietly[Req, Resp any](ctx context.Context, l *Link, to attestation.NodeID, r Route[Req, Resp], req Req) (Resp, error) {
	return call(ctx, l, to, carrier.Head{Quiet: true}, r, req)
}

func call[Req, Resp any](ctx context.Context, l *Link, to attestation.NodeID, head carrier.Head, r Route[Req, Resp], req Req) (Resp, error) {
	var none Resp
	head.Route = string(r)
	body, err := encode(req)
	if err != nil {
		return none, err
	}
	if body, err = l.request(ctx, to, head, body); err != nil {
		return none, err
	}
	if raw, ok := any(Bytes(body)).(Resp); ok {
		return raw, nil
	}
	return decodeReply[Resp](body)
}

// encode is deterministic, because a fact's digest decides what is a repeat.
func encode(value any) ([]byte, error) {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	if len(body) > shape.MaxBytes {
		return nil, shape.ErrTooLarge
	}
	return body, nil
}

func decodeReply[T any](body []byte) (T, error) {
	value, err := shape.Decode[T](body)
	if err != nil {
		return value, ErrTransport.Because("the peer's reply is malformed: %s", text.Line(err.Error(), 300))
	}
	return value, nil
}

// request makes one delivery and returns the body of a successful reply.
func (l *Link) request(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	head.Size = int64(len(body))
	var reply []byte
	var err error
	if to == l.self {
		reply, err = l.dispatch(ctx, to, head, attestation.Credential{}, nil, bytes.NewReader(body))
		if err != nil && ctx.Err() == nil {
			return nil, refusal.From(refusal.Link, err)
		}
	} else {
		var whole carrier.Reply
		whole, err = l.requestPeer(ctx, to, head, body)
		reply = whole.Body
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return reply, err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, ErrTimeout
	}
	return nil, ctx.Err()
}

func (l *Link) requestPeer(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error) {
	return wake.Obey(ctx, ErrRate, callTimeout, func() (carrier.Reply, error) { return l.showCredential(ctx, to, head, body) })
}

// showCredential names ours by its digest alone once the peer has
// admitted it, and shows it again if the peer has forgotten.
func (l *Link) showCredential(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error) {
	credential, err := l.credential()
	if err != nil {
		return carrier.Reply{}, err
	}
	if credential != nil {
		head.CredentialDigest = attestation.DigestOf(credential)
	}
	if l.peers.get(to).holds != head.CredentialDigest {
		head.Credential = credential
	}
	reply, err := l.exchange(ctx, to, head, body)
	if errors.Is(err, errUnshown) && head.Credential == nil {
		head.Credential = credential
		return l.exchange(ctx, to, head, body)
	}
	return reply, err
}

func (l *Link) credential() ([]byte, error) {
	if l.opts.Credential == nil {
		return nil, nil
	}
	credential := l.opts.Credential()
	if credential.Passport.IsZero() && credential.Pass.IsZero() {
		return nil, nil
	}
	return encode(credential)
}

func (l *Link) exchange(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error) {
	head.Stamp = l.stamp()
	reply, err := l.carrier.Exchange(ctx, to, head, body)
	if err != nil {
		return carrier.Reply{}, err
	}
	l.heard(to, reply.Stamp, func(p *peer) {
		if p.holds = ""; reply.Admitted {
			p.holds = head.CredentialDigest
		}
	})
	if reply.Admitted {
		l.introduce(to)
	}
	if reply.Status == http.StatusOK {
		return reply, nil
	}
	return carrier.Reply{}, refusalIn(reply.Status, reply.Body)
}

func refusalIn(status int, body []byte) error {
	refused, err := decodeReply[refusal.Body](body)
	if err != nil {
		return err
	}
	return peerRefusal(status, refused.Error)
}

func (l *Link) stamp() carrier.Stamp {
	return carrier.Stamp{Protocol: Protocol, Version: l.opts.Version, Time: l.opts.Now()}
}

// peerRefusal makes a peer's refusal safe to print, and keeps it from passing
// for a failure to reach that peer.
func peerRefusal(status int, r *refusal.Refusal) *refusal.Refusal {
	if r == nil || status < http.StatusBadRequest {
		return ErrTransport.Because("the peer answered with status %d and no reason", status)
	}
	safe := r.Inert(refusal.Kind(status), maxRefusalText)
	if Unanswered(safe) {
		return ErrOnward
	}
	return safe.After(refusal.Hint(r))
}

// Unanswered reports whether err means that no verdict came from the peer.
func Unanswered(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrTimeout) || errors.Is(err, ErrTransport)
}
