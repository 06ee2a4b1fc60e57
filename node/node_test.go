package node_test

import (
	"io"
	"net"
	"os"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFailedStartReleasesItsSockets(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, free.Close())
	n := nodetest.New(t, "ana", "listen = '"+free.Addr().String()+"'\n")
	obstacle := n.Home.Path("sessions")
	testkit.Must(t, os.WriteFile(obstacle, nil, 0o600))
	if err := node.Run(testkit.Context(t), node.Options{Home: n.Home, Log: io.Discard}); err == nil {
		t.Fatal("it started without a place for sessions")
	}
	testkit.Must(t, os.Remove(obstacle))
	n.Start()
}
