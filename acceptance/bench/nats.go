package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// natsConfig leaves everything else at its default, which includes no
// compression and no authentication.
const natsConfig = `listen: "127.0.0.1:-1"
websocket {
  listen: "127.0.0.1:-1"
  tls { cert_file: %q, key_file: %q }
}
`

func natsCommand(o options, dir string, _ *cast) ([]string, error) {
	certificate, key, err := writeCertificate(dir)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(dir, "nats.conf")
	return []string{o.nats, "-c", config}, os.WriteFile(config, fmt.Appendf(nil, natsConfig, certificate, key), 0o600)
}

// A natsClient subscribes to one subject, which stands for its room.
type natsClient struct {
	*wire
	pub string // how each publication starts
}

func joinNATS(ctx context.Context, address string, m member) (client, error) {
	w, err := dialWebSocket(ctx, address)
	if err != nil {
		return nil, err
	}
	c := &natsClient{w, fmt.Sprintf("PUB r%d ", m.room)}
	return c, w.greet(ctx, func() error {
		if _, err := c.expect("INFO "); err != nil {
			return err
		}
		if err := c.write(fmt.Appendf(nil, "CONNECT {\"verbose\":false}\r\nSUB r%d 1\r\nPING\r\n", m.room)); err != nil {
			return err
		}
		_, err := c.expect("PONG")
		return err
	})
}

// expect returns the next line but for pings, which it answers.
func (c *natsClient) expect(verb string) ([]byte, error) {
	for {
		line, err := c.in.ReadSlice('\n')
		switch {
		case err != nil:
			return nil, err
		case bytes.HasPrefix(line, []byte(verb)):
			return bytes.TrimSpace(line), nil
		case string(line) != "PING\r\n":
			return nil, fmt.Errorf("%.300q came for %s", line, verb)
		}
		if err := c.write([]byte("PONG\r\n")); err != nil {
			return nil, err
		}
	}
}

func (c *natsClient) publish(bodies [][]byte) error {
	return c.writeAll(bodies, func(b, body []byte) []byte {
		b = append(strconv.AppendInt(append(b, c.pub...), int64(len(body)), 10), "\r\n"...)
		return append(append(b, body...), "\r\n"...)
	})
}

func (c *natsClient) next() ([]byte, error) {
	line, err := c.expect("MSG ")
	if err != nil {
		return nil, err
	}
	size, err := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	if err != nil {
		return nil, err
	}
	body, err := c.take(size + len("\r\n"))
	if err != nil {
		return nil, err
	}
	return body[:size], nil
}
