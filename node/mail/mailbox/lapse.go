package mailbox

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// A lapse is a node's removal that was set aside with a tail. What was written
// once it was out must not reach it, although the host still has it in the room.
type lapse struct {
	Node  attestation.NodeID `json:"node"`
	Seq   uint64             `json:"seq"`
	Until time.Time          `json:"until"` // later messages count their Seen in another ledger
}

// lapses returns the nodes that someone took out in the records that before has past the fork.
func (s *base) lapses(tx *store.Tx, before, atFork roomState, fork uint64) (all []lapse, _ error) {
	for _, node := range atFork.nodes() {
		if before.reopened().reads(node) {
			continue
		}
		seq, _, err := departures.Get(tx, nodeKey(before.ID, node)) // store format 1 had it only on the host
		if err != nil {
			return nil, err
		}
		r, _, err := ledgers.At(tx, before.ID, store.Cursor(seq))
		if err != nil {
			return nil, err
		}
		if r.Event == nil || r.Event.Reason == "" && r.Event.By != node {
			all = append(all, lapse{node, max(seq, fork+1), s.o.Now().Add(attestation.Skew)})
		}
	}
	return all, nil
}

// unwanted returns the nodes in the room that a message's sender knew to be out.
func (rs roomState) unwanted(m message) (nodes []attestation.NodeID) {
	for _, l := range rs.Lapses {
		if m.Seen >= l.Seq && m.Sent.Before(l.Until) && rs.reads(l.Node) {
			nodes = append(nodes, l.Node)
		}
	}
	return nodes
}

// excludeFirst puts the removal of those nodes ahead of a message, and reports whether there
// was any. It does so only while their removals are still to be sent, and this node may order them.
func (bl *backlog) excludeFirst(rs roomState, self attestation.NodeID, m message) bool {
	had := len(bl.First)
	for _, node := range rs.unwanted(m) {
		lapsed := func(o order) bool { return o.Lapsed && o.Member.node() == node }
		if node != self && rs.managedBy(self) && slices.ContainsFunc(bl.Orders, lapsed) {
			bl.Orders = slices.DeleteFunc(bl.Orders, lapsed)
			bl.First = append(bl.First, order{Room: rs.ID, Op: opExclude, Member: addressOf(node, ""), Lapsed: true})
		}
	}
	return len(bl.First) > had
}

// checkReaders refuses a message that would reach such a node.
func (s *base) checkReaders(tx *store.Tx, rs roomState, bl *backlog, m message) error {
	for _, node := range rs.unwanted(m) {
		if node != s.self && !slices.Contains(bl.Excluded, node) {
			return ErrNotManager.Because("it was written after %s was taken out, who is in the room under its new host", s.namer(tx).node(node))
		}
	}
	return nil
}

// exclude takes out every member of a node, also those that it has added since.
func (s *roomHost) exclude(tx *store.Tx, rs *roomState, by, node attestation.NodeID) (err error) {
	for _, held := range rs.Members {
		if err == nil && held.Address.node() == node {
			err = s.removeMember(tx, rs, by, held, "")
		}
	}
	return err
}
