package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// splitOff takes out a node whose copy has another history, so that nobody
// writes to it in vain.
func (s *roomHost) splitOff(tx *store.Tx, id attestation.RoomID, node attestation.NodeID) error {
	rs, found, err := roomStates.Get(tx, id)
	if !found || rs.splitFrom(node) {
		return err
	}
	rs.Split = append(rs.Split, node)
	if err := roomStates.Put(tx, id, rs); err != nil {
		return err
	}
	return errors.Join(s.removeNode(tx, &rs, node, "its copy has entries that the host lost"),
		s.ledger.mailboxes.informFailure(tx, rs, "", fmt.Sprintf(
			"The room %s has split: %s has entries that this node lost, and gets none of those since. Compare `moot room log` on both nodes, and create a new room.",
			rs.Name, s.namer(tx).node(node))))
}

// splitOff ends this node's part in a room whose host has another history.
func (s *Follower) splitOff(tx *store.Tx, id attestation.RoomID) error {
	rs, err := load(tx, id)
	if err != nil || rs.Closed || rs.splitFrom(rs.Host) {
		return err
	}
	rs.Split = append(rs.Split, rs.Host)
	for _, held := range rs.Members {
		err = errors.Join(err, s.mailboxes.stopMail(tx, id, held.Address, latest))
	}
	return errors.Join(err, roomStates.Put(tx, id, rs), s.o.Rooms.Forget(tx, rs.channel()), s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf(
		"The room %s has split: its host %s lost entries that this node has, and went on. Compare `moot room log` on both nodes, and create a new room.",
		rs.Name, s.namer(tx).node(rs.Host))))
}

func (s *Follower) isSplit(id attestation.RoomID) bool {
	rs, _, err := roomStates.Read(s.o.DB, id)
	return err == nil && rs.splitFrom(rs.Host)
}

// Health is what may be amiss with a room.
type Health struct {
	Name     string
	Host     attestation.NodeID
	HostName string
	Hosted   bool     // by this node
	Split    []string // the members whose copies have another history than this node's
	Unposted int      // messages from this node that are not in the ledger yet
	Standby  string
	// Candidate could be the standby. It is set of a room that this node hosts with other owners' nodes in it, and that has none.
	Candidate string
	Asked     bool // Candidate has been, and has yet to approve
}

// Health reports on the rooms that are not closed. It counts unposted messages only where
// the host is away, since that reads all that this node has sent.
func (s *Rooms) Health(tx *store.Tx, away func(attestation.NodeID) bool) ([]Health, error) {
	all, err := roomStates.List(tx, "")
	var report []Health
	names, counted := s.namer(tx), map[attestation.RoomID]int{}
	for _, rs := range all {
		if rs.Closed {
			continue
		}
		h := Health{Name: string(rs.Name), Host: rs.Host, HostName: names.node(rs.Host), Hosted: rs.Host == s.self}
		others := slices.DeleteFunc(rs.nodes(), func(node attestation.NodeID) bool { return node == s.self })
		if asked := rs.Asked[dutyStandby].Node; rs.Standby != "" {
			h.Standby = names.node(rs.Standby)
		} else if h.Hosted && len(others) > 0 {
			h.Candidate, h.Asked = names.node(cmp.Or(asked, others[0])), asked != ""
		}
		for _, node := range rs.Split {
			h.Split = append(h.Split, names.node(node))
		}
		if away(rs.Host) {
			counted[rs.ID] = len(report)
		}
		report = append(report, h)
	}
	if err != nil || len(counted) == 0 {
		return report, err
	}
	err = dispatches.Scan(tx, store.Range[MessageID]{}, func(id MessageID, d dispatch) (bool, error) {
		at, wanted := counted[d.Room]
		if !wanted || d.Private {
			return true, nil
		}
		_, in, errPosted := posted.Get(tx, id)
		_, back, errBack := returns.Get(tx, string(id)+" ")
		if !in && !back {
			report[at].Unposted++
		}
		return true, errors.Join(errPosted, errBack)
	})
	return report, err
}
