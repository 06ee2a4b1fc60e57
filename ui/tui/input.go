package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/mail/mailbox"
	"moot/node/team"
	"moot/ui/asker"
	"moot/ui/tui/async"
	"moot/ui/tui/composer"
)

var (
	errTooLong = refusal.New(refusal.CLI, refusal.Invalid, "workspace-too-long",
		"the message is too long", "shorten it; your draft is kept")
	errAway = refusal.New(refusal.CLI, refusal.Unavailable, "workspace-offline",
		"the node is not running", "your draft is kept; start the node with `moot up`, then press Enter")
	errUnconfirmed = refusal.New(refusal.CLI, refusal.Unavailable, "workspace-unconfirmed",
		"the connection was lost, and the message may have arrived", "press Enter to try again, which cannot send it twice")
)

// A letter is input that has left its composer, and that the node has not yet
// confirmed. Letters go one at a time, to keep their order.
type letter struct {
	attempt // the line as it was typed
	order   order
	images  []composer.Image
	from    *pane
	team    team.Name
	arrived bool // its key has shown in a transcript
}

// submit acts on the focused composer's draft, which stays there if it is refused.
func (m *model) submit() tea.Cmd {
	p := m.focused()
	line := p.composer.Value()
	o, err := m.directory().parse(line)
	if err != nil {
		return m.fail(err)
	}
	switch {
	case o.verb == verbReview:
		o.role = role.Reviewer
	case o.verb != "":
		p.clearText()
		return m.run(o)
	case o.handle != "" && o.text == "":
		p.clearText()
		m.visit(o.handle)
		return nil
	case strings.TrimSpace(line) == "" && !p.clearText():
		return nil
	case o.role == "" && o.handle == "":
		o.handle = p.handle
	}
	switch length := utf8.RuneCountInString(o.text); {
	case length > mailbox.MaxMessageChars:
		return m.fail(errTooLong.Because("the message has %s characters, and the limit is %s",
			humanize.Comma(int64(length)), humanize.Comma(mailbox.MaxMessageChars)))
	case m.away:
		return m.fail(errAway)
	case m.team.Name == "":
		return m.run(order{verb: verbConnect})
	}
	l := &letter{attempt: p.unknown, order: o, from: p, team: m.team.Name}
	if l.Key == "" || l.Text != line {
		l.attempt = attempt{attestation.Nonce(), line}
	}
	_, l.images = p.composer.Take()
	p.unknown = attempt{}
	if o.handle == p.handle {
		p.transcript.Bottom()
	}
	if o.handle == team.Parent && m.screen.layout == overlay {
		m.hide() // or it would cover the answer
	}
	if m.outbox = append(m.outbox, l); len(m.outbox) > 1 {
		return nil
	}
	return m.post(l)
}

func (m *model) post(l *letter) tea.Cmd {
	client, dir, sent := m.client, cmp.Or(m.team.Dir, m.dir), *l
	return async.Do(m.runner, func(ctx context.Context) (team.Thread, error) { return sent.send(ctx, client, dir) }, m.answered)
}

func (l letter) send(ctx context.Context, client *api.Client, dir string) (team.Thread, error) {
	words := team.Words{Key: l.Key}
	words.AllowSecrets, words.Text = asker.CutAllowances(l.order.text)
	for _, image := range l.images {
		uploaded, err := api.Call(ctx, client, api.UploadToRoom.At(string(l.team)), image.Data)
		if err != nil {
			return team.Thread{}, err
		}
		uploaded.Name = image.Name
		words.Attachments = append(words.Attachments, uploaded)
	}
	if l.order.role == "" {
		_, err := api.Call(ctx, client, api.TellThread.At(string(l.team), string(l.order.handle)), words)
		return team.Thread{}, err
	}
	assignment := team.Assignment{Words: words, Role: l.order.role}
	if l.order.role == role.Reviewer {
		assignment.Dir = dir
	}
	return api.Call(ctx, client, api.StartThread.At(string(l.team)), assignment)
}

// answered takes the node's answer to the oldest letter, with the participant if it started one.
func (m *model) answered(started team.Thread, err error) tea.Cmd {
	l := m.outbox[0]
	if err != nil && !l.arrived {
		// Later letters may rest on this one, so they go back with it.
		for _, later := range slices.Backward(m.outbox) {
			later.from.putBack(later.Text, later.images)
		}
		m.outbox = nil
		if errors.Is(err, api.ErrLost) {
			l.from.unknown, err = l.attempt, errUnconfirmed
		}
		if refused := refusal.From(refusal.CLI, err); errors.Is(refused, attachment.ErrSecret) {
			err = refused.Then("%s, before the text and after any /command", refused.Next)
		}
		return tea.Batch(m.fail(err), m.changed())
	}
	var notice, next tea.Cmd
	switch to := l.order.handle; {
	case l.team != m.team.Name:
	case started.Handle != "":
		if _, known := m.directory().thread(started.Handle); !known {
			m.team.Threads = append(m.team.Threads, started)
		}
		m.showBehind(started.Handle)
	case to != "" && to != team.Parent && to != l.from.handle:
		m.showBehind(to)
	case to != l.from.handle:
		notice = m.tell("Queued for the controller.")
	}
	if m.outbox = m.outbox[1:]; len(m.outbox) > 0 {
		next = m.post(m.outbox[0])
	}
	return tea.Batch(notice, next, m.changed())
}

// confirm notes that input with some key has arrived, whatever its sender was told.
func (m *model) confirm(key string) tea.Cmd {
	for _, l := range m.outbox {
		l.arrived = l.arrived || l.Key == key
	}
	for _, p := range m.panes {
		if p.unknown.Key != key {
			continue
		}
		if rest, ok := strings.CutPrefix(p.composer.Value()+"\n", p.unknown.Text+"\n"); ok {
			p.composer.SetValue(strings.TrimSuffix(rest, "\n"))
		}
		p.unknown = attempt{}
		return tea.Batch(m.tell("Your last message did arrive."), m.changed())
	}
	return nil
}

// draftIn returns what must not be lost of a pane if the workspace ends now.
func (m *model) draftIn(p *pane) draft {
	d := draft{p.composer.Value(), p.unknown}
	for i, l := range slices.Backward(m.outbox) {
		if l.from == p && !l.arrived {
			if d.Text = joinDrafts(l.Text, d.Text); i == 0 {
				d.Unknown = l.attempt
			}
		}
	}
	if d.Text == "" {
		return draft{}
	}
	return d
}

func joinDrafts(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n" + second
}
