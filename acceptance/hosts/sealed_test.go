//go:build hosts && linux

package hosts

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// A recorder ends TLS in front of a relay, and keeps what passes each way of each
// connection as the relay reads it: decrypted, and unmasked.
type recorder struct {
	on *host

	mu      sync.Mutex
	streams []*bytes.Buffer
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	dialer := websocket.Dialer{NetDial: r.on.dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	relay, response, err := dialer.Dial("wss://127.0.0.1:4433", nil)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	defer relay.Close()
	node, err := new(websocket.Upgrader).Upgrade(w, request, nil)
	if err != nil {
		return // Upgrade has answered
	}
	var copying sync.WaitGroup
	copying.Go(func() { r.copy(relay, node) })
	r.copy(node, relay)
	copying.Wait()
}

func (r *recorder) copy(to, from *websocket.Conn) {
	defer to.Close()
	stream := new(bytes.Buffer)
	r.mu.Lock()
	r.streams = append(r.streams, stream)
	r.mu.Unlock()
	for {
		kind, message, err := from.ReadMessage()
		if err != nil {
			return
		}
		r.mu.Lock()
		stream.Write(message)
		r.mu.Unlock()
		if to.WriteMessage(kind, message) != nil {
			return
		}
	}
}

func (r *recorder) recording() (all []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams {
		all = append(all, stream.Bytes()...)
	}
	return all
}

// holds reports whether data has text in it: as it is, in hex, or in either
// base64 at any offset within a longer encoded value.
func holds(data []byte, text string) bool {
	forms := []string{text, hex.EncodeToString([]byte(text))}
	for skip := range 3 {
		whole := []byte(text[skip:][:(len(text)-skip)/3*3]) // groups that no neighbour affects
		forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
	}
	return slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) })
}

func TestTheSearchSeesThroughEncodings(t *testing.T) {
	const text = "is it ???>>>~~~ in there"
	for _, encode := range []func([]byte) string{hex.EncodeToString, base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString} {
		for _, before := range []string{"", "a", "ab"} {
			if data := []byte(encode([]byte(before + text + "z"))); !holds(data, text) || holds(data, "something else") {
				t.Errorf("wrong about %s", data)
			}
		}
	}
}

func TestTheRelayReceivesNothingInTheClear(t *testing.T) {
	n, p := newNetwork(t), newPKI(t)
	server := n.server("server", relayAddress)
	start := func(name string) *host { return n.laptop(name).blockUDP().trust(p).up("--no-listen") }
	root, panel := start("root"), []*host{start("bo"), start("cy")}
	tap := &recorder{on: server}
	server.serve(":443", &p, tap)
	root.moot("relay", "add", server.relay(root, "--listen", "127.0.0.1:4433", "--public-url", "wss://relay.example.org"))
	root.admit(panel...)

	// Each text repeats its marker, so no packet boundary can hide it.
	asked, attached, said := rand.Text(), rand.Text(), rand.Text()
	repeat := func(marker string, times int) string { return strings.Repeat(marker+" ", times) }
	var model *clustertest.Model
	for _, h := range panel {
		h.inside(func() { model = clustertest.StartModel(t, "MOCK_REPLY="+repeat(said, 3)) })
		h.moot("agent", "add", "sage", "--runtime", "openai", "--url", model.URL, "--model", "mock")
		h.moot("offer", "publish", "--agent", "sage", "--topic", "general")
	}
	bundle, err := os.ReadFile(root.ask(repeat(asked, 3), panel, "--method", "debate", "--attach", root.write("design.md", repeat(attached, 300)))())
	testkit.Must(t, err)

	recording, prompts := tap.recording(), []byte(strings.Join(model.Prompts(), ""))
	for what, marker := range map[string]string{"question": asked, "attachment": attached, "turn": said} {
		if !holds(prompts, marker) {
			t.Errorf("the %s never reached the panel", what)
		}
		if holds(recording, marker) || holds([]byte(server.log()), marker) {
			t.Errorf("the relay can read the %s", what)
		}
	}
	// The relay must know a room's id, so the same search has to find that.
	if room := regexp.MustCompile(`room:z[\w:=.-]+`).Find(bundle); room == nil || !holds(recording, string(room)) {
		t.Errorf("the room id %q is not among the %d bytes recorded", room, len(recording))
	}
	t.Logf("searched %d bytes", len(recording))
}
