//go:build hardening

package chaos_test

import (
	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/mail/mailbox"
)

// gather returns the history with what the nodes hold now.
func (f *nemesis) gather() (h history) {
	f.record(func(recorded *history) { h = *recorded })
	h.Nodes = map[string]state{}
	for i, n := range f.nodes {
		s := state{Kills: f.victims[i].kills, Outbox: clustertest.Call(f.t, n, api.GetStatus, none).Outbox}
		f.gatherMail(n, &s, h.Messages)
		f.gatherDirectory(n, &s)
		f.gatherRounds(n, &s)
		h.Nodes[n.Name] = s
	}
	f.record(func(recorded *history) { h.Calls = recorded.Calls })
	return h
}

func (w *world) gatherMail(n *cluster.Node, s *state, messages []message) {
	s.Rooms, s.Receipts = map[string]roomState{}, map[mark][]mailbox.Receipt{}
	ids := map[mark]mailbox.MessageID{}
	for _, room := range clustertest.Call(w.t, n, api.ListRooms, none).Rooms {
		held := roomState{Epoch: room.Epoch, Trouble: room.Trouble}
		for after := uint64(0); after < room.Last; {
			page := clustertest.Call(w.t, n, api.ReadLog.At(room.Name), api.Reading{Paging: api.Paging{After: api.Count(after)}})
			held.Ledger, after = append(held.Ledger, messagesIn(page)...), page.Next
		}
		for _, e := range held.Ledger {
			ids[mark(e.Text)] = e.ID
		}
		s.Rooms[room.Name] = held
	}
	for _, item := range clustertest.Call(w.t, n, api.ListMail, api.MailQuery{}).Mail {
		if item.Role == mailbox.Bcc {
			s.Blind = append(s.Blind, mark(item.Text))
		}
	}
	for _, m := range messages {
		id := ids[m.Mark] // the ledger knows it even if the acknowledgement was lost
		if m.acked() {
			id = m.IDs[0]
		}
		if m.Node == n.Name && id != "" && m.To+m.Bcc != "" {
			// A message that its sender has lost has no receipts, which the checker reports.
			found, _ := api.Call(w.ctx, n.Client, api.GetReceipts.At(string(id)), none)
			s.Receipts[m.Mark] = found.Receipts
		}
	}
}

func (w *world) gatherDirectory(n *cluster.Node, s *state) {
	for _, t := range clustertest.Call(w.t, n, api.ListTopics, none).Topics {
		s.Topics = append(s.Topics, string(t.Term))
	}
	s.Prices = map[string]int64{}
	for _, offer := range clustertest.Call(w.t, n, api.ListOffers, api.TopicQuery{}).Offers {
		s.Prices[offer.Provider] = offer.Price
	}
}

func (w *world) gatherRounds(n *cluster.Node, s *state) {
	for _, summary := range clustertest.Call(w.t, n, api.ListRounds, none).Rounds {
		id := string(summary.Query)
		r := roundState{View: clustertest.Call(w.t, n, api.GetRound.At(id), none)}
		if r.State == corpus.StateSatisfied {
			file := clustertest.Call(w.t, n, api.GetBundle.At(id), none)
			if _, err := bundle.Verify(file, bundle.Options{Federation: n.Status.Federation}); err != nil {
				r.Unverified = err.Error()
			}
		}
		s.Rounds = append(s.Rounds, r)
	}
	for _, e := range clustertest.Call(w.t, n, api.GetLedger, none).Entries {
		s.Deals = append(s.Deals, deal{e.Query, e.Payer, e.Payee, e.Contract, e.Price, e.State, string(e.Receipt.Digest())})
	}
	s.Spent = map[agent.Name]spend{}
	for _, name := range []agent.Name{worker, editor} {
		report := clustertest.Call(w.t, n, api.ShowAgent.At(string(name)), none)
		s.Spent[name] = spend{report.Day, report.Spent}
	}
}

// backlog counts the facts still to be sent and the rounds still being driven.
func (w *world) backlog() (count int) {
	for _, n := range w.nodes {
		count += clustertest.Call(w.t, n, api.GetStatus, none).Outbox
		for _, r := range clustertest.Call(w.t, n, api.ListRounds, none).Rounds {
			if !r.State.Final() && r.State != corpus.StateStalled {
				count++
			}
		}
	}
	return count
}
