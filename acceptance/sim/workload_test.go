//go:build simulation

package sim

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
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
	for _, name := range agentOwners {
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
	w.record(outcast, gone, "revoked", "", 0)
	w.machines[root].own("revoke", func(p *process) error {
		_, err := p.Federation.Revoke(p.life, outcast)
		return err
	})
}

func (w *world) playRounds() {
	w.setBudgets()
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
		Yes: w.oneIn(3), Method: pick(w, corpus.MethodPanel, corpus.MethodPanel, corpus.MethodDebate, corpus.MethodVote, corpus.MethodDirect),
	}
	switch request.Method {
	case corpus.MethodVote:
		request.Panel, request.Choices = 3, []string{"yes", "no"}
	case corpus.MethodDirect:
		request.Panel = 1
	default:
		request.Panel, request.Chair = 2, pick(w, oracle, oracle, string(agent.Chair))
	}
	var id corpus.QueryID
	if !m.own("ask", func(p *process) (err error) {
		w.queries = append(w.queries, p.Rounds.Requester.IDFor(key))
		id, err = p.Rounds.Requester.Create(p.life, request)
		return err
	}) {
		return
	}
	w.record(authority, asked, short(id), string(request.Method), 0)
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
	w.correspond()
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

func (w *world) correspond() {
	w.setBudgets()
	for _, name := range w.nodes {
		w.act(busy/2, func() { w.write(w.machines[name]) })
	}
}

// write sends a few letters, one after the other, and some of them to agents.
func (w *world) write(m *machine) {
	w.await(func() bool { return !m.writing })
	m.writing = true
	defer func() { m.writing = false }()
	for i := range 1 + w.rand.IntN(3) {
		text := w.secret(m.name)
		l := mailbox.Letter{Key: text, Text: text}
		if w.oneIn(2) {
			l.To = []string{pick(w, root, outcast) + "/" + oracle}
		}
		var sent mailbox.Sent
		life := -1
		if m.own("send", func(p *process) (err error) {
			if life < 0 || life == m.lives { // a restore forgets the key, so the letter could go twice
				life = m.lives
				sent, err = p.Mailbox.Sender.Send(p.life, w.standing, l)
			}
			return err
		}) && life == m.lives {
			w.record(m.name, accepted, text, short(sent.Message), int64(i))
			if m.letters = append(m.letters, sent.Message); w.oneIn(8) {
				w.act(busy, func() { m.retract(text, sent.Message) })
			}
		}
		sleep(w.ctx, w.between(0, busy/2))
	}
}

func (m *machine) retract(text string, id mailbox.MessageID) {
	m.own("retract", func(p *process) error {
		p.record(retracted, text, short(id), 0)
		_, err := store.Write(p.db, func(tx *store.Tx) (mailbox.Retraction, error) { return p.Mailbox.Sender.Retract(tx, id) })
		if err == nil {
			p.record(retracted, text, short(id), 1)
		}
		return err
	})
}

var proposalPattern = regexp.MustCompile(`proposes to (make|remove) (\w+)`)

// matter returns a change of keepers as +NAME or -NAME, and of any other item its kind.
func matter(item approval.Item) string {
	if words := proposalPattern.FindStringSubmatch(item.Summary); words != nil {
		return map[string]string{"make": "+", "remove": "-"}[words[1]] + words[2]
	}
	return string(item.Kind)
}

// attend is an owner who decides whatever comes to the inbox, in their own time.
func (m *machine) attend(approves func(matter string) bool) {
	decide := func(p *process) error {
		var items []approval.Item
		if err := p.db.Until(p.life, func(tx *store.Tx) (_ bool, err error) {
			items, err = p.Inbox.List(tx)
			return len(items) > 0, err
		}, approval.Topic); err != nil || !sleep(p.life, m.between(0, busy/3)) {
			return err
		}
		item := pick(m.world, items...)
		verdict := approves(matter(item))
		p.record(map[bool]kind{true: approved, false: denied}[verdict], matter(item), "", 0)
		_, err := store.Write(p.db, func(tx *store.Tx) (approval.Decision, error) { return p.Inbox.Decide(tx, item.ID, verdict) })
		return err
	}
	m.tasks.Go(func() {
		for m.ctx.Err() == nil && !m.lost {
			m.own("decide", decide)
		}
	})
}

// await reports whether something came to hold before the world ended.
func (w *world) await(holds func() bool) bool {
	for !holds() {
		if !sleep(w.ctx, time.Second/2) {
			return false
		}
	}
	return true
}
