package store

import "github.com/go-json-experiment/json/jsontext"

func toFormat2(db *DB) error {
	for _, part := range []migration{dropDefaultReplyTokens, keyMailByAgent, placeMessages, citeAttachments, dropTeamCopies, codeReasons} {
		if err := part(db); err != nil {
			return err
		}
	}
	return nil
}

// rewrite calls change on each row of a table, in as many transactions as what it writes takes.
func rewrite[V any](db *DB, table Table[string, V], change func(tx *Tx, key string, row V) error) (err error) {
	var rest Range[string]
	for full := true; full && err == nil; {
		full = false
		err = db.Update(func(tx *Tx) error {
			rows := 0
			return table.Scan(tx, rest, func(key string, row V) (bool, error) {
				if rows++; rows > dumpRows || tx.putBytes > dumpBytes {
					rest.From, full = key, true
					return false, nil
				}
				return true, change(tx, key, row)
			})
		})
	}
	return err
}

func dropTable(db *DB, name string) error {
	table := NewTable[string, jsontext.Value](name)
	return rewrite(db, table, func(tx *Tx, key string, _ jsontext.Value) error { return table.Delete(tx, key) })
}

// dropDefaultReplyTokens leads to format 2, in which an agent has a cap on its
// replies only if its owner set one. Format 1 wrote the default into the profile,
// where it cannot be told from an owner's choice of the same number.
func dropDefaultReplyTokens(db *DB) error {
	const oldDefault = 8192
	type budget struct {
		ReplyTokens int64          `json:"reply_tokens,omitzero"`
		Rest        jsontext.Value `json:",embed"`
	}
	type profile struct {
		Parent string         `json:"parent,omitzero"`
		Budget budget         `json:"budget,omitzero"`
		Rest   jsontext.Value `json:",embed"`
	}
	type agent struct {
		Profile profile        `json:"profile"`
		Rest    jsontext.Value `json:",embed"`
	}
	agents, all := NewTable[string, agent]("agent"), map[string]agent{}
	err := db.View(func(tx *Tx) error {
		return agents.Scan(tx, Range[string]{}, func(name string, a agent) (bool, error) {
			all[name] = a
			return true, nil
		})
	})
	for name, a := range all {
		// Under a parent with another cap, the number was the owner's.
		parent, isChild := all[a.Profile.Parent]
		if err == nil && a.Profile.Budget.ReplyTokens == oldDefault && (!isChild || parent.Profile.Budget.ReplyTokens == oldDefault) {
			a.Profile.Budget.ReplyTokens = 0
			err = db.Update(func(tx *Tx) error { return agents.Put(tx, name, a) })
		}
	}
	return err
}
