package team

import (
	"cmp"
	"context"
	"slices"
	"time"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/round/patch"
)

// An update ends at whichever of these it reaches first.
const (
	pageChanges = 512
	pageBytes   = 512 << 10
)

// liveEvery is the least time between two updates of live text. Each carries
// all of it, so one for every token would cost the square of its length.
const liveEvery = 30 * time.Millisecond

// Follow calls each with a team now and whenever it changes, until ctx ends.
func (s *Service) Follow(ctx context.Context, name Name, each func(Team) error) error {
	var told Team
	return s.o.DB.Hub.Until(ctx, func() (bool, error) {
		t, err := store.Read(s.o.DB, func(tx *store.Tx) (Team, error) { return s.Get(tx, name) })
		if err != nil || slices.Equal(t.Threads, told.Threads) {
			return false, err
		}
		told = t
		return false, each(t)
	}, teams.Topic(), agent.ListTopic, patch.Topic)
}

// FollowThread calls each with what a thread has past a cursor, and then with
// what is new, until ctx ends.
func (s *Service) FollowThread(ctx context.Context, name Name, h Handle, after uint64, each func(Update) error) error {
	t, err := store.Read(s.o.DB, func(tx *store.Tx) (team, error) { return named(tx, name) })
	if err != nil {
		return err
	}
	key := keyOf(t.Room, h)
	written, cancel := s.o.DB.Hub.Subscribe(threads.Row(key))
	defer cancel()
	spoken, cancelSpoken := s.speech.Subscribe(key.topic())
	defer cancelSpoken()
	for live, first := "", true; ; first = false {
		u, err := store.Read(s.o.DB, func(tx *store.Tx) (Update, error) { return s.update(tx, t, h, after) })
		if err != nil {
			return err
		}
		if first || len(u.Lines) > 0 || u.Live != live {
			if err := each(u); err != nil {
				return err
			}
		}
		if after, live = u.Cursor, u.Live; u.More {
			continue
		}
		select {
		case <-written:
		case <-spoken:
			select {
			case <-time.After(liveEvery):
			case <-written:
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Service) update(tx *store.Tx, t team, h Handle, after uint64) (Update, error) {
	th, err := threadOf(tx, t.Room, h)
	if err != nil {
		return Update{}, err
	}
	if after > th.Changes { // it is of a history that this node does not have
		after = 0
	}
	u, told := Update{Lines: []Line{}, Cursor: after}, map[uint64]bool{}
	for size := 0; u.Cursor < min(th.Changes, after+pageChanges) && size < pageBytes; u.Cursor++ {
		seq, _, err := changes.Get(tx, th.at(u.Cursor+1))
		if err != nil {
			return u, err
		}
		if told[seq] {
			continue
		}
		l, err := th.line(tx, seq)
		if err != nil {
			return u, err
		}
		shown, err := l.shown(tx)
		if err != nil {
			return u, err
		}
		told[seq], u.Lines, size = true, append(u.Lines, shown), size+len(shown.Text)
	}
	slices.SortFunc(u.Lines, func(a, b Line) int { return cmp.Compare(a.Seq, b.Seq) })
	// By the snapshot's word, so that the live text goes as its reply comes.
	if u.More = u.Cursor < th.Changes; u.More {
		return u, nil
	}
	turn, err := s.running(tx, th)
	if turn != nil {
		u.Live = turn.liveText()
	}
	return u, err
}
