package relay

import (
	"time"

	"moot/attestation"
)

func banOf(r attestation.Revocation) (ban, error) {
	key, err := keyOf(r.Node)
	if r.Issuer == "" {
		return leave(key, r.Passport), err
	}
	return ban{key: key, by: r.Issuer}, err
}

func (s *Server) loadBans() error {
	if s.options.Store == nil {
		return nil
	}
	revocations, err := s.options.Store.Load()
	if err != nil {
		return err
	}
	for _, revocation := range revocations {
		b, err := banOf(revocation.Value)
		if err == nil {
			_, _, err = s.roster.ban(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) onRevoke(payload fields, now time.Time) error {
	server := s.server
	if s.standing.Load().at(now) < attestation.Lapsed {
		return ErrStanding
	}
	// Every member repeats every revocation whenever it connects. The key in
	// front spares the relay from parsing the keepers' bans that it knows.
	if server.roster.banned(payload.key()) {
		return nil
	}
	s.pace()
	revocation, err := attestation.Parse[attestation.Revocation](payload)
	if err != nil {
		return err
	}
	if err := attestation.CheckRevocation(revocation, *server.roster.serves()); err != nil {
		return err
	}
	b, err := banOf(revocation.Value)
	if err != nil {
		return err
	}
	added, banned, err := server.roster.ban(b)
	if !added {
		return err
	}
	if banned != nil {
		banned.refuse(attestation.ErrRevoked)
	}
	server.options.Log.Info("relay banned a node", "node", revocation.Value.Node)
	if server.options.Store != nil {
		if err := server.options.Store.Add(revocation); err != nil {
			server.options.Log.Error("a ban was not saved, and holds only until the relay restarts", "err", err)
		}
	}
	return nil
}
