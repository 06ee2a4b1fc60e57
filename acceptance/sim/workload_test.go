//go:build simulation

package sim

import (
	"errors"
	"fmt"
	"time"

	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

// act runs one owner's errand, some time within the busy span.
func (w *world) act(within time.Duration, errand func()) {
	w.errands++
	w.tasks.Go(func() {
		defer func() { w.errands-- }()
		if sleep(w.ctx, w.between(0, within)) {
			errand()
		}
	})
}

// setBudgets gives most agents less than the seed will ask of them.
func (w *world) setBudgets() {
	for _, name := range nodeNames {
		day := agent.Amount{Calls: pick[int64](w, 1, 2, 3, 9, 9), Tokens: pick[int64](w, 1500, 3000, 50_000, 50_000)}
		w.record(name, budget, "calls", "", day.Calls)
		w.record(name, budget, "tokens", "", day.Tokens)
		w.prepare(name, func(p *process) error {
			_, err := p.Agents.Replace(p.life, profile(day))
			return err
		})
	}
}

func (w *world) ban() {
	w.banned = true
	w.machines[root].own("revoke", func(p *process) error {
		_, err := p.Federation.Revoke(p.life, outcast)
		return err
	})
}

func (w *world) playRounds() {
	w.act(busy/5, func() { w.ask("first") })
	if w.oneIn(8) {
		w.act(busy, func() { w.ask("second") })
	}
	if w.oneIn(4) {
		w.act(busy, w.ban)
	}
}

// ask is a requester who sees a round through, and is impatient about it.
func (w *world) ask(key string) {
	m := w.machines[authority]
	request := round.Request{
		Key: key, Question: w.secret(authority), MaxPrice: new(int64(10)), TimeoutMS: 60_000, Drive: true,
		Panel: 2, Chair: pick(w, oracle, string(agent.Chair)), Yes: w.oneIn(3), Method: pick(w, corpus.MethodPanel, corpus.MethodDebate),
	}
	var id corpus.QueryID
	if !m.own("ask", func(p *process) (err error) {
		w.queries = append(w.queries, p.Rounds.Requester.IDFor(key))
		id, err = p.Rounds.Requester.Create(p.life, request)
		return err
	}) {
		return
	}
	if w.oneIn(8) {
		w.act(busy, func() {
			m.own("remark", func(p *process) error { return p.Rounds.Requester.Remark(id, "Be brief.", "") })
		})
	}
	if w.oneIn(12) {
		w.act(busy, func() { m.own("cancel", func(p *process) error { return p.Rounds.Requester.Cancel(id) }) })
	}
	var view round.View
	m.own("follow", func(p *process) error {
		return p.db.Hub.Until(p.life, func() (_ bool, err error) {
			if !sleep(p.life, 700*time.Millisecond) {
				return false, p.life.Err()
			}
			if view, err = p.Rounds.Requester.View(id); err != nil {
				return false, err
			}
			switch view.State {
			case corpus.StateStalled:
				err = p.Rounds.Requester.Cancel(id)
			case corpus.StateDraft:
				err = errors.Join(p.Rounds.Requester.Publish(id, view.Digest), p.Rounds.Requester.Publish(id, view.Digest))
			default:
			}
			return view.State.Final(), err
		}, round.Topics(id)...)
	})
	if !view.State.Final() {
		return
	}
	w.record(authority, closed, short(id), string(view.State), 0)
	if view.Failure != nil {
		w.record(authority, refused, "round", view.Failure.Message, 0)
	}
	for _, t := range view.Turns {
		w.record(authority, turn, short(id), t.Speaker+" "+string(t.Phase), int64(t.Turn))
	}
	for _, seat := range view.Panel {
		if seat.Reason != "" {
			w.record(authority, absence, short(id), fmt.Sprintf("%s %s: %s", seat.Provider, seat.Outcome, seat.Reason), 0)
		}
	}
}

func (w *world) playMail() {
	for _, name := range nodeNames {
		w.act(busy/2, func() { w.write(w.machines[name]) })
	}
	host := w.machines[authority]
	if w.oneIn(3) {
		w.act(busy, func() {
			host.own("move", func(p *process) error {
				_, err := p.Mailbox.Admin.Move(p.life, w.standing)
				return err
			})
		})
	}
	switch w.rand.IntN(4) {
	case 0:
		w.act(busy, w.ban)
	case 1:
		w.act(busy, func() {
			for _, member := range []string{outcast + "/" + oracle, outcast} {
				host.own("remove", func(p *process) error {
					_, err := p.Mailbox.Admin.Remove(p.life, w.standing, member)
					return err
				})
			}
		})
	}
}

// write sends a few letters, one after the other, and some of them to agents.
func (w *world) write(m *machine) {
	for i := range 1 + w.rand.IntN(3) {
		text := w.secret(m.name)
		letter := mailbox.Letter{Key: text, Text: text}
		if w.oneIn(2) {
			letter.To = []string{pick(w, root, outcast) + "/" + oracle}
		}
		var sent mailbox.Sent
		if m.own("send", func(p *process) (err error) {
			sent, err = p.Mailbox.Sender.Send(p.life, w.standing, letter)
			return err
		}) {
			w.record(m.name, accepted, text, "", int64(i))
			m.letters = append(m.letters, sent.Message)
		}
		sleep(w.ctx, w.between(0, busy/2))
	}
}
