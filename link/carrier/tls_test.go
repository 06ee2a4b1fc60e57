package carrier

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
)

func TestEachEndPinsTheOthersKey(t *testing.T) {
	ana, bob, other := attestation.NewKey(), attestation.NewKey(), attestation.NewKey()
	config := func(own, expected *attestation.Key) *tls.Config {
		c, err := New(own, nil, nil)
		testkit.Must(t, err)
		return c.tlsConfig(expected.Node())
	}
	for name, c := range map[string]struct {
		client, server *attestation.Key
		want           error
	}{
		"both right": {ana, bob, nil}, "wrong client": {other, bob, errWrongKey}, "wrong server": {ana, other, errWrongKey},
	} {
		listener, err := tls.Listen("tcp", "127.0.0.1:0", config(c.server, ana))
		testkit.Must(t, err)
		served := make(chan error)
		go func() {
			conn, err := listener.Accept()
			if err == nil {
				defer conn.Close()
				err = conn.(*tls.Conn).Handshake()
			}
			served <- err
		}()
		conn, err := net.Dial("tcp", listener.Addr().String())
		testkit.Must(t, err)
		if err := errors.Join(tls.Client(conn, config(c.client, bob)).Handshake(), <-served); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		testkit.Must(t, errors.Join(conn.Close(), listener.Close()))
	}
}
