package inquirium

import (
	"bytes"
	"fmt"
	"slices"
)

// leastShare is the fewest bytes that a turn is shortened to. Less would not
// hold its conclusion and a reason.
const leastShare = 400

// shorten returns the whole request with less to read than a call of it that did
// not fit a window, which is zero if unknown. It reports false if it cannot.
//
// A room's history loses its oldest messages. In a round, all long turns are cut
// to one length, so that no voice is lost. What a panelist is asked about, the
// question and its attachments, is never shortened; a chair has the turns for that.
func shorten(whole Request, tried Call, window int64) (Request, bool) {
	read := whole.spareBytes(tried.Material)
	allowed := read * 2 / 3
	if window > 0 {
		// A quarter of the window is left for the reply.
		allowed = min(allowed, read-int(tried.Prompt.Tokens()-window*3/4)*bytesPerToken)
	}
	shorter := whole
	shorter.Material = slices.Clone(whole.Material)
	if whole.Purpose == Mail {
		left := whole.spareBytes(whole.Material)
		shorter.Material = slices.DeleteFunc(shorter.Material, func(m Material) (drop bool) {
			if drop = whole.canSpare(m) && left > allowed; drop {
				left -= len(m.Content)
			}
			return drop
		})
	} else {
		share := max(whole.share(allowed), leastShare)
		for i, m := range shorter.Material {
			if whole.canSpare(m) {
				shorter.Material[i] = m.cutTo(share)
			}
		}
	}
	return shorter, whole.spareBytes(shorter.Material) < read
}

// canSpare reports whether the request can do with less of a piece of material.
func (r Request) canSpare(m Material) bool {
	switch m.Kind {
	case Turn, Message, Bcc:
		return true
	case Attachment:
		_, isText := m.Text()
		return r.Purpose.ForChair() && isText
	}
	return false
}

func (r Request) spareBytes(material []Material) (total int) {
	for _, m := range material {
		if r.canSpare(m) {
			total += len(m.Content)
		}
	}
	return total
}

// share returns the length at which cutting every longer piece leaves so many bytes in all.
func (r Request) share(allowed int) int {
	var sizes []int
	for _, m := range r.Material {
		if r.canSpare(m) {
			sizes = append(sizes, len(m.Content))
		}
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := allowed / (len(sizes) - i); size > share {
			return share
		}
		allowed -= size
	}
	return allowed
}

const gap = "\n[…]\n"

// cutTo keeps the start and the end, where a turn has its conclusions.
func (m Material) cutTo(size int) Material {
	if len(m.Content) <= size {
		return m
	}
	text, _ := m.Text()
	if kept := size - len(gap); len(text) > size {
		text = text[:kept*2/3] + gap + text[len(text)-kept/3:]
	}
	m.Content = bytes.ToValidUTF8([]byte(text), nil)
	return m
}

// shortenedNotice tells the readers of a reply in a round how much its model read.
func shortenedNotice(whole, shorter Request) string {
	if whole.Purpose == Mail {
		return "" // a room's history always ends somewhere
	}
	what := "turns"
	if whole.Purpose.ForChair() && slices.ContainsFunc(whole.Material, func(m Material) bool { return m.Kind == Attachment }) {
		what = "turns and attachments"
	}
	return fmt.Sprintf("\n\n[shortened: this model's window held only %d%% of the %s]",
		100*whole.spareBytes(shorter.Material)/whole.spareBytes(whole.Material), what)
}
