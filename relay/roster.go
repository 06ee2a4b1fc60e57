package relay

import (
	"maps"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/throttle"
)

const (
	// maxPerTicket bounds the keys that one ticket brings in at a time.
	maxPerTicket = 16
	// maxAwaited bounds the absent peers that a session is told about when they come.
	maxAwaited = 1024
	// maxSelfBans bounds revocations signed by their subject, since anyone can
	// make a key and revoke it. The keepers' are not counted.
	maxSelfBans = 4096

	// Each admission costs signature checks, and starts a connection's rates afresh.
	admissionsPerSecond, admissionBurst = 1, 64
	// Each new key of a ticket also costs a keeper a route and QUIC handshakes.
	ticketAdmissionsPerSecond = 0.25
)

// A ban is a revoked key and the keeper that revoked it, and holds while that is one. A key that revoked
// itself has left, and only the passport that it gave up is shut out: a keeper
// may admit it again with another.
type ban struct {
	key      nodeKey
	by       attestation.ParticipantID
	passport attestation.Digest // of its id
}

// leave returns the ban that a key puts on its own passport.
func leave(key nodeKey, passport attestation.PassportID) ban {
	return ban{key: key, passport: attestation.DigestOf(passport)}
}

// The roster knows who is connected, who is banned, and who awaits whom.
type roster struct {
	capacity int
	byKey    *throttle.Buckets[nodeKey]
	byTicket *throttle.Buckets[attestation.Digest]

	mu          sync.RWMutex
	chain       attestation.Signed[attestation.Chain] // zero until the keepers first change
	keepers     *attestation.Keepers                  // replaced, never changed
	keeperNodes []nodeKey
	sessions    map[nodeKey]*session
	tickets     map[attestation.Digest]int
	waiters     map[nodeKey]map[*session]struct{}
	bans        map[ban]struct{}
	selfBans    int
	leaves      map[nodeKey]ban // the one that would end each session
}

func newRoster(federation attestation.ParticipantID, capacity int) *roster {
	return &roster{
		capacity: capacity, keepers: new(attestation.Founded(federation)),
		byKey:    throttle.New[nodeKey](admissionsPerSecond, admissionBurst),
		byTicket: throttle.New[attestation.Digest](ticketAdmissionsPerSecond, maxPerTicket),
		sessions: map[nodeKey]*session{}, tickets: map[attestation.Digest]int{},
		waiters: map[nodeKey]map[*session]struct{}{}, bans: map[ban]struct{}{},
		leaves: map[nodeKey]ban{},
	}
}

func (r *roster) serves() *attestation.Keepers {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keepers
}

func (r *roster) count() (sessions, bans int) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.sessions), len(r.bans)
}

// admit judges a session's first or next credential, and returns the session
// that it replaces, if any.
func (r *roster) admit(s *session, shown attestation.Credential, now time.Time) (replaced *session, err error) {
	keepers := r.serves()
	admission, err := shown.Admit(*keepers, s.key.node(), now)
	if err != nil {
		return nil, err
	}
	root, err := keyOf(admission.Root)
	if err != nil {
		return nil, err
	}
	var ticket attestation.Digest
	if admission.Standing == attestation.Applicant {
		ticket = shown.Pass.Value.Secret
	} else if admission.Orphan {
		ticket = attestation.DigestOf(admission.Issuer) // a stolen key makes any number of these
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	current, first := r.sessions[s.key], s.standing.Load() == nil
	own := leave(s.key, shown.Passport.Value.ID)
	_, left := r.bans[own]
	switch {
	case r.isBanned(s.key), left && admission.Standing != attestation.Applicant:
		return nil, attestation.ErrRevoked
	case r.keepers.Federation != keepers.Federation, !first && current != s:
		return nil, ErrDisconnected // dropped while its signature was being checked
	case r.keepers.HasOwner(admission.Issuer) == admission.Orphan:
		return nil, ErrDisconnected // or its issuer was removed meanwhile
	case current == nil && len(r.sessions) >= r.capacity:
		return nil, ErrFull.Because("the relay has its limit of %d connections", r.capacity)
	case r.tickets[ticket] >= maxPerTicket && !admission.Orphan && (current == nil || current.ticket != ticket):
		return nil, ErrFull.Because("%d nodes are connected with this ticket already", maxPerTicket)
	}
	if first {
		if err := r.pace(s.key, ticket); err != nil {
			return nil, err
		}
		if admission.Orphan {
			r.makeRoom(ticket)
		}
		if replaced = r.sessions[s.key]; replaced != nil {
			r.forget(replaced)
		}
		r.sessions[s.key] = s
		if !r.chain.IsZero() {
			s.send(kindChain, r.chain.Raw())
		}
		s.send(kindWelcome) // under the lock, so that no packet overtakes it
	}
	r.setTicket(s, ticket)
	r.leaves[s.key] = own
	reached := r.keeperNodes
	if admission.Standing == attestation.Applicant || r.chain.IsZero() {
		reached = []nodeKey{root}
	}
	s.standing.Store(&standing{admission.Standing, admission.Issuer, reached, admission.Until})
	for waiter := range r.waiters[s.key] {
		r.introduce(waiter, s, now)
	}
	for key := range s.awaited {
		r.introduce(s, r.sessions[key], now)
	}
	return replaced, nil
}

// pace charges a new connection to its ticket, or without one to its key.
func (r *roster) pace(key nodeKey, ticket attestation.Digest) error {
	if ticket != "" {
		if wait := r.byTicket.Take(ticket, 1, time.Now()); wait > 0 {
			return ErrTooOften.Because("this ticket has connected too often").Then("try again in a few seconds").After(wait)
		}
	} else if wait := r.byKey.Take(key, 1, time.Now()); wait > 0 {
		return ErrTooOften.Because("this node has connected too often").Then("%s", ErrReplaced.Next).After(wait)
	}
	return nil
}

// route returns the session that from may send to under that key. If there is
// none it tells from so, and will tell it again when there is.
func (r *roster) route(from *session, key nodeKey, now time.Time) *session {
	r.mu.RLock()
	to := r.sessions[key]
	r.mu.RUnlock()
	if from.reaches(to, now) {
		return to
	}

	// Under one lock with admit, "absent" cannot arrive after its "present".
	r.mu.Lock()
	defer r.mu.Unlock()
	if to = r.sessions[key]; from.reaches(to, now) {
		return to
	}
	if r.sessions[from.key] == from {
		r.await(from, key)
	}
	from.offer(from.key, kindAbsent, key, nil)
	return nil
}

// ban records b, and returns whether it is new and the session that it ends.
func (r *roster) ban(b ban) (added bool, banned *session, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.bans[b]; known {
		return false, nil, nil
	}
	if b.by == "" {
		if r.selfBans >= maxSelfBans {
			return false, nil, ErrFull.Because("the relay holds its limit of revocations that no keeper signed")
		}
		r.selfBans++
	}
	r.bans[b] = struct{}{}
	if banned = r.sessions[b.key]; banned == nil || !r.isBanned(b.key) && r.leaves[b.key] != b {
		return true, nil, nil
	}
	r.forget(banned)
	return true, banned, nil
}

func (r *roster) banned(key nodeKey) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.isBanned(key)
}

// reset empties the roster for another federation and returns who was on it.
func (r *roster) reset(federation attestation.ParticipantID) []*session {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chain = attestation.Signed[attestation.Chain]{}
	r.setKeepers(attestation.Founded(federation))
	sessions := slices.Collect(maps.Values(r.sessions))
	for _, s := range sessions {
		r.forget(s)
	}
	return sessions
}

func (r *roster) remove(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions[s.key] == s {
		r.forget(s)
	}
}

// The methods below need mu held.

func (r *roster) isBanned(key nodeKey) bool {
	return !slices.Contains(r.keeperNodes, key) && slices.ContainsFunc(r.keepers.Present, func(k attestation.Keeper) bool {
		_, banned := r.bans[ban{key: key, by: k.Owner}]
		return banned
	})
}

func (r *roster) forget(s *session) {
	delete(r.sessions, s.key)
	delete(r.leaves, s.key)
	r.setTicket(s, "")
	for key := range s.awaited {
		r.stopAwaiting(s, key)
	}
}

// makeRoom keeps those who stay on a removed keeper's passport from shutting out one who only needs to renew it.
func (r *roster) makeRoom(ticket attestation.Digest) {
	for _, s := range r.sessions {
		if r.tickets[ticket] < maxPerTicket {
			return
		}
		if s.ticket == ticket {
			r.forget(s)
			s.refuse(ErrFull.Because("the relay takes %d nodes at a time whose passports are a removed keeper's", maxPerTicket))
		}
	}
}

func (r *roster) setTicket(s *session, ticket attestation.Digest) {
	if r.tickets[s.ticket]--; r.tickets[s.ticket] <= 0 {
		delete(r.tickets, s.ticket)
	}
	if s.ticket = ticket; ticket != "" {
		r.tickets[ticket]++
	}
}

func (r *roster) await(s *session, key nodeKey) {
	if _, known := s.awaited[key]; known {
		return
	}
	if len(s.awaited) >= maxAwaited {
		for arbitrary := range s.awaited {
			r.stopAwaiting(s, arbitrary)
			break
		}
	}
	if s.awaited == nil {
		s.awaited = map[nodeKey]struct{}{}
	}
	if r.waiters[key] == nil {
		r.waiters[key] = map[*session]struct{}{}
	}
	s.awaited[key], r.waiters[key][s] = struct{}{}, struct{}{}
}

func (r *roster) stopAwaiting(s *session, key nodeKey) {
	delete(s.awaited, key)
	if delete(r.waiters[key], s); len(r.waiters[key]) == 0 {
		delete(r.waiters, key)
	}
}

func (r *roster) introduce(waiter, peer *session, now time.Time) {
	if waiter.reaches(peer, now) {
		r.stopAwaiting(waiter, peer.key)
		waiter.send(kindPresent, peer.key[:])
	}
}
