package toolsearch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
)

func forever(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

func TestAnIdleServerStops(t *testing.T) {
	p := newPool(t.TempDir(), "test")
	defer p.close()
	p.idle = time.Millisecond
	ctx, g := testkit.Context(t), Fake(t, "notes")
	for range 2 {
		var used *server
		testkit.Must(t, p.use(ctx, g, forever, func(s *server) error { used = s; _, err := s.list(ctx); return err }))
		select {
		case <-used.ended:
		case <-ctx.Done():
			t.Fatal("the server still runs")
		}
	}
}

func TestAHungCallFailsAlone(t *testing.T) {
	t.Parallel()
	p := newPool(t.TempDir(), "test")
	defer p.close()
	ctx, g := testkit.Context(t), Fake(t, "notes")
	testkit.Must(t, p.use(ctx, g, forever, func(old *server) error {
		hanging, giveUp := context.WithCancelCause(ctx)
		failed := make(chan error)
		go func() {
			failed <- p.use(hanging, g, forever, func(s *server) error { _, err := s.call(hanging, "hang", jsontext.Value("{}")); return err })
		}()
		testkit.Eventually(t, "the call", func() bool { _, err := os.Stat(filepath.Join(g.Dir, "hanging")); return err == nil })
		giveUp(context.DeadlineExceeded)
		if err := <-failed; !errors.Is(err, ErrServer) || !strings.Contains(err.Error(), "did not answer in time") {
			t.Errorf("the call gave %v", err)
		}
		testkit.Must(t, p.use(ctx, g, forever, func(next *server) error {
			if next == old {
				t.Error("a server that hung is used again")
			}
			return nil
		}))
		_, err := old.call(ctx, "add", jsontext.Value("{}"))
		return err
	}))
}

func TestAProgramThatNeverAnswersIsGivenUp(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	p := newPool(t.TempDir(), "test")
	defer p.close()
	if _, err := p.try(ctx, Grant{Name: "deaf", Command: []string{testkit.Program(t, "sleep"), "600"}}); !errors.Is(err, ErrServer) {
		t.Errorf("got %v", err)
	}
}

func TestServersOfEitherHandshakeWork(t *testing.T) {
	for _, kind := range []string{"old-exits", "old-silent", "new", "new-strict"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newPool(t.TempDir(), "test")
			defer p.close()
			ctx, g := testkit.Context(t), Fake(t, kind)
			_, err := p.try(ctx, g)
			testkit.Must(t, err)
			testkit.Must(t, p.use(ctx, g, forever, func(s *server) error { _, err := s.call(ctx, "add", jsontext.Value(`{"a":1}`)); return err }))
			if notes, _ := os.ReadFile(filepath.Join(g.Dir, "notes")); string(notes) != `{"a":1}` {
				t.Errorf("the tool got %q", notes)
			}
		})
	}
}
