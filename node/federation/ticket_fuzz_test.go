package federation

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/relay"
)

// fixedTicket is the same in every process, as a fuzzer's workers need.
func fixedTicket(t testing.TB) (ticket, string) {
	var owner, root, other attestation.Key
	for letter, key := range map[string]*attestation.Key{"A": &owner, "E": &root, "I": &other} {
		testkit.Must(t, json.Unmarshal([]byte(`"`+strings.Repeat(letter, 43)+`"`), key))
	}
	secret, issued := []byte("sixteen byte key"), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	pass := attestation.Pass{
		Issuer: owner.Participant(), Root: root.Node(), Secret: attestation.DigestOf(secret), Issued: issued, Expires: issued.Add(time.Hour),
	}
	for i, key := range []*attestation.Key{&root, &other} {
		url, err := relay.MakeURL([]string{"[::1]:4433", "wss://relay.test/moot"}[i], key.Node())
		testkit.Must(t, err)
		pass.Relays = append(pass.Relays, string(url))
	}
	signed, err := attestation.Sign(&owner, pass)
	testkit.Must(t, err)
	made := ticket{signed, secret}
	text, err := made.text()
	testkit.Must(t, err)
	return made, text
}

// FuzzTickets reads pasted text, and contents under a checksum that is right.
// A federation that signed one ticket must never seem to have signed another,
// and no words around that ticket may hide it.
func FuzzTickets(f *testing.F) {
	issued, text := fixedTicket(f)
	packed, err := ticketEncoding.DecodeString(strings.TrimPrefix(text, ticketPrefix))
	testkit.Must(f, err)
	f.Add(packed[:len(packed)-crc32.Size], true)
	for _, pasted := range []string{text, "> " + text[:70] + "\r\n> " + strings.ToUpper(text[70:]), "moot 1 ticket: ", "\nThanks!"} {
		f.Add([]byte(pasted), false)
	}
	f.Fuzz(func(t *testing.T, input []byte, contents bool) {
		pasted := string(input)
		if contents {
			pasted = ticketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(bytes.Clone(input), crc32.ChecksumIEEE(input)))
		}
		got, err := parseTicket(pasted)
		switch {
		case err != nil && !errors.Is(err, ErrTicket):
			t.Fatalf("%v is not the refusal of a ticket", err)
		case err == nil && got.pass.Value.Federation() == issued.pass.Value.Federation() && !got.equal(issued):
			t.Fatalf("accepted %s, which was never signed", got.pass.Raw())
		case err == nil:
			written, err := got.text()
			testkit.Must(t, err)
			if again, err := parseTicket(written); err != nil || !again.equal(got) {
				t.Fatalf("%s came back as %s, %v", got.pass.Raw(), again.pass.Raw(), err)
			}
		case !contents && len(input) < maxTicketBytes/4:
			if got, err := parseTicket(pasted + " " + text + " " + pasted); err != nil || !got.equal(issued) {
				t.Fatalf("between two of %q: %v", pasted, err)
			}
		}
	})
}
