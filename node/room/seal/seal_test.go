package seal

import (
	"bytes"
	"errors"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
)

func audience() Audience {
	return Audience{Room: attestation.NewRoomID(attestation.NewKey().Participant()), Owner: "node:owner"}
}

func reader(t *testing.T, owner *Keyring, node attestation.NodeID, a Audience) *Keyring {
	t.Helper()
	key, ok := owner.Hand(node)
	if !ok {
		t.Fatalf("%s got no key", node)
	}
	k := Follow(a)
	testkit.Must(t, k.Install(key))
	return k
}

func TestAFrameOpensOnlyWhereItWasSealed(t *testing.T) {
	a, sender := audience(), attestation.NewKey()
	owner := Own(a)
	owner.SetReaders([]attestation.NodeID{"bob"})
	_, body, err := owner.Seal(1, sender, []byte("do fish drink"))
	testkit.Must(t, err)
	if bytes.Contains(body, []byte("fish")) || bytes.Contains(body, sender.Public()) || len(body) != Overhead+13 {
		t.Errorf("the body gives something away, or has the wrong size: %q", body)
	}
	bob := reader(t, owner, "bob", a)
	letter, err := bob.Open(1, body)
	if err != nil || string(letter.Payload) != "do fish drink" || letter.From() != sender.Participant() {
		t.Fatalf("opened as %+v, %v", letter, err)
	}
	if _, err := bob.Open(2, body); !errors.Is(err, ErrBroken) {
		t.Errorf("in another epoch: %v", err)
	}
	for _, other := range []Audience{audience(), {a.Room, a.Owner, 1}, {a.Room, "node:other", 0}} {
		if _, err := reader(t, owner, "bob", other).Open(1, body); !errors.Is(err, ErrBroken) || other.Verify(letter) == nil {
			t.Errorf("for %v: %v", other, err)
		}
	}
	for i := range body {
		damaged := bytes.Clone(body)
		damaged[i] ^= 1
		if _, err := bob.Open(1, damaged); err == nil {
			t.Errorf("opened with byte %d changed", i)
		}
		if _, err := bob.Open(1, body[:i]); err == nil {
			t.Errorf("opened when cut to %d bytes", i)
		}
	}
	letter.Sender = attestation.NewKey().Public()
	if a.Verify(letter) == nil {
		t.Error("the letter passes as someone else's")
	}
}

func TestKeysFollowTheReaders(t *testing.T) {
	a, sender := audience(), attestation.NewKey()
	owner := Own(a)
	owner.SetReaders([]attestation.NodeID{"bob", "eve"})
	first, _ := owner.Hand("bob")
	eve := reader(t, owner, "eve", a)
	if owner.SetReaders([]attestation.NodeID{"eve", "bob"}); owner.Current() != first.ID {
		t.Error("the key changed though the readers did not")
	}
	_, early, _ := owner.Seal(1, sender, nil)

	owner.SetReaders([]attestation.NodeID{"bob", "new"})
	_, late, _ := owner.Seal(1, sender, nil)
	if _, ok := owner.Hand("eve"); ok {
		t.Error("a former reader was handed the key")
	}
	if _, err := eve.Open(1, late); !errors.Is(err, ErrNoKey) {
		t.Errorf("a former reader and a later frame: %v", err)
	}
	if _, err := reader(t, owner, "new", a).Open(1, early); !errors.Is(err, ErrOldKey) {
		t.Errorf("a new reader and an earlier frame: %v", err)
	}
	if _, err := owner.Open(1, early); err != nil {
		t.Errorf("a frame that was in flight: %v", err)
	}
	bob := reader(t, owner, "bob", a)
	if testkit.Must(t, bob.Install(first)); bob.Current() != owner.Current() {
		t.Error("a delayed key replaced its successor")
	}
}
