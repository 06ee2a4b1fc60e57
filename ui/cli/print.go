package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"moot/internal/text"
	"moot/node/inquirium/process"
)

// A style is a terminal's code for a colour or weight.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// A printer writes for people. Nothing passed to it can act on a terminal or
// start a line of its own, so callers hand it peers' text as it came.
type printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	columns  int   // 0 if lines are not to be wrapped
	err      error // of the first write that failed
}

func newPrinter(w io.Writer) *printer {
	p := &printer{w: w}
	if file, ok := w.(*os.File); ok && isTerminal(file) {
		p.terminal = true
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.columns, _, _ = term.GetSize(int(file.Fd())) // 0 if unknown
	}
	return p
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (p *printer) write(s string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, s)
	}
}

func (p *printer) paint(with style, s string) string {
	if !p.colour {
		return s
	}
	return "\x1b[" + string(with) + "m" + s + "\x1b[0m"
}

var unbroken = strings.NewReplacer("\n", " ", "\t", " ")

func oneLine(format string, args ...any) string {
	return unbroken.Replace(text.Inert(fmt.Sprintf(format, args...)))
}

func (p *printer) blank() { p.write("\n") }

func (p *printer) line(format string, args ...any) { p.write(oneLine(format, args...) + "\n") }

func (p *printer) heading(format string, args ...any) {
	p.write(p.paint(bold, oneLine(format, args...)) + "\n")
}

func (p *printer) faint(format string, args ...any) {
	p.write(p.paint(dim, oneLine(format, args...)) + "\n")
}

func (p *printer) done(format string, args ...any) { p.marked(green, "✓", format, args...) }

func (p *printer) warn(format string, args ...any) { p.marked(yellow, "!", format, args...) }

func (p *printer) marked(with style, mark, format string, args ...any) {
	p.write(p.paint(with, mark) + " " + oneLine(format, args...) + "\n")
}

// quote prints someone else's text behind a gutter. On a terminal it wraps the
// lines itself, or a long one would spill into the margin, where moot speaks.
func (p *printer) quote(s string) {
	var b strings.Builder
	gutter := p.paint(dim, "  │")
	for line := range strings.SplitSeq(strings.Trim(text.Inert(s), "\n"), "\n") {
		for _, part := range wrap(strings.ReplaceAll(line, "\t", "    "), p.columns-len("  | ")) {
			b.WriteString(strings.TrimRight(gutter+" "+part, " ") + "\n")
		}
	}
	p.write(b.String())
}

// document prints a result that is someone else's text: quoted for a reader,
// and bare for a file or a pipe.
func (p *printer) document(s string) {
	if p.terminal {
		p.quote(s)
		return
	}
	p.bare(s)
}

// bare prints text that is meant to be copied, with its spacing kept: a patch needs
// the blank lines that end its last hunk, and the CRLF of a file that has them.
func (p *printer) bare(s string) {
	lines := strings.Split(s, "\r\n")
	for i, line := range lines {
		lines[i] = text.Inert(line)
	}
	p.write(strings.TrimSuffix(strings.Join(lines, "\r\n"), "\n") + "\n")
}

// json prints a value on one line.
func (p *printer) json(value any) error {
	raw, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	p.write(inertJSON(raw) + "\n")
	return p.err
}

// inertJSON escapes the control characters that JSON lets stand in a string.
// The value stays the same.
func inertJSON(raw []byte) string {
	var b bytes.Buffer
	for _, r := range string(raw) {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

var pasteable = process.Pasteable

func option(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + flag + " " + pasteable(value)
}

// program is how this binary was called. A newcomer's may not be on the PATH yet.
func program() string { return pasteable(os.Args[0]) }
