package mailbox

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

// Add puts a person or an agent in a room. Another node's agent is only
// invited. A bare name is one of this node's agents, or a person.
func (s *Service) Add(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	c, _, err := s.ready(ctx, id)
	if err := cmp.Or(err, s.checkUnkept(id)); err != nil {
		return Room{}, err
	}
	who, err := s.candidate(ctx, c, strings.TrimPrefix(member, "@"))
	if err != nil {
		return Room{}, err
	}
	o := order{Op: opAdd, Member: who}
	if err := c.permits(s.self, o); err != nil {
		return Room{}, err
	}
	if !who.isAgent() {
		return s.command(ctx, c, o)
	}
	if who.node() != s.self {
		asking, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if _, err := link.Call(asking, s.o.Link, who.node(), agentRoute, agentQuery{who}); refusal.Final(err) {
			return Room{}, ErrUnknownName.Because("%.80s is not an agent that can join a room", member).Then("ask its owner for the name that `moot agent list` shows")
		}
		return s.command(ctx, c, o)
	}
	if o.Profile, err = store.Write(s.o.DB, func(tx *store.Tx) (profile, error) { return s.allow(tx, id, who) }); err != nil {
		return Room{}, err
	}
	r, err := s.command(ctx, c, o)
	if refusal.Final(err) && !c.has(who) {
		err = errors.Join(err, s.o.DB.Update(func(tx *store.Tx) error { return consents.Delete(tx, seatKey(id, who)) }))
	}
	return r, err
}

// allow records the owner's consent for an agent, which settles any invitation.
func (s *Service) allow(tx *store.Tx, id attestation.RoomID, who address) (profile, error) {
	p, err := s.profileOf(tx, who.agent())
	if err != nil {
		return p, err
	}
	key := seatKey(id, who)
	last, err := head(tx, id)
	return p, errors.Join(err, s.o.Inbox.Withdraw(tx, KindAgent, key), invitations.Delete(tx, key), consents.Put(tx, key, consent{id, who, last, p}))
}

func (s *Service) candidate(ctx context.Context, c charter, typed string) (address, error) {
	if owner, name, full := strings.Cut(typed, "/"); full {
		member, err := s.o.Directory.Find(ctx, owner)
		who := addressOf(member.Node, name)
		if err == nil && (name == "" || !addressPattern.MatchString(string(who))) {
			err = ErrUnknownName.Because("%.80q cannot be an agent's name", name).Then("name it as OWNER/AGENT")
		}
		return who, err
	}
	_, noAgent := store.Read(s.o.DB, func(tx *store.Tx) (profile, error) { return s.profileOf(tx, typed) })
	if noAgent != nil {
		member, err := s.o.Directory.Find(ctx, typed)
		if refusal.Final(err) {
			err = ErrUnknownName.Because("%.80q is neither a member of the federation nor an agent of yours that can join a room", typed).
				Then("see `moot member list` and `moot agent list`; name another's agent as OWNER/AGENT")
		}
		return addressOf(member.Node, ""), err
	}
	// A person has no other name than this, so only one who is in already gives way.
	person, err := store.Read(s.o.DB, func(tx *store.Tx) (seeddir.Member, error) { return s.o.Directory.Named(tx, typed) })
	if err == nil && !c.has(addressOf(person.Node, "")) {
		return "", ErrAmbiguousName.Because("%s is both a person and an agent of yours", typed).
			Then("add the agent as OWNER/%s; to add the person, give the agent another name", typed)
	}
	return addressOf(s.self, typed), nil
}

// Remove takes a member out, or withdraws its invitation. This node's own
// agents get no more mail at once, even while the host is away.
func (s *Service) Remove(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	c, r, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	l, err := r.find(member)
	if err != nil {
		return Room{}, err
	}
	after, err := s.command(ctx, c, order{Op: opRemove, Member: l.Address})
	if err == nil || l.Address.node() != s.self {
		return after, err
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.withdraw(tx, c, l.Address) }); err != nil {
		return Room{}, err
	}
	return s.show(id)
}
