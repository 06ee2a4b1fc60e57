package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"moot/attestation"
	"moot/relay"
)

// The client follows docs/reference/relay-protocol.md. relay.Pool would do more for each
// frame than the other two clients do.
const (
	kindHello, kindChallenge, kindProof, kindWelcome           = 0x01, 0x02, 0x03, 0x04
	kindJoin, kindJoined, kindPublish, kindDeliver, kindCredit = 0x20, 0x21, 0x22, 0x23, 0x24

	channel     = 1
	epoch       = 1
	windowBytes = 256 << 10 // as a node's, and likewise returned in quarters
	// deliverBytes come before a delivery's body: channel, seq, gap, class and audience.
	deliverBytes = 4 + 8 + 1 + 1 + 4
)

var be = binary.BigEndian

func mootCommand(o options, dir string, c *cast) ([]string, error) {
	federation := string(c.root.Owner.Participant())
	if o.profile != "" {
		self, err := os.Executable()
		return []string{self, "serve-profiled", federation, o.profile}, err
	}
	return []string{o.moot, "--home", dir, "relay", "serve", "--federation", federation, "--listen", "127.0.0.1:0"}, nil
}

// serveProfiled is a relay under the profiler, which the shipped binary leaves out.
func serveProfiled(ctx context.Context, federation, path string) error {
	key := attestation.NewKey()
	server, err := relay.NewServer(relay.ServerOptions{Key: key, Federation: attestation.ParticipantID(federation)})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	url, err := relay.MakeURL(listener.Addr().String(), key.Node())
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	fmt.Println(url)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	<-ctx.Done()
	pprof.StopCPUProfile()
	return errors.Join(file.Close(), server.Close(), <-served)
}

type mootClient struct {
	*wire
	seq      uint64
	consumed uint32
}

func joinMoot(ctx context.Context, address string, m member) (client, error) {
	url := relay.URL(address)
	relayKey, err := attestation.PublicKey(url.Node())
	if err != nil {
		return nil, err
	}
	w, err := dialWebSocket(ctx, url.Address())
	if err != nil {
		return nil, err
	}
	c := &mootClient{wire: w}
	return c, w.greet(ctx, func() error {
		nonce := make([]byte, 32)
		_, _ = rand.Read(nonce) // documented never to fail
		hello := be.AppendUint64(slices.Concat(be.AppendUint16(nil, relay.Version), m.key.Public(), nonce), uint64(time.Now().UnixMilli()))
		challenge, err := c.ask(kindHello, hello, kindChallenge)
		if err != nil {
			return err
		}
		transcript := slices.Concat([]byte("moot-relay-v1 node\x00"), relayKey, hello, challenge[:len(nonce)+8])
		if _, err := c.ask(kindProof, append(ed25519.Sign(m.key.Private(), transcript), m.credential...), kindWelcome); err != nil {
			return err
		}
		fromTheStart := make([]byte, len(relay.RingID{})+8)
		join := slices.Concat(be.AppendUint64(be.AppendUint32(nil, channel), epoch), fromTheStart, be.AppendUint32(nil, windowBytes), m.membership)
		_, err = c.ask(kindJoin, join, kindJoined)
		return err
	})
}

func appendHeader(b []byte, kind byte, payloadBytes int) []byte {
	return be.AppendUint32(b, uint32(kind)<<24|uint32(payloadBytes))
}

func (c *mootClient) send(kind byte, payload []byte) error {
	return c.write(append(appendHeader(nil, kind, len(payload)), payload...))
}

func (c *mootClient) ask(kind byte, payload []byte, answer byte) ([]byte, error) {
	if err := c.send(kind, payload); err != nil {
		return nil, err
	}
	return c.expect(answer)
}

func (c *mootClient) expect(want byte) ([]byte, error) {
	header, err := c.take(4)
	if err != nil {
		return nil, err
	}
	kind := header[0]
	payload, err := c.take(int(be.Uint32(header) & 0xffffff))
	if err == nil && kind != want {
		err = fmt.Errorf("a frame of kind %#x came for one of kind %#x: %.300q", kind, want, payload)
	}
	return payload, err
}

func (c *mootClient) publish(bodies [][]byte) error {
	return c.writeAll(bodies, func(b, body []byte) []byte {
		b = be.AppendUint32(appendHeader(b, kindPublish, 4+1+4+len(body)), channel)
		return append(be.AppendUint32(append(b, byte(relay.Ordered)), 0), body...)
	})
}

func (c *mootClient) next() ([]byte, error) {
	payload, err := c.expect(kindDeliver)
	if err != nil {
		return nil, err
	}
	if c.seq++; be.Uint64(payload[4:]) != c.seq {
		return nil, fmt.Errorf("frame %d came where %d was due", be.Uint64(payload[4:]), c.seq)
	}
	if c.consumed += uint32(4 + len(payload)); c.consumed >= windowBytes/4 {
		err = c.send(kindCredit, be.AppendUint32(be.AppendUint32(nil, channel), c.consumed))
		c.consumed = 0
	}
	return payload[deliverBytes:], err
}
