// Package theme holds the workspace's styles, for a dark or a light background,
// or without colour. None of them changes the size of what it is applied to.
package theme

import (
	"github.com/charmbracelet/x/ansi"

	"moot/ui/tui/grid"
)

// A Theme is a style for each thing that text can mean.
type Theme struct {
	Faint  grid.Style // hints and details
	Accent grid.Style // keys, links and what is running

	Title, FocusedTitle   grid.Style
	Border, FocusedBorder grid.Style // for the glyphs of a border; they draw none
	Selected              grid.Style

	Good, Warn, Bad grid.Style

	Code grid.Style
	Peer grid.Style // another agent's handle
	User grid.Style // the owner's words
}

// New returns the theme for a terminal. Without colour, weight and reverse
// video carry focus and selection.
func New(dark, noColor bool) Theme {
	if noColor {
		return Theme{
			Faint: grid.Faint, Accent: grid.Bold, FocusedTitle: grid.Bold + grid.Reverse,
			Border: grid.Faint, FocusedBorder: grid.Bold, Selected: grid.Reverse,
			Warn: grid.Bold, Bad: grid.Bold, Peer: grid.Bold, User: grid.Bold,
		}
	}
	pick := func(onLight, onDark ansi.HexColor) ansi.HexColor {
		if dark {
			return onDark
		}
		return onLight
	}
	ink := func(onLight, onDark ansi.HexColor) grid.Style {
		return grid.Style(ansi.Style{}.ForegroundColor(pick(onLight, onDark)).String())
	}
	accent, grey := ink("#005fd7", "#5fafff"), ink("#626262", "#949494")
	return Theme{
		Faint: grey, Accent: accent,
		Title: grey, FocusedTitle: grid.Bold + accent,
		Border: ink("#b2b2b2", "#585858"), FocusedBorder: accent,
		Selected: ink("#000000", "#ffffff") + grid.Style(ansi.Style{}.BackgroundColor(pick("#afd7ff", "#005f87")).String()),
		Good:     ink("#007000", "#87d787"),
		Warn:     ink("#875f00", "#d7af5f"),
		Bad:      ink("#af0000", "#ff8787"),
		Code:     ink("#005f5f", "#87d7d7"),
		Peer:     grid.Bold + ink("#8700af", "#d7afff"),
		User:     grid.Bold,
	}
}
