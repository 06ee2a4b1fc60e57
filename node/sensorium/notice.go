package sensorium

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/wake"
	"moot/link"
)

// FeedsTopic is announced when another node says that Feeds would now answer differently.
const FeedsTopic wake.Topic = "feed"

// A notice says nothing but "ask again", so it needs no check, and one that is
// lost leaves only a list out of date.
const noticeRoute link.Route[struct{}, struct{}] = "terminal-notice"

func (s *Service) serveNotice(context.Context, attestation.NodeID, struct{}) (struct{}, error) {
	s.o.DB.Hub.Announce(FeedsTopic)
	return struct{}{}, nil
}

// giveNotice tells each node whose owner's list of terminals has changed, until ctx ends.
func (s *Service) giveNotice(ctx context.Context) {
	var told map[attestation.NodeID][]string
	wake.Retry{Hub: s.o.DB.Hub, Topics: []wake.Topic{ListTopic}}.Keep(ctx, func() error {
		lists := s.lists()
		concerned := maps.Clone(lists)
		maps.Copy(concerned, told)
		var telling errgroup.Group
		telling.SetLimit(maxAsked)
		for node := range concerned {
			if !slices.Equal(told[node], lists[node]) {
				telling.Go(func() error {
					limited, cancel := context.WithTimeout(ctx, listTimeout)
					defer cancel()
					_, err := link.Call(limited, s.o.Link, node, noticeRoute, struct{}{})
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
func (s *Service) lists() map[attestation.NodeID][]string {
	lists := map[attestation.NodeID][]string{}
	for _, t := range s.all() {
		t.mu.Lock()
		for to, g := range t.grants {
			if isAgent := strings.Contains(g.member, "/"); !isAgent && to.node != s.self {
				lists[to.node] = append(lists[to.node], fmt.Sprint(t.descriptor.Interface, t.paused, t.exit() != nil))
			}
		}
		t.mu.Unlock()
	}
	for _, list := range lists {
		slices.Sort(list)
	}
	return lists
}
