package seeddir_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/store"
	"moot/seeddir"
)

// A note is a kind of record that rests on its author's passport, as an offer does.
type note struct {
	Node      attestation.NodeID    `json:"node"`
	Key       string                `json:"key"`
	Version   uint64                `json:"version"`
	Text      string                `json:"text"`
	Forget    time.Time             `json:"forget"`
	Signature attestation.Signature `json:"signature"`
}

func (n note) Signing() attestation.Signing {
	return attestation.Signing{Schema: "note.v1", Signer: string(n.Node)}
}

const noteQuota = 40

type world struct {
	*fedtest.Cluster
	t     *testing.T
	notes seeddir.Reader[note]
}

func start(t *testing.T, names ...string) *world {
	t.Parallel()
	w := &world{t: t}
	w.Cluster = fedtest.Start(t, fedtest.Options{Setup: func(n *fedtest.Node) func(context.Context) error {
		d := n.Directory
		w.notes = seeddir.Carry(d, seeddir.Kind[note]{Topic: "note", MaxBytes: 32 << 10, Quota: noteQuota,
			Judge: func(tx *store.Tx, s attestation.Signed[note]) (seeddir.Claim, error) {
				v := s.Value
				_, err := d.Member(tx, v.Node)
				needs := []seeddir.Ref{d.PassportRef(v.Node, attestation.CapabilityMember)}
				return seeddir.Claim{Node: v.Node, Key: v.Key, Version: v.Version, Forget: v.Forget, Needs: needs, Index: []string{v.Key}}, err
			}})
		return nil
	}}, names...)
	return w
}

func (w *world) note(author *attestation.Key, key string, version uint64, text string) seeddir.Record {
	signed, err := attestation.Sign(author, note{Node: author.Node(), Key: key, Version: version, Text: text, Forget: w.Clock.Now().Add(time.Hour)})
	testkit.Must(w.t, err)
	return seeddir.Pack(signed)
}

func (w *world) passport(issuer, node *attestation.Key, membership seeddir.Membership, serial uint64) seeddir.Record {
	now := w.Clock.Now()
	signed, err := attestation.Sign(issuer, attestation.Passport{
		Schema: "capability-passport.v1", ID: membership.Passport(attestation.CapabilityMember), Node: node.Node(),
		Capability: attestation.CapabilityMember, Scope: attestation.Scope{Name: "zed", Owner: node.Participant(), Serial: serial},
		Issued: now, Expires: new(now.Add(time.Hour)), Issuer: issuer.Participant(), IssuerNode: w.Nodes[0].Node,
	})
	testkit.Must(w.t, err)
	return seeddir.Pack(signed)
}

func (w *world) leave(node *attestation.Key, membership seeddir.Membership) seeddir.Record {
	signed, err := attestation.Sign(node, attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:test", Passport: membership.Passport(attestation.CapabilityMember),
		Node: node.Node(), Capability: attestation.CapabilityMember, Revoked: w.Clock.Now(), SignedBy: "subject",
	})
	testkit.Must(w.t, err)
	return seeddir.Pack(signed)
}

func put(n *fedtest.Node, records ...seeddir.Record) error {
	return n.DB.Update(func(tx *store.Tx) error {
		for _, record := range records {
			if err := n.Directory.Putting(record)(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *world) count(n *fedtest.Node) (count int) {
	testkit.Must(w.t, n.DB.View(func(tx *store.Tx) error {
		return w.notes.Find(tx, "", func(attestation.Signed[note]) (bool, error) { count++; return true, nil })
	}))
	return count
}

func TestRecordsOutliveTheReorderingOfWhatTheyNeed(t *testing.T) {
	w := start(t, "ana")
	ana, zed := w.Nodes[0], attestation.NewKey()
	testkit.Must(t, put(ana, w.passport(ana.Identity.Owner, zed, "m", 1)))
	// Several pages of notes, with the worst text to escape; then the passport moves behind them all.
	for i := range noteQuota {
		testkit.Must(t, put(ana, w.note(zed, fmt.Sprint(i), 1, strings.Repeat(`"`, 8<<10))))
	}
	testkit.Must(t, put(ana, w.passport(ana.Identity.Owner, zed, "m", 2)))

	bob := w.Found("bob")
	w.Join(bob)
	if got := w.count(bob); got != noteQuota {
		t.Fatalf("a new member has %d notes of %d", got, noteQuota)
	}

	// Unasked, by the long poll; and a new membership ends the old one's records.
	testkit.Must(t, put(ana, w.passport(ana.Identity.Owner, zed, "n", 3), w.note(zed, "fresh", 1, "")))
	testkit.Must(t, bob.DB.Hub.Until(testkit.Context(t), func() (bool, error) { return w.count(bob) == 1, nil }, "note"))
}

func TestRefusals(t *testing.T) {
	w := start(t, "ana", "bob")
	ana, bob := w.Nodes[0], w.Nodes[1]
	root, zed, stranger := ana.Identity.Owner, attestation.NewKey(), attestation.NewKey()
	testkit.Must(t, put(ana, w.passport(root, zed, "m", 2), w.note(zed, "a", 2, "kept")))
	forged := w.note(zed, "a", 3, "true")
	forged.Body = strings.Replace(forged.Body, "true", "fake", 1)
	otherRoot, err := attestation.SignRoot(bob.Identity.Owner, bob.Identity.Nym.Nym(), 1<<50, nil, w.Clock.Now())
	testkit.Must(t, err)
	announcement, err := attestation.Sign(bob.Identity.Owner, seeddir.Announcement{Issuer: bob.Identity.Owner.Participant(), Sequence: 1 << 50})
	testkit.Must(t, err)
	ban, err := attestation.Sign(bob.Identity.Owner, attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:test", Passport: "passport:capability:any",
		Node: zed.Node(), Capability: attestation.CapabilityMember, SignedBy: "issuer", Issuer: bob.Identity.Owner.Participant(),
	})
	testkit.Must(t, err)

	for _, c := range []struct {
		what   string
		record seeddir.Record
		want   error
	}{
		{"an unknown kind", seeddir.Record{Schema: "other.v1", Body: "{}"}, seeddir.ErrKind},
		{"a changed record", forged, attestation.ErrSignature},
		{"an earlier version", w.note(zed, "a", 1, "old"), seeddir.ErrStale},
		{"other content at the same version", w.note(zed, "a", 2, "other"), seeddir.ErrStale},
		{"an oversized record", w.note(zed, "b", 1, strings.Repeat("x", 32<<10)), seeddir.ErrQuota},
		{"a stranger's record", w.note(stranger, "a", 1, ""), seeddir.ErrUnknown},
		{"a stranger's leave", w.leave(stranger, "m"), seeddir.ErrUnknown},
		{"the leave of an earlier membership", w.leave(zed, "l"), seeddir.ErrUnknown},
		{"the passport of an earlier membership", w.passport(root, zed, "l", 1), seeddir.ErrStale},
		{"a member's passport", w.passport(bob.Identity.Owner, stranger, "m", 1), attestation.ErrStranger},
		{"a member's root", seeddir.Pack(otherRoot), attestation.ErrStranger},
		{"a member's announcement", seeddir.Pack(announcement), attestation.ErrStranger},
		{"a member's ban", seeddir.Pack(ban), attestation.ErrStranger},
	} {
		if held, err := bob.Directory.Deliver(testkit.Context(t), seeddir.Batch{Records: []seeddir.Record{c.record}}); held || !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.what, err, c.want)
		}
	}
	if got := w.count(ana); got != 1 {
		t.Errorf("the refusals left %d notes", got)
	}

	testkit.Must(t, put(ana, w.leave(zed, "m")))
	if err := put(ana, w.note(zed, "c", 1, "")); !errors.Is(err, attestation.ErrRevoked) || w.count(ana) != 0 {
		t.Errorf("after leaving: %v, and %d notes", err, w.count(ana))
	}
}

func TestQuotaAndSweep(t *testing.T) {
	w := start(t, "ana")
	ana := w.Nodes[0]
	key := ana.Identity.Node
	for i := range noteQuota {
		testkit.Must(t, put(ana, w.note(key, fmt.Sprint(i), 1, "")))
	}
	testkit.Must(t, put(ana, w.note(key, "0", 2, "a revision takes no more room")))
	if err := put(ana, w.note(key, "more", 1, "")); !errors.Is(err, seeddir.ErrQuota) {
		t.Fatalf("over the quota: %v", err)
	}
	w.Clock.Advance(2 * time.Hour)
	testkit.Must(t, put(ana, w.note(key, "more", 1, "takes a spent note's room")))
	ana.Restart()
	testkit.Eventually(t, "the sweep", func() bool { return w.count(ana) == 1 })
}

func TestRecordsMatchUpstream(t *testing.T) {
	ana := start(t, "ana", "bo").Nodes[0]
	_, err := ana.Propose(testkit.Context(t), attestation.AddKeeper, "bo")
	testkit.Must(t, err)
	testkit.Must(t, ana.DB.View(func(tx *store.Tx) error {
		chain, err1 := ana.Directory.Chain(tx)
		self, err2 := ana.Directory.Owner(tx, ana.ID())
		advertisement, _, err3 := ana.Directory.Advertisement(tx, ana.Node)
		for _, r := range []seeddir.Record{seeddir.Pack(chain.Value.Roots[0]), seeddir.Pack(chain.Value.Head()), seeddir.Pack(self.Passport), seeddir.Pack(self.Provider), seeddir.Pack(advertisement)} {
			upstream.Validate(t, r.Schema, []byte(r.Body))
		}
		return errors.Join(err1, err2, err3)
	}))

	vector := upstream.Read(t, "valid/vector-signed.node-advertisement.json")
	for want, raw := range map[error][]byte{nil: vector, attestation.ErrSignature: bytes.Replace(vector, []byte("node-01"), []byte("node-02"), 1)} {
		signed, err := attestation.Parse[seeddir.Advertisement](raw)
		testkit.Must(t, err)
		if err := signed.Verify(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
