package agent

import (
	"slices"
	"strings"
	"sync"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// ErrCannotAsk keeps others' words from a turn that could act on them unasked.
var ErrCannotAsk = refusal.New(refusal.Agent, refusal.Denied, "tools-cannot-ask",
	"that holds words which are not your owner's, and this turn has tools that it uses without asking",
	"go on without it, or end the turn: mail that waits starts another, without those tools")

// An Influence is the origin of a conversation that is under way. It grows with what the agent reads.
type Influence struct {
	mu     sync.Mutex
	origin Origin
	// ownerOnly is set while the agent has tools that no gate stands before.
	ownerOnly bool
	// keep stores the origin with whatever remembers the words.
	keep func(*store.Tx, Origin) error
}

// Origin says whose words the agent has read so far.
func (in *Influence) Origin() Origin {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.origin
}

// Add notes words that the agent is about to read. It may read them only once tx has committed.
func (in *Influence) Add(tx *store.Tx, read ...Origin) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	grown := in.origin.With(read...)
	if in.ownerOnly && !grown.OwnerAlone() {
		return ErrCannotAsk
	}
	if in.origin = grown; in.keep == nil {
		return nil
	}
	return in.keep(tx, grown)
}

// outside holds what each agent has been told in a conversation that moot does not
// run: a session of its owner's, an independent agent's one memory, or what a
// command keeps of a standing room under {session}.
var outside = store.NewTable[outsideKey, Origin]("agent-outside")

// An outsideKey is "PARTICIPANT", or for a command's room "PARTICIPANT/ROOM".
type outsideKey string

func outsideOf(who attestation.ParticipantID, room attestation.RoomID) outsideKey {
	return outsideKey(strings.TrimSuffix(string(who)+"/"+string(room), "/"))
}

func dropOutside(tx *store.Tx, who attestation.ParticipantID) error {
	return outside.Scan(tx, store.Range[outsideKey]{Prefix: outsideOf(who, "")}, func(key outsideKey, _ Origin) (bool, error) {
		return true, outside.Delete(tx, key)
	})
}

// Outside returns the influence on the owner's session. moot cannot see it end, so
// it lasts until the owner rebinds the agent.
func (s *Service) Outside(tx *store.Tx, name Name) (*Influence, error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return nil, err
	}
	key := outsideOf(agent.Participant, "")
	told, _, err := outside.Get(tx, key)
	return &Influence{origin: told, keep: key.keep}, err
}

func (key outsideKey) keep(tx *store.Tx, read Origin) error {
	told, found, err := outside.Get(tx, key)
	if !found {
		return err
	}
	return outside.Put(tx, key, told.With(read))
}

// recall gives a turn its influence: the job's origin, and what its conversation
// was told before. A harness that would use a tool without asking gets that tool
// only for the owner alone, since it would never come to the gate.
func (r *run) recall(tx *store.Tx) (err error) {
	p := r.profile()
	told, err := r.s.modelsOrigin(tx, p)
	if err != nil {
		return err
	}
	r.heard = &Influence{keep: func(tx *store.Tx, read Origin) error {
		return r.session.amend(tx, func(session *Session) { session.Origin = session.Origin.With(read) })
	}}
	driver := r.s.driver(p.Runtime)
	var unasked []string
	if driver.Unasked != nil {
		unasked = driver.Unasked(p.Runtime)
	}
	switch {
	case p.Independent():
		key := outsideOf(r.worker, "")
		told, _, err = outside.Get(tx, key)
		r.heard.keep = key.keep
	case r.unkept: // its session begins and ends with it
	case slices.Contains(driver.Takes, inquirium.SetSession) && r.terms.talk.part == mailConsumer:
		// Any command may remember, since a script can read MOOT_SESSION. In a
		// round it cannot act here, and what it says there is never the owner's alone.
		key := outsideOf(r.worker, r.terms.talk.room)
		var found bool
		if told, found, err = outside.Get(tx, key); err == nil && !found {
			told, err = FromOwner(), outside.Put(tx, key, FromOwner())
		}
		r.heard.keep = key.keep
	case driver.Sessions:
		var session openSession
		session, err = r.terms.talk.session(tx)
		told = session.Origin
		if err == nil && len(unasked) > 0 && len(told.Peers) == 0 && !r.Origin.With(told).OwnerAlone() {
			// Without its tools the harness works in another folder, where it could not resume.
			told, err = FromOwner(), sessions.Delete(tx, session.key)
		}
	}
	r.heard.origin = r.Origin.With(told)
	r.heard.ownerOnly = len(unasked) > 0 && r.heard.origin.OwnerAlone()
	if err != nil || len(unasked) == 0 || r.heard.ownerOnly {
		return err
	}
	r.withheld = unasked
	event := r.event(EventPermission)
	event.Instructions, event.Ruling = "", &Ruling{By: "default", Cause: "cannot-ask"}
	return r.s.trace(tx, p.Name, event)
}

// armed returns the profile that a turn's runtime is opened with.
func (r *run) armed() Profile {
	p := r.profile()
	allow := slices.DeleteFunc(slices.Clone(p.Runtime.Tools.Allow), func(tool string) bool { return slices.Contains(r.withheld, tool) })
	if p.Runtime.Tools.Allow = allow; len(allow) == 0 && len(r.withheld) > 0 || r.bridged {
		p.Runtime = withoutTools(p.Runtime)
	}
	return p
}
