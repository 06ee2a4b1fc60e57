package sensorium

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/link"
	"moot/node/permit/approval"
	"moot/seeddir"
)

// FeedsTopic is announced when another node says that Feeds would now answer differently.
const FeedsTopic wake.Topic = "feed"

// A notice says "ask again", and one that is lost leaves only a list out of date.
const noticeRoute link.Route[notice, struct{}] = "terminal-notice"

type notice struct {
	Granted []string `json:"granted,omitzero" maxItems:"64" maxLength:"64"` // the terminals that are new to the list
}

func (s *Service) serveNotice(_ context.Context, from attestation.NodeID, n notice) (struct{}, error) {
	s.o.DB.Hub.Announce(FeedsTopic)
	if len(n.Granted) == 0 {
		return struct{}{}, nil
	}
	return struct{}{}, s.o.DB.Update(func(tx *store.Tx) error {
		near, err := s.neighbours(tx)
		i := slices.IndexFunc(near, func(m seeddir.Member) bool { return m.Node == from })
		if i < 0 || slices.ContainsFunc(n.Granted, func(name string) bool { return !namePattern.MatchString(name) }) {
			return err
		}
		return s.o.Inbox.Tell(tx, approval.Notice{
			Kind: approval.Granted, Place: approval.Terminals, Terminal: near[i].Name + "/" + n.Granted[0],
			Summary: near[i].Name + " lets you see the terminal " + text.Line(strings.Join(n.Granted, ", "), 200),
		})
	})
}

// A listed is what a node's owner would find of a terminal in Feeds.
type listed struct{ name, state string }

// giveNotice tells each node whose owner's list of terminals has changed, until ctx ends.
func (s *Service) giveNotice(ctx context.Context) {
	var told map[attestation.NodeID][]listed
	wake.Retry{Hub: s.o.DB.Hub, Topics: []wake.Topic{ListTopic}}.Keep(ctx, func() error {
		lists := s.lists()
		concerned := maps.Clone(lists)
		maps.Copy(concerned, told)
		var telling errgroup.Group
		telling.SetLimit(maxAsked)
		for node := range concerned {
			if !slices.Equal(told[node], lists[node]) {
				var n notice
				for _, now := range lists[node] {
					if !slices.Contains(n.Granted, now.name) && !slices.ContainsFunc(told[node], func(was listed) bool { return was.name == now.name }) {
						n.Granted = append(n.Granted, now.name)
					}
				}
				telling.Go(func() error {
					limited, cancel := context.WithTimeout(ctx, listTimeout)
					defer cancel()
					_, err := link.Call(limited, s.o.Link, node, noticeRoute, n)
					return err
				})
			}
		}
		_ = telling.Wait() // a node that is away asks when it is back
		told = lists
		return nil
	})
}

// lists sums up what each other node's owner would find in Feeds.
func (s *Service) lists() map[attestation.NodeID][]listed {
	lists := map[attestation.NodeID][]listed{}
	for _, t := range s.all() {
		t.mu.Lock()
		for to, g := range t.grants {
			if isAgent := strings.Contains(g.member, "/"); !isAgent && to.node != s.self {
				lists[to.node] = append(lists[to.node], listed{t.name, fmt.Sprint(t.descriptor.Interface, t.paused, t.exit() != nil)})
			}
		}
		t.mu.Unlock()
	}
	for _, list := range lists {
		slices.SortFunc(list, func(a, b listed) int { return strings.Compare(a.name, b.name) })
	}
	return lists
}
