package console_test

import (
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

// A visitor makes requests of one node.
type visitor struct {
	*testing.T
	node    *nodetest.Node
	origin  string
	token   string
	elapsed time.Duration
}

func newVisitor(t *testing.T) *visitor {
	n := nodetest.New(t, "a", "").Start()
	run, err := n.Home.Running()
	testkit.Must(t, err)
	return &visitor{T: t, node: n, origin: run.API, token: run.Token}
}

type headers map[string]string

func (h headers) with(name, value string) headers {
	changed := headers{}
	maps.Copy(changed, h)
	changed[name] = value
	return changed
}

type reply struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func (v *visitor) wait(d time.Duration) {
	v.elapsed += d
	v.node.SetClock(v.elapsed)
}

// do sends a request such as "GET /path".
func (v *visitor) do(request string, h headers) reply {
	v.Helper()
	v.wait(50 * time.Millisecond) // or the limit on strangers would answer before the door does
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(v.Context(), method, v.origin+path, nil)
	testkit.Must(v, err)
	for name, value := range h {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	req.Host, req.Close = h["Host"], true
	resp, err := http.DefaultTransport.RoundTrip(req)
	testkit.Must(v, err)
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	testkit.Must(v, err)
	return reply{resp.StatusCode, resp.Header, resp.Cookies(), string(raw)}
}

func (v *visitor) expect(status int, why, request string, h headers) reply {
	v.Helper()
	got := v.do(request, h)
	if got.status != status || status >= http.StatusBadRequest && len(got.cookies) > 0 {
		v.Errorf("%s, %s: got %d %.200s with %d cookies, want %d", request, why, got.status, got.body, len(got.cookies), status)
	}
	return got
}

func (v *visitor) newLogin() (path string) {
	return strings.TrimPrefix(nodetest.Must(v.node, api.NewLogin, api.None{}).URL, v.origin)
}

var keyInPage = regexp.MustCompile(`name="moot-key" content="(\w+)"`)

// signIn returns the console's path, and the headers of a signed-in page.
func (v *visitor) signIn(login string) (base string, page headers) {
	v.Helper()
	got := v.do("GET "+login, nil)
	key := keyInPage.FindStringSubmatch(got.body)
	if len(got.cookies) != 1 || key == nil {
		v.Fatalf("the login gave %+v", got)
	}
	cookie := got.cookies[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || len(cookie.Path) < 32 {
		v.Errorf("the cookie is %v", cookie)
	}
	return strings.TrimSuffix(cookie.Path, "/"), headers{"Cookie": cookie.Name + "=" + cookie.Value, "Moot-Key": key[1], "Origin": v.origin}
}

// assets returns the path of every file that a page loads.
func assets(t *testing.T) []string {
	paths := []string{"/"}
	testkit.Must(t, fs.WalkDir(os.DirFS("web"), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".d.ts") && path != "tsconfig.json" {
			paths = append(paths, "/"+path)
		}
		return err
	}))
	return paths
}

func TestNothingAnswersAStranger(t *testing.T) {
	v := newVisitor(t)
	login := v.newLogin()
	base, page := v.signIn(login)
	owner := headers{"Authorization": "Bearer " + v.token}
	const refused, forbidden = http.StatusUnauthorized, http.StatusForbidden
	const neighbour = "http://127.0.0.1:1" // another program on this machine

	everywhere := func(method, path string) {
		direct, viaConsole := method+" "+path, method+" "+base+path
		v.expect(refused, "with nothing", direct, nil)
		v.expect(refused, "with a session, outside its path", direct, page)
		v.expect(forbidden, "with the token, for a foreign Host", direct, owner.with("Host", "rebound.example:80"))
		v.expect(forbidden, "with the token, from a foreign Origin", direct, owner.with("Origin", neighbour))
		v.expect(refused, "without the cookie", viaConsole, page.with("Cookie", ""))
		v.expect(refused, "from a page on another port", viaConsole, page.with("Sec-Fetch-Site", "same-site"))
		v.expect(forbidden, "for a foreign Host", viaConsole, page.with("Host", "rebound.example:80").with("Origin", "http://rebound.example:80"))
		v.expect(forbidden, "from a foreign Origin", viaConsole, page.with("Origin", neighbour))
	}
	routes := 0
	for pattern, methods := range describe(t, v.node).Paths {
		for method := range methods {
			method, path := strings.ToUpper(method), api.Placeholder.ReplaceAllString(pattern, "x")
			if path == "/healthz" {
				continue
			}
			everywhere(method, path)
			v.expect(refused, "with the cookie alone", method+" "+base+path, page.with("Moot-Key", ""))
			if routes++; method != http.MethodGet {
				v.expect(refused, "without an Origin", method+" "+base+path, page.with("Origin", ""))
			}
		}
	}
	if routes < 100 {
		t.Errorf("only %d routes are described", routes)
	}
	for _, path := range assets(t) {
		everywhere(http.MethodGet, path)
		got := v.expect(http.StatusOK, "signed in", "GET "+base+path, page.with("Moot-Key", ""))
		if policy := got.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || got.header.Get("Content-Type") == "" {
			t.Errorf("%s is served with %v", path, got.header)
		}
	}
	everywhere(http.MethodGet, "/metrics")
	everywhere(http.MethodPost, "/logout")
	v.expect(http.StatusOK, "with nothing", "GET /healthz", nil)
	v.expect(refused, "used", "GET "+login, nil)
	v.expect(http.StatusOK, "signed in", "GET "+base+"/v1/status", page)
}

func TestALoginWorksOnceAndNotForLong(t *testing.T) {
	v := newVisitor(t)
	login := v.newLogin()
	// None of these spends it.
	v.expect(http.StatusForbidden, "for a foreign Host", "GET "+login, headers{"Host": "rebound.example:80"})
	v.expect(http.StatusForbidden, "from a foreign Origin", "GET "+login, headers{"Origin": "http://127.0.0.1:1"})
	v.expect(http.StatusUnauthorized, "fetched ahead", "GET "+login, headers{"Sec-Purpose": "prefetch"})
	v.expect(http.StatusUnauthorized, "probed", "HEAD "+login, nil)
	base, _ := v.signIn(login)

	late := v.newLogin()
	v.wait(2 * time.Minute)
	for why, path := range map[string]string{"used": login, "late": late, "empty": "/login/", "no login": "/"} {
		got := v.expect(http.StatusUnauthorized, why, "GET "+path, headers{"Accept": "text/html,*/*"})
		if !strings.Contains(got.body, "moot web") || strings.Contains(got.body, base) {
			t.Errorf("%s: the signed-out page is %s", why, got.body)
		}
	}
}

func TestASessionEnds(t *testing.T) {
	v := newVisitor(t)
	base, first := v.signIn(v.newLogin())
	_, second := v.signIn(v.newLogin())
	status := "GET " + base + "/v1/status"
	name, _, _ := strings.Cut(first["Cookie"], "=")
	v.expect(http.StatusOK, "beside a neighbour's cookie", status, first.with("Cookie", name+"=x; "+first["Cookie"]))
	v.expect(http.StatusUnauthorized, "with another session's key", status, first.with("Moot-Key", second["Moot-Key"]))

	v.expect(http.StatusNoContent, "signing out", "POST "+base+"/logout", first)
	v.expect(http.StatusUnauthorized, "signed out", status, first)
	for range 2 {
		v.wait(23 * time.Hour)
		v.expect(http.StatusOK, "in use", status, second)
	}
	v.wait(24 * time.Hour)
	v.expect(http.StatusUnauthorized, "unused for a day", status, second)

	_, third := v.signIn(v.newLogin())
	v.node.Restart()
	v.expect(http.StatusUnauthorized, "after a restart", status, third)
}
