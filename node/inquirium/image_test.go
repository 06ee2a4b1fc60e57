package inquirium_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

func TestImages(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	file := func(name, content string) []inquirium.Material {
		return []inquirium.Material{{Kind: inquirium.Attachment, Label: name, Content: []byte(content)}}
	}
	for name, c := range map[string]struct {
		takes    bool
		material []inquirium.Material
		images   int
		says     string
	}{
		"known by content":     {true, file("notes.txt", png), 1, `"notes.txt", shown as image 1`},
		"not by name":          {true, file("a.png", "\x00\x01"), 0, "binary, 2 bytes, not shown"},
		"text like a GIF":      {true, file("a.gif", "GIF89a is a format"), 0, "GIF89a is a format"},
		"a runtime for text":   {false, file("a.png", png), 0, "an image, 16 bytes, not shown"},
		"too large to be sent": {true, file("a.png", png+strings.Repeat("x", 4<<20)), 0, "not shown"},
		"too many":             {true, slices.Repeat(file("a.png", png), 21), 20, "not shown"},
	} {
		drivers := inquirium.Drivers{{Images: c.takes, Open: func(inquirium.Config, inquirium.Host) inquirium.Runtime { return nil }}}
		engine, err := drivers.Open(inquirium.Config{}, inquirium.Host{})
		testkit.Must(t, err)
		p := engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Material: c.material}).Prompt
		if len(p.Images) != c.images || !strings.Contains(p.User, c.says) {
			t.Errorf("%s: %d images and\n%s", name, len(p.Images), p.User)
		}
		words := inquirium.Prompt{System: p.System, User: p.User}
		if c.images > 0 && (p.Images[0].MediaType != "image/png" || p.Tokens() <= words.Tokens()) {
			t.Errorf("%s: %s, in %d tokens", name, p.Images[0].MediaType, p.Tokens())
		}
	}
}
