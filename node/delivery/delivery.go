// Package delivery hands mailbox items to this node's agents, and turns what
// they answer into replies and receipts.
//
//	pending ─ claim ─▶ claimed ─ agent.Do ─▶ judge ─▶ reply and receipt, in one transaction
//	   └─ Collect, by an external agent ─▶ delivered
//
// Each agent has a lane in each room, which takes one item at a time, oldest
// first. The claim is on disk before the agent sees the item, and it has no
// lease. So an item that is claimed while its lane is idle was cut short by a
// restart: it fails as uncertain, and only a retry hands it over again.
package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/mail/mailbox"
	"moot/node/team"
	"moot/node/tools/toolbox"
)

// Options are what a Service needs.
type Options struct {
	DB      *store.DB
	Agents  *agent.Service
	Mailbox *mailbox.Parts
	Teams   *team.Service
	Tools   *toolbox.Box
	Permit  agent.Permit
	Log     *slog.Logger
}

// A Service delivers a node's mail while Run runs.
type Service struct {
	o    Options
	busy sync.Map // the lanes that have a turn
}

// A lane is one agent in one room, and so one session.
type lane struct {
	agent agent.Name
	room  attestation.RoomID
}

func laneOf(item mailbox.Item) lane { return lane{agent.Name(item.Agent), item.Room} }

// vacated is announced when a lane has finished a turn.
const vacated wake.Topic = "delivery-lane"

// New returns the service.
func New(o Options) *Service { return &Service{o: o} }

// Run starts a turn whenever an idle lane has mail, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var turns sync.WaitGroup
	defer turns.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		due, err := s.due(tx)
		for l, id := range due {
			if _, busy := s.busy.LoadOrStore(l, nil); !busy {
				turns.Go(func() {
					retry := wake.Retry{
						What: "deliver mail to " + string(l.agent), Hub: s.o.DB.Hub, First: time.Second, Limit: time.Minute,
						GiveUp: func(err error, _ time.Duration) bool { return !refusal.Unexpected(err) },
					}
					s.vacate(l, retry.Run(ctx, func() error { return s.deliver(ctx, id) }))
				})
			}
		}
		return false, err
	}, mailbox.LaneTopic, agent.ListTopic, vacated)
}

// due returns each lane's next item, unless its agent will come for it. One that
// is claimed comes first: if the lane is idle, it was cut short.
func (s *Service) due(tx *store.Tx) (map[lane]mailbox.ItemID, error) {
	lanes, err := s.o.Mailbox.Mailboxes.Lanes(tx)
	due := map[lane]mailbox.ItemID{}
	for _, front := range lanes {
		if l := (lane{agent.Name(front.Agent), front.Room}); len(front.Claimed) > 0 {
			due[l] = front.Claimed[0]
		} else if s.o.Tools.Collects(tx, l.agent) != nil {
			due[l] = front.Next
		}
	}
	return due, err
}

func (s *Service) vacate(l lane, err error) {
	s.busy.Delete(l)
	if err != nil {
		// The lane waits for the next change, or a refusal would spin it.
		s.o.Log.Error("cannot deliver mail", "agent", l.agent, "room", l.room, "err", err)
		return
	}
	s.o.DB.Hub.Announce(vacated)
}
