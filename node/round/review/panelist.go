// Package review does the work of a review on both sides.
//
//	a panelist's node    Panelist: the change, in parts that fit its model ─▶ one report
//	the requester's      Sift: reports ─▶ anchored, grouped, and set beside earlier reviews
//	                     Judge: the checkers' verdicts ─▶ the list
//
// What the owner has said of a finding is kept for its repository.
package review

import (
	"errors"
	"slices"
	"sync"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
)

// Sizes of what a model reads in one call, in bytes.
const (
	// maxPart is where a model's attention gives out, whatever its window.
	maxPart = 96 << 10
	// MaxRoom is for the material and the tools' results together.
	MaxRoom   = 512 << 10
	leastRoom = 1 << 10
	maxWhole  = 48 << 10 // of whole files, for a model without tools
	toolBytes = 1500     // their definitions

	maxWholeFiles = 20
)

// A Panelist gives one turn of a review, in as many calls as its model's window takes.
type Panelist struct {
	Request inquirium.Request // without the change
	Window  int64             // in tokens; zero if unknown
	Call    func(inquirium.Request) (string, error)
	// Tools returns those whose results take at most so many bytes in all.
	Tools func(room int) []inquirium.Tool
	// Whole returns the start of a file, or all if it has at most so many bytes.
	Whole func(path string, most int) (string, bool)

	room  int
	calls int
}

// RoomFor returns how many bytes a model can read beside a request, and still reply.
func RoomFor(req inquirium.Request, window int64) int {
	if window == 0 {
		return MaxRoom
	}
	reply := min(max(window/4, 512), 16384)
	return min(max(int(window-reply-inquirium.Compose(req).Tokens())*3-toolBytes, leastRoom), MaxRoom)
}

// A piece is the least that is put to a model.
type piece struct {
	index   int    // of its file in the change, or of its finding
	path    string // of a file that is worth reading whole
	opening string // goes before it if it begins a part
	text    string
}

// A task is pieces to put to a model, and how.
type task struct {
	pieces     []piece
	background []inquirium.Material
	show       func(part []piece) []inquirium.Material
	schema     string
	take       func(reply string) (readable bool)
}

var errParts = corpus.ErrLimit.Because("a turn takes at most %d calls", corpus.MaxParts)

// work goes through a task's pieces, and returns those that it could not. It
// fails if that is all of them, or if a restart has lost what the others gave.
func (p *Panelist) work(t task) (gaps []finding.Gap, failure error) {
	p.room = RoomFor(p.Request, p.Window)
	done := false
	for rest := t.pieces; len(rest) > 0; {
		part, size := firstPart(rest, min(p.room*2/3, maxPart))
		err := p.ask(t, part, size)
		cause, _ := errors.AsType[*inquirium.Failure](err)
		switch ending := agent.EndingOf(err); {
		case ending == agent.Interrupted, ending == agent.Lost:
			return nil, err
		case cause != nil && cause.LacksRoom() && size <= p.room && p.shrink(cause.Window):
			continue
		case err == nil:
			done = true
		case !errors.Is(err, corpus.ErrUnreadable) && (cause == nil || !cause.LacksRoom() && cause.Class != inquirium.Declined):
			part = rest // a spent budget or a server that is away would fail the next too
		}
		if rest = rest[len(part):]; err != nil {
			gap := finding.Gap{
				First: part[0].index, Last: part[len(part)-1].index,
				Why: text.Line(refusal.Public(err), 160), Unreadable: errors.Is(err, corpus.ErrUnreadable),
			}
			if last := len(gaps) - 1; last >= 0 && gaps[last].Why == gap.Why && gaps[last].Last+1 >= gap.First {
				gap.First, gaps = gaps[last].First, gaps[:last]
			}
			if gaps = append(gaps, gap); !errors.Is(failure, corpus.ErrUnreadable) {
				failure = err
			}
		}
	}
	if done {
		failure = nil
	}
	return gaps, failure
}

// firstPart returns the pieces that fit, ending with a file where that wastes little.
func firstPart(pieces []piece, room int) (part []piece, size int) {
	size = len(pieces[0].opening)
	n, whole, wholeSize := 0, 0, 0
	for ; n < len(pieces) && (n == 0 || size+len(pieces[n].text) <= room); n++ {
		if size += len(pieces[n].text); n+1 == len(pieces) || pieces[n+1].index != pieces[n].index {
			whole, wholeSize = n+1, size
		}
	}
	if whole > 0 && wholeSize > room/2 {
		return pieces[:whole], wholeSize
	}
	return pieces[:n], size
}

// shrink reports whether there is less room to try, after a prompt did not fit.
func (p *Panelist) shrink(window int64) bool {
	was := p.room
	if p.room = RoomFor(p.Request, window); p.room >= was {
		p.room = max(min(was, maxPart*3/2)/3, leastRoom)
	}
	return p.room < was
}

// ask puts one part to the model, and once more if the reply cannot be read.
func (p *Panelist) ask(t task, part []piece, size int) error {
	req, left := p.Request, p.room-size
	req.Schema, req.Material = []byte(t.schema), slices.Clone(req.Material)
	for _, m := range t.background {
		if m.Content = []byte(text.Cut(string(m.Content), max(left/4, 1))); left > leastRoom/2 {
			req.Material, left = append(req.Material, m), left-len(m.Content)
		}
	}
	req.Material = append(req.Material, t.show(part)...)
	first := req
	first.Untooled = sync.OnceValue(func() []inquirium.Material { return p.wholeFiles(part, min(left, maxWhole)) })
	if left > leastRoom/2 {
		first.Tools = p.Tools(left)
	}
	reply, err := p.call(first)
	if err == nil && t.take(reply) || err != nil && !misshapen(err) {
		return err
	}
	// Without tools, a server can hold the reply to its schema.
	if reply != "" {
		req.Material = append(req.Material, inquirium.Material{Kind: inquirium.Misshapen, Content: []byte(text.Cut(reply, max(left, 200)))})
	}
	switch reply, err = p.call(req); {
	case err == nil && t.take(reply), agent.EndingOf(err) == agent.Interrupted, agent.EndingOf(err) == agent.Lost:
		return err
	case err != nil && !misshapen(err):
		return corpus.ErrUnreadable.Because("its reply was not a list of findings, and when it was asked again %s", refusal.Public(err))
	}
	return corpus.ErrUnreadable
}

func (p *Panelist) call(req inquirium.Request) (string, error) {
	if p.calls++; p.calls > corpus.MaxParts {
		return "", errParts
	}
	return p.Call(req)
}

// misshapen reports whether a failure is a reply that came to nothing.
func misshapen(err error) bool {
	if f, ok := errors.AsType[*inquirium.Failure](err); ok && f.LacksRoom() || agent.CutByBudget(err) {
		return false
	}
	return slices.Contains([]inquirium.Class{inquirium.Incomplete, inquirium.TokenLimit, inquirium.Empty, inquirium.Malformed},
		inquirium.Class(refusal.From(refusal.Agent, err).Code))
}

// wholeFiles shares the room among a part's files.
func (p *Panelist) wholeFiles(part []piece, room int) (files []inquirium.Material) {
	var paths []string
	for _, piece := range part {
		if piece.path != "" && !slices.Contains(paths, piece.path) && len(paths) < min(maxWholeFiles, room/(leastRoom/2)) {
			paths = append(paths, piece.path)
		}
	}
	for i, path := range paths {
		if content, ok := p.Whole(path, room/(len(paths)-i)); ok {
			files, room = append(files, inquirium.Material{Kind: inquirium.File, Label: path, Content: []byte(content)}), room-len(content)
		}
	}
	return files
}
