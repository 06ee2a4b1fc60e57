//go:build hardening

package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

const retryPause = 100 * time.Millisecond

// burst starts some work, and returns without waiting for it. Work comes just
// before each fault, so that faults meet it and the time between costs little.
func (w *world) burst() {
	for range 2 {
		n, room := w.anyOwner(), pick(w.random, names)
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
	n, room, m := w.anyOwner(), pick(w.random, names), w.mark()
	price := int64(w.marks)
	switch dice := w.random.IntN(10); {
	case dice < 3:
		q := question{Mark: m, Method: methods[w.questions%len(methods)]}
		w.questions++
		w.traffic.Go(func() { w.ask(n, q) })
	case dice < 5:
		w.traffic.Go(func() { w.reprice(n, price) })
	case dice < 6 && w.topics < maxTopics:
		w.topics++
		w.addTopic(m)
	case dice < 7:
		w.traffic.Go(func() { w.move(n) })
	default:
		w.traffic.Go(func() { w.look(n, room) })
	}
}

// reshuffle starts a change of keepers, of a room's standby or of its host. It goes
// by the step, so that even a short run meets each.
func (w *world) reshuffle(step int) {
	if step < 3 || step%5 == 0 {
		w.changeKeepers()
	}
	switch creator, which := w.anyOwner(), w.random.IntN(2); step % 6 {
	case 0:
		w.traffic.Go(func() { w.nominate(creator, api.SetStandby, which) })
	case 1:
		w.traffic.Go(func() {
			o, to := w.nominate(creator, api.TransferRoom, which)
			w.record(func(h *history) { h.Transfers = append(h.Transfers, transfer{o, creator.Name, to}) })
		})
	}
}

// maxTopics keeps a long run within the size of a taxonomy.
const maxTopics = 200

func (w *world) mark() mark {
	w.marks++
	return mark(fmt.Sprint("m", w.marks))
}

// try performs an operation. An insistent one is repeated until it is
// acknowledged. A fault may make it fail, but must never get it refused for good,
// unless as overtaken: by another operation, or by its own earlier attempt.
func (w *world) try(n owner, insistent bool, do func() error, overtaken ...error) op {
	o := op{Node: n.Name, Start: w.now(), End: never}
	for n.ctx.Err() == nil {
		err := do()
		if err == nil {
			o.End = w.now()
			w.stir()
			break
		}
		if slices.ContainsFunc(overtaken, func(target error) bool { return errors.Is(err, target) }) {
			break
		}
		if r, ok := errors.AsType[*refusal.Refusal](err); n.ctx.Err() == nil && (!ok || !r.Retryable() || r.Kind == refusal.Internal) {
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
func (w *world) draftMessage(n owner, room string) func() {
	m := message{Room: room, Mark: w.mark()}
	letter := mailbox.Letter{Text: string(m.Mark)}
	if w.random.IntN(2) == 0 {
		m.To = pick(w.random, names)
		letter.To = []string{workerOf(m.To)}
	}
	if other := pick(w.random, names); other != n.Name && w.random.IntN(4) == 0 {
		m.Bcc, letter.Bcc = other, []string{other}
	}
	if w.random.IntN(3) > 0 {
		letter.Key = string(m.Mark)
	}
	say := func() error {
		sent, err := api.Call(n.ctx, n.Client, api.Say.At(room), letter)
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

func (w *world) ask(n owner, q question) {
	request := round.Request{
		Key: string(q.Mark), Question: string(q.Mark), Method: q.Method, Chair: string(editor), MaxPrice: new(int64(1e9)), Yes: true, Drive: true,
		BidWindowMS: time.Minute.Milliseconds(), TimeoutMS: time.Hour.Milliseconds(),
	}
	for _, other := range without(names, n.Name) {
		request.With = append(request.With, workerOf(other))
	}
	switch q.Method {
	case corpus.MethodDirect:
		request.With = request.With[:1]
	case corpus.MethodVote: // the third is asked only on a split
		request.With, request.Choices = append(request.With, workerOf(n.Name)), choices
	}
	select {
	case <-n.funded:
	case <-n.ctx.Done():
	}
	q.op = w.try(n, true, func() error {
		_, err := api.Call(n.ctx, n.Client, api.CreateQuery, request)
		return err
	})
	w.record(func(h *history) { h.Questions = append(h.Questions, q) })
}

func (w *world) reprice(n owner, price int64) {
	o := w.try(n, false, func() error {
		_, err := api.Call(n.ctx, n.Client, api.PublishOffer, api.NewOffer{Agent: worker, Price: &price})
		return err
	})
	w.record(func(h *history) { h.Repricings = append(h.Repricings, repricing{o, price}) })
}

// move has a room's creator order a new epoch, wherever the room is hosted.
func (w *world) move(creator owner) (acked bool) {
	m := move{Room: creator.Name}
	m.op = w.try(creator, false, func() error {
		moved, err := api.Call(creator.ctx, creator.Client, api.MoveRoom.At(m.Room), none)
		m.Channel, m.Epoch = moved.Channel, moved.Epoch
		return err
	})
	w.record(func(h *history) { h.Moves = append(h.Moves, m) })
	return m.acked()
}

// nominate has a room's creator ask one of the two that do not host it to take on a duty.
func (w *world) nominate(creator owner, duty api.Endpoint[api.MemberName, mailbox.Room], which int) (_ op, nominee string) {
	o := w.try(creator, true, func() error {
		if nominee == "" {
			room, err := api.Call(creator.ctx, creator.Client, api.GetRoom.At(creator.Name), none)
			if err != nil {
				return err
			}
			nominee = without(names, room.Host)[which]
		}
		_, err := api.Call(creator.ctx, creator.Client, duty.At(creator.Name), api.MemberName{Name: nominee})
		return err
	}, mailbox.ErrIsHost)
	return o, nominee
}

// look notes what a node shows, since it may not take that back either.
func (w *world) look(n owner, room string) {
	g, r := glimpse{Room: room}, reading{}
	g.op = w.try(n, false, func() error {
		page, err := api.Call(n.ctx, n.Client, api.ReadLog.At(room), api.Reading{Paging: api.Paging{Last: 8}})
		g.Entries, _ = sortOut(page.Entries)
		return err
	})
	r.op = w.try(n, false, func() error {
		report, err := api.Call(n.ctx, n.Client, api.ShowAgent.At(string(worker)), none)
		r.Day, r.Calls = report.Day, report.Spent.Calls
		return err
	})
	w.record(func(h *history) { h.Glimpses, h.Readings = append(h.Glimpses, g), append(h.Readings, r) })
}
