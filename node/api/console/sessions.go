package console

import (
	"crypto/subtle"
	"net/http"
	"slices"
	"sync"
	"time"

	"moot/attestation"
)

const (
	loginLife = 2 * time.Minute
	idleLife  = 24 * time.Hour // of a session that no page uses
	maxKept   = 32             // logins, and sessions; one more ends the oldest
)

type login struct {
	code    string
	expires time.Time
}

type session struct {
	cookie, key string
	expires     time.Time
}

// sessions are in memory only. While the node is down another program may take
// its port and read the page's storage; what it finds there is then worthless.
type sessions struct {
	mu     sync.Mutex
	logins []login
	open   []session
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func keep[T any](list []T, item T) []T { return append(list[max(0, len(list)+1-maxKept):], item) }

func (s *sessions) issue(now time.Time) login {
	l := login{attestation.Nonce(), now.Add(loginLife)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins = keep(s.logins, l)
	return l
}

// redeem spends a login's code on a new session.
func (s *sessions) redeem(code string, now time.Time) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.logins, func(l login) bool { return same(l.code, code) && now.Before(l.expires) })
	if i < 0 {
		return session{}, false
	}
	s.logins = slices.Delete(s.logins, i, i+1)
	opened := session{attestation.Nonce(), attestation.Nonce(), now.Add(idleLife)}
	s.open = keep(s.open, opened)
	return opened, true
}

// find returns the session of any of the cookies, and prolongs it. There may be
// several, since any program on this host can set one of the same name.
func (s *sessions) find(cookies []*http.Cookie, now time.Time) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, open := range s.open {
		if now.Before(open.expires) && slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return same(c.Value, open.cookie) }) {
			s.open[i].expires = now.Add(idleLife)
			return open, true
		}
	}
	return session{}, false
}

func (s *sessions) end(ended session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(open session) bool { return open.cookie == ended.cookie })
}
