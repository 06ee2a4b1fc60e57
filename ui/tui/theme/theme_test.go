package theme_test

import (
	"image/color"
	"math"
	"reflect"
	"testing"

	"charm.land/lipgloss/v2"

	"moot/ui/tui/theme"
)

func styles(th theme.Theme) map[string]lipgloss.Style {
	all := map[string]lipgloss.Style{}
	for field, value := range reflect.ValueOf(th).Fields() {
		all[field.Name] = value.Interface().(lipgloss.Style)
	}
	return all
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
			if name == "Border" || style.GetForeground() == (lipgloss.NoColor{}) {
				continue
			}
			behind := style.GetBackground()
			if behind == (lipgloss.NoColor{}) {
				behind = lipgloss.Color(paper)
			}
			a, b := luminance(style.GetForeground())+0.05, luminance(behind)+0.05
			if contrast := max(a, b) / min(a, b); contrast < 4.5 {
				t.Errorf("%s on %s has a contrast of %.1f", name, paper, contrast)
			}
		}
	}
}

func TestWithoutColourFocusAndSelectionStillShow(t *testing.T) {
	th := theme.New(true, true)
	for name, style := range styles(th) {
		if style.GetForeground() != (lipgloss.NoColor{}) || style.GetBackground() != (lipgloss.NoColor{}) {
			t.Errorf("%s has a colour", name)
		}
	}
	for _, pair := range [][2]lipgloss.Style{{th.Title, th.FocusedTitle}, {th.Border, th.FocusedBorder}, {lipgloss.NewStyle(), th.Selected}} {
		if pair[0].Render("x") == pair[1].Render("x") {
			t.Errorf("both states are drawn as %q", pair[0].Render("x"))
		}
	}
}
