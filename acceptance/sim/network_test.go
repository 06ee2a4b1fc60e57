//go:build simulation

package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"moot/attestation"
	"moot/link"
	"moot/link/carrier"
)

// silence is how long the carrier takes to give up on a peer that says nothing.
const silence = 10 * time.Second

// A path is one direction between two machines.
type path struct{ from, to string }

// The network is what all connections have in common.
type network struct {
	cuts   map[path]int  // by how many faults
	healed chan struct{} // closed and replaced whenever a cut ends
	// The chances for each request and reply on the peer link.
	loss, duplication, delay float64

	sent, arrived map[path]int // the latest request's number
	conns         []*conn      // the nodes' ends
	keys          []roomKey    // all that were handed to anyone
}

func newNetwork() network {
	return network{cuts: map[path]int{}, healed: make(chan struct{}), sent: map[path]int{}, arrived: map[path]int{}}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) latency() time.Duration { return w.between(time.Millisecond, 40*time.Millisecond) }

// travel takes a request or a reply along a path, and reports whether it arrives.
func (w *world) travel(way path) bool {
	latency := w.latency()
	if w.chance(w.net.delay) {
		latency = w.between(latency, 3*time.Second)
	}
	return sleep(w.ctx, latency) && w.net.cuts[way] == 0 && !w.chance(w.net.loss)
}

// A peerCarrier stands in for HTTP/3. Each request travels by itself, so they
// overtake each other, and may arrive after their sender has given up or died.
type peerCarrier struct {
	p      *process
	serves bool
}

// carriers makes a process's carriers. The first is the node's. The others only make a join's call.
func (p *process) carriers() func() link.Carrier {
	made := 0
	return func() link.Carrier {
		made++
		return peerCarrier{p, made == 1}
	}
}

func (c peerCarrier) Serve(ctx context.Context, handler carrier.Handler) error {
	if c.serves {
		c.p.serve = handler
	}
	<-ctx.Done()
	return nil
}

// Drop leaves what is under way, so that Admit alone must keep a peer out.
func (peerCarrier) Drop(attestation.NodeID) {}

func (c peerCarrier) Exchange(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error) {
	if c.p.dead() {
		<-ctx.Done()
		return carrier.Reply{}, ctx.Err()
	}
	w := c.p.machine.world
	r := request{from: c.p, to: w.machineOf(to), head: head, body: body}
	w.net.sent[r.way()]++
	r.number = w.net.sent[r.way()]
	if w.chance(w.net.duplication) {
		w.tasks.Go(func() {
			if sleep(w.ctx, w.between(0, 2*time.Second)) {
				if _, err := r.deliver(w.ctx); err == nil {
					r.note("duplicate answered")
				}
			}
		})
	}
	var reply carrier.Reply
	failed := make(chan error, 1)
	w.tasks.Go(func() {
		var err error
		reply, err = r.deliver(ctx)
		failed <- err
	})
	select {
	case err := <-failed:
		if err == link.ErrTimeout && !sleep(ctx, silence) { //nolint:errorlint // deliver wraps nothing
			err = ctx.Err()
		}
		return reply, err
	case <-ctx.Done():
		return carrier.Reply{}, ctx.Err()
	}
}

type request struct {
	from   *process
	to     *machine
	number int
	head   carrier.Head
	body   []byte
}

func (r request) way() path { return path{r.from.machine.name, r.to.name} }

func (r request) note(outcome string) {
	r.to.record(r.way().from, exchange, r.head.Route, r.to.name+": "+outcome, int64(r.number))
}

// deliver makes the round trip. The handler hears that its caller has left,
// but only once the request is there.
func (r request) deliver(caller context.Context) (carrier.Reply, error) {
	w, way := r.to.world, r.way()
	lost := func(what string, fast error) (carrier.Reply, error) {
		r.note(what + " lost")
		return carrier.Reply{}, pick(w, fast, fast, fast, error(link.ErrTimeout))
	}
	if !w.travel(way) {
		return lost("request", link.ErrUnreachable)
	}
	p := r.to.process
	if p == nil || p.serve == nil {
		return lost("peer", link.ErrUnreachable)
	}
	if r.number < w.net.arrived[way] {
		r.note("another overtook it")
	}
	w.net.arrived[way] = max(w.net.arrived[way], r.number)

	ctx, cancel := context.WithCancel(p.life)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()
	p.receive(r.body)
	p.users.Add(1)
	reply := p.serve(ctx, w.identities[way.from].Node.Node(), r.head, func() io.Reader { return bytes.NewReader(r.body) })
	p.users.Done()
	if p.dead() || !w.travel(path{way.to, way.from}) {
		return lost("reply", link.ErrTransport)
	}
	r.note(strconv.Itoa(reply.Status))
	r.from.receive(reply.Body)
	return reply, nil
}

var (
	secretPattern = regexp.MustCompile(`secret-\d{3}`)
	keyPattern    = regexp.MustCompile(`"id":\{"series":(\d+),"serial":(\d+)\},"secret"`)
)

// A roomKey is a key's id, and how the frames that it seals begin.
type roomKey struct{ name, header string }

// receive notes the secrets and room keys in a body that reached the process.
func (p *process) receive(body []byte) {
	for _, secret := range secretPattern.FindAll(body, -1) {
		p.record(saw, string(secret), "", 0)
	}
	for _, match := range keyPattern.FindAllSubmatch(body, -1) {
		series, serial := must(strconv.ParseUint(string(match[1]), 10, 64)), must(strconv.ParseUint(string(match[2]), 10, 32))
		header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{1}, series), uint32(serial))
		key, net := roomKey{fmt.Sprintf("%x.%d", series, serial), string(header)}, &p.machine.net
		if p.record(handed, key.name, "", 0); !slices.Contains(net.keys, key) {
			net.keys = append(net.keys, key)
		}
	}
}

// wiretap notes the keys of the sealed frames in what a node writes to a relay,
// which after the upgrade is one masked WebSocket frame at a time.
func (p *process) wiretap(frame []byte) {
	const binaryFrame = 0x82
	if frame[0] != binaryFrame {
		return
	}
	start := 6
	switch frame[1] & 0x7f {
	case 126:
		start += 2
	case 127:
		start += 8
	}
	mask, payload := frame[start-4:start], bytes.Clone(frame[start:])
	for i := range payload {
		payload[i] ^= mask[i%4]
	}
	for _, key := range p.machine.net.keys {
		if bytes.Contains(payload, []byte(key.header)) {
			p.record(sealed, key.name, "", 0)
		}
	}
}
