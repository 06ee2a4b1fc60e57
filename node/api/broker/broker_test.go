package broker_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/wake"
	"moot/node/api/broker"
)

func TestWatchReturnsWhatFollowsTheCursor(t *testing.T) {
	ctx, hub := testkit.Context(t), new(wake.Hub)
	b := broker.New(hub)
	hub.Announce("round/before")
	start, err := b.Watch(ctx, "", time.Hour, "round")
	testkit.Must(t, err)

	hub.Announce("round/a", "inbox/x", "round/a", "round/b")
	batch, err := b.Watch(ctx, start.Cursor, time.Hour, "round")
	testkit.Must(t, err)
	if want := []wake.Topic{"round/a", "round/b"}; !slices.Equal(batch.Changed, want) {
		t.Fatalf("got %v, want %v", batch.Changed, want)
	}

	go hub.Announce("round/other", "round/b")
	batch, err = b.Watch(ctx, batch.Cursor, time.Hour, "round/b")
	if err != nil || !slices.Equal(batch.Changed, []wake.Topic{"round/b"}) {
		t.Fatalf("got %v, %v", batch, err)
	}
	if quiet, err := b.Watch(ctx, batch.Cursor, time.Millisecond, "round"); err != nil || len(quiet.Changed) != 0 {
		t.Fatalf("a wait that runs out gave %v, %v", quiet, err)
	}
}

func TestStaleCursorsAreRefused(t *testing.T) {
	ctx, hub := testkit.Context(t), new(wake.Hub)
	b := broker.New(hub)
	start, err := b.Watch(ctx, "", 0, "round")
	testkit.Must(t, err)
	if _, err := broker.New(hub).Watch(ctx, start.Cursor, 0, "round"); !errors.Is(err, broker.ErrCursor) {
		t.Errorf("after a restart: %v", err)
	}
	for range 10000 {
		hub.Announce("other")
	}
	if _, err := b.Watch(ctx, start.Cursor, 0, "round"); !errors.Is(err, broker.ErrCursor) {
		t.Errorf("far behind: %v", err)
	}
}
