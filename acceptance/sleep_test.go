package acceptance_test

import (
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/round"
)

// These nodes run in the test's process, since a real one's clock cannot be set.
func TestFortyDaysOfSleepNeedNoNewTicket(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "root", "member", "other")
	root, member := nodes[0], nodes[1]
	for _, n := range nodes[:2] {
		n.Lend(api.NewOffer{Agent: "expert"}, "cat >/dev/null; echo Awake.")
	}
	var slept time.Duration
	for _, pair := range [][2]*nodetest.Node{{member, root}, {root, member}} {
		sleeper, waker := pair[0], pair[1]
		sleeper.Stop()
		slept += 40 * 24 * time.Hour
		for _, n := range nodes {
			n.SetClock(slept)
		}
		sleeper.Start()
		for _, n := range nodes {
			nodetest.Await(n, api.GetStatus, n.Name+"'s new passport", func(s api.Status) bool { return s.PassportExpires.After(time.Now().Add(slept)) })
		}
		requireRound(t, sleeper, waker)
		requireRound(t, waker, sleeper)
	}
}

func requireRound(t *testing.T, requester, provider *nodetest.Node) {
	t.Helper()
	testkit.Eventually(t, requester.Name+" to see the offers and reach "+provider.Name, func() bool {
		_, err := nodetest.Try(requester, api.Ping.At(provider.Name), none)
		return err == nil && len(nodetest.Must(requester, api.ListOffers, api.TopicQuery{}).Offers) == 2
	})
	id := string(nodetest.Must(requester, api.CreateQuery, round.Request{
		Key: time.Now().String(), Question: "Who is awake?", With: []string{provider.Name + "/expert"},
		Drive: true, Yes: true, BidWindowMS: testkit.Patience.Milliseconds(),
	}).Query)
	v := nodetest.Await(requester, api.GetRound.At(id), "the round's end", func(v round.View) bool { return v.State.Final() })
	if v.State != corpus.StateSatisfied {
		t.Fatalf("%s asked %s: %+v", requester.Name, provider.Name, v)
	}
	report, err := bundle.Verify(nodetest.Must(requester, api.GetBundle.At(id), none), bundle.Options{})
	testkit.Must(t, err)
	if len(report.Turns) == 0 || report.Turns[0].Speaker != provider.Name+"/expert" {
		t.Errorf("%s asked %s: %+v", requester.Name, provider.Name, report)
	}
}
