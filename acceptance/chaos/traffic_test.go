//go:build hardening

package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/acceptance/cluster"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

const retryPause = 100 * time.Millisecond

// burst starts some work, and returns without waiting for it. Work comes just
// before each fault, so that faults meet it and the time between costs little.
func (w *world) burst() {
	for range 2 {
		n, room := pick(w.random, w.nodes), pick(w.random, w.nodes).Name
		run := make([]func(), 1+w.random.IntN(3))
		for i := range run {
			run[i] = w.draftMessage(n, room)
		}
		// One after the other, so that their order is promised.
		w.traffic.Go(func() {
			for _, send := range run {
				send()
			}
		})
	}
	n, room, m := pick(w.random, w.nodes), pick(w.random, w.nodes).Name, w.mark()
	price := int64(w.marks)
	switch dice := w.random.IntN(10); {
	case dice < 3:
		w.traffic.Go(func() { w.ask(n, question{Mark: m}) })
	case dice < 5:
		w.traffic.Go(func() { w.reprice(n, price) })
	case dice < 6 && w.topics < maxTopics:
		w.topics++
		w.traffic.Go(func() { w.addTopic(m) })
	case dice < 7:
		w.traffic.Go(func() { w.move(room) })
	default:
		w.traffic.Go(func() { w.look(n, room) })
	}
}

// maxTopics keeps a long run within the size of a taxonomy.
const maxTopics = 200

func (w *world) mark() mark {
	w.marks++
	return mark(fmt.Sprint("m", w.marks))
}

// try performs an operation. An insistent one is repeated until it is
// acknowledged. A fault may make it fail, but must never get it refused for good.
func (w *world) try(n *cluster.Node, insistent bool, do func() error) op {
	o := op{Node: n.Name, Start: tick(w.clock.Add(1)), End: never}
	for w.ctx.Err() == nil {
		err := do()
		if err == nil {
			o.End = tick(w.clock.Add(1))
			w.stir()
			break
		}
		if r, ok := errors.AsType[*refusal.Refusal](err); w.ctx.Err() == nil && (!ok || !r.Retryable() || r.Kind == refusal.Internal) {
			w.t.Errorf("%s refused: %v", n.Name, err)
			break
		}
		if !insistent {
			break
		}
		time.Sleep(retryPause)
	}
	return o
}

// draftMessage draws a message, and returns what sends it. One with a key is
// sent until it is acknowledged, and then once more.
func (w *world) draftMessage(n *cluster.Node, room string) func() {
	m := message{Room: room, Mark: w.mark()}
	letter := mailbox.Letter{Text: string(m.Mark)}
	if w.random.IntN(2) == 0 {
		m.To = pick(w.random, w.nodes).Name
		letter.To = []string{workerOf(m.To)}
	}
	if other := pick(w.random, w.nodes); other != n && w.random.IntN(4) == 0 {
		m.Bcc, letter.Bcc = other.Name, []string{other.Name}
	}
	if w.random.IntN(3) > 0 {
		letter.Key = string(m.Mark)
	}
	say := func() error {
		sent, err := api.Call(w.ctx, n.Client, api.Say.At(room), letter)
		if err == nil {
			m.IDs = append(m.IDs, sent.Message)
		}
		return err
	}
	return func() {
		if m.op = w.try(n, letter.Key != "", say); letter.Key != "" {
			w.try(n, false, say)
		}
		w.record(func(h *history) { h.Messages = append(h.Messages, m) })
	}
}

func (w *world) ask(n *cluster.Node, q question) {
	request := round.Request{
		Key: string(q.Mark), Question: string(q.Mark), Chair: string(editor), MaxPrice: new(int64(1e9)), Yes: true, Drive: true,
		BidWindowMS: time.Minute.Milliseconds(), TimeoutMS: time.Hour.Milliseconds(),
	}
	for _, other := range w.nodes {
		if other != n {
			request.With = append(request.With, workerOf(other.Name))
		}
	}
	q.op = w.try(n, true, func() error {
		_, err := api.Call(w.ctx, n.Client, api.CreateQuery, request)
		return err
	})
	w.record(func(h *history) { h.Questions = append(h.Questions, q) })
}

func (w *world) reprice(n *cluster.Node, price int64) {
	o := w.try(n, false, func() error {
		_, err := api.Call(w.ctx, n.Client, api.PublishOffer, api.NewOffer{Agent: worker, Price: &price})
		return err
	})
	w.record(func(h *history) { h.Repricings = append(h.Repricings, repricing{o, price}) })
}

func (w *world) addTopic(m mark) {
	root, term := w.nodes[0], "topic"+string(m)
	o := w.try(root, false, func() error {
		_, err := api.Call(w.ctx, root.Client, api.AddTopic, catalog.NewTopic{Term: catalog.Term(term)})
		return err
	})
	w.record(func(h *history) { h.Topics = append(h.Topics, topic{o, term}) })
}

func (w *world) move(room string) (acked bool) {
	host := w.nodes[slices.IndexFunc(w.nodes, func(n *cluster.Node) bool { return n.Name == room })]
	m := move{Room: room}
	m.op = w.try(host, false, func() error {
		moved, err := api.Call(w.ctx, host.Client, api.MoveRoom.At(room), none)
		m.Epoch = moved.Epoch
		return err
	})
	w.record(func(h *history) { h.Moves = append(h.Moves, m) })
	return m.acked()
}

// look notes what a node shows, since it may not take that back either.
func (w *world) look(n *cluster.Node, room string) {
	g, r := glimpse{Room: room}, reading{}
	g.op = w.try(n, false, func() error {
		page, err := api.Call(w.ctx, n.Client, api.ReadLog.At(room), api.Reading{Paging: api.Paging{Last: 8}})
		g.Entries = messagesIn(page)
		return err
	})
	r.op = w.try(n, false, func() error {
		report, err := api.Call(w.ctx, n.Client, api.ShowAgent.At(string(worker)), none)
		r.Day, r.Calls = report.Day, report.Spent.Calls
		return err
	})
	w.record(func(h *history) { h.Glimpses, h.Readings = append(h.Glimpses, g), append(h.Readings, r) })
}

func messagesIn(page mailbox.Page) (entries []entry) {
	for _, e := range page.Entries {
		if e.Event == "" {
			entries = append(entries, entry{e.Seq, e.Message, e.From, e.Text})
		}
	}
	return entries
}
