package relay

import (
	"bytes"
	"time"

	"moot/attestation"
)

// A relay is started with its federation's id alone. It learns who the keepers
// are from the nodes, and tells every node that connects. So one that slept
// through a change hears of it before it can reach anyone.

// maxAsked bounds the strangers that may be sending a chain at one time.
const maxAsked = 16

func (s *Server) loadChain() error {
	if s.options.Store == nil {
		return nil
	}
	chain, err := s.options.Store.Chain()
	if err == nil && !chain.IsZero() {
		_, _, err = s.roster.follow(chain, s.options.Now())
	}
	return err
}

// askForChain lets a stranger show how the issuer of its passport became a keeper.
func (s *session) askForChain() error {
	select {
	case s.server.asked <- struct{}{}:
		defer func() { <-s.server.asked }()
	default:
		return ErrFull.Because("the relay is busy learning who the keepers are")
	}
	s.ws.SetReadLimit(headerBytes + attestation.MaxChainBytes)
	s.send(kindChain)
	payload, _, err := s.expect(kindChain)
	if err != nil {
		return err
	}
	return s.onChain(payload, s.server.options.Now())
}

func (s *session) onChain(payload fields, now time.Time) error {
	server := s.server
	if len(payload) == 0 || bytes.Equal(payload, server.roster.heldChain().Raw()) {
		return nil
	}
	s.pace()
	chain, err := attestation.Parse[attestation.Chain](payload)
	if err != nil {
		return err
	}
	server.following.Lock()
	defer server.following.Unlock()
	taken, ended, err := server.roster.follow(chain, now)
	if !taken {
		return err
	}
	for _, session := range ended {
		session.refuse(attestation.ErrFormerKeeper)
	}
	server.options.Log.Info("relay follows a new root record", "changes", len(chain.Value.Roots)-1)
	if server.options.Store != nil {
		if err := server.options.Store.KeepChain(chain); err != nil {
			server.options.Log.Error("the root records were not saved, and hold only until the relay restarts", "err", err)
		}
	}
	return nil
}

func (r *roster) heldChain() attestation.Signed[attestation.Chain] {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.chain
}

// follow takes a chain that is later than the one held, tells everyone, and
// returns the sessions that rested on a removed keeper's ticket. It runs once at a time.
func (r *roster) follow(chain attestation.Signed[attestation.Chain], now time.Time) (taken bool, ended []*session, _ error) {
	held, federation := r.heldChain(), chain.Value.Federation()
	if federation != r.serves().Federation || len(chain.Value.Roots) == 1 || !held.IsZero() && !held.Value.Yields(chain.Value) {
		return false, nil, nil
	}
	if err := chain.Verify(); err != nil {
		return false, nil, err
	}
	keepers := chain.Value.Keepers()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keepers.Federation != federation {
		return false, nil, nil
	}
	r.chain = chain
	r.setKeepers(keepers)
	for _, s := range r.sessions {
		s.send(kindChain, chain.Raw())
		next := *s.standing.Load()
		switch kept := keepers.HasOwner(next.issuer); {
		case next.level == attestation.Applicant && !kept:
			r.forget(s)
			ended = append(ended, s)
		case next.level != attestation.Applicant:
			if next.keepers = r.keeperNodes; !kept {
				next.level = attestation.Lapsed
			}
			s.standing.Store(&next)
		}
	}
	for _, s := range r.sessions {
		for key := range s.awaited {
			r.introduce(s, r.sessions[key], now)
		}
	}
	return true, ended, nil
}

// setKeepers needs mu held.
func (r *roster) setKeepers(keepers attestation.Keepers) {
	r.keepers, r.keeperNodes = &keepers, nil
	for _, k := range keepers.Present {
		if key, err := keyOf(k.Node); err == nil {
			r.keeperNodes = append(r.keeperNodes, key)
		}
	}
}

// ownChain returns the chain that the pool shows, or nothing.
func (p *Pool) ownChain() []byte {
	if p.options.Chain == nil {
		return nil
	}
	if chain := p.options.Chain(); len(chain.Value.Roots) > 1 {
		return chain.Raw()
	}
	return nil
}

// hearChain passes on a relay's chain, unless it is ours.
func (p *Pool) hearChain(raw []byte) error {
	if p.options.Learn == nil || bytes.Equal(raw, p.ownChain()) {
		return nil
	}
	chain, err := attestation.Parse[attestation.Chain](raw)
	if err != nil {
		return ErrProtocol.Because("the relay sent root records that cannot be read")
	}
	p.options.Learn(chain)
	return nil
}
