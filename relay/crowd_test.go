package relay

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Each client is told to come back in a second, then accepted and dropped twice, then let through.
func TestACrowdBacksOffAndRecovers(t *testing.T) {
	const clients, drops = 50, 2
	w := newWorld(t, ServerOptions{})
	relay := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: w.hostPort()}) },
		Transport: &http.Transport{TLSClientConfig: clientTLS("", nodeKey(w.key.Public()), nil)},
	}
	var mu sync.Mutex
	dials := map[string][]time.Time{} // by path, of which each client has its own
	front, roots := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		earlier := len(dials[r.URL.Path])
		dials[r.URL.Path] = append(dials[r.URL.Path], time.Now())
		mu.Unlock()
		switch {
		case earlier == 0:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case earlier <= drops:
			if ws, err := upgrader.Upgrade(w, r, nil); err == nil {
				_ = ws.Close()
			}
		default:
			relay.ServeHTTP(w, r)
		}
	}))
	crowd := make([]*peer, clients)
	for i := range crowd {
		crowd[i] = w.newPeer(PoolOptions{RootCAs: roots, DialTimeout: time.Minute})
		crowd[i].Set([]URL{w.at(front.URL + "/" + strconv.Itoa(i))})
	}
	for _, p := range crowd {
		p.conn()
	}

	mu.Lock()
	defer mu.Unlock()
	wantEqual(t, len(dials), clients)
	for path, times := range dials {
		// Lower bounds, which no load on the machine can break.
		for i, least := range [1 + drops]time.Duration{time.Second, firstDelay, 2 * firstDelay} {
			if waited := times[i+1].Sub(times[i]); waited < least {
				t.Errorf("client %s waited %s after dial %d, less than %s", path, waited, i+1, least)
			}
		}
	}
}
