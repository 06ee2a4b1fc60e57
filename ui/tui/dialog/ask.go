package dialog

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
	"moot/ui/asker"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
	"moot/ui/tui/markdown"
)

// Ask holds a federated round. The node drives it, so it outlives the dialog, and
// its draft then waits in the approval queue.
func Ask(env Env, line string) Dialog {
	request := asker.ReadRequest(line)
	a := &asking{box: newBox(env), talk: viewport{tail: true, grows: true}}
	a.events = []told{{Event: asker.Event{Label: "question", Text: request.Question}}}
	// Under one key, asking again after a restart finds the same round.
	request.Key = attestation.Nonce()
	return a.open(a, func() tea.Cmd {
		return async.Follow(a.runner, func(ctx context.Context, emit func(round.View)) error {
			if err := corpus.CheckText("question", request.Question); err != nil {
				return err
			}
			return api.Follow(ctx, a.Client, api.Ask, request, func(v round.View) (bool, error) {
				emit(v)
				return !v.State.Final(), nil
			})
		}, a.update)
	})
}

type asking struct {
	*box
	round    round.View // the latest
	leaving  bool       // Esc came before the round did
	narrator asker.Narrator
	events   []told
	talk     viewport

	draft   draft
	reading bool // the draft is on the screen, and not the discussion
	saving  bool // the bundle has been asked for
	bundle  string
}

type told struct {
	asker.Event
	layout layout
}

// A draft is the text that y would publish. Only a key replaces it with a revision.
type draft struct {
	text     string
	digest   attestation.Digest
	revision int
	outcome  []asker.Event
	seen     bool
	view     viewport
	layout   layout
}

func (a *asking) update(v round.View, err error) tea.Cmd {
	if a.offline = err; err == nil {
		a.round = v
	}
	switch {
	case a.leaving:
		return a.leave()
	case err != nil:
		return nil
	}
	for _, e := range a.narrator.Tell(v) {
		a.events = append(a.events, told{Event: e})
	}
	// Whoever has scrolled back is reading, and is left to it.
	if a.draft.digest == "" && v.Digest != "" && a.talk.tail && len(a.screens) == 1 {
		a.read()
	}
	if !v.Published || a.saving {
		return nil
	}
	a.saving = true
	a.read()
	return async.Do(a.runner, a.keepBundle(), func(path string, err error) tea.Cmd {
		a.bundle, a.refused = path, err
		return nil
	})
}

func (a *asking) keepBundle() func(context.Context) (string, error) {
	id := a.round.Query
	return func(ctx context.Context) (string, error) { return asker.KeepBundle(ctx, a.Client, a.Home, id) }
}

// read puts the round's present text on the screen.
func (a *asking) read() {
	if v := a.round; v.Digest != a.draft.digest {
		a.draft = draft{text: v.Answer, digest: v.Digest, revision: v.Revision, outcome: asker.Outcome(v)}
	}
	a.draft.revision, a.reading = a.round.Revision, true
}

func (a *asking) running() bool {
	return a.round.Query != "" && !a.round.Published && !a.round.State.Final()
}

func (a *asking) revised() bool { return a.reading && a.draft.digest != a.round.Digest }

func (a *asking) decidable() bool {
	return a.reading && a.round.State == corpus.StateDraft && !a.revised()
}

// revisable is false for a vote, which is counted.
func (a *asking) revisable() bool {
	return len(a.round.Choices) == 0 && (a.decidable() || a.round.State == corpus.StateStalled)
}

func (a *asking) page(width int) page {
	v := a.round
	p := page{title: "Ask", view: &a.talk, ownsEsc: true}
	if v.Query != "" {
		p.title = fmt.Sprintf("Round %s: %s", asker.ShortID(v.Query), v.State)
	}
	if d := &a.draft; a.reading {
		p.view, p.drawn = &d.view, func() { d.seen = true }
		p.body = d.layout.at(width, func() []grid.Row {
			rows := append(a.verbatim(width, d.text), grid.Row{})
			for _, e := range d.outcome {
				rows = append(rows, a.rows(width, e)...)
			}
			return rows
		})
	} else {
		for i := range a.events {
			e := &a.events[i]
			p.body = append(p.body, e.layout.at(width, func() []grid.Row { return a.rows(width, e.Event) })...)
		}
		for _, w := range v.Writing {
			p.body = append(p.body, a.unfinished(width, w)...)
		}
	}
	for _, row := range a.standing(width) {
		p.controls = append(p.controls, []button{{spans: row.Spans}})
	}
	switch {
	case a.decidable():
		p.keys = []hint{{"y", "publish"}, {"n", "reject"}}
	case a.revised():
		p.keys = []hint{{"enter", "read the new draft"}}
	case a.running():
		p.keys = []hint{{"n", "cancel the round"}}
	}
	if a.revisable() {
		p.keys = append(p.keys, hint{"r", "revise"})
	}
	if a.reading {
		p.keys = append(p.keys, hint{"tab", "discussion"})
	} else if v.Digest != "" {
		p.keys = append(p.keys, hint{"tab", "draft"})
	}
	if a.running() {
		p.keys = append(p.keys, hint{"esc", "leave it running"})
	} else {
		p.keys = append(p.keys, hint{"esc", "close"})
	}
	return p
}

func (a *asking) rows(width int, e asker.Event) []grid.Row {
	switch e.Kind {
	case asker.Turn:
		return slices.Concat([]grid.Row{{}}, say(width, e.Label, a.Peer),
			a.quote(width, func(width int) []grid.Row { return markdown.Rows(e.Text, width, a.Theme) }))
	case asker.Dropout, asker.Caveat:
		return append([]grid.Row{{}}, say(width, e.Text, a.Warn)...)
	default:
		return grid.Hang(width, grid.Span{Text: fit(e.Label, 9), Style: a.Faint}, func(width int) []grid.Row { return say(width, e.Text, "") })
	}
}

// unfinished shows only the end of a text, so that all who write stay in sight.
func (a *asking) unfinished(width int, w round.Writing) []grid.Row {
	who, note := asker.AtWork(w)
	if w.Text == "" {
		return append([]grid.Row{{}}, say(width, who+" … "+note, a.Faint)...)
	}
	return slices.Concat([]grid.Row{{}}, say(width, who+" …", a.Faint), a.quote(width, func(width int) []grid.Row {
		rows := markdown.Rows(w.Text, width, a.Theme)
		return rows[max(0, len(rows)-max(2, 12/len(a.round.Writing))):]
	}))
}

// standing says where the round is, and what the user can do about it.
func (a *asking) standing(width int) []grid.Row {
	switch v := a.round; {
	case a.busy != "": // the stream may tell of the outcome before the call returns
		return nil
	case a.bundle != "":
		return say(width, "✓ Published as "+a.bundle, a.Good)
	case v.Published, v.Query == "" && a.offline != nil:
		return nil
	case v.State.Final(), v.State == corpus.StateStalled:
		return a.refusal(width, asker.WhyNoAnswer(v))
	case a.revised():
		return say(width, "The draft was revised while you read it.", a.Warn)
	case a.decidable() && v.Unrevised != nil:
		return append(say(width, v.Unrevised.Message, a.Warn), say(width, "Sign and publish the earlier draft?", a.Accent)...)
	case a.decidable():
		return say(width, fmt.Sprintf("Draft %d. Sign and publish this answer?", a.draft.revision), a.Accent)
	case v.State == corpus.StateDraft:
		return say(width, "The draft is ready.", a.Accent)
	case v.Revision > 0:
		return say(width, "The chair is revising the draft …", a.Faint)
	case v.State == corpus.StateDeliberating:
		return say(width, "The panel is at work …", a.Faint)
	}
	return say(width, "Finding a panel …", a.Faint)
}

func (a *asking) press(key string) tea.Cmd {
	id := string(a.round.Query)
	switch {
	case key == "esc" && id == "" && a.offline == nil && !a.leaving:
		a.leaving = true // closing now might cut the request off, or might not
	case key == "esc":
		return a.leave()
	case key == "tab" && a.reading:
		a.reading = false
	case key == "tab" && a.round.Digest != "", key == "enter" && a.revised():
		a.read()
	case key == "y" && a.decidable() && a.draft.seen:
		return a.publish(id, api.DraftRef{Digest: a.draft.digest})
	case key == "r" && a.revisable():
		return a.revise(id)
	case key == "n" && a.running():
		return a.confirm("End the round without an answer?", "end it", func() tea.Cmd {
			return perform(a.box, "Cancelling", async.Call(a.Client, api.CancelRound.At(id), api.None{}), func(round.View) tea.Cmd {
				return a.close("The round is cancelled. Nothing was published.")
			})
		}, "Nothing is published, and the discussion is not kept.")
	}
	return nil
}

func (a *asking) publish(id string, shown api.DraftRef) tea.Cmd {
	return perform(a.box, "Publishing", func(ctx context.Context) (round.View, error) {
		if _, err := api.Call(ctx, a.Client, api.MarkShown.At(id), shown); err != nil {
			return round.View{}, err
		}
		return api.Call(ctx, a.Client, api.PublishDraft.At(id), shown)
	}, func(v round.View) tea.Cmd {
		if a.round.Published { // the stream was quicker
			return nil
		}
		return a.update(v, nil)
	})
}

func (a *asking) revise(id string) tea.Cmd {
	remark := &field{label: "Remark", limit: maxLine}
	return a.push(&form{
		box: a.box, name: "Have the chair revise", fields: []*field{remark}, verb: "send",
		about: func() string { return "Say what to change. The chair writes a new draft." },
		submit: func() tea.Cmd {
			return perform(a.box, "Sending", async.Call(a.Client, api.Remark.At(id), api.RemarkText{Text: remark.value()}), func(round.View) tea.Cmd {
				return a.back("")
			})
		},
	})
}

func (a *asking) leave() tea.Cmd {
	switch {
	case a.bundle != "":
		return a.close("Published as " + a.bundle)
	case a.round.Published:
		return a.close("Published. To get the bundle: moot round publish " + asker.ShortID(a.round.Query))
	case a.running():
		return a.close(fmt.Sprintf("Round %s goes on. Its draft comes to the approval queue.", asker.ShortID(a.round.Query)))
	case a.leaving && a.offline != nil:
		a.leaving = false // the refusal is still to be read
		return nil
	}
	return a.close("")
}
