package mesh

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
)

// A UDP datagram is
//
//	kind (1) | tag (8) | QUIC packet                          for data
//	kind (1) | tag (8) | nonce (16) | HMAC (32) | zeros       for a ping or pong
//
// The tag tells the receiver which peer is sending. Data needs no more, since
// QUIC authenticates it. Probes are as long as the longest data, so a way that
// drops large packets is never chosen. Only heartbeats leave the zeros out. A
// pong is as long as its ping, and so amplifies nothing.
const (
	headerSize     = 1 + len(tag{})
	signedSize     = headerSize + len(nonce{})
	shortProbeSize = signedSize + sha256.Size
	probeSize      = headerSize + PacketSize
)

type (
	tag   [8]byte
	nonce [16]byte
)

func newNonce() (n nonce) {
	_, _ = rand.Read(n[:]) // documented never to fail
	return n
}

// A secret covers the datagrams from one peer to one receiver, who chose it.
// Each direction has its own, so a probe cannot be reflected.
type secret struct {
	text string
	tag  tag
}

func newSecret(text string) *secret {
	s := &secret{text: text}
	copy(s.tag[:], s.mac([]byte("moot link tag v1")))
	return s
}

func (s *secret) mac(message []byte) []byte {
	h := hmac.New(sha256.New, []byte(s.text))
	h.Write(message)
	return h.Sum(nil)
}

func (s *secret) header(kind byte) []byte {
	return append(append(make([]byte, 0, probeSize), kind), s.tag[:]...)
}

func (s *secret) data(quic []byte) []byte { return append(s.header(kindData), quic...) }

func (s *secret) probe(kind byte, n nonce) []byte {
	p := append(s.header(kind), n[:]...)
	return append(p, s.mac(p)...)[:probeSize]
}

// check returns the nonce of an authentic probe.
func (s *secret) check(p []byte) (nonce, bool) {
	if len(p) < shortProbeSize || !hmac.Equal(p[signedSize:shortProbeSize], s.mac(p[:signedSize])) {
		return nonce{}, false
	}
	return nonce(p[headerSize:signedSize]), true
}
