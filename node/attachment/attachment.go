// Package attachment is the one way in for a file that someone attaches, to a
// round or to a message. It says what agents will get of it, and refuses what
// they cannot read and what may not leave the node.
//
// A file is never changed: it travels, and is bound by its digest, as it was
// given. The node that calls an agent reads it by the same functions as here.
package attachment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/inquirium"
)

// MaxBytes bounds the attachments of a round or a message, all together.
const MaxBytes = 16 << 20

// A Kind is what a file is to an agent.
type Kind string

// The kinds.
const (
	Text       Kind = "text"
	Image      Kind = "image"
	Unreadable Kind = "unreadable"
)

// A Report says what a file became. It holds names, and none of the content.
type Report struct {
	Name     string             `json:"name"`
	Digest   attestation.Digest `json:"digest" doc:"Of the bytes as they were given."`
	Size     int                `json:"size"`
	Kind     Kind               `json:"kind" enum:"text,image,unreadable"`
	Summary  string             `json:"summary" doc:"What it is, in a few words."`
	Tokens   int64              `json:"tokens" doc:"About how much of a prompt it takes."`
	Warnings []string           `json:"warnings" doc:"Where agents get something else than what was given."`
	Largest  []Part             `json:"largest,omitzero" doc:"The largest files of a diff."`
	Secrets  []Secret           `json:"secrets,omitzero"`
}

// A Part is one file's share of a diff.
type Part struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

const maxLargest = 3

// Examine reads a file as an agent's node will.
func Examine(name string, content []byte) Report {
	r := Report{Name: name, Digest: attestation.DigestOf(content), Size: len(content)}
	material := inquirium.Material{Kind: inquirium.Attachment, Label: name, Content: content}
	if image, ok := material.Image(); ok {
		r.Kind, r.Summary, r.Tokens = Image, "an image", inquirium.Prompt{Images: []inquirium.Image{image}}.Tokens()
		if len(content) > inquirium.MaxImageBytes {
			r.unreadable("an image over " + imageLimit)
		}
	} else if reading, ok := text.Read(content); ok {
		r.read(reading)
	} else {
		r.unreadable(cmp.Or(formats[text.MediaType(content)], "a binary file"))
		r.Secrets = findSecrets(name, []file{{}})
	}
	r.Summary += ", " + size(r.Size)
	return r
}

var formats = map[string]string{
	"application/pdf":    "a PDF",
	"application/zip":    "a zip archive or an office document",
	"application/x-tar":  "a tar archive",
	"application/x-gzip": "a gzip archive",
}

var imageLimit = humanize.Ftoa(float64(inquirium.MaxImageBytes)/(1<<20)) + " MiB"

func size(bytes int) string { return humanize.Bytes(uint64(bytes)) }

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Report) unreadable(what string) {
	r.Kind, r.Summary, r.Tokens = Unreadable, what, 0
	r.warn("agents cannot read it, and get only its name and size")
}

func (r *Report) read(reading text.Reading) {
	r.Kind, r.Summary, r.Tokens = Text, "text", inquirium.Prompt{User: reading.Text}.Tokens()
	files := []file{{text: reading.Text}}
	if reading.Diff {
		files = split(reading.Text)
		r.list(files)
	}
	if reading.Uncoloured {
		r.Summary += " without its colours"
	}
	if strings.TrimSpace(reading.Text) == "" {
		r.warn("it is empty")
	}
	if n := reading.OddBytes; n > 0 {
		r.warn(`it is not UTF-8: agents get %s as escapes such as \xf6; if the words matter, convert it with iconv`, english.Plural(n, "byte", ""))
	}
	if n := reading.Unseen; n > 0 {
		first := reading.FirstUnseen
		if strings.Contains(first, `\r`) {
			first += ", a carriage return: its line endings are mixed"
		}
		r.warn("agents get %s as escapes such as %s", english.Plural(n, "control or invisible character", ""), first)
	}
	r.Secrets = findSecrets(r.Name, files)
}

// list notes what a diff is made of.
func (r *Report) list(files []file) {
	var parts []Part
	var binary []string
	for _, f := range files {
		if f.path != "" {
			parts = append(parts, Part{f.path, len(f.text)})
		}
		if f.binary {
			binary = append(binary, f.path)
		}
	}
	if r.Summary = "a diff"; len(parts) > 0 {
		r.Summary += " of " + english.Plural(len(parts), "file", "")
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Size, a.Size) })
	r.Largest = slices.Clone(parts[:min(len(parts), maxLargest)])
	if len(binary) > 0 {
		r.warn("git took %s for binary, and left the content out", text.Line(strings.Join(binary, ", "), maxPath))
	}
}
