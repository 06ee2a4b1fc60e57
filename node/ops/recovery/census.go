package recovery

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// A census is the other members, as far as they are known by now. It loses those
// whose revocation has come back, and gains those who joined since the backup.
type census struct {
	root     bool // this node is
	secluded bool // no other machine could reach it
	peers    []peer
}

type peer struct {
	name string
	node attestation.NodeID
	root bool
	heard
}

// unlistened returns those whose directory is still wanted. A member needs only
// the root's, which holds every ban; the root needs everybody's, since it cannot
// tell who was told of its last one.
func (c census) unlistened() []peer {
	return slices.DeleteFunc(slices.Clone(c.peers), func(p peer) bool { return p.Directory || !c.root && !p.root })
}

// unrecalled returns those whose rooms are still wanted. Any member may be the
// only one that knows of a room made since the backup.
func (c census) unrecalled() []peer {
	return slices.DeleteFunc(slices.Clone(c.peers), func(p peer) bool { return p.Rooms })
}

// An Obstacle is why a recovery cannot end by itself.
type Obstacle string

// The obstacles.
const (
	Away      Obstacle = "peers-away"
	NoWitness Obstacle = "too-few-witnesses"
)

// verdict returns what keeps the node from resuming, or nothing.
//
// A root does not take one member's word that nobody was revoked. That member
// may be the one, and hide both its ban and those who joined since and know.
func (c census) verdict() Obstacle {
	switch {
	case len(c.unlistened())+len(c.unrecalled()) > 0:
		return Away
	case !c.root, len(c.peers) >= 2, len(c.peers) == 0 && c.secluded:
		return ""
	}
	return NoWitness
}

func (s *Service) census(tx *store.Tx) (c census, err error) {
	f := s.o.Federation
	members, err := f.Directory.Members(tx)
	if err != nil {
		return c, err
	}
	for _, m := range slices.DeleteFunc(members, func(m seeddir.Member) bool { return m.Node == f.Link.Self() }) {
		h, _, err := answers.Get(tx, m.Node)
		if err != nil {
			return c, err
		}
		c.peers = append(c.peers, peer{m.Name, m.Node, m.Owner == f.ID(), h})
	}
	c.root = f.IsRoot()
	c.secluded, err = f.Secluded(tx)
	return c, err
}

// Status is a recovery that has not ended.
type Status struct {
	Backup   time.Time `json:"backup" doc:"When the backup was taken."`
	Obstacle Obstacle  `json:"obstacle" enum:"peers-away,too-few-witnesses"`
	Heard    []string  `json:"heard" doc:"The members that have answered."`
	Waiting  []Awaited `json:"waiting"`
}

// Awaited is a member that has yet to answer.
type Awaited struct {
	Name  string           `json:"name"`
	Error *refusal.Refusal `json:"error,omitzero" doc:"Why the last try failed."`
}

// Status returns nil unless the node is recovering.
func (s *Service) Status(tx *store.Tx) (*Status, error) {
	if !s.o.Federation.Recovering() {
		return nil, nil
	}
	p, _, err := underway.Get(tx, only)
	if err != nil {
		return nil, err
	}
	c, err := s.census(tx)
	status, waiting := &Status{Backup: p.Taken, Obstacle: NoWitness}, c.unlistened()
	if len(waiting) == 0 {
		waiting = c.unrecalled()
	}
	for _, p := range waiting {
		awaited := Awaited{Name: p.name}
		if cause, failed := s.failures.Load(p.node); failed {
			awaited.Error = refusal.From(refusal.Link, cause.(error))
		}
		status.Obstacle, status.Waiting = Away, append(status.Waiting, awaited)
	}
	for _, p := range c.peers {
		if (p.Directory || p.Rooms) && !slices.Contains(waiting, p) {
			status.Heard = append(status.Heard, p.name)
		}
	}
	return status, err
}
