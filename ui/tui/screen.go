package tui

import (
	"image"

	"moot/ui/tui/grid"
)

const (
	margin         = 2  // a border and a space, on either side of a pane's text
	minBoxedWidth  = 16 // a smaller pane has neither borders nor margins
	minBoxedHeight = 6
	minTitleHeight = 3
)

// A screen is where everything is. Drawing and the mouse both go by it.
type screen struct {
	layout     layout
	body       image.Rectangle
	main, side frame
	divider    image.Rectangle
	footer     []segment
}

// A frame is a pane's place, and that of its parts. A hidden pane's box is empty.
type frame struct {
	pane            *pane
	box             image.Rectangle
	titled, boxed   bool
	floats, focused bool

	content, aside, composer image.Rectangle // from the top

	asideRows []grid.Row // the completions, or a notice
}

func (m *model) arrange() {
	s := screen{body: image.Rectangle{Max: m.window}, main: frame{pane: m.main}, side: frame{pane: m.side}}
	if m.window.Y >= minFooterHeight {
		s.body.Max.Y--
		s.footer = m.footer()
	}
	m.complete()
	switch s.layout = m.arrangement.within(s.body); {
	case !m.shown:
		s.main = m.frame(m.main, s.body, false)
	case s.layout != overlay:
		main, divider, side := split(s.body, s.layout, *m.arrangement.ratio())
		s.main, s.divider, s.side = m.frame(m.main, main, false), divider, m.frame(m.side, side, false)
	default:
		main := m.frame(m.main, s.body, false)
		if box := floating(s.body, main.content); !box.Empty() {
			s.main, s.side = main, m.frame(m.side, box, true)
		} else if m.onSide {
			s.side = m.frame(m.side, s.body, false)
		} else {
			s.main = main
		}
	}
	m.screen = s
}

// frame shares a box out among a pane's parts, and sizes them. The composer is served first.
func (m *model) frame(p *pane, box image.Rectangle, floats bool) frame {
	f := frame{pane: p, box: box, floats: floats, focused: p == m.focused()}
	f.titled = box.Dy() >= minTitleHeight
	f.boxed = box.Dx() >= minBoxedWidth && box.Dy() >= minBoxedHeight
	x, width, top, bottom := box.Min.X, box.Dx(), box.Min.Y, box.Max.Y
	if f.titled {
		top++
	}
	border := 0
	if f.boxed {
		x, width, border = x+margin, width-2*margin, 1
	}
	if p.composer != nil {
		if f.focused {
			p.composer.Focus()
		} else {
			p.composer.Blur()
		}
		p.composer.SetWidth(width)
		height := p.composer.Height((bottom - top) / 3)
		f.composer = area(x, bottom-border-height, width, height)
		bottom -= height + 2*border
	} else if floats {
		bottom -= border
	}
	if f.focused {
		f.asideRows = m.aside(width, max(0, bottom-top))
	}
	bottom -= len(f.asideRows)
	f.aside, f.content = area(x, bottom, width, len(f.asideRows)), area(x, top, width, bottom-top)
	if p.transcript != nil {
		p.transcript.SetSize(f.content.Dx(), f.content.Dy())
	}
	return f
}
