package relay

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestProxyIsNamedWithoutItsPassword(t *testing.T) {
	for setting, want := range map[string]string{
		"http://ana:4711x@proxy.test:3128":  "http://proxy.test:3128",
		"http://ana:4711/x@proxy.test:3128": "", // parses with the host ana:4711
		"ftp://ana:4711x@proxy.test":        "",
	} {
		pool := NewPool(PoolOptions{Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(setting) }})
		got, err := pool.Proxy("wss://relay.test:443#key")
		pool.Close()
		if got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "4711") {
			t.Errorf("%s: got %q, %v", setting, got, err)
		}
	}
}
