package theme_test

import (
	"fmt"
	"image/color"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"moot/ui/tui/grid"
	"moot/ui/tui/theme"
)

func styles(th theme.Theme) map[string]grid.Style {
	all := map[string]grid.Style{}
	for field, value := range reflect.ValueOf(th).Fields() {
		all[field.Name] = value.Interface().(grid.Style)
	}
	return all
}

// The codes that begin a colour.
const foreground, background = "38", "48"

// colour returns a style's foreground or background, or nil.
func colour(style grid.Style, which string) color.Color {
	_, codes, found := strings.Cut(string(style), "["+which+";2;")
	c := color.RGBA{A: 0xff}
	if _, err := fmt.Sscanf(codes, "%d;%d;%dm", &c.R, &c.G, &c.B); !found || err != nil {
		return nil
	}
	return c
}

// luminance is as the Web Content Accessibility Guidelines define it.
func luminance(c color.Color) float64 {
	r, g, b, _ := c.RGBA()
	linear := func(v uint32) float64 {
		if f := float64(v) / 0xffff; f > 0.04045 {
			return math.Pow((f+0.055)/1.055, 2.4)
		}
		return float64(v) / 0xffff / 12.92
	}
	return 0.2126*linear(r) + 0.7152*linear(g) + 0.0722*linear(b)
}

func TestTextIsReadableOnItsBackground(t *testing.T) {
	for dark, paper := range map[bool]string{true: "#282c34", false: "#fdf6e3"} {
		for name, style := range styles(theme.New(dark, false)) {
			if name == "Border" || name == "User" {
				continue
			}
			behind := colour(style, background)
			if behind == nil {
				behind = ansi.HexColor(paper)
			}
			a, b := luminance(colour(style, foreground))+0.05, luminance(behind)+0.05
			if contrast := max(a, b) / min(a, b); contrast < 4.5 {
				t.Errorf("%s on %s has a contrast of %.1f", name, paper, contrast)
			}
		}
	}
}

func TestWithoutColourFocusAndSelectionStillShow(t *testing.T) {
	th := theme.New(true, true)
	for name, style := range styles(th) {
		if colour(style, foreground) != nil || colour(style, background) != nil {
			t.Errorf("%s has a colour", name)
		}
	}
	for _, pair := range [][2]grid.Style{{th.Title, th.FocusedTitle}, {th.Border, th.FocusedBorder}, {"", th.Selected}} {
		if pair[0] == pair[1] {
			t.Errorf("both states are drawn as %q", pair[0])
		}
	}
}
