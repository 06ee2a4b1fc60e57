package approval

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
)

const (
	// keptNotices is how far back the news goes. What is older is still counted.
	keptNotices = 1000
	// listedNotices is how many of the unread are spelt out.
	listedNotices = 100
	// maxPlaces bounds the places with something unread. The one with the oldest news gives way.
	maxPlaces = 512

	// Topic is announced when anything in the inbox changes.
	Topic wake.Topic = "inbox"
)

// A Reason says why the owner is told.
type Reason string

// The reasons.
const (
	Asked     Reason = "approval"
	Mentioned Reason = "mention" // or written to in any other way
	Replied   Reason = "reply"
	Finished  Reason = "round"
	Failed    Reason = "failure"
	Granted   Reason = "terminal"
	Keepers   Reason = "keepers"
)

// A Place is what is read as a whole: a standing room's id, a round's, or one of those below.
type Place string

// The places of all terminal grants, and of all news of the keepers.
const (
	Terminals  Place = "terminals"
	Federation Place = "federation"
)

// A Notice tells the owner of something that needs them. Its names and texts
// come from peers: make them inert before showing them.
type Notice struct {
	Number  uint64    `json:"number" doc:"Rises with each notice."`
	Kind    Reason    `json:"kind" enum:"approval,mention,reply,round,failure,terminal,keepers"`
	Summary string    `json:"summary"`
	Text    string    `json:"text,omitzero" doc:"How the message begins."` // never stored
	At      time.Time `json:"at"`
	Place   Place     `json:"place,omitzero" doc:"What to mark as read. An approval has none: it waits until it is decided."`

	Item     ID                 `json:"item,omitzero"`
	Room     string             `json:"room,omitzero"`
	RoomID   attestation.RoomID `json:"room_id,omitzero"`
	Message  string             `json:"message,omitzero"`
	Query    string             `json:"query,omitzero"`
	Terminal string             `json:"terminal,omitzero"`
}

// A tally counts a place's notices that follow After.
type tally struct {
	Place Place  `json:"place"`
	Count int    `json:"count"`
	After uint64 `json:"after"`
}

var (
	news = store.NewLog[string, Notice]("inbox-news")
	// tallies has one row, so counting costs the same whatever has been read before.
	tallies = store.NewTable[string, []tally]("inbox-unread")
)

const all = "all"

// Unread is what the owner has yet to look at.
type Unread struct {
	Count   int      `json:"unread" doc:"Notices that are not read. Items are not among them."`
	Notices []Notice `json:"notices" doc:"The latest 100 of them, oldest first."`
	Latest  uint64   `json:"latest" doc:"The number of the last notice, read or not."`
}

// Reading marks notices as read.
type Reading struct {
	Place Place  `json:"place,omitzero" maxLength:"512" doc:"Without it, every place."`
	UpTo  uint64 `json:"up_to,omitzero" doc:"The inbox's latest when it was shown, so that what came since stays unread. Without it, all."`
}

// Tell adds a notice, which is unread if it has a place.
func (in *Inbox) Tell(tx *store.Tx, n Notice) error {
	n.At = in.now()
	at, err := news.Append(tx, all, n)
	if err == nil && at > keptNotices {
		err = news.Drop(tx, all, at-keptNotices)
	}
	if err != nil || n.Place == "" {
		return err
	}
	return retally(tx, func(list []tally) []tally {
		t := tally{Place: n.Place, After: uint64(at) - 1}
		if i := indexOf(list, n.Place); i >= 0 {
			t = list[i]
			list = slices.Delete(list, i, i+1)
		}
		t.Count++
		return append(list[max(0, len(list)+1-maxPlaces):], t)
	})
}

func indexOf(list []tally, p Place) int {
	return slices.IndexFunc(list, func(t tally) bool { return t.Place == p })
}

// retally writes only a change, since front ends mark as read whenever the inbox changes.
func retally(tx *store.Tx, change func([]tally) []tally) error {
	before, _, err := tallies.Get(tx, all)
	after := slices.DeleteFunc(change(slices.Clone(before)), func(t tally) bool { return t.Count <= 0 })
	if err != nil || slices.Equal(before, after) {
		return err
	}
	tx.Announce(Topic + "/unread")
	return tallies.Put(tx, all, after)
}

// MarkRead marks notices as read, for every front end.
func (in *Inbox) MarkRead(tx *store.Tx, r Reading) (err error) {
	tx.Urgent() // a full disk must not keep anyone from reading
	var later []store.Entry[Notice]
	if r.UpTo > 0 {
		if later, err = news.After(tx, all, store.Cursor(r.UpTo), keptNotices); err != nil {
			return err
		}
	}
	left := map[Place]int{}
	for _, e := range later {
		left[e.Value.Place]++
	}
	return retally(tx, func(list []tally) []tally {
		for i, t := range list {
			if (r.Place == "" || r.Place == t.Place) && (r.UpTo == 0 || r.UpTo > t.After) {
				list[i] = tally{t.Place, left[t.Place], r.UpTo}
			}
		}
		return list
	})
}

// Forget takes back the notices of a message.
func (in *Inbox) Forget(tx *store.Tx, message string) error {
	var about []store.Entry[Notice]
	holds := func(stored []byte) bool { return bytes.Contains(stored, []byte(`"message":"`+message+`"`)) }
	err := news.Sift(tx, all, holds, func(at store.Cursor, n Notice) bool {
		about = append(about, store.Entry[Notice]{Cursor: at, Value: n})
		return true
	})
	for _, e := range about {
		err = errors.Join(err, news.Drop(tx, all, e.Cursor), retally(tx, func(list []tally) []tally {
			if i := indexOf(list, e.Value.Place); i >= 0 && uint64(e.Cursor) > list[i].After {
				list[i].Count--
			}
			return list
		}))
	}
	return err
}

// Counts returns how much is unread in each place, and in all.
func (in *Inbox) Counts(tx *store.Tx) (each map[Place]int, sum int, _ error) {
	list, _, err := tallies.Get(tx, all)
	each = map[Place]int{}
	for _, t := range list {
		each[t.Place], sum = t.Count, sum+t.Count
	}
	return each, sum, err
}

// Unread returns what the owner has yet to look at.
func (in *Inbox) Unread(tx *store.Tx) (Unread, error) {
	list, _, errList := tallies.Get(tx, all)
	last, errHead := news.Head(tx, all)
	u, after := Unread{Latest: uint64(last)}, map[Place]uint64{}
	for _, t := range list {
		u.Count, after[t.Place] = u.Count+t.Count, t.After
	}
	err := errors.Join(errList, errHead)
	for at := last; err == nil && at > 0 && last-at < keptNotices && len(u.Notices) < min(u.Count, listedNotices); at-- {
		var n Notice
		n, _, err = news.At(tx, all, at)
		if since, unread := after[n.Place]; unread && uint64(at) > since {
			n, err = in.spell(tx, at, n)
			u.Notices = append(u.Notices, n)
		}
	}
	slices.Reverse(u.Notices)
	return u, err
}

// Latest returns the number of the last notice.
func (in *Inbox) Latest(tx *store.Tx) (uint64, error) {
	last, err := news.Head(tx, all)
	return uint64(last), err
}

// NewsTopic is announced with each notice.
func NewsTopic() wake.Topic { return news.Topic(all) }

// News returns the notices after a number, read or not, apart from approvals that no
// longer wait. It also returns the number to go on from.
func (in *Inbox) News(tx *store.Tx, after uint64) (list []Notice, next uint64, _ error) {
	next, errHead := in.Latest(tx)
	entries, err := news.After(tx, all, store.Cursor(after), keptNotices)
	for _, e := range entries {
		n, errSpell := in.spell(tx, e.Cursor, e.Value)
		if err = errors.Join(err, errSpell); n.Summary != "" {
			list = append(list, n)
		}
	}
	return list, next, errors.Join(errHead, err)
}

// spell adds what a notice does not store, so that it goes when its source does.
func (in *Inbox) spell(tx *store.Tx, at store.Cursor, n Notice) (_ Notice, err error) {
	switch n.Number = uint64(at); {
	case n.Kind == Asked:
		var item Item
		item, _, err = waiting.Get(tx, n.Item)
		n.Summary = item.Summary
	case n.Message != "" && in.Quote != nil:
		n.Text, err = in.Quote(tx, n.Message)
	}
	return n, err
}
