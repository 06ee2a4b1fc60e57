package node

import (
	"crypto/subtle"
	"errors"
	"net/http"

	"moot/internal/health"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/ops/metrics"
)

// monitored serves health and metrics in front of the API. The API gets every
// other request, and knows nothing of the metrics' token, so that opens nothing there.
func (n *node) monitored(ownerToken string, api http.Handler) http.Handler {
	scrape := metrics.Handler(n.Version, n.report)
	mayScrape := func(r *http.Request) bool {
		token, _ := n.Home.MetricsToken() // read each time, so that a new one holds at once
		return bears(r, ownerToken) || bears(r, token)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == health.Path && health.Plain(r):
			space, err := n.db.Space()
			health.Answer(w, err == nil && space.Err() == nil)
		case r.URL.Path == metrics.Path && health.Plain(r) && metrics.Local(r) && mayScrape(r):
			w.Header().Set("Connection", "close") // or idle ones could use up the API's
			scrape.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
}

func (n *node) report(r metrics.Report) error {
	live, waiting := n.rooms.Count()
	const rooms = "Open rooms, by whether messages pass."
	r.With("state", "live").Gauge("rooms", rooms, int64(live))
	r.With("state", "waiting").Gauge("rooms", rooms, int64(waiting))
	r.Refusals("room_refusals_total", "Peers' facts, frames and requests that a room refused.", n.rooms.Refusals())

	space, err := n.db.Space()
	r.Gauge("store_used_bytes", "The store's size on disk.", space.Used)
	r.Gauge("store_free_bytes", "Free space on the store's disk.", space.Free)
	r.Gauge("store_reserve_bytes", "With less than this free, writes are refused.", space.Reserve)
	return errors.Join(err, n.reportFederation(r), n.db.View(func(tx *store.Tx) error { return n.reportWork(tx, r) }))
}

func (n *node) reportFederation(r metrics.Report) error {
	f := n.federation
	status, err := f.Status()
	if err != nil {
		return err
	}
	r.Gauge("passport_expiry_timestamp_seconds", "When the node's passport ends, unless it is renewed.", status.PassportExpires.Unix())
	r.Gauge("outbox_facts", "Facts that have yet to reach a peer.", int64(status.Outbox))
	byPath := map[link.Path]int64{link.PathDirect: 0, link.PathRelay: 0, link.PathNone: 0}
	var mismatched int64
	for _, peer := range status.Peers {
		if byPath[peer.Path]++; peer.Mismatch != nil {
			mismatched++
		}
	}
	for path, count := range byPath {
		r.With("path", string(path)).Gauge("peers", "Other members, by the path to them.", count)
	}
	r.Gauge("peers_mismatched", "Members that speak another version of the protocol.", mismatched)
	r.Gauge("relays_announced", "Relays that the node is to connect to.", int64(len(status.Relays)))
	r.Gauge("relays_connected", "Relays that the node is connected to.", int64(len(f.Relays.Conns())))
	r.Refusals("dial_failures_total", "Failed dials and lost connections to relays.", f.Relays.Refusals())
	stats := f.Link.Stats()
	r.Counter("link_requests_total", "Requests admitted from peers.", stats.Requests)
	r.Refusals("link_refusals_total", "Peers' requests that the node refused.", stats.Refusals)
	if status.Address != "" {
		r.Relay(f.Hosted())
	}
	return nil
}

func (n *node) reportWork(tx *store.Tx, r metrics.Report) error {
	items, err := n.inbox.List(tx)
	if err != nil {
		return err
	}
	r.Gauge("inbox_items", "What waits for the owner.", int64(len(items)))
	agents, err := n.agents.List(tx)
	if err != nil {
		return err
	}
	var spent agent.Amount
	for _, a := range agents {
		if a.Profile.Parent != "" {
			continue // its parent's spend includes it
		}
		shown, err := n.agents.Show(tx, a.Profile.Name)
		if err != nil {
			return err
		}
		spent.Calls += shown.Spent.Calls
		spent.Tokens += shown.Spent.Tokens
	}
	r.Gauge("agents", "The node's agents.", int64(len(agents)))
	r.Gauge("agent_calls_today", "Calls charged to agents since midnight UTC.", spent.Calls)
	r.Gauge("agent_tokens_today", "Tokens charged to agents since midnight UTC.", spent.Tokens)
	return nil
}
