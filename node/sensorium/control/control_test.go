package control

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/link"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/sensorium"
	"moot/node/sensorium/record"
)

func TestTheSameRulesOnBothPaths(t *testing.T) {
	for _, path := range []link.Path{link.PathDirect, link.PathRelay} {
		t.Run(string(path), func(t *testing.T) {
			w := newWorld(t, path)
			for _, story := range []struct {
				name, script string
				run          func(scene)
			}{
				{"exact bytes", recorder, typesExactly},
				{"delivered twice", recorder, appliesOnce},
				{"fences", recorder, fencesHold},
				{"queue and handoff", recorder, takesTurns},
				{"preemption", recorder, ownerPreempts},
				{"resize and signal", "trap 'stty size' WINCH; trap 'echo caught' INT; echo set; while :; do read x; done", resizesAndSignals},
				{"stuck program", "exec sleep 600", stuckInputIsUnknown},
				{"endings", recorder, leaseEnds},
				{"limits", recorder, limitsHold},
				{"records", recorder, recordsValidate},
				{"owner gone", recorder, lostInputIsUnknown},
			} {
				t.Run(story.name, func(t *testing.T) { story.run(w.share(t, story.script)) })
			}
		})
	}
}

func typesExactly(s scene) {
	keys := "żółć \x1b[A\x00\xff\r" + strings.Repeat("x", 60_000)
	s.must(s.press(s.bob, Hold{}, keys))
	s.holder("")
	hold := s.claim(s.bob)
	s.holder("bob")
	// A single input borrows the lease that another local client holds, and leaves it.
	s.must(s.press(s.bob, Hold{}, "a"))
	s.must(s.press(s.bob, hold, "b"))
	s.got(keys + "ab")
}

func appliesOnce(s scene) {
	hold := s.claim(s.bob)
	req := s.request(s.bob, hold, 1, "once")
	var copies sync.WaitGroup
	receipts := make([]Receipt, 4)
	for i := range receipts {
		copies.Go(func() { receipts[i], _ = s.deliver(s.bob, req) })
	}
	copies.Wait()
	for _, r := range receipts {
		if r.Outcome != record.Applied || !r.Completed.Equal(receipts[0].Completed) {
			s.t.Fatalf("a copy got %+v", r)
		}
	}
	other := s.request(s.bob, hold, 2, "other")
	other.Key = req.Key
	s.refused(ErrConflict)(s.deliver(s.bob, other))
	// After the fence has moved, a copy gets no receipt, and is not told that nothing was typed.
	s.ana.Preempt(s.name)
	s.refused(ErrUnknown)(s.deliver(s.bob, req))
	s.got("once")
}

func fencesHold(s scene) {
	old := s.claim(s.bob)
	testkit.Must(s.t, s.bob.Release(s.ctx, s.full, Release{Lease: old.Lease}))
	hold := s.claim(s.bob)
	if hold.Epoch != old.Epoch+1 {
		s.t.Fatalf("epoch %d follows %d", hold.Epoch, old.Epoch)
	}
	s.must(s.deliver(s.bob, s.request(s.bob, hold, 5, "a")))
	s.refused(ErrStale)(s.deliver(s.bob, s.request(s.bob, hold, 5, "same number")))
	s.refused(ErrStale)(s.deliver(s.bob, s.request(s.bob, hold, 4, "late")))
	s.refused(ErrStale)(s.deliver(s.bob, s.request(s.bob, old, 6, "old lease")))
	s.refused(ErrStale)(s.deliver(s.bob, s.request(s.bob, Hold{Lease: hold.Lease, Epoch: old.Epoch}, 6, "old epoch")))
	req := s.request(s.bob, hold, 6, "old generation")
	req.Generation += "x"
	s.refused(ErrReplaced)(s.deliver(s.bob, req))
	s.must(s.deliver(s.bob, s.request(s.bob, hold, 6, "b")))
	s.got("ab")
}

func takesTurns(s scene) {
	s.grant("cy", true)
	s.grant("ana", true)
	hold := s.claim(s.bob)
	s.refused(ErrBusy)(s.cy.Claim(s.ctx, s.full, Claim{}))
	s.refused(ErrBusy)(nil, s.cy.Check(s.ctx, s.full))
	var waiting sync.WaitGroup
	for i, m := range []*member{s.ana, s.cy} {
		waiting.Go(func() {
			hold, err := m.Claim(s.ctx, s.full, Claim{WaitMS: 60_000, Name: m.Name})
			_, typed := s.press(m, hold, m.Name+" ")
			if err := errors.Join(err, typed, m.Release(s.ctx, s.full, Release{Lease: hold.Lease})); err != nil {
				s.t.Error(err)
			}
		})
		s.desk("the claim is queued", func(d *desk) bool { return len(d.queue) == i+1 })
	}
	s.refused(ErrNoTaker)(nil, s.bob.Release(s.ctx, s.full, Release{Lease: hold.Lease, To: "nobody"}))
	s.must(s.press(s.bob, hold, "bob "))
	testkit.Must(s.t, s.bob.Release(s.ctx, s.full, Release{Lease: hold.Lease, To: "cy"}))
	waiting.Wait()
	s.got("bob cy ana ")
}

func ownerPreempts(s scene) {
	hold := s.claim(s.bob)
	s.holder("bob")
	s.ana.Preempt(s.name)
	s.refused(ErrPreempted)(s.press(s.bob, hold, "no"))
	s.refused(ErrPreempted)(s.press(s.bob, Hold{}, "no"))
	s.holder("")
	s.later(ownerBar)
	s.refused(ErrRequired)(s.press(s.bob, hold, "no"))
	s.must(s.press(s.bob, Hold{}, "asked again"))
	s.got("asked again")
}

func resizesAndSignals(s scene) {
	s.shows("set")
	s.must(s.bob.Type(s.ctx, s.full, Input{Rows: 30, Cols: 100}))
	s.shows("30 100")
	s.must(s.bob.Type(s.ctx, s.full, Input{Signal: "INT"}))
	s.shows("caught")
	hold := s.claim(s.bob)
	s.must(s.bob.Type(s.ctx, s.full, Input{Signal: "KILL"}))
	s.holder("")
	testkit.Eventually(s.t, "the end", func() bool { return errors.Is(s.bob.Check(s.ctx, s.full), sensorium.ErrEnded) })
	s.refused(sensorium.ErrEnded)(s.press(s.bob, hold, "no"))
}

// The program reads nothing, so the first input sticks and the second waits behind it.
func stuckInputIsUnknown(s scene) {
	hold := s.claim(s.bob)
	var inputs sync.WaitGroup
	var errs [2]error
	for i, keys := range []string{strings.Repeat("x", record.MaxInput), "behind"} {
		req := s.request(s.bob, hold, uint64(i+1), keys)
		inputs.Go(func() { _, errs[i] = judge(s.deliver(s.bob, req)) })
		s.desk("the input is admitted", func(d *desk) bool { return d.abort != nil && d.last.number == req.Sequence })
	}
	s.ana.Preempt(s.name)
	inputs.Wait()
	s.refused(ErrUnknown)(nil, errs[0])
	s.refused(ErrPreempted)(nil, errs[1])
}

func leaseEnds(s scene) {
	terminals := s.ana.terminals
	for _, c := range []struct {
		what           string
		cause, restore func()
		want           error
	}{
		{"pause", func() { s.must(terminals.SetPaused(s.name, true)) }, func() { s.must(terminals.SetPaused(s.name, false)) }, sensorium.ErrPaused},
		{"revocation", func() { s.must(terminals.Revoke(s.ctx, s.name, "bob")) }, nil, sensorium.ErrNotFound},
		{"view only", func() { s.grant("bob", false) }, nil, sensorium.ErrNoControl},
		{"expiry", func() {
			s.must(terminals.Grant(s.ctx, s.name, sensorium.NewGrant{Member: "bob", Control: true, ForMS: 20_000}))
			s.later(20 * time.Second)
		}, nil, sensorium.ErrNotFound},
		{"publication", func() { s.must(terminals.SetImpact(s.ctx, s.name, sensorium.Critical, "")) }, nil, sensorium.ErrNotFound},
		{"leaving", func() { s.must(s.ana.mail.Admin.Remove(s.ctx, s.team.ID, "bob")) }, func() { s.add(s.t, s.bob) }, sensorium.ErrNotFound},
	} {
		s.t.Log(c.what)
		hold := s.claim(s.bob)
		s.holder("bob")
		c.cause()
		s.refused(c.want)(s.press(s.bob, hold, "no"))
		s.holder("")
		if c.restore != nil {
			c.restore()
		}
		s.grant("bob", true)
		if _, err := s.press(s.bob, hold, "no"); err == nil {
			s.t.Fatalf("the lease is back after %s", c.what)
		}
	}

	// Even a pause that is over before anyone looks.
	hold := s.claim(s.bob)
	s.ana.mu.Lock()
	_, paused := terminals.SetPaused(s.name, true)
	_, resumed := terminals.SetPaused(s.name, false)
	s.ana.mu.Unlock()
	testkit.Must(s.t, errors.Join(paused, resumed))
	s.refused(ErrStale)(s.press(s.bob, hold, "no"))

	hold = s.claim(s.bob)
	s.later(maxLease)
	s.refused(ErrExpired)(s.press(s.bob, hold, "no"))
	s.got("")
}

func limitsHold(s scene) {
	s.refused(ErrTooLarge)(s.press(s.bob, Hold{}, strings.Repeat("x", record.MaxInput+1)))
	for _, in := range []Input{{}, {Rows: 3}, {Keys: []byte("x"), Signal: "INT"}} {
		s.refused(ErrInvalid)(s.bob.Type(s.ctx, s.full, in))
	}
	hold := s.claim(s.bob)
	s.refused(ErrInvalid)(s.deliver(s.bob, s.request(s.bob, hold, 1, strings.Repeat("x", record.MaxInput+1))))
	req := s.request(s.bob, hold, 2, "no")
	req.Method = "terminal.stop"
	s.refused(ErrMethod)(s.deliver(s.bob, req))

	by, req := caller{s.bob.Node.Node, s.bob.o.Person}, s.request(s.bob, hold, 3, "no")
	s.ana.mu.Lock()
	for range 100 { // a debt of minutes, which a slow machine does not pay off
		s.ana.accounts[by].limiter.ReserveN(s.ana.o.Now(), burst)
	}
	s.ana.mu.Unlock()
	s.refused(ErrRate)(s.deliver(s.bob, req))
	s.ana.mu.Lock()
	delete(s.ana.accounts, by)
	s.ana.mu.Unlock()
	s.refused(ErrStale)(s.deliver(s.bob, req)) // what was refused stays refused
	s.got("")
}

func recordsValidate(s scene) {
	s.grant("cy", true)
	target, err := s.bob.look(s.ctx, s.full)
	testkit.Must(s.t, err)
	ask := func(m *member, req record.ControlRequest, want record.ControlOutcome) record.Lease {
		req = m.address(target, req, time.Minute)
		s.valid(req)
		status, err := link.Call(s.ctx, m.Link, target.owner, controlRoute, req)
		if err != nil || status.Outcome != want {
			s.t.Fatalf("%s: %s, %v; want %s", req.Action, status.Outcome, err, want)
		}
		s.valid(status)
		return status.Lease
	}
	claim := func() record.ControlRequest {
		return record.ControlRequest{Action: record.Claim, Claim: record.NewClaimID(), AcceptHandoff: new(true), RequestedMS: 60_000}
	}
	first, second, third := claim(), claim(), claim()
	lease := ask(s.bob, first, record.Acquired)
	if again := ask(s.bob, first, record.Acquired); again.ID != lease.ID {
		s.t.Fatal("a claim that arrives twice gets two leases")
	}
	ask(s.bob, record.ControlRequest{Action: record.Renew, Lease: lease.ID, Epoch: lease.Epoch, RequestedMS: 60_000}, record.Renewed)
	for i, in := range []Input{{Keys: []byte("hunter2!!")}, {Rows: 9, Cols: 9}, {Signal: "CONT"}} {
		_, payload := in.payload(target.generation)
		s.valid(payload)
		req, err := s.bob.invocation(&remote{target: target, lease: lease, sequence: uint64(i + 1)}, in)
		testkit.Must(s.t, err)
		s.valid(req)
		receipt, err := judge(s.deliver(s.bob, req))
		testkit.Must(s.t, err)
		if raw := s.valid(receipt); bytes.Contains(raw, []byte("hunter2")) || bytes.Contains(raw, base64.StdEncoding.AppendEncode(nil, []byte("hunter2!!"))) {
			s.t.Fatalf("the receipt has the bytes: %s", raw)
		}
	}
	ask(s.cy, second, record.Queued)
	ask(s.cy, record.ControlRequest{Action: record.Cancel, Claim: second.Claim}, record.Cancelled)
	ask(s.cy, third, record.Queued)
	handoff := record.ControlRequest{Action: record.Handoff, Lease: lease.ID, Epoch: lease.Epoch, Target: third.Claim}
	ask(s.bob, handoff, record.HandedOff)
	ask(s.bob, handoff, record.HandedOff)
	lease = ask(s.cy, third, record.Acquired)
	ask(s.cy, record.ControlRequest{Action: record.Release, Lease: lease.ID, Epoch: lease.Epoch}, record.Released)
	scope, err := link.Call(s.ctx, s.bob.Link, target.owner, scopeRoute, scopeQuestion{target.publication, target.generation, s.bob.o.Person})
	testkit.Must(s.t, err)
	s.valid(scope)
}

// Last, since it stops ana's node.
func lostInputIsUnknown(s scene) {
	hold := s.claim(s.bob)
	s.ana.Stop()
	s.refused(ErrUnknown)(s.bob.invoke(s.ctx, s.bob.remotes[s.full], Input{Lease: hold.Lease, Keys: []byte("x")}))
}

func TestRefusal05AnObserverCannotInvokeOrManage(t *testing.T) {
	s := newWorld(t, link.PathRelay).share(t, recorder)
	// Without a grant, the answer is that for a terminal which does not exist.
	s.refused(sensorium.ErrNotFound)(nil, s.cy.Check(s.ctx, s.full))
	s.refused(sensorium.ErrNotFound)(nil, s.cy.Check(s.ctx, "ana/none"))
	s.grant("cy", false)
	for _, in := range []Input{{Keys: []byte("no")}, {Rows: 2, Cols: 2}, {Signal: "KILL"}} {
		s.refused(sensorium.ErrNoControl)(s.cy.Type(s.ctx, s.full, in))
	}
	hold := s.claim(s.bob)
	req := s.request(s.cy, hold, 1, "no")
	s.refused(sensorium.ErrNoControl)(s.deliver(s.cy, req))
	req.Caller = record.Ref(s.bob.o.Person) // a name in a field proves nothing
	s.refused(sensorium.ErrNotFound)(s.deliver(s.cy, req))
	for _, name := range []string{s.name, s.full} {
		s.refused(sensorium.ErrUnknown)(s.cy.terminals.Grant(s.ctx, name, sensorium.NewGrant{Member: "cy", Control: true}))
		s.refused(sensorium.ErrUnknown)(s.cy.terminals.Stop(name))
	}
	sight, err := s.cy.terminals.Read(s.ctx, sensorium.Look{Terminal: s.full, As: s.cy.o.Person})
	if err != nil || sight.Screen.Rows != 24 || sight.Screen.Cols != 80 {
		t.Fatalf("the screen is %d×%d, %v", sight.Screen.Rows, sight.Screen.Cols, err)
	}
	s.got("")
}

func TestRefusal16NoRemoteActuationWithoutALease(t *testing.T) {
	s := newWorld(t, link.PathDirect).share(t, recorder)
	s.refused(ErrRequired)(s.deliver(s.bob, s.request(s.bob, Hold{Lease: leasePrefix + "made-up:1", Epoch: 1}, 1, "no")))
	shared := s.request(s.bob, Hold{}, 0, "no")
	shared.Coordination = "shared"
	s.refused(ErrRequired)(s.deliver(s.bob, shared))
	s.grant("cy", true)
	s.refused(ErrRequired)(s.deliver(s.cy, s.request(s.cy, s.claim(s.bob), 1, "another's lease")))

	s.must(s.ana.agents.Add(s.ctx, agent.Profile{Name: "helper", Runtime: inquirium.Config{Runtime: "external"}}))
	s.must(s.ana.mail.Admin.Add(s.ctx, s.team.ID, "helper"))
	s.refused(sensorium.ErrAgentControl)(s.ana.terminals.Grant(s.ctx, s.name, sensorium.NewGrant{Member: "ana/helper", Control: true}))
	s.got("")
}
