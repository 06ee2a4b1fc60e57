package mailbox

import (
	"fmt"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/seeddir"
)

// labels keeps the names of nodes for after the directory has dropped them.
var labels = store.NewTable[attestation.NodeID, string]("mail-label")

// A namer turns keys into names, within one transaction.
type namer struct {
	directory *seeddir.Directory
	tx        *store.Tx
	nodes     map[attestation.NodeID]string
}

func (s *base) namer(tx *store.Tx) namer {
	return namer{s.o.Directory, tx, map[attestation.NodeID]string{}}
}

func (n namer) node(id attestation.NodeID) string {
	if _, ok := n.nodes[id]; !ok {
		n.nodes[id] = n.lookUp(id)
	}
	return n.nodes[id]
}

// lookUp believes only the directory. A label is some host's word, so it is
// never shown as the name of a present member.
func (n namer) lookUp(id attestation.NodeID) string {
	if member, err := n.directory.Member(n.tx, id); err == nil {
		return member.Name
	}
	label, found, _ := labels.Get(n.tx, id) // without it, the key will do
	if _, err := n.directory.Named(n.tx, label); found && err != nil {
		return label
	}
	return label + "~" + string(id[max(0, len(id)-8):])
}

func (n namer) isNode(name string) bool {
	_, err := n.directory.Named(n.tx, name)
	return err == nil
}

func (n namer) name(who address) string {
	switch {
	case who == "":
		return ""
	case who.isAgent():
		return n.node(who.node()) + "/" + who.agent()
	}
	return n.node(who.node())
}

func (n namer) names(list []address) []string {
	var names []string
	for _, who := range list {
		names = append(names, n.name(who))
	}
	return names
}

func (n namer) roster(rs roomState) roster {
	r := make(roster, len(rs.Members))
	for i, s := range rs.Members {
		r[i] = namedMember{s, n.name(s.Address)}
	}
	return r
}

func (n namer) entry(id attestation.RoomID, seq uint64, r record) Entry {
	if e := r.Event; e != nil {
		return Entry{
			Message: newID(string(id), fmt.Sprint(seq)), Seq: seq, From: n.node(e.By),
			Text: n.tell(*e), Event: e.Kind, ReplyTo: e.About, Sent: e.At, Origin: n.originOfEvent(id, *e),
		}
	}
	m := r.Message.Value
	return Entry{
		Message: m.id(), Seq: seq, From: n.name(m.From), Text: m.shown(), Retracted: m.retracted(), Private: m.Private, To: n.names(m.To), Cc: n.names(m.Cc),
		ReplyTo: m.ReplyTo, Hops: m.Chain.Hops, Attachments: m.Attachments, Sent: m.Sent, Origin: n.originOf(m),
	}
}

// tell puts an event in words.
func (n namer) tell(e event) string {
	by, who := n.node(e.By), n.name(e.Member)
	switch {
	case e.Kind == EventCreated:
		return by + " created the room"
	case e.Kind == EventInvited:
		return by + " invited " + who
	case e.Kind == EventAdded:
		return by + " added " + who
	case e.Kind == EventUpdated && e.Profile.Disabled:
		return who + " was updated, and is disabled"
	case e.Kind == EventUpdated:
		return who + " was updated, and is enabled"
	case e.Kind == EventRemoved && e.Reason != "":
		return who + " is out: " + text.Line(e.Reason, maxReason)
	case e.Kind == EventRemoved:
		return by + " removed " + who
	case e.Kind == EventRetracted:
		return by + " retracted a message"
	case e.Kind == EventAsked:
		return fmt.Sprintf("%s asked %s to be the room's %s", by, who, e.Duty)
	case e.Kind == EventDeclined:
		return fmt.Sprintf("%s will not be the room's %s: %s", who, e.Duty, text.Line(e.Reason, maxReason))
	case e.Kind == EventStandby && who == "":
		return by + " left the room without a standby"
	case e.Kind == EventStandby:
		return who + " is the room's standby"
	case e.Kind == EventHanded:
		return by + " handed the room over to " + who
	case e.Kind == EventSucceeded:
		return by + " hosts the room from here on"
	case e.Kind == EventYielded:
		return by + " had hosted the room too, and has given way; the messages that it held follow"
	case e.Kind == EventHopLimit:
		return fmt.Sprintf("The agents reached the hop limit of %d after a message from %s, so the last hand-off was dropped. Write to one of them to go on.", e.Terms.Hops, who)
	case e.Terms.Responder != "":
		return fmt.Sprintf("%s set a hop limit of %d, and %s as default responder", by, e.Terms.Hops, n.name(e.Terms.Responder))
	}
	return fmt.Sprintf("%s set a hop limit of %d, and no default responder", by, e.Terms.Hops)
}
