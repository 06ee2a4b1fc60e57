package composer

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"moot/node/mail/mailbox"
)

// clipboardTimeout bounds the wait for the program that owns the clipboard.
const clipboardTimeout = 5 * time.Second

// A Clipboard is the message that answers Ctrl+V. Deliver it, or give it to the
// Update of any one composer.
type Clipboard struct {
	asker  *Model
	image  []byte
	ending string // of the image's file name
	text   string
	notice string
}

// Deliver hands the contents to the composer that asked, which may have lost
// the focus since.
func (c Clipboard) Deliver() {
	switch m := c.asker; {
	case c.image != nil:
		name := "image." + c.ending
		for n := 2; slices.ContainsFunc(m.images, func(i Image) bool { return i.Name == name }); n++ {
			name = fmt.Sprintf("image-%d.%s", n, c.ending)
		}
		m.Attach(Image{Name: name, Data: c.image})
	case c.text != "":
		m.paste(c.text)
	default:
		m.notice = c.notice
	}
}

// A tool is a program that reads one kind of clipboard.
type tool struct {
	name          string
	list          []string // the arguments that print the types on offer
	images, texts []string // types, the best first
	get           func(kind string) []string
	decode        func(printed []byte) ([]byte, error) // if it does not print the contents as they are
}

var (
	imageTypes = []string{"image/png", "image/jpeg", "image/webp", "image/gif"}
	textTypes  = []string{"text/plain;charset=utf-8", "UTF8_STRING", "text/plain", "STRING"}
)

var tools = []tool{{
	name: "wl-paste", list: []string{"--list-types"}, images: imageTypes, texts: textTypes,
	get: func(kind string) []string { return []string{"--no-newline", "--type", kind} },
}, {
	name: "xclip", list: []string{"-selection", "clipboard", "-o", "-t", "TARGETS"}, images: imageTypes, texts: textTypes,
	get: func(kind string) []string { return []string{"-selection", "clipboard", "-o", "-t", kind} },
}, {
	name: "osascript", list: []string{"-e", "clipboard info"}, images: []string{"«class PNGf»"}, texts: []string{"«class utf8»"},
	get:    func(kind string) []string { return []string{"-e", "the clipboard as " + kind} },
	decode: fromAppleScript,
}}

// fromAppleScript decodes what osascript prints: text and a line feed, or
// «data PNGf89504E47…».
func fromAppleScript(printed []byte) ([]byte, error) {
	printed = bytes.TrimSuffix(printed, []byte("\n"))
	if digits, ok := bytes.CutPrefix(printed, []byte("«data PNGf")); ok {
		return hex.AppendDecode(nil, bytes.TrimSuffix(digits, []byte("»")))
	}
	return printed, nil
}

var errTooLarge = errors.New("it holds more than " + humanize.IBytes(mailbox.MaxAttachmentBytes))

// readClipboard runs beside the program's loop, so it leaves m alone.
func (m *Model) readClipboard() tea.Msg {
	ctx, cancel := context.WithTimeout(context.Background(), clipboardTimeout)
	defer cancel()
	c := Clipboard{notice: "No program to read the clipboard: install wl-clipboard or xclip."}
	for _, t := range tools {
		if _, err := exec.LookPath(t.name); err != nil {
			continue
		}
		// An empty clipboard and an absent display both end in failure.
		offered, err := t.run(ctx, t.list)
		if err != nil {
			c.notice = "No image or text: " + t.name + " found the clipboard empty, or no display."
			continue
		}
		if c, err = t.read(ctx, string(offered)); err != nil {
			c.notice = fmt.Sprintf("Could not read the clipboard with %s: %v.", t.name, err)
		}
		break
	}
	c.asker = m
	return c
}

func (t tool) read(ctx context.Context, offered string) (Clipboard, error) {
	nothing := Clipboard{notice: "The clipboard holds no image or text."}
	types := strings.Split(strings.ReplaceAll(offered, ", ", "\n"), "\n")
	wanted := slices.Concat(t.images, t.texts)
	best := slices.IndexFunc(wanted, func(kind string) bool { return slices.Contains(types, kind) })
	if best < 0 {
		return nothing, nil
	}
	contents, err := t.run(ctx, t.get(wanted[best]))
	if err == nil && t.decode != nil {
		contents, err = t.decode(contents)
	}
	switch ending, isImage := strings.CutPrefix(http.DetectContentType(contents), "image/"); {
	case err != nil:
		return Clipboard{}, err
	case len(contents) > mailbox.MaxAttachmentBytes:
		return Clipboard{}, errTooLarge
	case best >= len(t.images) && len(contents) > 0:
		return Clipboard{text: string(contents)}, nil
	case isImage:
		return Clipboard{image: contents, ending: ending}, nil
	}
	return nothing, nil
}

// maxPrinted has room for the largest attachment in hexadecimal.
const maxPrinted = 2*mailbox.MaxAttachmentBytes + 64

func (t tool) run(ctx context.Context, args []string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, t.name, args...)
	var printed bounded
	cmd.Stdout, cmd.WaitDelay = &printed, time.Second
	err := cmd.Run()
	switch {
	case printed.full:
		return nil, errTooLarge
	case ctx.Err() != nil:
		return nil, errors.New("it did not answer")
	}
	return printed.data, err
}

type bounded struct {
	data []byte
	full bool
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.full = len(b.data)+len(p) > maxPrinted; b.full {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
