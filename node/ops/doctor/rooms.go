package doctor

import (
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/link"
	"moot/node/federation"
	"moot/node/mail/mailbox"
)

var (
	errHostAway = cause(refusal.Mail, "host-away", "")
	errHostLost = cause(refusal.Mail, "host-lost", "")
)

const adviseSplit = "compare `moot room log %s` on both nodes, and go on in a new room; `moot room delete %[1]s` then clears this"

// awaits reports whether something is queued for a member that does not answer, or is recovering.
func (f carrierFacts) awaits(node attestation.NodeID) bool {
	return slices.ContainsFunc(f.outbox.Peers, func(b link.Backlog) bool { return b.Node == node }) &&
		slices.ContainsFunc(f.peers, func(p peer) bool { return p.node == node && p.err != nil && (link.Unanswered(p.err) || p.recovers()) })
}

func (p peer) recovers() bool { return p.err != nil && errors.Is(p.err, federation.ErrRecovering) }

func checkRooms(f carrierFacts) (all []Finding) {
	for _, r := range f.rooms {
		name := r.HostName + "/" + r.Name
		switch {
		case len(r.Split) > 0 && r.Hosted:
			all = append(all, found(Fail, mailbox.ErrDiverged.Because(
				"the room %s has split: this node went on from a backup or an old copy of its home, without entries held by %s", name, some(r.Split)).
				Then(adviseSplit, name)))
		case len(r.Split) > 0:
			all = append(all, found(Fail, mailbox.ErrDiverged.Because(
				"the room %s has split: its host went on from a backup or an old copy of its home, without entries that this node has", name).
				Then(adviseSplit, name)))
		case r.Unposted > 0 && slices.ContainsFunc(f.peers, func(p peer) bool { return p.node == r.Host && p.recovers() }):
			all = append(all, found(Fail, errHostAway.Because("the host of the room %s is recovering from a backup or an old copy of its home, and messages wait for it (%d in all)", name, r.Unposted).
				Then("have %s run `moot recover`; they are then sent by themselves", r.HostName)))
		case r.Unposted > 0:
			all = append(all, found(Fail, errHostAway.Because("the host of the room %s cannot be reached, and messages wait for it (%d in all)", name, r.Unposted).
				Then("have %s run `moot up` and `moot doctor`; they are then sent by themselves. If that node is gone for good, %s", r.HostName, f.adopt(name, r.Standby))))
		}
	}
	for _, r := range f.former {
		name := r.Host + "/" + r.Name
		switch {
		case r.Adoptable && r.MovingTo != "":
			all = append(all, found(Note, errHostLost.Because("the room %s has lost its host, and %s has adopted it", name, r.MovingTo).
				Then("to follow, approve that in `moot inbox`")))
		case r.Adoptable:
			all = append(all, found(Note, errHostLost.Because("the room %s has lost its host", name).
				Then("to go on with it, %s; to drop it, `moot room delete %s`", f.adopt(name, r.Standby), name)))
		}
	}
	return all
}

// adopt prefers the standby, whom the others follow unasked.
func (f carrierFacts) adopt(room, standby string) string {
	if slices.ContainsFunc(f.peers, func(p peer) bool { return p.name == standby }) {
		return "have its standby, " + standby + ", run `moot room adopt " + room + "`"
	}
	return "run `moot room adopt " + room + "`"
}
