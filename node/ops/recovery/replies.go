package recovery

import (
	"cmp"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Replies are what each other member has given back so far. The list loses those
// whose revocation has come back, and gains those who joined since the backup.
type replies struct {
	keeper   bool // this node is one
	secluded bool // no other machine could reach it
	peers    []peer
}

type peer struct {
	name   string
	node   attestation.NodeID
	keeper bool
	former bool // keeper
	again  bool // its rooms are wanted once more
	heard
}

// unlistened returns those whose directory is still wanted. A member needs only
// the keepers', which hold every ban, and those of former ones, which may be all
// that got its last offers. A keeper needs everybody's, since it cannot
// tell who was told of its last ban.
func (r replies) unlistened() []peer {
	return slices.DeleteFunc(slices.Clone(r.peers), func(p peer) bool { return p.Directory || !r.keeper && !p.keeper && !p.former })
}

// unrecalled returns those whose rooms are still wanted. Any member may be the
// only one that knows of a room made since the backup.
func (r replies) unrecalled() []peer {
	return slices.DeleteFunc(slices.Clone(r.peers), func(p peer) bool { return p.Rooms && !p.again })
}

// outdated returns those whose rooms were heard of before this node knew what to take back of them.
func (r replies) outdated() []peer {
	return slices.DeleteFunc(slices.Clone(r.peers), func(p peer) bool { return !p.again })
}

// withBccs returns those that have answered, but have yet to give the Bccs that they sent here.
func (r replies) withBccs() []peer {
	return slices.DeleteFunc(slices.Clone(r.peers), func(p peer) bool { return !p.Rooms && !p.Directory || p.Bccs })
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
// A keeper does not take one ordinary member's word that nobody was revoked. That member
// may be the one, and hide both its ban and those who joined since and know.
func (r replies) verdict() Obstacle {
	switch {
	case len(r.unlistened())+len(r.unrecalled()) > 0:
		return Away
	case !r.keeper, len(r.peers) >= 2, len(r.peers) == 1 && r.peers[0].keeper, len(r.peers) == 0 && r.secluded:
		return ""
	}
	return NoWitness
}

func (s *Service) replies(tx *store.Tx) (r replies, err error) {
	f := s.o.Federation
	members, err := f.Directory.Members(tx)
	if err != nil {
		return r, err
	}
	keepers, err := f.Directory.Keepers(tx)
	if err != nil {
		return r, err
	}
	for _, m := range slices.DeleteFunc(members, func(m seeddir.Member) bool { return m.Node == f.Link.Self() }) {
		h, _, errHeard := answers.Get(tx, m.Node)
		again, err := s.o.Mailbox.Outdated(tx, m.Node)
		if err := cmp.Or(errHeard, err); err != nil {
			return r, err
		}
		r.peers = append(r.peers, peer{m.Name, m.Node, keepers.HasNode(m.Node), slices.Contains(keepers.Former, m.Owner), again, h})
	}
	r.keeper = keepers.HasNode(f.Link.Self())
	r.secluded, err = f.Secluded(tx)
	return r, err
}

// Status is a recovery that has not ended.
type Status struct {
	Backup   time.Time `json:"backup" doc:"When the backup was taken. For a copied home, when its node last started or stopped."`
	Obstacle Obstacle  `json:"obstacle" enum:"peers-away,too-few-witnesses"`
	Heard    []string  `json:"heard" doc:"The members that have answered."`
	Waiting  []Awaited `json:"waiting"`
	Checking bool      `json:"checking,omitzero" doc:"The home is a copy, and the node asks for a few seconds whether it is out of date."`
	Found    *Finding  `json:"found,omitzero" doc:"Present if the home was not restored, but found to be out of date."`
}

// Awaited is a member that has yet to answer.
type Awaited struct {
	Name  string           `json:"name"`
	Error *refusal.Refusal `json:"error,omitzero" doc:"Why the last try failed."`
}

func (s *Service) awaited(name string, node attestation.NodeID) Awaited {
	awaited := Awaited{Name: name}
	if cause, failed := s.failures.Load(node); failed {
		awaited.Error = refusal.From(refusal.Link, cause.(error))
	}
	return awaited
}

// Status returns nil unless the node is recovering.
func (s *Service) Status(tx *store.Tx) (*Status, error) {
	if s.o.Federation.Unsure() {
		return s.checking(tx)
	}
	if !s.o.Federation.Recovering() {
		return nil, nil
	}
	p, _, err := underway.Get(tx, only)
	if err != nil {
		return nil, err
	}
	r, err := s.replies(tx)
	status, waiting := &Status{Backup: p.Taken, Obstacle: NoWitness, Found: p.Found}, r.unlistened()
	if len(waiting) == 0 {
		waiting = r.unrecalled()
	}
	for _, p := range waiting {
		status.Obstacle, status.Waiting = Away, append(status.Waiting, s.awaited(p.name, p.node))
	}
	for _, p := range r.peers {
		if (p.Directory || p.Rooms) && !slices.Contains(waiting, p) {
			status.Heard = append(status.Heard, p.name)
		}
	}
	return status, err
}
