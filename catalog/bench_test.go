package catalog_test

import (
	"fmt"
	"testing"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/catalog"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

// crowded returns a root whose directory holds so many members, with ten offers each.
func crowded(b *testing.B, nodes int) *fedtest.Node {
	root := fedtest.Start(b, fedtest.Options{Outbound: true}, "root").Nodes[0]
	offer(b, root, "model", 0)
	model, err := root.Catalog.Stored("model")
	testkit.Must(b, err)
	topics, err := catalog.DefaultTopics()
	testkit.Must(b, err)
	self, err := store.Read(root.DB, func(tx *store.Tx) (seeddir.Member, error) { return root.Directory.Member(tx, root.Node) })
	testkit.Must(b, err)

	for n := range nodes {
		key := attestation.NewKey()
		var records []seeddir.Record
		for _, p := range []attestation.Passport{self.Passport.Value, self.Provider.Value} {
			p.Node, p.Scope.Name, p.Scope.Owner = key.Node(), fmt.Sprint("n", n), key.Participant()
			signed, err := attestation.Sign(root.Identity.Owner, p)
			testkit.Must(b, err)
			records = append(records, seeddir.Pack(signed))
		}
		for i := range 10 {
			o := model.Value
			o.Annotations.Agent, o.Node, o.Provider = fmt.Sprint("a", i), string(key.Node()), string(key.Participant())
			o.ID, o.Price, o.Topics = catalog.OfferIDOf(key.Node(), o.Annotations.Agent), int64(n*7919%1009), []catalog.Term{topics[(n+i)%len(topics)].Term}
			signed, err := attestation.Sign(key, o)
			testkit.Must(b, err)
			records = append(records, seeddir.Pack(signed))
		}
		testkit.Must(b, root.DB.Update(func(tx *store.Tx) error {
			for _, record := range records {
				if err := root.Directory.Putting(record)(tx); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	return root
}

// BenchmarkDirectory compares a directory with one a tenth of its size: finding
// 8 candidates on a topic, finding one member's offers, and following a change.
func BenchmarkDirectory(b *testing.B) {
	sizes := []int{1000, 10000}
	roots := []*fedtest.Node{crowded(b, sizes[0]), crowded(b, sizes[1])}
	for i, root := range roots {
		lookup := func(want int, find func(*store.Tx) ([]catalog.Listing, error)) func(*testing.B) {
			return func(b *testing.B) {
				for b.Loop() {
					if found, err := store.Read(root.DB, find); len(found) != want {
						b.Fatal(len(found), err)
					}
				}
			}
		}
		name := fmt.Sprint("nodes=", sizes[i])
		b.Run(name+"/topic", lookup(8, func(tx *store.Tx) ([]catalog.Listing, error) { return root.Catalog.Lookup(tx, "biology", 8) }))
		b.Run(name+"/member", lookup(10, func(tx *store.Tx) ([]catalog.Listing, error) { return root.Catalog.From(tx, "n50") }))
		b.Run(name+"/sync", func(b *testing.B) { benchmarkSync(b, root) })
	}
}

// benchmarkSync counts what the feed sends a follower that has nothing, one that
// is up to date, and one that lacks a revision of one offer.
func benchmarkSync(b *testing.B, root *fedtest.Node) {
	type bookmark struct {
		Log   string       `json:"log"`
		After store.Cursor `json:"after"`
	}
	type request struct {
		From bookmark `json:"from"`
		Wait bool     `json:"wait"`
	}
	type page struct {
		Records []seeddir.Record `json:"records"`
		Next    bookmark         `json:"next"`
		More    bool             `json:"more"`
	}
	var at bookmark
	catchUp := func() (records, bytes float64) {
		for more := true; more; {
			p, err := link.Call(b.Context(), root.Link, root.Node, link.Route[request, page]("directory/feed"), request{From: at})
			testkit.Must(b, err)
			at, more = p.Next, p.More
			for _, record := range p.Records {
				records, bytes = records+1, bytes+float64(len(record.Body))
			}
		}
		return records, bytes
	}
	all, allBytes := catchUp()
	idle, _ := catchUp()
	var changes, records, bytes float64
	for b.Loop() {
		changes++
		offer(b, root, "model", int64(changes))
		n, size := catchUp()
		records, bytes = records+n, bytes+size
	}
	b.ReportMetric(all, "records/copy")
	b.ReportMetric(allBytes/1e6, "MB/copy")
	b.ReportMetric(idle, "records/idle")
	b.ReportMetric(records/changes, "records/change")
	b.ReportMetric(bytes/changes, "B/change")
}
