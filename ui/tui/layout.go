package tui

import "image"

// A layout is where the participant's pane goes.
type layout string

const (
	overlay    layout = "overlay"
	sideBySide layout = "left-right"
	stacked    layout = "up-down"
)

// A ratio is the main pane's share of a split, in percent.
type ratio int

const (
	minRatio  ratio = 30
	evenRatio ratio = 50
	maxRatio  ratio = 70
	ratioStep ratio = 5
)

func (r ratio) clamp() ratio { return min(max(r, minRatio), maxRatio) }

// of returns the cells that r gives to the main pane.
func (r ratio) of(cells int) int { return (cells*int(r) + 50) / 100 }

// ratioAt returns the ratio that puts the divider nearest to a cell.
func ratioAt(cell, cells int) ratio { return ratio((cell*100 + cells/2) / cells).clamp() }

const (
	// In less than this, a split's smaller pane would be of no use.
	minSplitWidth  = 72
	minSplitHeight = 20

	minOverlayWidth  = 90 // narrower windows give it all of their width
	minOverlayHeight = 8  // with less, it covers the main composer too
	minFooterHeight  = 4
)

// An arrangement is the layout that the owner chose, with both ratios.
type arrangement struct {
	Layout    layout `json:"layout"`
	LeftRight ratio  `json:"left_right"`
	UpDown    ratio  `json:"up_down"`
}

var defaultArrangement = arrangement{sideBySide, evenRatio, evenRatio}

// mended returns a with what no workspace could have saved put right.
func (a arrangement) mended() arrangement {
	if a.Layout != overlay && a.Layout != stacked {
		a.Layout = sideBySide
	}
	a.LeftRight, a.UpDown = a.LeftRight.clamp(), a.UpDown.clamp()
	return a
}

// within returns the layout that is used in a body of some size.
func (a arrangement) within(body image.Rectangle) layout {
	if a.Layout == sideBySide && body.Dx() < minSplitWidth || a.Layout == stacked && body.Dy() < minSplitHeight {
		return overlay
	}
	return a.Layout
}

// ratio returns the ratio of the chosen split.
func (a *arrangement) ratio() *ratio {
	if a.Layout == stacked {
		return &a.UpDown
	}
	return &a.LeftRight
}

// split divides a body. One above the other, the lower pane's title is the divider.
func split(body image.Rectangle, l layout, r ratio) (main, divider, side image.Rectangle) {
	w, h := body.Dx(), body.Dy()
	if l == stacked {
		y := r.of(h)
		return image.Rect(0, 0, w, y), image.Rect(0, y, w, y+1), image.Rect(0, y, w, h)
	}
	x := r.of(w)
	return image.Rect(0, 0, x, h), image.Rect(x, 0, x+1, h), image.Rect(x+1, 0, w, h)
}

// floating returns the overlay's place: over the main transcript, so that the
// main composer stays in use. It is empty if there is no room.
func floating(body, transcript image.Rectangle) image.Rectangle {
	if transcript.Dy() < minOverlayHeight {
		return image.Rectangle{}
	}
	width := max(minOverlayWidth, body.Dx()*3/5)
	return image.Rect(max(0, body.Dx()-width), transcript.Min.Y, body.Max.X, transcript.Max.Y)
}

// area is the rectangle of a size at a place.
func area(x, y, width, height int) image.Rectangle {
	return image.Rect(x, y, x+max(width, 0), y+max(height, 0))
}
