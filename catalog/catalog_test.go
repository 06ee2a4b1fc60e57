package catalog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/catalog"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/seeddir"
)

func publish(t testing.TB, n *fedtest.Node, terms catalog.Terms) (catalog.Listing, error) {
	terms.Participant = n.Identity.Nym.Participant()
	return n.Catalog.Publish(testkit.Context(t), terms)
}

func offer(t testing.TB, n *fedtest.Node, agent string, price int64, topics ...catalog.Term) catalog.Listing {
	t.Helper()
	listing, err := publish(t, n, catalog.Terms{Agent: agent, Price: price, Topics: topics})
	testkit.Must(t, err)
	return listing
}

func describe(listings []catalog.Listing) string {
	var names []string
	for _, l := range listings {
		names = append(names, l.Provider+"/"+l.Agent)
	}
	return strings.Join(names, " ")
}

// finds checks a lookup made straight after a refresh, as `ask` makes it.
func finds(t *testing.T, n *fedtest.Node, term catalog.Term, limit int, want string) {
	t.Helper()
	n.Directory.Refresh(testkit.Context(t))
	listings, err := store.Read(n.DB, func(tx *store.Tx) ([]catalog.Listing, error) { return n.Catalog.Lookup(tx, term, limit) })
	if got := describe(listings); err != nil || got != want {
		t.Fatalf("%s looks up %s: got %q, %v; want %q", n.Name, term, got, err, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestOffers(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob", "cid")
	ana, bob, cid := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	withdraw := func(agent string, topic catalog.Term) error {
		_, err := bob.Catalog.Withdraw(testkit.Context(t), agent, topic)
		return err
	}
	finds(t, cid, "biology", 9, "")
	offer(t, ana, "any", 0)
	offer(t, ana, "dear", 256, "biology")
	first := offer(t, bob, "cheap", 9, "biology")
	finds(t, cid, "biology", 9, "bob/cheap ana/dear")
	finds(t, cid, "biology", 1, "bob/cheap")
	finds(t, cid, "physics", 9, "ana/any")

	if second := offer(t, bob, "cheap", 300, "science"); second.ID != first.ID || fmt.Sprint(second.Topics) != "[biology science]" {
		t.Errorf("a second topic gave %+v", second)
	}
	finds(t, cid, "biology", 9, "ana/dear bob/cheap")
	finds(t, cid, "physics", 9, "bob/cheap")
	testkit.Must(t, withdraw("cheap", "biology"))
	is(t, withdraw("cheap", "biology"), catalog.ErrNoOffer)
	finds(t, cid, "biology", 9, "ana/dear")
	testkit.Must(t, withdraw("cheap", ""))
	is(t, withdraw("cheap", ""), catalog.ErrNoOffer)
	finds(t, cid, "physics", 9, "ana/any")

	// Adding a topic does not open a restricted offer.
	_, err := publish(t, bob, catalog.Terms{Agent: "cheap", Topics: []catalog.Term{"go"}, To: []attestation.NodeID{ana.Node}, Review: true, Manual: true})
	testkit.Must(t, err)
	restricted := offer(t, bob, "cheap", 0, "rust")
	finds(t, ana, "rust", 9, "bob/cheap")
	finds(t, cid, "rust", 9, "ana/any")
	testkit.Must(t, cid.DB.View(func(tx *store.Tx) error {
		all, err1 := cid.Catalog.List(tx, "")
		onGo, err2 := cid.Catalog.List(tx, "go")
		serves, err3 := cid.Catalog.Serves(tx, all[0], "go")
		refuses, err4 := cid.Catalog.Serves(tx, restricted, "software")
		if got := fmt.Sprint(describe(all), ", ", describe(onGo), ", ", serves, refuses, restricted.Review, restricted.Manual); got != "ana/any ana/dear bob/cheap, bob/cheap, true false true true" {
			t.Error(got)
		}
		_, err := cid.Catalog.Lookup(tx, "Biology", 1)
		is(t, err, catalog.ErrTopic)
		return errors.Join(err1, err2, err3, err4)
	}))
	_, err = publish(t, bob, catalog.Terms{Agent: "cheap", Topics: []catalog.Term{"no such"}})
	is(t, err, catalog.ErrTopic)
	_, err = publish(t, bob, catalog.Terms{Agent: "cheap", Price: -1})
	is(t, err, shape.ErrShape)

	// Its provider is away, so nobody renews bob's offer.
	bob.Stop()
	c.Clock.Advance(8 * 24 * time.Hour)
	testkit.Must(t, ana.Catalog.Renew())
	finds(t, ana, "rust", 9, "ana/any")
}

func TestOffersCarryOverToANewTaxonomy(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob, ctx := c.Nodes[0], c.Nodes[1], testkit.Context(t)
	offer(t, bob, "sage", 0, "biology")
	stored, err := bob.Catalog.Stored("sage")
	testkit.Must(t, err)
	upstream.Validate(t, "service-offer.v1", stored.Raw())

	testkit.Must(t, ana.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "marine-life", Parent: "biology", Labels: []string{"Coral reef"}}))
	testkit.Must(t, ana.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "cooking"}))
	is(t, ana.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "cooking"}), catalog.ErrTopicExists)
	is(t, ana.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "two words"}), catalog.ErrTerm)
	is(t, ana.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "baking", Parent: "food"}), catalog.ErrTopic)
	is(t, bob.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "baking"}), catalog.ErrNotCurator)

	// The offer now stands before the taxonomy in the log.
	cid := c.Found("cid")
	c.Join(cid)
	finds(t, cid, "marine-life", 9, "bob/sage")
	testkit.Must(t, cid.DB.View(func(tx *store.Tx) error {
		taxonomy, err1 := cid.Catalog.Taxonomy(tx)
		upstream.Validate(t, "topic-taxonomy.v1", taxonomy.Raw())
		first, err2 := cid.Catalog.Trusts(tx, stored.Value.Taxonomy)
		other, err3 := cid.Catalog.Trusts(tx, attestation.DigestOf("other"))
		if term := taxonomy.Value.Resolve(catalog.Keywords("Why do corals bleach?")).Term; !first || other || term != "marine-life" {
			t.Errorf("trusts the first: %v; another: %v; resolves to %q", first, other, term)
		}
		return errors.Join(err1, err2, err3)
	}))
}

func TestTheDirectoryRefusesBadOffers(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	offer(t, bob, "sage", 5)
	stored, err := bob.Catalog.Stored("sage")
	testkit.Must(t, err)
	for what, c := range map[string]struct {
		change func(*catalog.Offer)
		want   error
	}{
		"in another's name":  {func(o *catalog.Offer) { o.Node, o.ID = string(ana.Node), catalog.OfferIDOf(ana.Node, "sage") }, catalog.ErrOffer},
		"under another's id": {func(o *catalog.Offer) { o.ID = catalog.OfferIDOf(ana.Node, "sage") }, catalog.ErrOffer},
		"without a passport": {func(o *catalog.Offer) { o.Annotations.Passport = "" }, catalog.ErrOffer},
		"in dollars":         {func(o *catalog.Offer) { o.Currency = "USD" }, catalog.ErrOffer},
		"for ever":           {func(o *catalog.Offer) { o.Expires = o.Expires.AddDate(1, 0, 0) }, catalog.ErrOffer},
		"another taxonomy":   {func(o *catalog.Offer) { o.Taxonomy = attestation.DigestOf("other") }, catalog.ErrOffer},
		"an unknown topic":   {func(o *catalog.Offer) { o.Topics = []catalog.Term{"other"} }, catalog.ErrTopic},
		"a replay":           {func(o *catalog.Offer) { o.Sequence, o.Price = 1, 0 }, seeddir.ErrStale},
	} {
		o := stored.Value
		o.Sequence++
		c.change(&o)
		signed, err := attestation.Sign(bob.Identity.Owner, o)
		testkit.Must(t, err)
		if _, err := bob.Directory.Deliver(testkit.Context(t), seeddir.Batch{Records: []seeddir.Record{seeddir.Pack(signed)}}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", what, err, c.want)
		}
	}
	finds(t, ana, catalog.General, 9, "bob/sage")
}
