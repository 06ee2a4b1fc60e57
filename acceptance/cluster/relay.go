package cluster

import (
	"context"
	"net"
	"net/url"

	"moot/attestation"
	"moot/node/api"
)

// A Relay is a process of `moot relay serve`.
type Relay struct {
	*Process
	URL     string // with its key, as it printed it
	Address string // the HOST:PORT of URL

	federation attestation.ParticipantID
}

// StartRelay starts a relay for the federation whose root is given, and has the
// root announce it. Rooms prefer it to the relays inside nodes.
func (c *Cluster) StartRelay(ctx context.Context, root *Node, spec Spec) (*Relay, error) {
	p, err := c.add(spec)
	if err != nil {
		return nil, err
	}
	r := &Relay{Process: p, federation: root.Status.Federation}
	if err := r.Restart(ctx); err != nil {
		return nil, err
	}
	_, err = api.Call(ctx, root.Client, api.AddRelay, api.RelayURL{URL: r.URL})
	return r, err
}

// Restart kills the relay if it runs, and starts it with the same key and address.
func (r *Relay) Restart(ctx context.Context) error {
	r.Kill()
	var ready api.RelayURL
	listen := net.JoinHostPort(r.Host, "0") // the home keeps the port
	if err := r.start(ctx, &ready, "relay", "serve", "--federation", string(r.federation), "--listen", listen, "--public-url", r.PublicURL); err != nil {
		return err
	}
	parsed, err := url.Parse(ready.URL)
	if err == nil {
		r.URL, r.Address = ready.URL, parsed.Host
	}
	return err
}
