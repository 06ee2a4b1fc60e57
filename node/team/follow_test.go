package team

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node/mail/mailbox"
)

// BenchmarkFollow reads a transcript of 10,000 lines whole, and from its last change.
func BenchmarkFollow(b *testing.B) {
	const total, batch = 10_000, 500
	s, th := &Service{o: Options{DB: testkit.Store(b)}}, thread{Room: "room", Handle: Parent}
	for range total / batch {
		testkit.Must(b, s.o.DB.Update(func(tx *store.Tx) (err error) {
			for range batch {
				id := mailbox.MessageID(fmt.Sprint(th.Lines))
				err = errors.Join(err, th.write(tx, line{Line: Line{Kind: Reply}, Message: id}),
					bodies.Put(tx, th.bodyKey(id), body{Text: strings.Repeat("word ", 60)}))
			}
			return errors.Join(err, th.put(tx))
		}))
	}
	for _, after := range []uint64{0, total - 1} {
		b.Run(fmt.Sprint("after=", after), func(b *testing.B) {
			for b.Loop() {
				read := after
				for u := (Update{Cursor: after, More: true}); u.More; read += uint64(len(u.Lines)) {
					testkit.Must(b, s.o.DB.View(func(tx *store.Tx) (err error) {
						u, err = s.update(tx, team{Room: th.Room}, Parent, u.Cursor)
						return err
					}))
				}
				if read != total {
					b.Fatalf("read up to line %d", read)
				}
			}
		})
	}
}
