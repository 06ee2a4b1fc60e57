package room

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/room/seal"
)

// FuzzSealedFrames seals a payload, as any reader can. The frame must open as
// sealed and never once damaged, the letter in it must not verify once changed,
// and whatever is read from the payload must be this room's and this sender's.
func FuzzSealedFrames(f *testing.F) {
	// The seeds name the sender, so every fuzzing process needs the same key.
	var sender attestation.Key
	testkit.Must(f, json.Unmarshal([]byte(`"`+strings.Repeat("A", 43)+`"`), &sender))
	audience := seal.Audience{Room: attestation.RoomID("room:" + sender.String() + ":1"), Owner: sender.Node()}
	keys, digest := seal.Own(audience), attestation.DigestOf("a message")
	for i, payload := range [][]byte{
		must(Message{Room: audience.Room, From: &sender, Seq: 1, Ref: NewMessageRef(), Type: plain, Content: "Żółw\n<b>"}.payload()),
		must(encode(kindVerdict, verdict{Message: digest, At: position{"run", 7}, Node: sender.Node()})),
		must(encode(kindVerdict, refuse(digest, ErrMute.Because("a\x1b[2J")))),
		must(encode(kindHeartbeat, heartbeat{Beat: 3, HighWater: 9, Accepted: position{"run", 7}})),
	} {
		f.Add(payload, uint16(0), uint16(0), []byte{})
		f.Add(payload, uint16(1+i), uint16(1), []byte("2"))
	}
	f.Fuzz(func(t *testing.T, payload []byte, at, from uint16, scion []byte) {
		if len(payload) > 0 {
			payload = append(payload[:1:1], testkit.Graft(payload[1:], at, from, scion)...)
		}
		sealed, body, err := keys.Seal(1, &sender, payload)
		testkit.Must(t, err)
		letter, err := keys.Open(1, body)
		if err != nil || !sameLetter(letter, sealed) {
			t.Fatalf("opened as %+v, %v", letter, err)
		}

		start := int(at) % len(body)
		damaged := slices.Concat(body[:start], scion, body[min(start+int(from), len(body)):])
		if _, err := keys.Open(1, damaged); (err == nil) != bytes.Equal(damaged, body) {
			t.Fatalf("the frame %x, sealed as %x: %v", damaged, body, err)
		}
		// The authority repeats letters over the peer link, outside the cipher.
		repeated, err := shape.Decode[seal.Letter](testkit.Graft(must(json.Marshal(letter)), at, from, scion))
		if err == nil && (audience.Verify(repeated) == nil) != sameLetter(repeated, letter) {
			t.Fatalf("wrong verdict on %+v, signed as %+v", repeated, letter)
		}
		if err := readPayload(t, audience.Room, letter); err != nil && !refusal.Final(err) {
			t.Fatalf("%v is no refusal", err)
		}
	})
}

func sameLetter(a, b seal.Letter) bool {
	return a.Epoch == b.Epoch && a.Key == b.Key &&
		bytes.Equal(a.Sender, b.Sender) && bytes.Equal(a.Signature, b.Signature) && bytes.Equal(a.Payload, b.Payload)
}

func readPayload(t *testing.T, room attestation.RoomID, letter seal.Letter) error {
	switch kindOf(letter) {
	case kindVerdict:
		v, err := shape.Decode[verdict](letter.Payload[1:])
		if told, ok := errors.AsType[*refusal.Refusal](v.err()); ok && err == nil {
			if words := told.Error() + told.Next; text.Inert(words) != words || strings.Contains(words, "\n") {
				t.Fatalf("the refusal %q is not one inert line", words)
			}
		}
		return err
	case kindHeartbeat:
		h, err := shape.Decode[heartbeat](letter.Payload[1:])
		if err == nil && !reflect.DeepEqual(must(shape.Decode[heartbeat](must(json.Marshal(h)))), h) {
			t.Fatalf("%+v does not survive a round trip", h)
		}
		return err
	}
	m, err := decodeMessage(room, letter)
	if err != nil {
		return err
	}
	if m.Room != room || m.From.Ref() != string(letter.From()) || int(m.Size) != len(m.Content) {
		t.Fatalf("accepted %+v from %s", m, letter.From())
	}
	letter.Payload = must(encode(kindMessage, m))
	if again, err := decodeMessage(room, letter); err != nil || !bytes.Equal(must(encode(kindMessage, again)), letter.Payload) {
		t.Fatalf("%s came back as %+v, %v", letter.Payload, again, err)
	}
	return nil
}
