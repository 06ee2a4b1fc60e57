package relay

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/text"
)

// A message cannot hold signatures by keys that are made for each run, so these
// words in a payload stand for the member's records.
const attestationWord, credentialWord = "<attestation>", "<credential>"

// FuzzFrames hands one message to a node as if from its relay, or to a running
// relay from a member who is in a room on channel 1.
func FuzzFrames(f *testing.F) {
	for k, layout := range layouts {
		if layout.known {
			f.Add(appendFrame(nil, kind(k), make([]byte, layout.fixed)), false)
		}
	}
	joined := appendFrame(nil, kindJoined, u32(1), make([]byte, 16))
	f.Add(appendDeliver(joined, 1, Delivery{7, Frame{Latest, 3, []byte("body")}, true}), false)
	f.Add(appendFrame(nil, kindEnd, u32(1), encodeRefusal(ErrEvicted)), false)
	f.Add(appendFrame(nil, kindClose, encodeRefusal(ErrFull.Because("a\x1b[2J"))), false)

	said := appendPublish(appendPublish(nil, 1, Frame{Ordered, 0, []byte("one")}), 2, Frame{Latest, 3, []byte("two")})
	join := appendFrame(nil, kindJoin, u32(2), u64(1), make([]byte, 16), u64(0), u32(windowBytes), []byte(attestationWord))
	f.Add(slices.Concat(join, said, appendFrame(nil, kindCredit, u32(2), u32(99)), appendFrame(nil, kindLeave, u32(1)), said), true)
	f.Add(slices.Concat(appendFrame(nil, kindRefresh, u32(1), []byte(attestationWord)), appendFrame(nil, kindShow, []byte(credentialWord)), said), true)
	f.Add(slices.Concat(appendFrame(nil, kindPacket, make([]byte, keyBytes+3)), appendFrame(nil, kindEvict, u32(1), make([]byte, keyBytes), u64(9))), true)
	f.Add(slices.Concat(appendFrame(nil, kindRevoke, make([]byte, keyBytes), []byte(credentialWord)), appendFrame(nil, kindPing, u64(9))), true)

	f.Fuzz(func(t *testing.T, message []byte, toRelay bool) {
		if frames := cutAll(t, message); toRelay && len(frames) > 0 {
			feedRelay(t, frames)
		} else {
			feedNode(t, frames)
		}
	})
}

type cut struct {
	kind    kind
	payload fields
}

// cutAll returns the frames before the first bad one. Each must fit its layout
// and encode to the bytes that it came from.
func cutAll(t *testing.T, message []byte) (frames []cut) {
	for len(message) > 0 {
		k, payload, rest, err := cutFrame(message)
		if err != nil {
			wantEqual(t, refusal.Final(err), true)
			break
		}
		tail := len(payload) - layouts[k].fixed
		if tail < 0 || tail > layouts[k].tail || !bytes.Equal(append(appendFrame(nil, k, payload), rest...), message) {
			t.Fatalf("%x parsed as kind %#x, payload %x", message, k, []byte(payload))
		}
		frames, message = append(frames, cut{k, payload}), rest
	}
	return frames
}

// feedNode requires that a channel gets only what was delivered to it, within
// its window, and that the relay's words stay text.
func feedNode(t *testing.T, frames []cut) {
	pool := NewPool(PoolOptions{})
	defer pool.Close()
	pool.Handle(Handlers{
		Packet:  func(*Conn, attestation.NodeID, []byte) {},
		Absent:  func(*Conn, attestation.NodeID) {},
		Present: func(*Conn, attestation.NodeID) {},
	})
	c := newConn(pool, "", nil)
	channel := &Channel{conn: c, id: 1, done: make(chan struct{})}
	c.channels[channel.id] = channel
	for _, frame := range frames {
		err := c.handle(frame.kind, frame.payload)
		for _, told := range []error{err, channel.ended()} {
			if told != nil && text.Inert(told.Error()) != told.Error() {
				t.Fatalf("the refusal %q is not inert", told)
			}
		}
		if err != nil {
			return
		}
		if channel.pending.len > 0 {
			d, sent := channel.pending.pop(), appendFrame(nil, frame.kind, frame.payload)
			const gapAt = headerBytes + 4 + 8
			sent[gapAt] = min(sent[gapAt], 1)
			if !bytes.Equal(appendDeliver(nil, channel.id, d), sent) || channel.owed-d.cost() >= windowBytes {
				t.Fatalf("%x was delivered as %+v, with %d bytes owed", sent, d, channel.owed)
			}
		}
	}
}

// feedRelay requires that a member can harm only its own connection, and that
// the room hears nothing but what was published, in that order.
func feedRelay(t *testing.T, frames []cut) {
	w := newWorld(t, ServerOptions{})
	room, member := newStage(w, w.member()), w.member()
	authority, conn := room.open(1), room.join(member, 1, 1).conn
	credential, err := encodeCredential(*member.credential.Load())
	testkit.Must(t, err)
	records := map[string][]byte{attestationWord: room.attest(member.key, member, 1).Raw(), credentialWord: credential}

	var published [][]byte // without their channels
	for _, frame := range frames {
		for word, record := range records {
			if head, ok := bytes.CutSuffix(frame.payload, []byte(word)); ok {
				frame.payload = slices.Concat(head, record)
			}
		}
		if conn.socket.send(frame.kind, frame.payload); frame.kind == kindPublish {
			published = append(published, frame.payload[4:])
		}
	}
	if err := conn.Probe(testkit.Context(t)); err != nil {
		if refused, ok := errors.AsType[*refusal.Refusal](err); !ok || refused.Kind == refusal.Internal {
			t.Fatalf("the member got neither a pong nor a refusal: %v", err)
		}
	}
	last := attestation.Nonce()
	publish(t, authority, last)
	for d := next(t, authority); string(d.Body) != last; d = next(t, authority) {
		i := slices.IndexFunc(published, func(sent []byte) bool { return bytes.Equal(sent, d.appendTo(nil)) })
		if i < 0 {
			t.Fatalf("the room heard %+v, which was not next", d)
		}
		published = published[i+1:]
	}
}
