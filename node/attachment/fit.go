package attachment

import (
	"cmp"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
)

// Refusals of what agents would not get.
var (
	ErrUnreadable = refusal.New(refusal.Attachment, refusal.Invalid, "unreadable-attachment",
		"agents cannot read an attachment", "attach text in UTF-8, or a PNG, JPEG, GIF or WebP image")
	ErrTooLarge = refusal.New(refusal.Attachment, refusal.TooLarge, "attachment-too-large",
		"the attachments are more than the agents can take", "attach less, or ask other agents")
	ErrUnseen = refusal.New(refusal.Attachment, refusal.Conflict, "image-unseen",
		"the agents cannot see images", "leave the image out, or ask an agent whose model sees images")
)

// CheckReadable refuses attachments that no agent could be given whole.
func CheckReadable(reports []Report) error {
	for _, r := range reports {
		if r.Kind == Unreadable {
			return ErrUnreadable.Because("agents cannot read %s: it is %s", r.Name, r.Summary).
				Then("attach its text in UTF-8 (of a PDF: `pdftotext FILE -`), or a PNG, JPEG, GIF or WebP image of at most %s", imageLimit)
		}
	}
	if images := imagesOf(reports); len(images) > inquirium.MaxImages {
		return ErrUnreadable.Because("agents are shown at most %d images, and %s is one more", inquirium.MaxImages, images[inquirium.MaxImages]).
			Then("attach fewer")
	}
	return nil
}

func imagesOf(reports []Report) (names []string) {
	for _, r := range reports {
		if r.Kind == Image {
			names = append(names, r.Name)
		}
	}
	return names
}

// A Need is what attachments ask of an agent. It is all that candidates learn of them.
type Need struct {
	Tokens int64 `json:"tokens,omitzero" minimum:"0" maximum:"1000000000"`
	Images bool  `json:"images,omitzero"`
	Code   bool  `json:"code,omitzero"` // a review or a fix, which takes a model
}

// NeedOf adds reports up.
func NeedOf(reports []Report) Need {
	need := Need{Images: len(imagesOf(reports)) > 0}
	for _, r := range reports {
		need.Tokens += r.Tokens
	}
	return need
}

// Explain returns the refusal for agents that could not take the attachments, as
// why says, with the file to blame. It is nil if cause is none of theirs.
func Explain(reports []Report, cause refusal.Code, why string) *refusal.Refusal {
	switch {
	case len(reports) == 0:
		return nil
	case cause == ErrUnseen.Code:
		return ErrUnseen.Because("%s cannot be shown: %s", text.Line(strings.Join(imagesOf(reports), ", "), maxPath), why)
	case cause != ErrTooLarge.Code && cause != refusal.Code(inquirium.ContextTooLarge):
		return nil
	}
	r := slices.MaxFunc(reports, func(a, b Report) int { return cmp.Compare(a.Tokens, b.Tokens) })
	if len(r.Largest) == 0 {
		return ErrTooLarge.Because("%s (%s) is too much: %s", r.Name, size(r.Size), why).
			Then("leave %s out or attach a part of it, or ask agents that can take more", r.Name)
	}
	var files, excluded []string
	for _, part := range r.Largest {
		if part.Size*4 >= r.Largest[0].Size {
			files = append(files, part.Path+" with "+size(part.Size))
			excluded = append(excluded, process.Pasteable(":(top,exclude)"+part.Path))
		}
	}
	return ErrTooLarge.Because("%s (%s) is too much, above all %s: %s", r.Name, size(r.Size), strings.Join(files, ", "), why).
		Then("leave that out, as with `git diff -- %s`, or ask agents that can take more", strings.Join(excluded, " "))
}
