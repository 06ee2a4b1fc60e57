package node_test

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node"
	"moot/node/api"
	"moot/node/ops/doctor"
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

func TestDoctorShowsWorkThatKeepsFailing(t *testing.T) {
	n := nodetest.New(t, "ana", "").Start()
	work := func() doctor.Finding {
		checks := nodetest.Must(n, api.Diagnose, doctor.Request{}).Checks
		return checks[slices.IndexFunc(checks, func(f doctor.Finding) bool { return f.Check == "work" })]
	}
	if f := work(); f.Verdict != doctor.OK {
		t.Fatalf("a healthy node shows %+v", f)
	}
	n.Stop()
	db, err := store.Open(n.Home.Path("store"))
	testkit.Must(t, err)
	damage := func(tx *store.Tx) error {
		return store.NewTable[string, int]("directory-discarded").Put(tx, "damaged", 1)
	}
	testkit.Must(t, errors.Join(db.Update(damage), db.Close()))
	n.Start()
	testkit.Eventually(t, "the fault to show", func() bool { return work().Verdict == doctor.Fail })
	if f := work(); f.Code != "internal" || !strings.Contains(f.Message, "cannot sweep the directory") || !strings.Contains(f.Message, "damaged") {
		t.Errorf("the finding is %+v", f)
	}
}
