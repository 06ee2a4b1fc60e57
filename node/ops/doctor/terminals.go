package doctor

import (
	"context"
	"strings"

	"moot/internal/refusal"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
)

type terminalFacts struct {
	named bool // the request is about one terminal, so what keeps it unseen is a failure
	own   []ownTerminal
	// Of another's terminal there is only what its owner's node tells anyone
	// who asks, so the doctor reveals no more than a read would.
	other           string
	unseen, untyped error
}

type ownTerminal struct {
	sensorium.Terminal
	offRelay bool // the room of some viewer
}

// Terminals examines this node's shared terminals, or the one that the request names.
func (n Node) Terminals(terminals *sensorium.Service, controls *control.Service) Domain {
	return Examine(func(ctx context.Context, req Request) (terminalFacts, error) {
		f, own := terminalFacts{named: req.Term != ""}, terminals.List()
		if strings.Contains(req.Term, "/") {
			sight, err := terminals.Read(ctx, sensorium.Look{Terminal: req.Term, As: terminals.Owner()})
			if f.other, f.unseen = req.Term, err; err != nil {
				return f, nil
			}
			if sight.Owner != n.Federation.Link.Self() && !n.Rooms.Status(sight.Channel).Live {
				f.unseen = errOffRelay.Because("it can be read but not watched, since this node is not on the room's relay")
			}
			f.untyped = controls.Check(ctx, req.Term)
			return f, nil
		}
		if f.named {
			t, err := terminals.Get(req.Term)
			if err != nil {
				f.other, f.unseen = req.Term, refusal.From(refusal.Sensorium, err).Then("see `moot term list`; another's terminal goes by OWNER/NAME")
				return f, nil
			}
			own = []sensorium.Terminal{t}
		}
		for _, t := range own {
			o := ownTerminal{Terminal: t}
			for _, v := range t.Viewers {
				o.offRelay = o.offRelay || !n.Rooms.Status(v.Channel).Live
			}
			f.own = append(f.own, o)
		}
		return f, nil
	}, terminalChecks)
}

var errOffRelay = sensorium.ErrNoFeed.Then("see the relays check, and that the node which hosts the room is up; the feed resumes by itself")

var terminalChecks = []Check[terminalFacts]{
	{"feed", refusal.Sensorium, checkFeed},
	{"control", refusal.Sensorium, checkControl},
}

func about(terminal string, err error) *refusal.Refusal {
	r := refusal.From(refusal.Sensorium, err)
	return r.Because("%.160s: %s", terminal, r.Message)
}

func checkFeed(f terminalFacts) (all []Finding) {
	switch {
	case f.unseen != nil:
		return one(Fail, about(f.other, f.unseen))
	case f.other != "":
		return fine("%s can be seen", f.other)
	}
	for _, t := range f.own {
		if r := hidden(t); r != nil {
			all = append(all, found(failIf(f.named), r))
		}
	}
	return all
}

// hidden says why nobody sees a terminal change.
func hidden(t ownTerminal) *refusal.Refusal {
	switch {
	case t.Exit != nil:
		return sensorium.ErrEnded.Because("the program of %s has ended", t.Name).Then("share it anew, or forget it with `moot term stop %s`", t.Name)
	case t.Paused:
		return sensorium.ErrPaused.Because("%s is paused, so nobody sees or controls it", t.Name).Then("run `moot term resume %s`", t.Name)
	case len(t.Viewers) == 0 && t.Room == "":
		return about(t.Name, sensorium.ErrNoRoom)
	case len(t.Viewers) == 0:
		return sensorium.ErrNoGrant.Because("nobody holds a grant for %s; a grant ends when it expires, its member leaves the room, or the impact class changes", t.Name).
			Then("run `moot term grant %s MEMBER`", t.Name)
	case t.offRelay:
		return errOffRelay.Because("%s can be read but not watched, since this node is not on the room's relay", t.Name)
	}
	return nil
}

func checkControl(f terminalFacts) []Finding {
	switch {
	case f.untyped != nil:
		// Seeing without typing is what most grants are for, and a busy terminal frees itself.
		return one(failIf(refusal.From(refusal.Sensorium, f.untyped).Layer != refusal.Sensorium), about(f.other, f.untyped))
	case f.unseen != nil:
		return fine("nothing beyond the feed check")
	case f.other != "":
		return fine("%s can be controlled", f.other)
	case !f.named:
		return nil
	}
	t := f.own[0]
	var watchers []string
	for _, v := range t.Viewers {
		if !v.Control && !strings.Contains(v.Member, "/") {
			watchers = append(watchers, v.Member)
		}
	}
	var all []Finding
	if len(watchers) > 0 {
		all = one(Note, sensorium.ErrNoControl.Because("%s may see %s, but not control it", some(watchers), t.Name).
			Then("if that is not meant, run `moot term grant %s MEMBER --control`", t.Name))
	}
	if t.Holder != "" {
		all = append(all, found(Note, control.ErrBusy.Because("%s holds control of %s, so others wait", t.Holder, t.Name).
			Then("take it back with any key in `moot term attach %s`", t.Name)))
	}
	return all
}
