package mailbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/room"
)

// maxTerms bounds a room's state.
const maxTerms = 1024

// A term is one host's time. The first host's has no record, and is the zero term.
type term struct {
	Seq     uint64             `json:"seq"`  // of the record that began it
	Seal    string             `json:"seal"` // of that record, which tells it from its rivals
	Host    attestation.NodeID `json:"host"`
	Before  attestation.NodeID `json:"before"`           // the host until then
	Standby attestation.NodeID `json:"standby,omitzero"` // the standby until then
	Handed  bool               `json:"handed,omitzero"`  // the host before named it in its last record
	Channel attestation.RoomID `json:"channel,omitzero"` // none until the host has taken the room up
}

// beats is the fixed rule between two successors of one host: the one that it handed the room
// to, else its standby, else the later start, else the lower key.
func (t term) beats(rival term) bool {
	standby := t.Standby
	if rival.Seq > t.Seq { // the host's latest word
		standby = rival.Standby
	}
	right := func(t term) int {
		switch {
		case t.Handed:
			return 2
		case t.Host == standby:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(right(t), right(rival)), cmp.Compare(t.Seq, rival.Seq), cmp.Compare(rival.Host, t.Host), cmp.Compare(rival.Seal, t.Seal)) > 0
}

// term returns the latest in this node's copy.
func (rs roomState) term() term {
	if len(rs.Line) == 0 {
		return term{}
	}
	return rs.Line[len(rs.Line)-1]
}

// termsAfter returns those that begin past a record.
func (rs roomState) termsAfter(seq uint64) []term {
	return slices.DeleteFunc(slices.Clone(rs.Line), func(t term) bool { return t.Seq <= seq })
}

func (rs roomState) first() attestation.NodeID { return cmp.Or(rs.First, rs.Host) }

// sealer returns the host at the end of this node's copy. That is Host, unless the node is
// still fetching its way to Host's term.
func (rs roomState) sealer() attestation.NodeID { return cmp.Or(rs.term().Host, rs.first()) }

// hosts returns every node that has hosted the room.
func (rs roomState) hosts() []attestation.NodeID {
	nodes := []attestation.NodeID{rs.first(), rs.Host}
	for _, t := range rs.Line {
		nodes = append(nodes, t.Host)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// vacant reports whether the room was handed to a node that has yet to take it up.
func (rs roomState) vacant() bool { return len(rs.Line) > 0 && rs.term().Channel == "" }

// channel returns the room's id on the relay. It has none while it has no writer that this node follows.
func (rs roomState) channel() attestation.RoomID {
	switch {
	case rs.Closed || rs.Cutting || rs.Accepted > 0:
		return ""
	case len(rs.Line) == 0:
		return rs.ID
	}
	return rs.term().Channel
}

// writtenBy reports whether a node is the room's one writer.
func (rs roomState) writtenBy(node attestation.NodeID) bool {
	return rs.Host == node && rs.channel() != ""
}

// channels finds the room of a successor's channel.
var channels = store.NewTable[attestation.RoomID, attestation.RoomID]("mail-channel")

// channelStem is how the id of a host's channel begins. It depends on the room and the host, so
// that no successor can name another room's channel as its own.
func channelStem(id attestation.RoomID, host attestation.NodeID, owner attestation.ParticipantID) string {
	sum := sha256.Sum256([]byte(string(id) + " " + string(host)))
	return fmt.Sprintf("room:%s:%x.", attestation.Bare(owner), sum[:16])
}

// RoomOf returns the standing room of a channel on the relay. Any other id it returns as it is.
func RoomOf(tx *store.Tx, channel attestation.RoomID) (attestation.RoomID, error) {
	id, _, err := channels.Get(tx, channel)
	return cmp.Or(id, channel), err
}

// ChannelOf returns a standing room's channel on the relay, which is another under each
// host. Without one, and of any other id, it returns the id.
func ChannelOf(tx *store.Tx, id attestation.RoomID) (attestation.RoomID, error) {
	rs, _, err := roomStates.Get(tx, id)
	return cmp.Or(rs.channel(), id), err
}

// fold returns the state that follows an event's record.
func (rs roomState) fold(seq uint64, r record) (roomState, error) {
	e, heir := *r.Event, r.Event.Member.node()
	rs.First = rs.first()
	rs, err := rs.after(e)
	switch {
	case err != nil:
	case e.Kind == EventHanded:
		rs, err = rs.begin(term{Seq: seq, Seal: r.Seal, Host: heir, Handed: true})
	case e.Kind != EventSucceeded:
	case !strings.HasPrefix(string(e.Channel), channelStem(rs.ID, e.By, e.Channel.Authority())):
		err = ErrRecord.Because("the successor's channel is not this room's")
	case rs.takesUp(e):
		rs.Line = slices.Clone(rs.Line)
		rs.Line[len(rs.Line)-1].Channel = e.Channel
	default:
		rs, err = rs.begin(term{Seq: seq, Seal: r.Seal, Host: e.By, Channel: e.Channel})
	}
	if seq >= rs.Accepted {
		rs.Host, rs.Accepted = rs.sealer(), 0
	}
	return rs, err
}

// takesUp reports whether a successor is the one that the room was handed to.
func (rs roomState) takesUp(e event) bool { return rs.vacant() && e.By == rs.sealer() }

func (rs roomState) begin(t term) (roomState, error) {
	if !rs.reads(t.Host) || len(rs.Line) >= maxTerms {
		return rs, ErrRecord.Because("the successor is not in the room, or the room has had %d hosts", maxTerms)
	}
	t.Before, t.Standby = rs.sealer(), rs.Standby
	if !t.Handed || rs.Standby == t.Host {
		rs.Standby = ""
	}
	rs.Line, rs.Asked = append(slices.Clone(rs.Line), t), nil
	return rs, nil
}

// needsConsent reports whether a record would give the room to a host that this node has not accepted.
func (rs roomState) needsConsent(seq uint64, r record) bool {
	switch {
	case r.Event == nil || seq <= rs.Accepted:
		return false
	case r.Event.Kind == EventHanded:
		return rs.Closed // a revoked host's key may be a thief's
	}
	return r.Event.Kind == EventSucceeded && !rs.takesUp(*r.Event)
}

// keep stores a room's state, and does what follows if its host or its channel is another than before.
func (s *base) keep(tx *store.Tx, before roomState, rs *roomState) error {
	if rs.Host != before.Host {
		revoked, err := s.o.Directory.Revoked(tx, rs.Host)
		rs.Closed, rs.Orphaned, rs.Split = revoked, revoked, nil
		if err := errors.Join(err, s.holdBack(tx, *rs)); err != nil {
			return err
		}
	}
	var err error
	if was, is := before.channel(), rs.channel(); was != is {
		if was != "" {
			err = errors.Join(s.o.Rooms.Forget(tx, was), channels.Delete(tx, was))
		}
		if is != "" && is != rs.ID {
			err = errors.Join(err, channels.Put(tx, is, rs.ID))
		}
		tx.Announce(LaneTopic)
	}
	return errors.Join(err, roomStates.Put(tx, rs.ID, *rs))
}

// A lineage tells a node that has no copy of a room how to check one.
type lineage struct {
	First attestation.NodeID `json:"first,omitzero"` // the first host
	Start uint64             `json:"start,omitzero"` // of the latest term
	Term  string             `json:"term,omitzero" maxLength:"86"`
}

func (rs roomState) lineage() lineage { return lineage{rs.first(), rs.term().Seq, rs.term().Seal} }

// newCopy returns the state of a room before its first record, on a node that takes host's word for now.
func (l lineage) newCopy(id attestation.RoomID, name roomName, host attestation.NodeID) roomState {
	return roomState{ID: id, Name: name, Host: host, First: cmp.Or(l.First, host), Accepted: l.Start, Trusted: l.Start}
}

// checkLineage refuses a first host whose owner's key is not the one in the room's id. Of one that is no
// member any more there is only the word of the present host, whose seals must then follow from its.
func (s *base) checkLineage(tx *store.Tx, host attestation.NodeID, id attestation.RoomID, l lineage) error {
	first := cmp.Or(l.First, host)
	member, errFirst := s.o.Directory.Member(tx, first)
	_, errOwner := s.o.Directory.Owner(tx, id.Authority())
	switch {
	case errFirst != nil && first == host:
		return errFirst
	case errFirst == nil && member.Owner != id.Authority(), errFirst != nil && errOwner == nil, first != host && l.Start == 0:
		return room.ErrNotAuthority
	}
	return nil
}
