package relay

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"

	"moot/attestation"
)

// Limits that both ends know.
const (
	// MaxFrameBytes bounds the body of a room frame.
	MaxFrameBytes = 512 << 10
	// MaxPacketBytes bounds a packet's payload; any UDP datagram fits.
	MaxPacketBytes = 64 << 10

	maxMessageBytes   = 1 << 20  // one WebSocket message
	maxHandshakeBytes = 16 << 10 // the same, from or to a stranger
	maxRecordBytes    = 16 << 10 // a credential, attestation or revocation
)

// A kind is the first byte of a frame. Three bytes of length follow, then the
// payload. A WebSocket message holds whole frames; integers are big-endian.
type kind byte

const (
	kindHello     kind = 0x01 // node:  version u16, key[32], nonce[32], time u64
	kindChallenge kind = 0x02 // relay: nonce[32], time u64, signature[64]
	kindProof     kind = 0x03 // node:  signature[64], credential JSON
	kindWelcome   kind = 0x04 // relay: empty
	kindClose     kind = 0x05 // relay: refusal JSON; node: empty
	kindPing      kind = 0x06 // node:  id u64
	kindPong      kind = 0x07 // relay: id u64
	kindShow      kind = 0x08 // node:  credential JSON
	kindRevoke    kind = 0x09 // node:  key[32], revocation JSON
	kindDrain     kind = 0x0a // relay: empty
	kindStay      kind = 0x0b // node:  empty
	kindChain     kind = 0x0c // both:  root records JSON; from a relay, empty asks for them

	kindPacket  kind = 0x10 // both:  the other node's key[32], payload
	kindAbsent  kind = 0x11 // relay: key[32]
	kindPresent kind = 0x12 // relay: key[32]

	kindJoin    kind = 0x20 // node:  channel u32, epoch u64, ring[16], after u64, window u32, attestation JSON
	kindJoined  kind = 0x21 // relay: channel u32, ring[16]
	kindPublish kind = 0x22 // node:  channel u32, class u8, audience u32, body
	kindDeliver kind = 0x23 // relay: channel u32, seq u64, gap u8, class u8, audience u32, body
	kindCredit  kind = 0x24 // node:  channel u32, bytes u32
	kindRefresh kind = 0x25 // node:  channel u32, attestation JSON
	kindEvict   kind = 0x26 // node:  channel u32, key[32], high-water u64
	kindLeave   kind = 0x27 // node:  channel u32
	kindEnd     kind = 0x28 // relay: channel u32, refusal JSON
)

const (
	headerBytes  = 4
	keyBytes     = ed25519.PublicKeySize
	nonceBytes   = 32
	publishBytes = 4 + 1 + 4
	deliverBytes = 4 + 8 + 1 + 1 + 4
)

// layouts gives each kind's fixed fields and the most that may follow them.
// cutFrame checks both, so whoever handles a frame reads its fields unchecked.
var layouts = [256]struct {
	known       bool
	fixed, tail int
}{
	kindHello:     {true, 2, maxHandshakeBytes}, // what follows the version depends on it
	kindChallenge: {true, nonceBytes + 8 + ed25519.SignatureSize, 0},
	kindProof:     {true, ed25519.SignatureSize, maxRecordBytes},
	kindWelcome:   {true, 0, 0},
	kindClose:     {true, 0, maxRecordBytes},
	kindPing:      {true, 8, 0},
	kindPong:      {true, 8, 0},
	kindShow:      {true, 0, maxRecordBytes},
	kindRevoke:    {true, keyBytes, maxRecordBytes},
	kindDrain:     {true, 0, 0},
	kindStay:      {true, 0, 0},
	kindChain:     {true, 0, attestation.MaxChainBytes},
	kindPacket:    {true, keyBytes, MaxPacketBytes},
	kindAbsent:    {true, keyBytes, 0},
	kindPresent:   {true, keyBytes, 0},
	kindJoin:      {true, 4 + 8 + len(RingID{}) + 8 + 4, maxRecordBytes},
	kindJoined:    {true, 4 + len(RingID{}), 0},
	kindPublish:   {true, publishBytes, MaxFrameBytes},
	kindDeliver:   {true, deliverBytes, MaxFrameBytes},
	kindCredit:    {true, 4 + 4, 0},
	kindRefresh:   {true, 4, maxRecordBytes},
	kindEvict:     {true, 4 + keyBytes + 8, 0},
	kindLeave:     {true, 4, 0},
	kindEnd:       {true, 4, maxRecordBytes},
}

// cutFrame splits the first frame off a message. The payload aliases it.
func cutFrame(message []byte) (k kind, payload fields, rest []byte, err error) {
	if len(message) < headerBytes {
		return 0, nil, nil, ErrProtocol.Because("a message ends inside a frame's header")
	}
	k, size := kind(message[0]), frameSize(message)
	layout := layouts[k]
	switch n := size - headerBytes; {
	case !layout.known:
		err = ErrProtocol.Because("there is no frame of kind %#x", k)
	case n > layout.fixed+layout.tail:
		err = ErrTooLarge.Because("a frame of kind %#x holds at most %d bytes", k, layout.fixed+layout.tail)
	case n < layout.fixed || size > len(message):
		err = ErrProtocol.Because("a frame of kind %#x is cut short", k)
	default:
		return k, message[headerBytes:size:size], message[size:], nil
	}
	return 0, nil, nil, err
}

// frameSize returns the size, header included, of the frame that b starts with.
func frameSize(b []byte) int { return headerBytes + int(binary.BigEndian.Uint32(b)&0xffffff) }

func appendHeader(b []byte, k kind, payloadBytes int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(k)<<24|uint32(payloadBytes))
}

func appendFrame(b []byte, k kind, parts ...[]byte) []byte {
	n := 0
	for _, part := range parts {
		n += len(part)
	}
	b = appendHeader(b, k, n)
	for _, part := range parts {
		b = append(b, part...)
	}
	return b
}

func u32(v uint32) []byte { return binary.BigEndian.AppendUint32(make([]byte, 0, 4), v) }
func u64(v uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), v) }

// fields is the unread part of a payload.
type fields []byte

func (f *fields) take(n int) []byte {
	head := (*f)[:n]
	*f = (*f)[n:]
	return head
}

func (f *fields) u8() byte     { return f.take(1)[0] }
func (f *fields) u16() uint16  { return binary.BigEndian.Uint16(f.take(2)) }
func (f *fields) u32() uint32  { return binary.BigEndian.Uint32(f.take(4)) }
func (f *fields) u64() uint64  { return binary.BigEndian.Uint64(f.take(8)) }
func (f *fields) key() nodeKey { return nodeKey(f.take(keyBytes)) }
func (f *fields) ring() RingID { return RingID(f.take(len(RingID{}))) }

// A nodeKey is a node's id as frames carry it.
type nodeKey [keyBytes]byte

func keyOf(node attestation.NodeID) (nodeKey, error) {
	public, err := attestation.PublicKey(node)
	if err != nil {
		return nodeKey{}, err
	}
	return nodeKey(public), nil
}

func (k nodeKey) node() attestation.NodeID { return attestation.NodeOf(k[:]) }

// A RingID names one run of frame numbers. It is random, so a relay that lost
// a room's frames can never seem to continue them.
type RingID [16]byte

func (id RingID) String() string { return hex.EncodeToString(id[:]) }

// Class says what becomes of a frame that a member has yet to receive.
type Class uint8

// The classes.
const (
	Ordered Class = iota // it waits its turn
	Latest               // the same node's next Latest frame for the same audience replaces it
)

// A Frame is what a member publishes. The relay does not read its body.
type Frame struct {
	Class    Class
	Audience uint32
	Body     []byte
}

// A Delivery is a frame with its place in the ring.
type Delivery struct {
	// Seq rises from 1. It skips the numbers of Latest frames that were replaced.
	Seq uint64
	Frame
	// Gap is set if the ring dropped frames before this one that the channel never got.
	Gap bool
}

// cost is what delivering the frame takes from a channel's window.
func (f Frame) cost() int { return headerBytes + deliverBytes + len(f.Body) }

func appendPublish(b []byte, channel uint32, f Frame) []byte {
	b = appendHeader(b, kindPublish, publishBytes+len(f.Body))
	return f.appendTo(binary.BigEndian.AppendUint32(b, channel))
}

func appendDeliver(b []byte, channel uint32, d Delivery) []byte {
	b = appendHeader(b, kindDeliver, deliverBytes+len(d.Body))
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, channel), d.Seq)
	var gap byte
	if d.Gap {
		gap = 1
	}
	return d.appendTo(append(b, gap))
}

func (f Frame) appendTo(b []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(b, byte(f.Class)), f.Audience), f.Body...)
}

// frame reads what Frame.appendTo wrote.
func (f *fields) frame() (Frame, error) {
	frame := Frame{Class: Class(f.u8()), Audience: f.u32()}
	frame.Body = *f
	return frame, frame.check()
}

func (f Frame) check() error {
	switch {
	case f.Class > Latest:
		return ErrProtocol.Because("there is no frame class %d", f.Class)
	case len(f.Body) > MaxFrameBytes:
		return ErrTooLarge
	}
	return nil
}

// checkRecord refuses, before it is sent, a record that would make the relay
// close the whole connection.
func checkRecord(raw []byte) error {
	if len(raw) > maxRecordBytes {
		return ErrTooLarge.Because("a relay takes no record larger than %d KiB", maxRecordBytes>>10).Then("sign a smaller record")
	}
	return nil
}
