// Package console serves the web console: its files, its login, and the way from
// a signed-in page to the local API.
//
//	moot web              asks the API for a Login
//	GET /login/CODE       spends it; sets the cookie, and hands the page its key
//	GET /console/ID/…     the files, for the cookie
//	… /console/ID/v1/…    the API, for the cookie and the key
//
// A browser sends a host's cookies to every port of it, so any program on
// 127.0.0.1 could collect an ordinary one. This one is confined to a path that
// only signed-in pages know. Should that path get out, in a screenshot say, the
// cookie alone still opens nothing but the files: the key is in the page's
// storage, which is separated by port.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"moot/attestation"
)

//go:embed web/*.html web/*.svg web/*.css web/*.js web/lib web/views
var files embed.FS

const (
	loginPath = "/login/"
	keyHeader = "Moot-Key"

	// policy admits the console's own files and nothing else. With no Trusted Types
	// policy allowed, no string can become markup or script.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " + confinement

	confinement = "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

	htmlType = "text/html; charset=utf-8"
)

// mediaTypes does not depend on the machine's tables, as package mime does.
var mediaTypes = map[string]string{
	".html": htmlType,
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// A Console is one run's console. Its sessions end with it.
type Console struct {
	origin string // of the API
	base   string // "/console/ID/"
	cookie string // its name
	now    attestation.Clock

	sessions
}

// New returns the console of the API at origin.
func New(origin string, now attestation.Clock) *Console {
	port := origin[strings.LastIndex(origin, ":")+1:]
	return &Console{origin: origin, base: "/console/" + attestation.Nonce() + "/", cookie: "moot-" + port, now: now}
}

// Serve answers a request that has a good login code or session, and passes a
// session's calls on to api. It reports whether it did; any other request is the
// caller's to refuse. The caller has checked Host and Origin.
func (c *Console) Serve(w http.ResponseWriter, r *http.Request, api http.Handler) bool {
	if code, ok := strings.CutPrefix(r.URL.Path, loginPath); ok {
		return c.login(w, r, code)
	}
	if len(r.URL.Path) < len(c.base) || !same(r.URL.Path[:len(c.base)], c.base) || !fromOwnPage(r) {
		return false
	}
	s, ok := c.find(r.CookiesNamed(c.cookie), c.now())
	if !ok {
		return false
	}
	name := r.URL.Path[len(c.base):]
	switch keyed := same(r.Header.Get(keyHeader), s.key); {
	case keyed && strings.HasPrefix(name, "v1/"):
		protect(w, policy)
		http.StripPrefix(strings.TrimSuffix(c.base, "/"), api).ServeHTTP(w, r)
	case keyed && name == "logout" && r.Method == http.MethodPost:
		c.end(s)
		c.setCookie(w, "", -1)
		w.WriteHeader(http.StatusNoContent)
	default:
		return r.Method == http.MethodGet && serveFile(w, name)
	}
	return true
}

// fromOwnPage holds for what the console's page or its user asked for. Another
// port of this host is "same-site", which is all that the cookie checks.
func fromOwnPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "" || site == "none" || site == "same-origin") &&
		(r.Method == http.MethodGet || r.Header.Get("Origin") == "http://"+r.Host)
}

func serveFile(w http.ResponseWriter, name string) bool {
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(files, "web/"+name)
	if err != nil {
		return false
	}
	protect(w, policy)
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	_, _ = w.Write(content) // the browser may be gone
	return true
}

func protect(w http.ResponseWriter, policy string) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}
