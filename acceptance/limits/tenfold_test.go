//go:build hardening && linux

package limits_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/relay"
)

const times = 10

// An excess is input past a limit, and a part of the refusal that names the limit.
type excess struct {
	name, want string
	try        func(*testing.T) error
}

// The times are logged and never judged: `go test -v` shows them.
func TestTenTimesEachLimitIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	on(w.root).Must(t, "room", "create", "team")
	on(w.root).Must(t, "agent", "add", "helper", "--runtime", "external")
	on(w.root).Must(t, "agent", "add", "sage", "--runtime", "command", "--command", "echo yes")
	on(w.root).Must(t, "room", "add", "team", "helper")
	for _, e := range slices.Concat(w.atTheCLI(t), w.atTheAPI(), w.atTheBridge(), w.atTheLink(t), w.atTheRelay()) {
		t.Run(e.name, func(t *testing.T) {
			began := time.Now()
			err := e.try(t)
			if t.Logf("%s: %.160v", time.Since(began).Round(100*time.Microsecond), err); err == nil || !strings.Contains(err.Error(), e.want) {
				t.Errorf("want a refusal with %q, got %.1000v", e.want, err)
			}
		})
	}
	on(w.root).Must(t, "room", "say", "team", "still here")
}

var (
	longQuestion = strings.Repeat("q", times*corpus.MaxQuestionChars)
	longMessage  = strings.Repeat("m", times*mailbox.MaxMessageChars)
	largeRecord  = `{"text":"` + strings.Repeat("r", times*shape.MaxBytes) + `"}`
	deepRecord   = strings.Repeat(`{"a":`, times*shape.MaxDepth) + "1" + strings.Repeat("}", times*shape.MaxDepth)
)

func (w world) atTheCLI(t *testing.T) []excess {
	dir := t.TempDir()
	file := func(name, content string, size int64) string {
		path := filepath.Join(dir, name)
		testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
		testkit.Must(t, os.Truncate(path, max(size, int64(len(content)))))
		return path
	}
	huge, large, deep := file("huge", "", times*corpus.MaxAttachmentBytes), file("large", largeRecord, 0), file("deep", deepRecord, 0)
	moot := func(stdin string, args ...string) func(*testing.T) error {
		return func(t *testing.T) error {
			cli := on(w.root)
			cli.Prefix = append([]string{"sh", "-c", `exec "$@" <"$0"`, stdin}, capped...)
			result := cli.Run(t, append(args, "--json")...)
			if result.Code != 1 {
				t.Errorf("exit %d: %.500s", result.Code, result.Stderr)
			}
			return refusalIn([]byte(result.Stdout))
		}
	}
	const none, endless = "/dev/null", "/dev/zero"
	check := []string{"record", "check", "--schema", "room.v1"}
	return []excess{
		// Linux passes no longer argument; the API's case has the full length.
		{"cli/question", "the limit is 16384", moot(none, "ask", longQuestion[:128<<10-1])},
		{"cli/round's attachment", "16 MiB", moot(none, "ask", "q", "--attach", huge)},
		{"cli/endless attachment", "16 MiB", moot(endless, "ask", "q")},
		{"cli/panel", "its room holds 16", moot(none, "ask", "q", "--panel", fmt.Sprint(times*corpus.MaxRoomMembers))},
		{"cli/message", "65,536 characters", moot(file("message", longMessage, 0), "room", "say", "team", "-")},
		{"cli/endless message", "65,536 characters", moot(endless, "room", "say", "team", "-")},
		{"cli/message's attachment", "16 MiB", moot(none, "room", "say", "team", "m", "--attach", huge)},
		{"cli/api body", "1 MiB", moot(none, "api", "POST", "/v1/rooms", "--input", large)},
		{"cli/api nesting", "too-deep", moot(none, "api", "POST", "/v1/rooms", "--input", deep)},
		{"verify/bundle", "16 MiB", moot(none, "verify", huge)},
		{"verify/endless", "16 MiB", moot(endless, "verify", "-")},
		{"verify/transcript", "16 MiB", moot(none, "verify", deep, "--transcript", huge)},
		{"verify/nesting", "too-deep", moot(none, "verify", deep)},
		{"verify/dense", "million parts", moot(none, "verify", file("dense", dense(bundle.MaxBytes), 0))},
		{"record check/record", "too-large", moot(none, append(check, large)...)},
		{"record check/endless", "too-large", moot(endless, append(check, "-")...)},
		{"record check/nesting", "too-deep", moot(none, append(check, deep)...)},
	}
}

func try[In, Out any](w world, e api.Endpoint[In, Out], in In) func(*testing.T) error {
	return func(t *testing.T) error {
		_, err := api.Call(testkit.Context(t), w.root.Client, e, in)
		return err
	}
}

func (w world) atTheAPI() []excess {
	// The rest of the body is never sent, so a node that wanted it would not answer.
	begin := func(request, header, body string) func(*testing.T) error {
		return func(t *testing.T) error {
			run, err := w.root.Home.Running()
			testkit.Must(t, err)
			host := strings.TrimPrefix(run.API, "http://")
			conn, err := new(net.Dialer).DialContext(testkit.Context(t), "tcp", host)
			testkit.Must(t, err)
			defer conn.Close()
			testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
			_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n%s", request, host, run.Token, header, body)
			testkit.Must(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			testkit.Must(t, err)
			defer response.Body.Close()
			raw, err := io.ReadAll(response.Body)
			testkit.Must(t, err)
			return refusalIn(raw)
		}
	}
	length := func(limit int) string { return fmt.Sprint("Content-Length: ", times*limit) }
	declared := []round.Attachment{{Name: "a", Digest: attestation.DigestOf("a"), Size: times * corpus.MaxAttachmentBytes}}
	return []excess{
		{"api/question", "the limit is 16384", try(w, api.CreateQuery, round.Request{Key: "k", Question: longQuestion})},
		{"api/declared attachment", "16 MiB", try(w, api.CreateQuery, round.Request{Key: "k", Question: "q", Attachments: declared})},
		{"api/message", "65,536 characters", try(w, api.Say.At("team"), mailbox.Letter{Text: longMessage})},
		{"api/addressees", "256", try(w, api.Say.At("team"), mailbox.Letter{Text: "m", To: make([]string, times*mailbox.MaxMembers)})},
		{"api/hop limit", "1000", try(w, api.ConfigureRoom.At("team"), mailbox.Settings{Hops: new(times * 1000)})},
		{"api/body", "1 MiB", begin("POST /v1/rooms", length(shape.MaxBytes), "")},
		{"api/body of no stated length", "1 MiB", begin("POST /v1/rooms", "Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n", len(largeRecord))+largeRecord[:shape.MaxBytes+1])},
		{"api/upload", "16 MiB", begin("PUT /v1/rooms/team/attachments", length(mailbox.MaxAttachmentBytes), "")},
	}
}

func (w world) atTheBridge() []excess {
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`
	call := func(arguments string) func(*testing.T) error {
		return func(t *testing.T) error {
			cli := on(w.root)
			cli.Stdin = hello + `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"SendMessage","arguments":` + arguments + "}}\n"
			// The bridge's input stays open until the second reply has been read.
			script := `mkfifo read && cat - read | "$@" | { head -n 2 | tail -n 1; : >read; }`
			cli.Prefix = append([]string{"sh", "-c", script, "sh"}, capped...)
			reply := cli.Must(t, "mcp", "--as", "helper").Stdout
			if !strings.Contains(reply, `"isError":true`) {
				t.Errorf("the call was not refused: %.300s", reply)
			}
			return errors.New(reply)
		}
	}
	return []excess{
		{"mcp/message", "65,536 characters", call(`{"text":"` + longMessage + `"}`)},
		{"mcp/arguments", "1 MiB", call(largeRecord)},
		{"mcp/nesting", "64 levels", call(deepRecord)},
		{"mcp/endless line", "line-too-long", func(t *testing.T) error {
			cli := on(w.root)
			cli.Prefix = append([]string{"sh", "-c", `{ printf '"'; tr '\0' a </dev/zero; } | "$@"`, "sh"}, capped...)
			return errors.New(cli.Run(t, "mcp", "--as", "helper").Stderr)
		}},
	}
}

func (w world) atTheLink(t *testing.T) []excess {
	eve := w.member(t, "eve")
	post := func(route string, durable bool, body string) func(*testing.T) error {
		return func(t *testing.T) error { return eve.post(testkit.Context(t), route, durable, body) }
	}
	return []excess{
		{"link/call", "1 MiB", post("corpus/query", false, largeRecord)},
		{"link/facts", "1 MiB", post("mail/order", true, largeRecord)},
		{"link/nesting", "too-deep", post("corpus/query", false, deepRecord)},
		{"link/batch", "64", post("mail/order", true, `{"facts":`+dense(3*times*64)+`}`)},
	}
}

func (w world) atTheRelay() []excess {
	claim := func(admitted bool, size int) func(*testing.T) error {
		return func(t *testing.T) error {
			ws := w.dial(t, admitted)
			// Only the head of a masked binary message: the rest is never sent.
			head := append(binary.BigEndian.AppendUint64([]byte{0x82, 0x80 | 127}, uint64(size)), 0, 0, 0, 0)
			_, err := ws.NetConn().Write(head)
			testkit.Must(t, err)
			_, _, err = ws.ReadMessage()
			return err
		}
	}
	return []excess{
		{"relay/handshake", "message too big", claim(false, times*16<<10)},
		{"relay/frame", "message too big", claim(true, times*relay.MaxFrameBytes)},
	}
}

// dial opens a WebSocket to the relay, and shakes hands as docs/reference/relay-protocol.md says.
func (w world) dial(t *testing.T, admitted bool) *websocket.Conn {
	url, key := relay.URL(w.relay.URL), attestation.NewKey()
	dialer := websocket.Dialer{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} // it is the test's own
	ws, response, err := dialer.DialContext(testkit.Context(t), url.Address(), nil)
	testkit.Must(t, err)
	testkit.Must(t, response.Body.Close())
	t.Cleanup(func() { _ = ws.Close() })
	testkit.Must(t, ws.SetReadDeadline(time.Now().Add(testkit.Patience)))
	if !admitted {
		return ws
	}
	ask := func(kind byte, payload []byte) []byte {
		frame := binary.BigEndian.AppendUint32(nil, uint32(kind)<<24|uint32(len(payload)))
		testkit.Must(t, ws.WriteMessage(websocket.BinaryMessage, append(frame, payload...)))
		_, answer, err := ws.ReadMessage()
		if err != nil || answer[0] != kind+1 {
			t.Fatalf("the relay answered %q, %v", answer, err)
		}
		return answer[4:]
	}
	relayKey, err := attestation.PublicKey(url.Node())
	testkit.Must(t, err)
	shown, err := json.Marshal(w.passport(t, key, "raw"))
	testkit.Must(t, err)
	hello := binary.BigEndian.AppendUint64(slices.Concat([]byte{0, relay.Version}, key.Public(), make([]byte, 32)), uint64(time.Now().UnixMilli()))
	transcript := slices.Concat([]byte("moot-relay-v1 node\x00"), relayKey, hello, ask(1, hello)[:32+8])
	ask(3, append(ed25519.Sign(key.Private(), transcript), shown...))
	return ws
}

// A model cannot be asked to send less, so its reply is cut, and says so.
func TestATurnOrAnAnswerOfTenTimesItsLimitIsCut(t *testing.T) {
	w := newWorld(t)
	for name, limit := range map[string]int{"talker": corpus.MaxTurnChars, "writer": corpus.MaxAnswerChars} {
		line := fmt.Sprintf(`head -c %d /dev/zero | tr '\0' a`, times*limit)
		on(w.root).Must(t, "agent", "add", name, "--runtime", "command", "--command", testkit.PassProbe+line, "--tokens-per-round", "100000000", "--tokens-per-day", "100000000")
	}
	answer, transcript := filepath.Join(t.TempDir(), "answer"), filepath.Join(t.TempDir(), "transcript")
	on(w.root).Must(t, "ask", "q", "--with", "talker", "--chair", "writer", "--yes", "--out", answer, "--transcript", transcript)
	on(w.root).Must(t, "verify", answer, "--transcript", transcript)
	for path, limit := range map[string]int{transcript: corpus.MaxTurnChars, answer: corpus.MaxAnswerChars} {
		saved, err := os.ReadFile(path)
		if notice := fmt.Sprintf("the reply had %d characters and the limit is %d", times*limit, limit); err != nil || !strings.Contains(string(saved), notice) {
			t.Errorf("%s does not say %q: %v", path, notice, err)
		}
	}
}

func TestARoomStopsAtItsMembers(t *testing.T) {
	w := newWorld(t)
	on(w.root).Must(t, "room", "create", "team")
	for seats := 1; seats <= mailbox.MaxMembers; seats++ {
		name := agent.Name(fmt.Sprint("a", seats))
		clustertest.Call(t, w.root, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "external"}}})
		err := try(w, api.AddToRoom.At("team"), api.MemberName{Name: string(name)})(t)
		if full := seats == mailbox.MaxMembers; full != errors.Is(err, mailbox.ErrFull) || !full && err != nil {
			t.Fatalf("with %d members: %v", seats, err)
		}
	}
}

func TestARingKeepsATenthOfTenTimesItsSize(t *testing.T) {
	const ringBytes = 4 << 20
	w, ctx := newWorld(t), testkit.Context(t)
	eve, now := w.member(t, "eve"), attestation.SystemClock()
	who := eve.key.Participant()
	room := attestation.NewRoomID(who)
	attested, err := attestation.Sign(eve.key, attestation.Membership{
		Version: 1, Room: room, Subject: who.Subject(), Member: true, HighWater: 1, Signer: string(who),
		Attested: now, Expires: now.Add(time.Minute), Extensions: attestation.MembershipSeat{Node: eve.key.Node()},
	})
	testkit.Must(t, err)
	request := relay.JoinRequest{Room: room, Epoch: 1, Attestation: attested}
	channel, err := eve.conn.Join(ctx, request)
	testkit.Must(t, err)
	frame, sent := relay.Frame{Body: make([]byte, relay.MaxFrameBytes)}, uint64(times*ringBytes/relay.MaxFrameBytes)
	for range sent {
		testkit.Must(t, channel.Publish(frame))
		testkit.Must(t, eve.conn.Probe(ctx))
	}
	late, err := eve.conn.Join(ctx, request)
	testkit.Must(t, err)
	oldest, err := late.Next(ctx)
	if kept := (sent - oldest.Seq + 1) * relay.MaxFrameBytes; err != nil || !oldest.Gap || kept > ringBytes {
		t.Fatalf("the ring kept %d bytes, gap %v: %v", kept, oldest.Gap, err)
	}
}
