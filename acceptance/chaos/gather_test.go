//go:build hardening

package chaos_test

import (
	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/attestation"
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
		s, status := f.survey(n), clustertest.Call(f.t, n, api.GetStatus, none)
		s.Kills, s.Outbox, s.Federation = f.victims[i].kills, status.Outbox, status.Federation
		keeping := clustertest.Call(f.t, n, api.ListKeepers, none)
		s.Keepers, s.Undecided = keeping.Keepers, status.Waiting+len(keeping.Pending)
		for _, member := range clustertest.Call(f.t, n, api.ListMembers, none).Members {
			s.Members = append(s.Members, member.Name)
		}
		f.gatherReceipts(n, &s, h.Messages)
		f.gatherRounds(n, &s, h.Federation)
		h.Nodes[n.Name] = s
	}
	f.record(func(recorded *history) { h.Calls, h.Approvals = recorded.Calls, recorded.Approvals })
	return h
}

// survey returns the part of a node's state that decides what a restore may lose.
func (w *world) survey(n *cluster.Node) (s state) {
	w.gatherMail(n, &s)
	w.gatherDirectory(n, &s)
	for _, e := range clustertest.Call(w.t, n, api.GetLedger, none).Entries {
		s.Deals = append(s.Deals, deal{e.Query, e.Payer, e.Payee, e.Contract, e.Price, e.State, string(e.Receipt.Digest())})
	}
	return s
}

func (w *world) gatherMail(n *cluster.Node, s *state) {
	s.Rooms = map[string]roomState{}
	for _, room := range clustertest.Call(w.t, n, api.ListRooms, none).Rooms {
		held := roomState{Host: room.Host, MovingTo: room.MovingTo, Channel: room.Channel, Epoch: room.Epoch, Trouble: room.Trouble}
		aside := clustertest.Call(w.t, n, api.ReadAside.At(room.Name), none) // first, since messages go from there to the ledger
		held.Queued, _ = sortOut(aside.Queued)
		held.Unposted, _ = sortOut(aside.Unposted)
		var records []mailbox.Entry
		for more := true; more; {
			page := clustertest.Call(w.t, n, api.ReadLog.At(room.Name), api.Reading{Paging: api.Paging{After: api.Count(len(records))}})
			records, held.Cuts, more = append(records, page.Entries...), page.Cuts, len(page.Entries) > 0
		}
		held.Ledger, held.Events = sortOut(records)
		s.Rooms[room.Name] = held
	}
	for _, item := range clustertest.Call(w.t, n, api.ListMail, api.MailQuery{}).Mail {
		if item.Role == mailbox.Bcc {
			s.Blind = append(s.Blind, mark(item.Text))
		} else if item.Event == mailbox.EventRefused && item.ReplyTo != "" {
			s.Returned = append(s.Returned, item.ReplyTo)
		}
	}
}

func sortOut(records []mailbox.Entry) (messages []entry, events []event) {
	for _, e := range records {
		if e.Event == "" {
			messages = append(messages, entry{e.Seq, e.Message, e.From, e.Text})
		} else {
			events = append(events, event{e.Seq, e.Event, e.From, e.Text})
		}
	}
	return messages, events
}

func (w *world) gatherReceipts(n *cluster.Node, s *state, messages []message) {
	s.Receipts = map[mark][]mailbox.Receipt{}
	ids := map[mark]mailbox.MessageID{}
	for _, room := range s.Rooms {
		for _, e := range room.Ledger {
			ids[mark(e.Text)] = e.ID
		}
	}
	for _, m := range messages {
		id := ids[m.Mark] // the ledger knows it even if the acknowledgement was lost
		if m.acked() {
			id = m.IDs[0]
		}
		if (m.Node == n.Name || m.To == n.Name) && id != "" && m.To+m.Bcc != "" {
			// A message that its sender has lost has no receipts, which the checker reports.
			found, _ := api.Call(w.t.Context(), n.Client, api.GetReceipts.At(string(id)), none)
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

func (w *world) gatherRounds(n *cluster.Node, s *state, founded attestation.ParticipantID) {
	for _, summary := range clustertest.Call(w.t, n, api.ListRounds, none).Rounds {
		id := string(summary.Query)
		r := roundState{View: clustertest.Call(w.t, n, api.GetRound.At(id), none)}
		if r.State == corpus.StateSatisfied {
			file := clustertest.Call(w.t, n, api.GetBundle.At(id), none)
			report, err := bundle.Verify(file, bundle.Options{Federation: founded})
			if r.RootChanges = report.RootChanges; err != nil {
				r.Unverified = err.Error()
			}
		}
		s.Rounds = append(s.Rounds, r)
	}
	s.Spent = map[agent.Name]spend{}
	for _, name := range []agent.Name{worker, editor} {
		report := clustertest.Call(w.t, n, api.ShowAgent.At(string(name)), none)
		s.Spent[name] = spend{report.Day, report.Spent}
	}
}

// backlog counts the facts still to be sent and the rounds still being driven. The
// owner cancels a round that would wait out its time for a panelist that has forgotten it.
func (w *world) backlog() (count int) {
	for _, n := range w.nodes {
		count += clustertest.Call(w.t, n, api.GetStatus, none).Outbox
		for _, r := range clustertest.Call(w.t, n, api.ListRounds, none).Rounds {
			if !r.State.Final() && r.State != corpus.StateStalled {
				w.cancelIfForgotten(n, r)
				count++
			}
		}
	}
	return count
}
