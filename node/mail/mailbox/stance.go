package mailbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// answerWithin is how long a node may take before it counts as away.
const answerWithin = 4 * time.Second

var (
	stanceRoute = link.Route[stanceRequest, stance]("mail/stance")
	// pledges holds, on a successor, the latest of each node that follows it.
	pledges = store.NewTable[string, signedPledge]("mail-pledge")
)

// A pledge is a node's signed word that it follows a successor.
type pledge struct {
	Room      attestation.RoomID    `json:"room"`
	Term      string                `json:"term" maxLength:"86"`
	Node      attestation.NodeID    `json:"node"`
	Newcomer  bool                  `json:"newcomer,omitzero"` // it knew no earlier host, so it chose nothing
	Signature attestation.Signature `json:"signature,omitzero"`
}

type signedPledge = attestation.Signed[pledge]

// Signing implements attestation.Record.
func (p pledge) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-follow.v1", Signer: string(p.Node)}
}

func nodeKey(id attestation.RoomID, node attestation.NodeID) string {
	return memberKey(id, addressOf(node, ""))
}

// pledgesFor returns those for the room's latest term.
func pledgesFor(tx *store.Tx, rs roomState) ([]signedPledge, error) {
	all, err := pledges.List(tx, string(rs.ID)+" ")
	return slices.DeleteFunc(all, func(p signedPledge) bool { return p.Value.Term != rs.term().Seal }), err
}

func pledgedBy(all []signedPledge, node attestation.NodeID) bool {
	return slices.ContainsFunc(all, func(p signedPledge) bool { return p.Value.Node == node })
}

// notePledge keeps what a follower sends with each request for a page.
func (s *roomHost) notePledge(from attestation.NodeID, p signedPledge) error {
	id, key := p.Value.Room, nodeKey(p.Value.Room, from)
	held, _, err := pledges.Read(s.o.DB, key)
	if err != nil || p.Value.Node != from || held.Value.Term == p.Value.Term {
		return err
	}
	if err := p.Verify(); err != nil {
		return err
	}
	return s.o.DB.Update(func(tx *store.Tx) error {
		rs, _, errRoom := roomStates.Get(tx, id)
		earlier, err := pledgesFor(tx, rs)
		if err := errors.Join(errRoom, err); err != nil || !rs.writtenBy(s.self) || !rs.reads(from) || rs.term().Seal != p.Value.Term {
			return err
		}
		if t := rs.term(); len(earlier) == 0 && !t.Handed && t.Before != from { // it may be waiting for just this
			err = s.prompt(tx, rs, t.Before)
		}
		tx.Announce(TroubleTopic)
		return errors.Join(err, pledges.Put(tx, key, p))
	})
}

type stanceRequest struct {
	Room  attestation.RoomID `json:"room"`
	Term  string             `json:"term,omitzero" maxLength:"86"` // the asker's
	Probe bool               `json:"probe,omitzero"`               // try the host too
}

// A stance is where a node stands in a room now. Only what is signed in it proves anything.
type stance struct {
	Host     attestation.NodeID `json:"host"`
	Hosting  bool               `json:"hosting,omitzero"` // the node itself writes
	Head     uint64             `json:"head"`
	Line     lineage            `json:"line"`
	Deleted  bool               `json:"deleted,omitzero"`  // by Host
	Declined bool               `json:"declined,omitzero"` // its owner will not follow the asker
	Reaches  bool               `json:"reaches,omitzero"`  // Host answers it, and goes on
	Pledges  []signedPledge     `json:"pledges,omitzero" maxItems:"256"`
}

func (s *base) serveStance(ctx context.Context, from attestation.NodeID, req stanceRequest) (st stance, err error) {
	var rs roomState
	err = s.o.DB.View(func(tx *store.Tx) (err error) {
		if rs, st.Head, err = readable(tx, req.Room, from); err != nil {
			return err
		}
		st.Host, st.Hosting, st.Line = rs.Host, rs.writtenBy(s.self), rs.lineage()
		if st.Deleted, st.Declined = rs.Deleted, slices.Contains(rs.Declined, req.Term); st.Hosting {
			st.Pledges, err = pledgesFor(tx, rs)
			st.Pledges = st.Pledges[:min(len(st.Pledges), MaxMembers)]
		}
		return err
	})
	if err == nil && req.Probe && !st.Hosting {
		ctx, cancel := context.WithTimeout(ctx, answerWithin/2)
		defer cancel()
		_, st.Reaches = s.probe(ctx, rs)
	}
	return st, err
}

func (s *base) stanceOf(ctx context.Context, node attestation.NodeID, rs roomState, probe bool) (stance, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return link.Call(ctx, s.o.Link, node, stanceRoute, stanceRequest{rs.ID, rs.term().Seal, probe})
}

// goesOn reports whether a host's answer shows that it is there and has not given the room up.
// One that turns everybody away, as while it recovers, is there.
func goesOn(st stance, err error) bool {
	return st.Hosting || err != nil && !link.Unanswered(err) && !errors.Is(err, ErrUnknownRoom) && !errors.Is(err, ErrDeleted) && !errors.Is(err, ErrMoved)
}

// probe asks a room's host, unless that is no member any more.
func (s *base) probe(ctx context.Context, rs roomState) (_ stance, living bool) {
	if gone, _ := s.readGone(rs.Host); gone { // in doubt, it is asked
		return stance{}, false
	}
	st, err := s.stanceOf(ctx, rs.Host, rs, false)
	return st, goesOn(st, err)
}

func (s *base) readGone(node attestation.NodeID) (bool, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (bool, error) { return s.isGone(tx, node) })
}

// moveLane is apart from the room's, which may be waiting for a host that has moved.
func moveLane(id attestation.RoomID) string { return "mail-move/" + string(id) }

func sendAboutMove[T any](tx *store.Tx, s *base, to attestation.NodeID, id attestation.RoomID, fact link.Fact[T], value T) error {
	if gone, err := s.isGone(tx, to); gone || err != nil || to == s.self {
		return err
	}
	return link.Send(tx, s.o.Link, to, fact, value, link.Post{Key: attestation.Nonce(), Lane: moveLane(id)})
}

// prompt has nodes ask where this one stands. It says nothing itself, so it is never out of date.
func (s *base) prompt(tx *store.Tx, rs roomState, nodes ...attestation.NodeID) (err error) {
	for _, node := range nodes {
		err = errors.Join(err, sendAboutMove(tx, s, node, rs.ID, noticeFact, notice{Room: rs.ID, Name: rs.Name, Moved: true}))
	}
	return err
}
