package probe

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/link"
	"moot/node/federation"
	"moot/relay"
)

const (
	answerWait = 10 * time.Second
	maxAsking  = 64 // members and relays at a time
)

// A Survey is who and what answered this node just now.
type Survey struct {
	Peers  []Peer  `json:"peers"`
	Relays []Relay `json:"relays"`
	// An address does not tell which machine it leads to, so only nodes can be counted.
	Hosts          int  `json:"hosts" doc:"The distinct machines that this node and the peers that answered run on, by their own word."`
	FederationTest bool `json:"federation_test" doc:"False if that is one machine."`
}

// A Peer is a member's answer.
type Peer struct {
	Name  string             `json:"name"`
	Node  attestation.NodeID `json:"node"`
	Path  link.Path          `json:"path"`
	RTTMS float64            `json:"rtt_ms,omitzero"`
	Host  int                `json:"host,omitzero" doc:"Numbers the machines; 1 is this node's."`
	Error *refusal.Refusal   `json:"error,omitzero"`

	machine attestation.Digest
}

// A Relay is a relay's answer.
type Relay struct {
	URL    relay.URL        `json:"url"`
	Member string           `json:"member,omitzero" doc:"The member whose node hosts it, unless it is standalone."`
	RTTMS  float64          `json:"rtt_ms,omitzero"`
	Error  *refusal.Refusal `json:"error,omitzero"`
}

// ErrSilence is the verdict on a survey in which something did not answer.
var ErrSilence = refusal.New(refusal.Node, refusal.Unavailable, "not-all-answer",
	"a member or a relay did not answer", "start what is down, or drop it with `moot relay remove URL` or `moot member revoke NAME`")

// Verdict is nil if everything answered.
func (s Survey) Verdict() *refusal.Refusal {
	peers := len(slices.DeleteFunc(slices.Clone(s.Peers), func(p Peer) bool { return p.Error == nil }))
	relays := len(slices.DeleteFunc(slices.Clone(s.Relays), func(r Relay) bool { return r.Error == nil }))
	if peers+relays == 0 {
		return nil
	}
	return ErrSilence.Because("%d of %d peers and %d of %d relays did not answer", peers, len(s.Peers), relays, len(s.Relays))
}

// workingRelays goes by key, since a relay may have several addresses.
func (s Survey) workingRelays() int {
	keys := map[attestation.NodeID]bool{}
	for _, r := range s.Relays {
		if r.Error == nil {
			keys[r.URL.Node()] = true
		}
	}
	return len(keys)
}

// Survey asks every member and every relay for an answer.
func (s *Service) Survey(ctx context.Context) (Survey, error) {
	f := s.o.Federation
	f.Relays.Retry()
	f.Directory.Refresh(ctx)
	status, err := f.Status()
	if err != nil {
		return Survey{}, err
	}
	survey := Survey{Peers: make([]Peer, len(status.Peers)), Relays: make([]Relay, len(status.Relays))}
	question := machineQuestion{attestation.Nonce()}
	var asking errgroup.Group
	asking.SetLimit(maxAsking)
	inquire := func(do func(context.Context)) {
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, answerWait)
			defer cancel()
			do(ctx)
			return nil
		})
	}
	for i, r := range status.Relays {
		inquire(func(ctx context.Context) { survey.Relays[i] = s.askRelay(ctx, r) })
	}
	for i, p := range status.Peers {
		inquire(func(ctx context.Context) { survey.Peers[i] = s.askPeer(ctx, p, question) })
	}
	own, err := serveMachine(ctx, s.self, question)
	if err := errors.Join(asking.Wait(), ctx.Err(), err); err != nil {
		return Survey{}, err
	}
	survey.numberHosts(own.Machine)
	return survey, nil
}

func (s *Survey) numberHosts(own attestation.Digest) {
	numbers := map[attestation.Digest]int{own: 1}
	for i, p := range s.Peers {
		if p.Error == nil && numbers[p.machine] == 0 {
			numbers[p.machine] = len(numbers) + 1
		}
		s.Peers[i].Host = numbers[p.machine]
	}
	s.Hosts, s.FederationTest = len(numbers), len(numbers) > 1
}

func (s *Service) askPeer(ctx context.Context, p federation.Peer, question machineQuestion) Peer {
	l := s.o.Federation.Link
	var answer machineAnswer
	pong, err := l.Ping(ctx, p.Node)
	if err == nil {
		answer, err = link.Call(ctx, l, p.Node, machineRoute, question)
	}
	if err != nil {
		return Peer{Name: p.Name, Node: p.Node, Path: link.PathNone, Error: refusal.From(refusal.Link, err)}
	}
	return Peer{Name: p.Name, Node: p.Node, Path: pong.Path, RTTMS: milliseconds(pong.RTT), machine: answer.Machine}
}

// askRelay pings, because a connection stays open for a while to a relay that has gone silent.
func (s *Service) askRelay(ctx context.Context, r federation.RelayStatus) Relay {
	answer, pool := Relay{URL: r.URL, Member: r.Host}, s.o.Federation.Relays
	var conn *relay.Conn
	err := s.o.DB.Hub.Until(ctx, func() (bool, error) {
		if conn = pool.Conn(r.URL); conn != nil {
			return true, nil
		}
		for _, status := range pool.Status() {
			if status.URL == r.URL && status.Err != nil {
				return true, status.Err
			}
		}
		return false, nil
	}, relay.Topic)
	start := time.Now()
	if err == nil {
		err = conn.Probe(ctx)
	}
	switch {
	case err == nil:
		answer.RTTMS = milliseconds(time.Since(start))
	case ctx.Err() != nil:
		answer.Error = relay.ErrUnreachable.Because("the relay did not answer within %s", answerWait)
	default:
		answer.Error = refusal.From(refusal.Relay, err)
	}
	return answer
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
