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
func (s *Admin) Add(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	rs, _, err := s.ready(ctx, id)
	if err := cmp.Or(err, s.checkNoTeam(id)); err != nil {
		return Room{}, err
	}
	who, err := s.candidate(ctx, rs, strings.TrimPrefix(member, "@"))
	if err != nil {
		return Room{}, err
	}
	o := order{Op: opAdd, Member: who}
	if err := rs.permits(s.self, o); err != nil {
		return Room{}, err
	}
	if !who.isAgent() {
		return s.command(ctx, rs, o)
	}
	if who.node() != s.self {
		asking, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if _, err := link.Call(asking, s.o.Link, who.node(), agentRoute, agentQuery{who}); refusal.Final(err) {
			return Room{}, ErrUnknownName.Because("%.80s is not an agent that can join a room", member).Then("ask its owner for the name that `moot agent list` shows")
		}
		return s.command(ctx, rs, o)
	}
	if o.Profile, err = store.Write(s.o.DB, func(tx *store.Tx) (profile, error) { return s.allow(tx, rs, who) }); err != nil {
		return Room{}, err
	}
	r, err := s.command(ctx, rs, o)
	if refusal.Final(err) && !rs.has(who) {
		err = errors.Join(err, s.o.DB.Update(func(tx *store.Tx) error { return consents.Delete(tx, memberKey(id, who)) }))
	}
	return r, err
}

// allow records the owner's consent for an agent, which settles any invitation. An
// earlier agent of its name is taken out first.
func (s *Admin) allow(tx *store.Tx, rs roomState, who address) (profile, error) {
	p, err := s.profileOf(tx, who.agent())
	if err == nil {
		err = s.memberships.reconcileAgents(tx, rs)
	}
	if err != nil {
		return p, err
	}
	key := memberKey(rs.ID, who)
	since, errHead := head(tx, rs.ID)
	given, again, err := consents.Get(tx, key)
	if again {
		since = given.Since
	}
	return p, errors.Join(err, errHead, s.inviter.forget(tx, key), consents.Put(tx, key, consent{rs.ID, who, since, p}))
}

func (s *Admin) candidate(ctx context.Context, rs roomState, typed string) (address, error) {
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
	if err == nil && !rs.has(addressOf(person.Node, "")) {
		return "", ErrAmbiguousName.Because("%s is both a person and an agent of yours", typed).
			Then("add the agent as OWNER/%s; to add the person, give the agent another name", typed)
	}
	return addressOf(s.self, typed), nil
}

// Remove takes a member out, or withdraws its invitation. This node's own
// agents get no more mail at once, even while the host is away.
func (s *Admin) Remove(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	rs, r, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	l, err := r.find(member)
	if err != nil {
		return Room{}, err
	}
	after, err := s.command(ctx, rs, order{Op: opRemove, Member: l.Address})
	if err == nil || l.Address.node() != s.self {
		return after, err
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.memberships.withdraw(tx, rs, l.Address) }); err != nil {
		return Room{}, err
	}
	return s.rooms.show(id)
}

// AddAgent puts one of this node's agents in a room that it hosts, unless it is there.
func (s *Admin) AddAgent(tx *store.Tx, id attestation.RoomID, agent string, responder bool) error {
	rs, err := s.host.hosted(tx, id)
	if err != nil {
		return err
	}
	who := addressOf(s.self, agent)
	if in, err := s.present(tx, rs, who, latest); in || err != nil {
		return err
	}
	p, err := s.allow(tx, rs, who)
	if err != nil {
		return err
	}
	if err := s.host.applyOrder(tx, s.self, order{Room: id, Op: opAdd, Member: who, Profile: p}); err != nil || !responder {
		return err
	}
	return s.host.applyOrder(tx, s.self, order{Room: id, Op: opConfigure, Member: who, Responder: true})
}
