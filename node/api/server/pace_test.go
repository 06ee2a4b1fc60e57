package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/tools/toolbox"
)

func stopped() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func TestAFloodOfStrangersLeavesTheOwnerIn(t *testing.T) {
	m := &mux{token: "owner", pace: newPacer(stopped)}
	m.routes.HandleFunc("GET /", func(http.ResponseWriter, *http.Request) {})
	want := func(token string, status int, retryAfter string) {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:1/", nil)
		r.Header.Set("Authorization", "Bearer "+token)
		m.ServeHTTP(w, r)
		if closed := w.Header().Get("Connection") == "close"; w.Code != status || w.Header().Get("Retry-After") != retryAfter || closed == (token == "owner") {
			t.Fatalf("%s got %d with %v, want %d", token, w.Code, w.Header(), status)
		}
	}
	for range strangerBurst {
		want("guess", http.StatusUnauthorized, "")
	}
	want("guess", http.StatusTooManyRequests, "1")
	want("owner", http.StatusOK, "")
}

func TestEachAgentHasItsOwnShare(t *testing.T) {
	p := newPacer(stopped)
	call := func(token string, size int64, want error) (done func()) {
		t.Helper()
		done, err := p.agent(&http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}, ContentLength: size})
		if !errors.Is(err, want) || err != nil && refusal.Hint(err) == 0 {
			t.Fatalf("%s got %v, want %v with a hint", token, err, want)
		}
		return done
	}
	var done func()
	for range maxAgentRequests {
		done = call("waits", 0, nil)
	}
	call("waits", 0, api.ErrRate)
	done()
	call("waits", 0, nil)

	for range unitBurst / 64 {
		call("writes", 63<<10, nil)()
	}
	call("writes", 0, api.ErrRate)
	call("quiet", 0, nil)()
}

func TestTheClientObeysTheHint(t *testing.T) {
	const hint = 150 * time.Millisecond
	var refused atomic.Pointer[time.Time]
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r, 64)
		if refused.CompareAndSwap(nil, new(time.Now())) {
			new(mux).refuse(w, r, api.ErrRate.After(hint))
		} else if waited := time.Since(*refused.Load()); err != nil || string(body) != "body" || waited < hint {
			t.Errorf("after %s came %q, %v", waited, body, err) // a lower bound, which no load can break
		}
	}))
	defer node.Close()
	reply, err := api.NewAgentClient(toolbox.Pass{API: node.URL}).Raw(testkit.Context(t), http.MethodPost, "/", []byte("body"))
	testkit.Must(t, err)
	_, err = reply.All()
	testkit.Must(t, err)
}
