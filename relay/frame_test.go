package relay

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
)

func TestRefusalFromARelayStaysText(t *testing.T) {
	err := decodeRefusal(encodeRefusal(ErrEvicted.Because("a\x1b[2J\nb\xff")))
	wantError(t, err, ErrEvicted)
	wantText(t, err.Error(), "a\ufffd[2J b\ufffd")
}

// The ring is checked against a plain list that follows the rules as stated.
func TestRingMatchesItsModel(t *testing.T) {
	type kept struct {
		Delivery
		sender nodeKey
	}
	random, noise := rand.New(rand.NewPCG(1, 2)), make([]byte, 20<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	r := newRing()
	var model []kept
	var lost uint64
	for seq := uint64(1); seq <= 2000; seq++ {
		sender, limit := nodeKey{byte(random.IntN(3))}, 64<<10+random.IntN(128<<10)
		f := Frame{Class(random.IntN(2)), random.Uint32N(3), noise[seq:][:random.IntN(1<<random.IntN(15))]}
		r.add(sender, f)
		r.trim(limit)

		model = slices.DeleteFunc(model, func(k kept) bool {
			return f.Class == Latest && k.Class == Latest && k.Audience == f.Audience && k.sender == sender
		})
		model = append(model, kept{Delivery{Seq: seq, Frame: f}, sender})
		size := 0
		for _, k := range model {
			size += entryBytes + len(k.Body)
		}
		for ; size > limit; model = model[1:] {
			size, lost = size-entryBytes-len(model[0].Body), model[0].Seq
		}
		wantEqual(t, r.bytes, size)

		cursor := seq - random.Uint64N(min(seq+1, 200))
		want := slices.DeleteFunc(slices.Clone(model), func(k kept) bool { return k.Seq <= cursor })
		gap := cursor < lost
		r.after(cursor, func(d Delivery) bool {
			if len(want) == 0 || d.Seq != want[0].Seq || d.Gap != gap || !bytes.Equal(d.Body, want[0].Body) {
				t.Fatalf("after %d of %d: frame %d (gap %t) is not the model's next", cursor, seq, d.Seq, d.Gap)
			}
			want, gap = want[1:], false
			return true
		})
		wantEqual(t, len(want), 0)
	}
}

func TestURL(t *testing.T) {
	key := attestation.NewKey()
	suffix := "#" + key.String()
	for _, c := range []struct {
		address, want string
		loopback      bool
	}{
		{"127.0.0.2:7000", "wss://127.0.0.2:7000", true},
		{"[::1]:7000", "wss://[::1]:7000", true},
		{"wss://LocalHost:1", "wss://LocalHost:1", true},
		{" https://relay.test/moot\r\n", "wss://relay.test:443/moot", false},
	} {
		u, err := MakeURL(c.address, key.Node())
		testkit.Must(t, err)
		wantEqual(t, string(u), c.want+suffix)
		wantEqual(t, u.Node(), key.Node())
		wantEqual(t, u.Loopback(), c.loopback)
		parsed, err := ParseURL(string(u) + "\n")
		testkit.Must(t, err)
		wantEqual(t, parsed, u)
	}
	for _, bad := range []string{
		"", "wss://h:1", "wss://h:1#z1", "ws://h:1" + suffix, "wss://:1" + suffix, "wss://h:0" + suffix,
		"wss://h:70000" + suffix, "wss://user:secret@h:1" + suffix, "wss://h:1?q" + suffix,
	} {
		_, err := ParseURL(bad)
		wantError(t, err, ErrBadURL)
	}
}
