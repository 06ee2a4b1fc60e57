// Package theme holds the workspace's styles, for a dark or a light background,
// or without colour. None of them changes the size of what it is applied to.
package theme

import "charm.land/lipgloss/v2"

// A Theme is a style for each thing that text can mean.
type Theme struct {
	Faint  lipgloss.Style // hints and details
	Accent lipgloss.Style // keys, links and what is running

	Title, FocusedTitle   lipgloss.Style
	Border, FocusedBorder lipgloss.Style // for the glyphs of a border; they draw none
	Selected              lipgloss.Style

	Good, Warn, Bad lipgloss.Style

	Code lipgloss.Style
	Peer lipgloss.Style // another agent's handle
	User lipgloss.Style // the owner's words
}

// New returns the theme for a terminal. Without colour, weight and reverse
// video carry focus and selection.
func New(dark, noColor bool) Theme {
	plain := lipgloss.NewStyle()
	bold, faint := plain.Bold(true), plain.Faint(true)
	if noColor {
		return Theme{
			Faint: faint, Accent: bold,
			Title: plain, FocusedTitle: bold.Reverse(true),
			Border: faint, FocusedBorder: bold, Selected: plain.Reverse(true),
			Good: plain, Warn: bold, Bad: bold,
			Code: plain, Peer: bold, User: bold,
		}
	}
	pick := lipgloss.LightDark(dark)
	ink := func(onLight, onDark string) lipgloss.Style {
		return plain.Foreground(pick(lipgloss.Color(onLight), lipgloss.Color(onDark)))
	}
	accent, grey := ink("#005fd7", "#5fafff"), ink("#626262", "#949494")
	return Theme{
		Faint: grey, Accent: accent,
		Title: grey, FocusedTitle: accent.Bold(true),
		Border: ink("#b2b2b2", "#585858"), FocusedBorder: accent,
		Selected: ink("#000000", "#ffffff").Background(pick(lipgloss.Color("#afd7ff"), lipgloss.Color("#005f87"))),
		Good:     ink("#007000", "#87d787"),
		Warn:     ink("#875f00", "#d7af5f"),
		Bad:      ink("#af0000", "#ff8787"),
		Code:     ink("#005f5f", "#87d7d7"),
		Peer:     ink("#8700af", "#d7afff").Bold(true),
		User:     bold,
	}
}
