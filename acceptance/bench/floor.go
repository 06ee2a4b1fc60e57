package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
)

// The floor is the least that a server with one write per delivery can do. A
// client sends its room's number and gets it back; from then on each frame, a
// length u32 and a body, goes to the whole room. It checks nothing, keeps
// nothing, and waits for its slowest reader.
type floor struct {
	mu    sync.Mutex
	rooms map[uint32]*floorRoom
}

type floorRoom struct {
	mu      sync.Mutex
	members []net.Conn
}

func floorCommand(_ options, dir string, _ *cast) ([]string, error) {
	certificate, key, err := writeCertificate(dir)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	return []string{self, "serve-floor", certificate, key}, err
}

// serveFloor is a whole process, and its connections end with it.
func serveFloor(ctx context.Context, certificate, key string) error {
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	fmt.Printf("tls://%s\n", listener.Addr())
	f := &floor{rooms: map[uint32]*floorRoom{}}
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go f.serve(conn)
	}
}

func (f *floor) serve(conn net.Conn) {
	defer conn.Close()
	number := make([]byte, 4)
	if _, err := io.ReadFull(conn, number); err != nil {
		return
	}
	f.mu.Lock()
	r := f.rooms[be.Uint32(number)]
	if r == nil {
		r = &floorRoom{}
		f.rooms[be.Uint32(number)] = r
	}
	f.mu.Unlock()
	r.mu.Lock()
	r.members = append(r.members, conn)
	_, _ = conn.Write(number) // here and below, the load notices what does not arrive
	r.mu.Unlock()

	in := bufio.NewReaderSize(conn, 2<<10) // holds any scenario's frame
	for {
		header, err := in.Peek(4)
		if err != nil {
			return
		}
		frame, err := in.Peek(4 + int(be.Uint32(header)))
		if err != nil {
			return
		}
		r.mu.Lock()
		for _, member := range r.members {
			_, _ = member.Write(frame)
		}
		r.mu.Unlock()
		_, _ = in.Discard(len(frame))
	}
}

type floorClient struct{ *wire }

func joinFloor(ctx context.Context, address string, m member) (client, error) {
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: clientTLS}).DialContext(ctx, "tcp", strings.TrimPrefix(address, "tls://"))
	if err != nil {
		return nil, err
	}
	c := floorClient{newWire(conn)}
	return c, c.greet(ctx, func() error {
		if err := c.write(be.AppendUint32(nil, m.room)); err != nil {
			return err
		}
		_, err := c.take(4)
		return err
	})
}

func (c floorClient) publish(bodies [][]byte) error {
	return c.writeAll(bodies, func(b, body []byte) []byte { return append(be.AppendUint32(b, uint32(len(body))), body...) })
}

func (c floorClient) next() ([]byte, error) {
	header, err := c.take(4)
	if err != nil {
		return nil, err
	}
	return c.take(int(be.Uint32(header)))
}
