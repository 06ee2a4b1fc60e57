package sensorium

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// scroller prints each line that it is given, and pushes it off the screen.
const scroller = `while read -r word; do echo "$word"; yes '' | head -30; echo "after $word"; done`

func (s shared) scroll(word string) {
	s.t.Helper()
	source, err := s.bob.Source(s.name)
	testkit.Must(s.t, err)
	testkit.Must(s.t, source.Write(s.ctx, []byte(word+"\n")))
	testkit.Eventually(s.t, word+" to scroll by", func() bool { return shows(source.Screen().Text(), "after "+word) })
}

func (s shared) readBack(h *host) (Sight, error) {
	return h.Read(s.ctx, Look{Terminal: "bob/" + s.name, As: h.owner, Scrollback: true})
}

func (s shared) readsBack(h *host, want ...string) {
	s.t.Helper()
	sight, err := s.readBack(h)
	var got []string
	for _, line := range sight.Scrolled {
		if strings.HasPrefix(line, "#") && !slices.Contains(got, line) {
			got = append(got, line)
		}
	}
	if err != nil || !slices.Equal(got, want) {
		s.t.Fatalf("%s reads back %q, %v; want %q", h.node.Name, got, err, want)
	}
}

func (s shared) readsNothingBack(h *host, want error) {
	s.t.Helper()
	if sight, err := s.readBack(h); !errors.Is(err, want) || len(sight.Scrolled) > 0 {
		s.t.Fatalf("%s reads back %q, %v; want %v", h.node.Name, sight.Scrolled, err, want)
	}
}

func TestScrollbackIsEachViewersOwn(t *testing.T) {
	w := newWorld(t, 1)
	s := shared{w, t, "build"}
	s.must(w.bob.Share(w.ctx, NewTerminal{Name: s.name, Room: "team", Command: []string{"/bin/sh", "-c", scroller}, Dir: "/", Env: []string{"PATH=/usr/bin:/bin"}}))
	s.grant(NewGrant{Member: "ana"})
	s.scroll("#before")
	s.readsNothingBack(w.ana, ErrNoScrollback)
	s.readsNothingBack(w.cy, ErrNotFound)

	s.grant(NewGrant{Member: "cy", Scrollback: true})
	s.scroll("#first")
	s.readsBack(w.cy, "#first")
	s.readsNothingBack(w.ana, ErrNoScrollback)
	s.grant(NewGrant{Member: "ana", Scrollback: true})
	s.grant(NewGrant{Member: "cy", Scrollback: true})
	s.scroll("#second")
	s.readsBack(w.ana, "#second")
	s.readsBack(w.cy, "#first", "#second")

	s.must(w.bob.SetPaused(s.name, true))
	s.scroll("#secret")
	s.readsNothingBack(w.cy, ErrPaused)
	s.must(w.bob.SetPaused(s.name, false))
	s.scroll("#third")
	s.readsBack(w.cy, "#first", "#second", "#third")

	s.must(w.bob.Revoke(w.ctx, s.name, "cy"))
	s.readsNothingBack(w.cy, ErrNotFound)
	s.scroll("#between")
	s.grant(NewGrant{Member: "cy", Scrollback: true})
	s.readsBack(w.cy)
	s.readsBack(w.ana, "#second", "#third", "#between")

	for _, h := range []*host{w.ana, w.cy} {
		s.grant(NewGrant{Member: h.node.Name})
		s.readsNothingBack(h, ErrNoScrollback)
	}
	source, err := w.bob.Source(s.name)
	testkit.Must(t, err)
	if kept := source.Scrollback(0); len(kept) > 0 {
		t.Errorf("%d lines are kept for nobody", len(kept))
	}
	w.addAgent(w.ana, "reviewer")
	if _, err := w.bob.Grant(w.ctx, s.name, NewGrant{Member: "reviewer", Scrollback: true}); !errors.Is(err, ErrTerms) {
		t.Errorf("an agent's grant of scrollback: %v", err)
	}
}

func TestAPeersScrollbackStaysText(t *testing.T) {
	got := cleanLines([]string{"a\x1b[2J\u202eb\r", strings.Repeat("x", 9000)})
	if got[0] != "a[2Jb" || len(got[1]) != 500 {
		t.Errorf("got %q, and a line of %d", got[0], len(got[1]))
	}
}
