// Package notes is the built-in runtime that needs no model. It splits a
// folder, the attachments and a shared screen into passages, ranks them against
// the question with BM25, and quotes the best with file and line.
//
//	Answer    quotes the best passages, or says that none is relevant
//	Mail      does the same for a message in a standing room
//	Critique  compares the others' quotes with its own notes, and adds one
//	Draft     arranges the panel's turns into one answer; needs no folder
//
// It is extractive: it matches words and understands nothing, and every reply
// says so.
package notes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"moot/internal/text"
	"moot/node/inquirium"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:       "notes",
		Takes:      []inquirium.Setting{inquirium.SetNotes},
		Extractive: true,
		Check:      check,
		Open:       func(c inquirium.Config, _ inquirium.Host) inquirium.Runtime { return runtime{newIndex(c.Notes)} },
	}
}

func check(c inquirium.Config) (inquirium.Config, error) {
	if c.Notes == "" {
		return c, nil
	}
	if !filepath.IsAbs(c.Notes) {
		c.Notes = filepath.Join(c.Dir, c.Notes)
	}
	c.Notes = filepath.Clean(c.Notes)
	refused := inquirium.ErrConfig.Then("pass --notes a folder of text or code")
	if !filepath.IsAbs(c.Notes) {
		return c, refused.Because("the notes folder %q is not an absolute path", c.Notes)
	}
	root, err := os.OpenRoot(c.Notes)
	if errors.Is(err, fs.ErrNotExist) {
		return c, refused.Because("there is no folder %q", c.Notes)
	}
	if err != nil {
		return c, refused.Because("cannot read the notes folder: %v", err)
	}
	return c, root.Close()
}

// mention matches whom a message is for, which is not what it is about.
var mention = regexp.MustCompile(`\B@\S+`)

type runtime struct{ index *index }

func (r runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	reply := inquirium.Reply{Usage: inquirium.Unspent}
	lex, earlier, lines := newLexicon(), "", 0
	if call.Purpose == inquirium.Mail {
		call.Question = mention.ReplaceAllString(call.Question, " ")
	}
	asked := []string{call.Question}
	var passages, screen []*passage
	var unseen string
	for _, m := range call.Material {
		content, _ := m.Text()
		switch {
		case m.Kind == inquirium.Remark:
			asked = append(asked, content)
		case m.Kind == inquirium.EarlierAnswer && earlier == "":
			earlier = content
		case m.Kind == inquirium.Screen && !call.Purpose.ForChair():
			source, _, _ := strings.Cut(m.Label, ":") // without its owner's description
			screen = lex.split(text.Line(source, maxSource), content)
			passages = append(passages, screen...)
		case m.Kind == inquirium.NoScreen && !call.Purpose.ForChair():
			unseen = "I cannot see the terminal: " + text.Line(content, maxSource) + ".\n\n"
		case m.Kind == inquirium.Attachment && !call.Purpose.ForChair(): // the chair leaves them to the panel
			if lines += strings.Count(content, "\n"); lines > maxAttachedLines {
				return reply, inquirium.Fail(inquirium.ContextTooLarge, "the attachments have more than %d lines", maxAttachedLines)
			}
			passages = append(passages, lex.split(text.Line(m.Label, maxSource), content)...)
		}
		if err := ctx.Err(); err != nil {
			return reply, err
		}
	}
	question := lex.question(strings.Join(asked, "\n"))
	var found []hit
	reviews := call.Purpose.Broadly() == inquirium.Critique
	turns, known := readTurns(call.Material), map[string]bool{}
	if err := r.index.consult(ctx, call.Observer.Progress, func(folder *postings) {
		found = folder.answer(question, lex, passages)
		for _, t := range turns {
			for _, q := range t.quotes {
				known[q.text] = reviews &&
					(folder.has(lex, q.text) || slices.ContainsFunc(passages, func(p *passage) bool { return p.text == q.text }))
			}
		}
	}); err != nil {
		return reply, err
	}
	if len(found) == 0 && len(screen) > 0 {
		// "Why does this fail?" shares no word with the screen that it is about.
		found = []hit{{passage: screen[len(screen)-1]}}
	}
	switch {
	case reviews:
		reply.Text = critique(turns, found, known)
	case call.Purpose.ForChair() && len(turns) == 0 && earlier != "":
		reply.Text = earlier // a revision after the turns have left memory
	case call.Purpose.ForChair():
		reply.Text = draft(lex, question, turns, found, call.Limit())
	default:
		reply.Text = answer(found)
	}
	reply.Text = unseen + reply.Text
	return reply, nil
}

const (
	maxQuotes = 3 // in an answer

	// maxAttachedLines bounds the passages that a peer can make us hold. It is
	// about what the largest attachment has, if that is real text or code.
	maxAttachedLines = 500_000

	// signature ends every turn, and tells the chair that the rest is quotes
	// and stock phrases, not prose.
	signature = "(Extractive: passages matched by their words and quoted; no model reasoned about them.)"
)

func answer(found []hit) string {
	if len(found) == 0 {
		return "I found nothing relevant to this question in my notes.\n\n" + signature
	}
	var parts []string
	for _, h := range found[:min(len(found), maxQuotes)] {
		parts = append(parts, h.quote().String())
	}
	return strings.Join(append(parts, signature), "\n\n")
}

// critique cannot judge a claim. It can say whether these notes hold the same
// passages as the others', and whether they hold one that nobody has quoted.
func critique(turns []contribution, found []hit, known map[string]bool) string {
	said := map[string]bool{}
	for _, h := range found[:min(len(found), maxQuotes)] {
		said[gist(h.text)] = true
	}
	var parts []string
	for _, t := range turns {
		var shared, other []string
		for _, q := range t.quotes {
			said[gist(q.text)] = true
			if known[q.text] {
				shared = append(shared, q.source)
			} else {
				other = append(other, q.source)
			}
		}
		switch {
		case t.own:
		case len(other) > 0:
			parts = append(parts, fmt.Sprintf("%s brings %s, which my notes do not have.", t.speaker, list(other)))
		case len(shared) > 0:
			parts = append(parts, fmt.Sprintf("My notes also have %s, as %s quotes it.", list(shared), t.speaker))
		case t.prose != "":
			parts = append(parts, fmt.Sprintf("I cannot check the reasoning of %s.", t.speaker))
		}
	}
	if i := slices.IndexFunc(found, func(h hit) bool { return !said[gist(h.text)] }); i >= 0 {
		parts = append(parts, "One more passage of mine bears on the question:\n\n"+found[i].quote().String())
	} else {
		parts = append(parts, "I have nothing to add.")
	}
	return strings.Join(parts, " ") + "\n\n" + signature
}

// list joins words as a sentence would.
func list(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
