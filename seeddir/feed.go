package seeddir

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// A Bookmark is a position in one directory's log. It means nothing in
// another, so a follower of a replaced log starts over.
type Bookmark struct {
	Log   logID        `json:"log" maxLength:"64"`
	After store.Cursor `json:"after"`
	// Settled is set at the log's end, if the directory has no orphans of that removal.
	Settled attestation.Digest `json:"settled,omitzero"`
}

type feedRequest struct {
	From Bookmark `json:"from"`
	Wait bool     `json:"wait"` // hold the request until there is news
}

type page struct {
	Records []Record `json:"records" maxItems:"1024"`
	Next    Bookmark `json:"next"`
	More    bool     `json:"more"`
}

const feedRoute link.Route[feedRequest, page] = "directory/feed"

// A page ends with the entry that reaches either bound. With what that entry
// needs, and escaped as JSON, it stays under the link's 1 MiB.
const (
	pageEntries = 256
	pageBytes   = 192 << 10
)

// holdFor ends a long poll before the link or anything beneath it times out.
const holdFor = 20 * time.Second

func (d *Directory) serveFeed(ctx context.Context, from attestation.NodeID, req feedRequest) (page, error) {
	var p page
	held, cancel := context.WithTimeout(ctx, holdFor)
	defer cancel()
	err := d.db.Until(held, func(tx *store.Tx) (_ bool, err error) {
		// Asked each time: while it waits, either side may leave the federation.
		if _, err = d.Member(tx, from); err != nil {
			return false, err
		}
		p, err = pageFrom(tx, req.From)
		return !req.Wait || p.Next != req.From, err
	}, slots.Topic(), replicas.Topic(), HandoverTopic)
	if errors.Is(err, context.DeadlineExceeded) {
		return p, nil
	}
	return p, err
}

func pageFrom(tx *store.Tx, from Bookmark) (page, error) {
	r, err := current(tx)
	if err != nil {
		return page{}, err
	}
	head, err := entries.Head(tx, r.Log)
	if err != nil {
		return page{}, err
	}
	name, err := r.feedName(tx)
	if err != nil {
		return page{}, err
	}
	if from.Log != name || from.After > head {
		from = Bookmark{Log: name}
	}
	following, err := entries.After(tx, r.Log, from.After, pageEntries)
	if err != nil {
		return page{}, err
	}
	h, err := handoverOf(tx)
	if err != nil {
		return page{}, err
	}
	p := page{Next: Bookmark{name, head, h.Settled}}
	size, considered := 0, map[Ref]bool{}
	for i, e := range following {
		// What an entry needs, the follower has, unless it now stands later in the log.
		needs := slices.DeleteFunc(e.Value.Needs, func(ref Ref) bool { return considered[ref] })
		ahead, err := needed(tx, needs, e.Cursor)
		if err != nil {
			return page{}, err
		}
		for _, ref := range needs {
			considered[ref] = true
		}
		for _, record := range append(ahead, e.Value.Record) {
			p.Records, size = append(p.Records, record), size+len(record.Body)
		}
		if size >= pageBytes || i+1 == pageEntries {
			p.Next.After, p.More = e.Cursor, e.Cursor < head
			if p.More {
				p.Next.Settled = ""
			}
			break
		}
	}
	return p, nil
}
