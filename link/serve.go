package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/link/carrier"
)

const maxRefusalText = 1000 // characters, so that a batch of refusals fits one reply

// serve answers a peer's request.
func (l *Link) serve(ctx context.Context, from attestation.NodeID, head carrier.Head, admit func() io.Reader) carrier.Reply {
	reply := carrier.Reply{Status: http.StatusOK}
	shown, err := l.admit(from, head)
	if reply.Admitted = err == nil; reply.Admitted && head.Streams {
		reply.Rest, err = l.serveStream(ctx, from, head, shown, admit())
	} else if reply.Admitted {
		reply.Body, err = l.dispatchCounted(ctx, from, head, shown, admit())
	}
	if err != nil {
		refused := l.refuse(from, head.Route, err)
		reply.Status = int(refused.Kind)
		reply.Body, _ = encode(refusal.Body{Error: refused}) // refuse leaves only short, valid text
	}
	reply.Stamp = l.stamp()
	return reply
}

// admit decides on a request from its head alone. Of a peer that is refused,
// only its rate is remembered.
func (l *Link) admit(from attestation.NodeID, head carrier.Head) (attestation.Credential, error) {
	var shown attestation.Credential
	err := cmp.Or(checkProtocol(head.Stamp, l.stamp()), l.shares.knock(from, l.opts.Now()))
	if err != nil {
		return shown, err
	}
	switch known := l.peers.get(from); {
	case head.CredentialDigest == "":
	case head.CredentialDigest == known.shownDigest:
		shown = known.shown
	case head.CredentialDigest != attestation.DigestOf(head.Credential):
		return shown, errUnshown
	default:
		if shown, err = shape.Decode[attestation.Credential](head.Credential); err != nil {
			return shown, err
		}
	}
	if err := l.admitRoute(from, shown, head.Route); err != nil {
		return shown, err
	}
	l.heard(from, head.Stamp, func(p *peer) { p.shown, p.shownDigest = shown, head.CredentialDigest })
	l.appeared(from)
	return shown, nil
}

func (l *Link) admitRoute(from attestation.NodeID, shown attestation.Credential, route string) error {
	switch {
	case from == l.self:
		return nil
	case l.opts.Admit == nil:
		return attestation.ErrStranger
	}
	return l.opts.Admit(from, shown, route)
}

// checkProtocol words its refusal for the caller, who reads it.
func checkProtocol(caller, callee carrier.Stamp) error {
	if caller.Protocol == callee.Protocol {
		return nil
	}
	older, next := "the peer", "ask the peer's owner to upgrade moot"
	if caller.Protocol < callee.Protocol {
		older, next = "this node", "upgrade moot on this node"
	}
	return ErrVersion.Because("this node speaks protocol %d and the peer (moot %s) %d, so %s must be upgraded",
		caller.Protocol, callee.Version, callee.Protocol, older).Then("%s", next)
}

func (l *Link) dispatchCounted(ctx context.Context, from attestation.NodeID, head carrier.Head, shown attestation.Credential, body io.Reader) ([]byte, error) {
	held, err := l.shares.enter(from, shown, head, l.opts.Now())
	if err != nil {
		return nil, err
	}
	defer l.shares.leave(from, head)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := l.dispatch(ctx, from, head, shown, held, body)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		// The caller left or the node is stopping: not a fault worth a log line.
		return nil, ErrBusy.Because("the peer stopped before it had an answer")
	}
	return reply, err
}

// dispatch runs the handler of an admitted request, ours or a peer's.
func (l *Link) dispatch(ctx context.Context, from attestation.NodeID, head carrier.Head, shown attestation.Credential, held *share, body io.Reader) ([]byte, error) {
	handler := l.calls[head.Route]
	if head.Durable && l.opts.DB == nil || !head.Durable && handler == nil {
		return nil, noRoute(head.Route)
	}
	raw, err := readBody(body, head.Size)
	if err != nil {
		return nil, err
	}
	if head.Durable {
		return held.inTurn(ctx, func() ([]byte, error) { return l.receive(from, shown, raw) })
	}
	return handler(ctx, from, raw)
}

func noRoute(route string) error {
	return ErrNoRoute.Because("the peer does not know the request %.80q", route)
}

// readBody takes a size that has been checked against the limits.
func readBody(body io.Reader, size int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(body, size+1))
	switch {
	case err != nil:
		return nil, ErrBusy.Because("the request did not arrive whole")
	case int64(len(raw)) > size:
		return nil, shape.ErrTooLarge.Because("the request is larger than it said")
	}
	return raw, nil
}

// refuse counts a failure and returns what the peer may see of it. The text of
// an unexpected error can hold paths and other private matter, so it goes only
// to the log.
func (l *Link) refuse(from attestation.NodeID, route string, err error) *refusal.Refusal {
	refused := refusal.From(refusal.Link, err)
	if refused.Kind == refusal.Internal {
		l.opts.Log.Error("request failed", "peer", from, "route", text.Line(route, 80), "err", err)
		refused = ErrInternal
	}
	if !errors.Is(refused, errUnshown) {
		l.peers.refusals.Add(refusal.Link, refused)
	}
	// A refusal that was read back from JSON has lost its kind.
	return refused.Inert(cmp.Or(refused.Kind, refusal.Invalid), maxRefusalText).After(refusal.Hint(refused))
}
