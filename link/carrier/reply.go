package carrier

import (
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
)

// A peer that asks and does not read makes us hold the replies: at most
// maxUnsent bytes of them, each for writeTimeout.
const (
	maxUnsent    = 16 << 20
	writeTimeout = 75 * time.Second
)

// ErrRate asks a peer to send the same request again after a hint.
var ErrRate = refusal.New(refusal.Link, refusal.Limited, "too-fast",
	"this node asks more of the peer than its share", "try again in a moment")

// respond writes a reply, or drops it for a refusal. Every handler bears a
// repeat, so the peer loses only time.
func (c *HTTP3) respond(w http.ResponseWriter, peer attestation.NodeID, reply Reply) {
	if size := len(reply.Body); c.holdUnsent(peer, size) {
		defer c.holdUnsent(peer, -size)
	} else {
		refused := ErrRate.Because("the peer holds at most %d MiB of replies for one node", maxUnsent>>20).After(time.Second)
		reply.Status = int(refused.Kind)
		reply.Body, _ = json.Marshal(refusal.Body{Error: refused}) // its text is ours
	}
	reply.write(w.Header())
	if reply.Admitted {
		w.Header().Set(headerAdmitted, "?1")
	}
	w.Header()["Content-Type"] = nil // the route says what it is
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // the caller learns of a failure by itself
	if reply.Rest != nil {
		defer reply.Rest.Close()
		pass(w, reply.Rest)
	}
}

// pass sends the head at once, which ends the caller's retries, and then each part as it comes.
func pass(w http.ResponseWriter, rest io.Reader) {
	out, part := http.NewResponseController(w), make([]byte, 16<<10)
	for out.Flush() == nil {
		n, err := rest.Read(part)
		_ = out.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, failed := w.Write(part[:n]); failed != nil || err != nil {
			return
		}
	}
}

func (c *HTTP3) holdUnsent(peer attestation.NodeID, bytes int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsent[peer]+bytes > maxUnsent {
		return false
	}
	c.unsent.add(peer, bytes)
	return true
}

// A tally counts something for each peer, and keeps no entry at zero.
type tally map[attestation.NodeID]int

func (t tally) add(peer attestation.NodeID, n int) {
	if t[peer] += n; t[peer] == 0 {
		delete(t, peer)
	}
}
