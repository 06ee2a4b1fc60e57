// Package health is the one answer that a node or a relay gives to anybody:
// whether it can do its work.
package health

import (
	"io"
	"net/http"
)

// Path is where health is asked for.
const Path = "/healthz"

// Plain reports whether r only reads. A server would wait for the body of any
// other request, however slowly it came.
func Plain(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0
}

// Answer gives no reason, and keeps no connection, since the caller is a stranger.
func Answer(w http.ResponseWriter, healthy bool) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Connection", "close")
	word := "ok\n"
	if !healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
		word = "unavailable\n"
	}
	_, _ = io.WriteString(w, word) // the caller may be gone
}
