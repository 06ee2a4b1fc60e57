package seeddir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
)

// bookmarks holds, for each of our copies, how far it has read each directory.
var bookmarks = store.NewTable[logID, map[attestation.NodeID]mark]("directory-bookmark")

// A mark is a bookmark in one reading of the feeds. In a later one it counts as the start.
type mark struct {
	Bookmark
	Reading uint64 `json:"reading,omitzero"`
}

// A follower whose poll failed tries again when a relay or a peer appears, or
// else after a pause that grows between these bounds.
const (
	minPause = 250 * time.Millisecond
	maxPause = 15 * time.Second
)

// Run follows every directory and sweeps the copy, until ctx ends.
func (d *Directory) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	defer stop()
	sweeper.Go(func() { d.sweepLoop(ctx) })
	sweeper.Go(func() { d.saveBans(ctx) })
	for ctx.Err() == nil {
		if err := d.followAll(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// followAll follows the present directories until they, the copy or the reading change.
func (d *Directory) followAll(ctx context.Context) error {
	log, directories, err := d.followed()
	began, errBegan := store.Read(d.db, handoverOf)
	if err := cmp.Or(err, errBegan); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var followers sync.WaitGroup
	defer d.away.Clear()
	defer followers.Wait()
	defer stop()
	for _, node := range directories {
		followers.Go(func() { d.follow(ctx, node) })
	}
	return d.db.Hub.Until(ctx, func() (bool, error) {
		nowLog, nowDirectories, err := d.followed()
		now, errNow := store.Read(d.db, handoverOf)
		return nowLog != log || !slices.Equal(nowDirectories, directories) || now.Readings != began.Readings, cmp.Or(err, errNow)
	}, RootTopic, RevocationTopic, HandoverTopic)
}

func (d *Directory) followed() (log logID, directories []attestation.NodeID, err error) {
	err = d.db.View(func(tx *store.Tx) error {
		r, err := current(tx)
		if err != nil {
			return err
		}
		log = r.Log
		directories, _, err = d.others(tx)
		return err
	})
	return log, directories, err
}

func (d *Directory) follow(ctx context.Context, node attestation.NodeID) {
	retry := wake.Retry{
		What: "follow the directory " + string(node), Hub: d.db.Hub, First: minPause, Limit: maxPause,
		Topics: []wake.Topic{relay.Topic, link.Topic}, Pace: rate.NewLimiter(rate.Every(minPause), 4),
	}
	for last := noAnswer; ctx.Err() == nil; {
		_ = retry.Run(ctx, func() error { // it fails only when ctx ends
			var err error
			if last, err = d.poll(ctx, node, last); err != nil {
				d.away.Store(node, err)
			}
			return err
		})
	}
}

// Away returns why the last poll of a directory failed, or nil.
func (d *Directory) Away(directory attestation.NodeID) error {
	cause, _ := d.away.Load(directory)
	err, _ := cause.(error)
	return err
}

// An outcome is how a poll ended, which decides how the next is made.
type outcome int

const (
	noAnswer  outcome = iota // the next does not wait, so recovery shows at once
	morePages                // of the log
	caughtUp
	noNews // though it waited; the next is made quietly
)

// poll fetches and stores one page.
func (d *Directory) poll(ctx context.Context, node attestation.NodeID, last outcome) (outcome, error) {
	var log logID
	var from mark
	if err := d.db.View(func(tx *store.Tx) error {
		r, err := current(tx)
		if err != nil {
			return err
		}
		marks, _, err := bookmarks.Get(tx, r.Log)
		h, errHandover := handoverOf(tx)
		if log, from = r.Log, marks[node]; from.Reading != h.Readings {
			from = mark{Reading: h.Readings}
		}
		return cmp.Or(err, errHandover)
	}); err != nil {
		return noAnswer, err
	}
	ctx, cancel := context.WithTimeout(ctx, holdFor+2*patience)
	defer cancel()
	call, wait := link.Call[feedRequest, page], last != noAnswer
	if last == noNews {
		call = link.CallQuietly
	}
	p, err := call(ctx, d.link, node, feedRoute, feedRequest{from.Bookmark, wait})
	if err != nil {
		return noAnswer, err
	}
	if d.away.Delete(node); p.Next == from.Bookmark {
		if wait {
			return noNews, nil
		}
		return caughtUp, nil
	}
	refused, err := d.accept(p.Records, settled)
	if err != nil {
		return noAnswer, err
	}
	for i, cause := range refused {
		if cause != nil && !errors.Is(cause, ErrStale) {
			d.log.Debug("skipped a directory's record", "node", node, "schema", p.Records[i].Schema, "err", cause)
		}
	}
	if p.Next.Settled != "" && p.Next.Settled != from.Settled {
		if err := d.settleAfter(ctx, node, p.Next.Settled, from); err != nil {
			return noAnswer, err
		}
	}
	h, err := store.Write(d.db, func(tx *store.Tx) (handover, error) {
		h, err := handoverOf(tx)
		if err != nil || h.Readings != from.Reading {
			return h, err
		}
		return h, advance(tx, log, node, from, mark{p.Next, from.Reading})
	})
	if err != nil {
		return noAnswer, err
	}
	if p.More || h.Readings != from.Reading {
		return morePages, nil
	}
	return caughtUp, nil
}

// advance moves a bookmark, unless the copy was switched or a poll running
// beside this one has read further.
func advance(tx *store.Tx, log logID, node attestation.NodeID, from, to mark) error {
	r, err := current(tx)
	if err != nil || r.Log != log {
		return err
	}
	marks, found, err := bookmarks.Get(tx, log)
	if err != nil {
		return err
	}
	if at := marks[node]; at != from && at.Reading == to.Reading && at.Log == to.Log && at.After >= to.After {
		return nil
	}
	if !found {
		marks = map[attestation.NodeID]mark{}
	}
	marks[node] = to
	return bookmarks.Put(tx, log, marks)
}

// Sync reads one directory's log to its end.
func (d *Directory) Sync(ctx context.Context, directory attestation.NodeID) error {
	for {
		if got, err := d.poll(ctx, directory, noAnswer); got != morePages {
			return err
		}
	}
}

// refreshPatience is all that a silent directory may add to a round.
const refreshPatience = 1500 * time.Millisecond

// Refresh catches up with the directories that answer promptly. Their absence
// is no error: the copy serves without them, and the read that follows reports
// a store that has failed.
func (d *Directory) Refresh(ctx context.Context) {
	_, directories, _ := d.followed()
	prompt, cancel := context.WithTimeout(ctx, refreshPatience)
	defer cancel()
	for i, err := range d.each(prompt, directories, d.Sync) {
		if errors.Is(err, link.ErrTimeout) && ctx.Err() == nil {
			d.away.Store(directories[i], err) // so that only one user waits it out
		}
	}
}

// Find looks a member up by name, even one who joined a moment ago.
func (d *Directory) Find(ctx context.Context, name string) (Member, error) {
	named := func(tx *store.Tx) (Member, error) { return d.Named(tx, name) }
	member, err := store.Read(d.db, named)
	if refusal.Final(err) {
		d.Refresh(ctx)
		return store.Read(d.db, named)
	}
	return member, err
}
