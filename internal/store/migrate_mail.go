package store

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// keyMailByAgent gives each item to the key of the agent that got it, and sorts
// the open ones into lanes. Format 1 went by the agent's name, and had one list.
func keyMailByAgent(db *DB) error {
	type agent struct {
		Participant string    `json:"participant"`
		Added       time.Time `json:"added"`
	}
	type record struct {
		Event struct {
			Kind    string `json:"kind"`
			Profile agent  `json:"profile"`
		} `json:"event"`
	}
	type item struct {
		Agent   string         `json:"agent,omitzero"`
		Holder  string         `json:"holder,omitzero"`
		Room    string         `json:"room"`
		Seq     uint64         `json:"seq,omitzero"`
		State   string         `json:"state"`
		Cursor  uint64         `json:"cursor"`
		Updated time.Time      `json:"updated"`
		Rest    jsontext.Value `json:",embed"`
	}
	type lane struct {
		Agent   string   `json:"agent"`
		Holder  string   `json:"holder"`
		Room    string   `json:"room"`
		Claimed []string `json:"claimed,omitzero"`
		Next    string   `json:"next,omitzero"`
		Cursor  uint64   `json:"cursor,omitzero"`
	}
	joined := map[string]uint64{} // by room and participant, the record that first let it in
	err := rewrite(db, NewTable[string, record]("mail-ledger-entry"), func(_ *Tx, key string, r record) (err error) {
		room, at, _ := strings.Cut(key, "\x00")
		if who := room + r.Event.Profile.Participant; r.Event.Kind == "added" && joined[who] == 0 {
			joined[who], err = strconv.ParseUint(at, 16, 64)
		}
		return err
	})
	var lanes []lane
	agents, items, boxes := NewTable[string, agent]("agent"), NewTable[string, item]("mail-item"), NewTable[string, string]("mail-box")
	err = errors.Join(err, rewrite(db, items, func(tx *Tx, id string, it item) error {
		if it.Agent == "" {
			return nil
		}
		a, _, err := agents.Get(tx, it.Agent)
		// A Bcc has no place in the ledger, but has not changed since it came. What is
		// open in a room that the agent has joined was reopened for it, if it is older.
		since, open := joined[it.Room+a.Participant], it.State == "pending" || it.State == "claimed"
		if it.Holder = "removed:" + it.Agent; a.Participant != "" && since > 0 && (it.Seq > since || open || it.Seq == 0 && !it.Updated.Before(a.Added)) {
			it.Holder = a.Participant
		}
		at := fmt.Sprintf("%016x", it.Cursor)
		if err := errors.Join(err, items.Put(tx, id, it), boxes.Delete(tx, it.Agent+"/"+at), boxes.Put(tx, it.Holder+"/"+at, id)); err != nil || !open {
			return err
		}
		i := slices.IndexFunc(lanes, func(l lane) bool { return l.Holder == it.Holder && l.Room == it.Room })
		if i < 0 {
			i, lanes = len(lanes), append(lanes, lane{Agent: it.Agent, Holder: it.Holder, Room: it.Room})
		}
		if l := &lanes[i]; it.State == "claimed" {
			l.Claimed = append(l.Claimed, id)
			return nil
		} else if l.Next == "" || it.Cursor < l.Cursor {
			l.Next, l.Cursor = id, it.Cursor
		}
		return NewTable[string, string]("mail-pending").Put(tx, it.Holder+" "+it.Room+" "+at, id)
	}))
	// An inherited hop count only ends a chain sooner, so each goes to today's agent.
	asked := NewTable[string, jsontext.Value]("mail-asked")
	err = errors.Join(err, rewrite(db, agents, func(tx *Tx, name string, a agent) error {
		chain, found, err := asked.Get(tx, name)
		if !found {
			return err
		}
		return errors.Join(asked.Delete(tx, name), asked.Put(tx, a.Participant, chain))
	}))
	if len(lanes) > 0 {
		err = errors.Join(err, db.Update(func(tx *Tx) error { return NewTable[string, []lane]("mail-lane").Put(tx, "all", lanes) }))
	}
	return errors.Join(err, dropTable(db, "mail-open"))
}

// codeReasons gives items and receipts the two codes that format 1 kept as the start of their reasons.
func codeReasons(db *DB) error {
	type row struct {
		Code   string         `json:"code,omitzero"`
		Reason string         `json:"reason,omitzero"`
		Rest   jsontext.Value `json:",embed"`
	}
	for _, name := range []string{"mail-item", "mail-receipt"} {
		table := NewTable[string, row](name)
		if err := rewrite(db, table, func(tx *Tx, key string, r row) error {
			if r.Code, _, _ = strings.Cut(r.Reason, ":"); r.Code != "no-op" && r.Code != "uncertain" {
				return nil
			}
			return table.Put(tx, key, r)
		}); err != nil {
			return err
		}
	}
	return nil
}

// citeAttachments says which messages have each attachment. Format 1 could take none back.
func citeAttachments(db *DB) error {
	type message struct {
		Room        string `json:"room"`
		From        string `json:"from"`
		Nonce       string `json:"nonce"`
		Attachments []struct {
			Digest string `json:"digest"`
		} `json:"attachments"`
	}
	type record struct {
		Message message `json:"message"`
	}
	citations := NewTable[string, string]("mail-citation")
	cite := func(tx *Tx, _ string, m message) (err error) {
		for _, a := range m.Attachments {
			id := messageID(m.From, m.Nonce)
			err = errors.Join(err, citations.Put(tx, m.Room+" "+a.Digest+" "+id, id))
		}
		return err
	}
	type blob struct {
		Readers []string `json:"readers"`
	}
	return errors.Join(
		rewrite(db, NewTable[string, record]("mail-ledger-entry"), func(tx *Tx, key string, r record) error { return cite(tx, key, r.Message) }),
		rewrite(db, NewTable[string, message]("mail-bcc"), cite),
		// The sender of a Bcc kept only its file.
		rewrite(db, NewTable[string, blob]("mail-blob"), func(tx *Tx, key string, b blob) error {
			if cited, err := citations.List(tx, key+" "); err != nil || len(cited) > 0 || len(b.Readers) == 0 {
				return err
			}
			return citations.Put(tx, key+" unknown", "unknown")
		}))
}
