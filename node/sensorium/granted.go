package sensorium

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/mail/mailbox"
	"moot/node/sensorium/record"
	"moot/seeddir"
)

// Only a terminal's node knows its grants, so a list of them means asking around.
const (
	listTimeout = 3 * time.Second // for each node
	maxAsked    = 64              // at once
)

// Feeds is the terminals that a node's owner may look at.
type Feeds struct {
	Terminals  []Granted `json:"terminals" doc:"By name, with the node's own among them."`
	Unanswered []string  `json:"unanswered" doc:"Members who share a room with the owner, and did not answer."`
}

// A FeedState says what a look at a terminal would show.
type FeedState string

// The states.
const (
	Live   FeedState = "live"
	Paused FeedState = "paused"
	Ended  FeedState = "ended"
)

// Granted is a terminal that may be looked at.
type Granted struct {
	Terminal string    `json:"terminal" maxLength:"128" doc:"OWNER/NAME"`
	State    FeedState `json:"state" enum:"live,paused,ended"`
	Impact   Impact    `json:"impact" enum:"research,experimental,test,production,critical"`
	Summary  string    `json:"summary,omitzero" maxLength:"512"`
}

const listRoute link.Route[listRequest, listReply] = "terminal-list"

type listRequest struct {
	As attestation.ParticipantID `json:"as"`
}

// A listReply names its terminals without their owner, which is the asker's to add.
type listReply struct {
	Terminals []Granted `json:"terminals" maxItems:"64"`
}

// serveList tells of exactly the terminals that a look would be let into.
func (s *Service) serveList(_ context.Context, from attestation.NodeID, req listRequest) (reply listReply, _ error) {
	for _, t := range s.all() {
		if g, ok := t.grantedTo(from, req.As); ok {
			reply.Terminals = append(reply.Terminals, g)
		}
	}
	return reply, nil
}

func (t *terminal) grantedTo(from attestation.NodeID, who attestation.ParticipantID) (Granted, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, _, err := t.admit(from, lookRequest{As: who}); err != nil {
		return Granted{}, false
	}
	g := Granted{t.name, Live, Impact(t.descriptor.Context.Impact), t.descriptor.Context.Summary}
	if t.paused {
		g.State = Paused
	} else if t.exit() != nil {
		g.State = Ended
	}
	return g, true
}

// Feeds asks this node, and each that shares a standing room with its owner,
// which terminals the owner may see.
func (s *Service) Feeds(ctx context.Context) (Feeds, error) {
	members, err := store.Read(s.o.DB, s.neighbours)
	if err != nil {
		return Feeds{}, err
	}
	var (
		feeds  Feeds
		mu     sync.Mutex
		asking errgroup.Group
	)
	asking.SetLimit(maxAsked)
	for _, member := range members {
		asking.Go(func() error {
			limited, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			reply, err := link.Call(limited, s.o.Link, member.Node, listRoute, listRequest{s.owner})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				feeds.Unanswered = append(feeds.Unanswered, member.Name)
				return ctx.Err()
			}
			for _, g := range reply.Terminals {
				if namePattern.MatchString(g.Terminal) {
					g.Terminal, g.Summary = member.Name+"/"+g.Terminal, text.Line(g.Summary, record.MaxSummary)
					feeds.Terminals = append(feeds.Terminals, g)
				}
			}
			return nil
		})
	}
	err = asking.Wait()
	slices.Sort(feeds.Unanswered)
	slices.SortFunc(feeds.Terminals, func(a, b Granted) int { return strings.Compare(a.Terminal, b.Terminal) })
	feeds.Terminals = slices.CompactFunc(feeds.Terminals, func(a, b Granted) bool { return a.Terminal == b.Terminal })
	return feeds, err
}

// neighbours returns this node and those in a standing room with its owner.
func (s *Service) neighbours(tx *store.Tx) ([]seeddir.Member, error) {
	rooms, err := s.o.Standing.Rooms(tx)
	if err != nil {
		return nil, err
	}
	near := map[attestation.NodeID]bool{s.self: true}
	for _, r := range rooms {
		if slices.ContainsFunc(r.Roster, func(m mailbox.Member) bool { return m.Participant == s.owner }) {
			for _, m := range r.Roster {
				near[m.Node] = near[m.Node] || !m.Invited
			}
		}
	}
	members, err := s.o.Directory.Members(tx)
	return slices.DeleteFunc(members, func(m seeddir.Member) bool { return !near[m.Node] }), err
}
