package mailbox

import (
	"fmt"
	"slices"

	"moot/attestation"
)

// A dispute is the verified facts about a claim. Judging it reads nothing else.
type dispute struct {
	branch
	rs         roomState
	last       uint64
	self, node attestation.NodeID // node claims to be the host
	term       string             // its term

	yielded   bool                        // this node's host follows it
	declined  bool                        // it will not follow this node
	backed    bool                        // a third owner in the room has pledged to it, and not to this node
	forgotten bool                        // this node has, perhaps in the time that its backup lacks
	followed  bool                        // someone has pledged to this node
	pledged   bool                        // the claimant has
	gone      map[attestation.NodeID]bool // the hosts before it that are no members any more
}

// A verdict is what a node does about a claim.
type verdict int

const (
	askOwner verdict = iota
	follow
	press  // the claimant is the one to give way
	refuse // as if the owner had declined
	ignore
)

func (d dispute) judge() verdict {
	switch {
	case d.forgotten && len(d.mine) == 0 && len(d.theirs) > 0:
		return follow
	case d.rs.writtenBy(d.self):
		return d.asHost()
	}
	return d.asMember()
}

// asHost settles two writers. By itself only one of them gives way: the one that the rule, or a decline, picks.
func (d dispute) asHost() verdict {
	displaced := len(d.theirs) == 0 // it is the host whose room this node took
	prevails := displaced || len(d.mine) > 0 && d.mine[0].beats(d.theirs[0])
	declinedHere := slices.Contains(d.rs.Declined, d.term)
	switch {
	case declinedHere && d.declined:
		return ignore
	case prevails && !displaced && !declinedHere && !d.at.reads(d.node) && !d.rs.reads(d.node):
		return askOwner // it came in after this copy ends, so it cannot read this one to give way
	case declinedHere, prevails && !d.declined:
		return press
	case displaced && (len(d.mine) == 0 || d.mine[0].Handed || d.pledged): // it gave the room up
		return ignore
	case displaced && d.at.reads(d.node) && !d.rs.reads(d.node): // it has been taken out since
		return ignore
	case displaced:
		return followIf(len(d.mine) == 1 && !d.followed)
	case prevails:
		return followIf(d.backed && !d.followed)
	case len(d.mine) > 0:
		// Or a member could take the room from its living host, long after, with a claim from before its time.
		return followIf(d.backed || !d.followed)
	case d.wasRemoved():
		return refuse
	}
	return followIf(d.backed || d.rightful())
}

// asMember comes after the node's own host has turned out to be gone, or to have given way.
func (d dispute) asMember() verdict {
	switch out := !d.rs.reads(d.self); {
	case out && d.adds:
		return follow
	case out && d.end.reads(d.self): // it left in records that the claimant lacks
		return refuse
	case out, d.node == d.rs.Host && len(d.theirs) == 0:
		return ignore
	case d.node == d.rs.Host:
		return followIf(d.fork == d.last)
	case len(d.theirs) == 0: // back to a host that it had
		return followIf(d.yielded)
	case d.wasRemoved():
		return ignore
	}
	return followIf(d.rightful() && (len(d.mine) == 0 || d.yielded))
}

func followIf(certain bool) verdict {
	if certain {
		return follow
	}
	return askOwner
}

// wasRemoved reports whether the adopter starts before the record that took it out.
func (d dispute) wasRemoved() bool {
	t := d.theirs[0]
	return len(d.mine) == 0 && d.last > d.fork && !t.Handed && !d.rs.reads(t.Host) && !d.backed
}

// rightful reports whether each host named the next. The word of one that is gone may be a
// thief's, so it counts only if this node had it already, or another owner follows.
func (d dispute) rightful() bool {
	for i, t := range d.theirs {
		standby, had := t.Standby, false
		if i == 0 {
			own, upTo := d.rs.Standby, d.last
			if len(d.mine) > 0 {
				own, upTo = d.mine[0].Standby, d.mine[0].Seq-1
			}
			if had = own == t.Host; upTo >= t.Seq-1 {
				standby = own
			}
			if t.Handed && upTo > d.fork && t.Before != d.self { // that was not its last record
				return false
			}
		}
		if !t.Handed && t.Host != standby || d.gone[t.Before] && !had && !d.backed {
			return false
		}
	}
	return true
}

// question words what the owner is asked.
func (d dispute) question(names namer) string {
	who, room := names.node(d.node), d.rs.Name
	var words string
	switch hosting := d.rs.writtenBy(d.self); {
	case hosting && len(d.mine) == 0:
		words = fmt.Sprintf("%[1]s adopted your room %[2]s while this node was out of reach: approve to leave it with %[1]s, or deny to have it back", who, room)
	case hosting:
		words = fmt.Sprintf("%[1]s hosts the room %[2]s too: approve to leave it to %[1]s, or deny to go on hosting it", who, room)
	case d.yielded:
		words = fmt.Sprintf("%[1]s now hosts the room %[2]s, and %[3]s has given way: approve to follow it to %[1]s, or deny to stay out", who, room, names.node(d.rs.Host))
	default:
		words = fmt.Sprintf("%[1]s now hosts the room %[2]s in place of %[3]s: approve to follow it to %[1]s, or deny to stay out", who, room, names.node(d.rs.Host))
	}
	if d.last > d.fork {
		words += fmt.Sprintf("; your copy has %s that %s's lacks, whose messages would be sent again", entries(d.last-d.fork), who)
	}
	return words
}
