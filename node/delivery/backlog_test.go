package delivery_test

import (
	"syscall"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// BenchmarkBacklog compares a message's CPU time on a fresh node and on one where
// 10,000 others have piled up. One that passes is sent to an agent that takes it at once; one
// that joins is added to the pile. Run it with -benchtime 1x.
func BenchmarkBacklog(b *testing.B) {
	// A mean is over enough messages to hold its share of the store's compactions. Joins
	// are few, since they soon make a pile on the fresh node too.
	const waiting, passes, joins, goal = 10_000, 3000, 500, 1.5
	// The nodes take turns, so that the machine's own drift falls on both.
	const turn = 100
	external := inquirium.Config{Runtime: "external"}
	seat := func(n *nodetest.Node, name agent.Name, runtime inquirium.Config) {
		nodetest.Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: runtime}})
		nodetest.Must(n, api.AddToRoom.At("ops"), api.MemberName{Name: string(name)})
	}
	// Each returns the room where mail piles up, and its addressee.
	for name, pile := range map[string]func(*testing.B, *nodetest.Node) (room, to string){
		"busy-agent": func(_ *testing.B, ana *nodetest.Node) (string, string) {
			seat(ana, "slow", inquirium.Config{Runtime: "command", Command: "exec sleep 3600"})
			return "ops", "slow"
		},
		"external-agent": func(_ *testing.B, ana *nodetest.Node) (string, string) {
			seat(ana, "slow", external)
			return "ops", "slow"
		},
		"absent-host": func(b *testing.B, ana *nodetest.Node) (string, string) {
			bob := nodetest.New(b, "bob", "").Start()
			ana.Admit(bob)
			nodetest.Must(bob, api.CreateRoom, mailbox.NewRoom{Name: "far"})
			nodetest.Must(bob, api.AddToRoom.At("far"), api.MemberName{Name: "ana"})
			testkit.Eventually(b, "ana to be in the room", func() bool {
				r, _ := nodetest.Try(ana, api.GetRoom.At("far"), api.None{})
				return len(r.Members) == 2
			})
			bob.Stop()
			return "far", "bob"
		},
	} {
		b.Run(name, func(b *testing.B) {
			start := func() (pass, join func()) {
				ana := nodetest.New(b, "ana", "").Start()
				nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "ops"})
				seat(ana, "quick", external)
				room, to := pile(b, ana)
				say := func(room, to string) {
					nodetest.Must(ana, api.Say.At(room), mailbox.Letter{Text: "Section two still needs its figures.", To: []string{to}})
				}
				return func() {
					say("ops", "quick")
					if got := nodetest.Must(ana, api.WaitForMail, api.MailWait{As: "quick"}).Mail; len(got) != 1 {
						b.Fatalf("the agent took %d messages", len(got))
					}
				}, func() { say(room, to) }
			}
			compare := func(what string, times int, fresh, behind func()) {
				var none, many time.Duration
				for range times / turn {
					none, many = none+cpuTime(b, turn, fresh), many+cpuTime(b, turn, behind)
				}
				ratio := float64(many) / float64(none)
				b.ReportMetric(none.Seconds()*1000/float64(times), what+"-ms-none")
				if b.ReportMetric(ratio, what+"-ratio"); ratio > goal {
					b.Errorf("to %s costs %.2f times as much with %d waiting", what, ratio, waiting)
				}
			}
			passFresh, joinFresh := start()
			passBehind, joinBehind := start()
			cpuTime(b, waiting, joinBehind)
			compare("pass", passes, passFresh, passBehind)
			compare("join", joins, joinFresh, joinBehind)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// cpuTime returns how long this process computes for so many steps, in the kernel too.
func cpuTime(b *testing.B, times int, step func()) time.Duration {
	used := func() time.Duration {
		var u syscall.Rusage
		testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
		return time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	start := used()
	for range times {
		step()
	}
	return used() - start
}
