package console

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A Login signs one browser in.
type Login struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// NewLogin returns a URL that works once, and not for long.
func (c *Console) NewLogin() Login {
	l := c.issue(c.now())
	return Login{c.origin + loginPath + l.code, l.expires}
}

// enterPage stores the key and moves on. A redirect would not do: it would count
// as part of a visit from another site, on which a strict cookie is withheld.
const enterPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<meta name="moot-key" content="%[2]s">
<title>moot</title>
<link rel="icon" href="%[1]sicon.svg">
<script type="module" src="%[1]senter.js"></script>
<noscript>The console needs JavaScript. Turn it on, then run <code>moot web</code> again.</noscript>
</html>
`

func (c *Console) login(w http.ResponseWriter, r *http.Request, code string) bool {
	// A browser may fetch a pasted address ahead of time, and throw the answer away.
	if r.Method != http.MethodGet || r.Header.Get("Sec-Purpose") != "" {
		return false
	}
	s, ok := c.redeem(code, c.now())
	if !ok {
		return false
	}
	protect(w, policy)
	c.setCookie(w, s.cookie, 0)
	w.Header().Set("Content-Type", htmlType)
	fmt.Fprintf(w, enterPage, c.base, s.key)
	return true
}

func (c *Console) setCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{Name: c.cookie, Value: value, Path: c.base, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

// The signed-out page can load no file, so the policy admits its style by digest.
const (
	signedOutStyle = `:root{color-scheme:light dark}
body{margin:0;min-height:100vh;display:grid;place-items:center;font:16px/1.55 system-ui,sans-serif;background:light-dark(#f6f6f3,#14161a);color:light-dark(#1c1f24,#e6e8ec)}
main{max-width:26rem;padding:1.5rem}h1{font-size:1.4rem;margin:0}p{color:light-dark(#5d636e,#9ba3b0)}
pre{padding:.8rem 1rem;border-radius:8px;border:1px solid light-dark(#dedfda,#30353e);background:light-dark(#fff,#1c1f25);font-size:1rem}`

	signedOutPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Signed out · moot</title>
<style>` + signedOutStyle + `</style>
<main>
<h1>You are signed out</h1>
<p>To open the console, run this in a terminal on the node's machine:</p>
<pre>moot web</pre>
<p>Each link works once, within two minutes. Restarting the node signs every browser out.</p>
</main>
</html>
`
)

// WantsPage reports whether a request is a browser's visit.
func WantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(r.Header.Get("Accept"), "text/html")
}

// SignedOut refuses a visit with a page that says how to sign in, and nothing of the node.
func SignedOut(w http.ResponseWriter) {
	digest := sha256.Sum256([]byte(signedOutStyle))
	protect(w, "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'; "+confinement)
	w.Header().Set("Content-Type", htmlType)
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = w.Write([]byte(signedOutPage)) // the browser may be gone
}
