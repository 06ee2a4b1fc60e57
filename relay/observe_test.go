package relay

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"
)

func TestARelayTellsANodeItsAddress(t *testing.T) {
	w, here := newWorld(t, ServerOptions{}), netip.MustParseAddr("127.0.0.1")
	wantEqual(t, w.member().conn().Origin(), Origin{Local: here, Observed: here})

	for _, c := range []struct{ remote, forwarded, want string }{
		{"[::ffff:192.0.2.7]:1", "", "192.0.2.7"},
		{"10.0.0.1:1", "192.0.2.9, 192.0.2.8", "192.0.2.8"},
		{"192.0.2.7:1", "nonsense", "192.0.2.7"},
	} {
		wantEqual(t, observe(&http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}).Get(observedHeader), c.want)
	}

	proxied := w.newPeer(PoolOptions{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "127.0.0.1:3128"})})
	wantEqual(t, proxied.originOf(w.url, &net.TCPAddr{IP: here.AsSlice()}, http.Header{observedHeader: {"192.0.2.7"}}), Origin{})
}
