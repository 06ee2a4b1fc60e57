package relay

import (
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"moot/acceptance/testkit"
	"moot/attestation"
)

// The times are lower bounds, which no load on the machine can break.
func TestAFloodIsReadAtItsSendersRateWhileOthersAreServed(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	ana, bob := w.member(), w.member()
	const least = 250 * time.Millisecond
	for name, c := range map[string]struct {
		shown func(*attestation.Key) attestation.Credential
		price int
	}{
		"member":        {w.passport, 1},
		"ticket holder": {func(*attestation.Key) attestation.Credential { return w.pass() }, guestPrice},
	} {
		key, s := attestation.NewKey(), w.bare()
		_, _, err := w.prove(s, key, c.shown(key))
		testkit.Must(t, err)
		s.writer.Wait()
		var flood []byte
		for cost := 0; cost < byteBurst+bytesPerSecond/int(time.Second/least); cost += c.price * (headerBytes + 4 + frameBytes) {
			flood = appendFrame(flood, kindLeave, u32(1))
		}
		began := time.Now()
		testkit.Must(t, s.ws.WriteMessage(websocket.BinaryMessage, flood))
		s.send(kindPing, u64(1))
		ana.wantReach(bob)
		_, _, err = s.expect(kindPong)
		testkit.Must(t, err)
		if took := time.Since(began); took < least {
			t.Errorf("a %s's flood was read in %s", name, took)
		}
	}
}
