package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// placeMessages notes where in its ledger each message is. Format 1 noted only the room.
func placeMessages(db *DB) error {
	type record struct {
		Message *struct {
			From  string `json:"from"`
			Nonce string `json:"nonce"`
		} `json:"message"`
	}
	type place struct {
		Room string `json:"room"`
		Seq  uint64 `json:"seq"`
	}
	return rewrite(db, NewTable[string, record]("mail-ledger-entry"), func(tx *Tx, key string, r record) error {
		if r.Message == nil {
			return nil
		}
		room, at, _ := strings.Cut(key, "\x00")
		seq, err := strconv.ParseUint(at, 16, 64)
		return errors.Join(err, NewTable[string, place]("mail-posted").Put(tx, messageID(r.Message.From, r.Message.Nonce), place{room, seq}))
	})
}

// dropTeamCopies leaves of a team's line only what its message and its item cannot tell.
func dropTeamCopies(db *DB) error {
	type line struct {
		Message  string         `json:"message,omitzero"`
		Item     string         `json:"item,omitzero"`
		Delivery string         `json:"delivery,omitzero"`
		Handed   bool           `json:"handed,omitzero"`
		Text     string         `json:"text,omitzero"`
		At       string         `json:"at,omitzero"`
		Rest     jsontext.Value `json:",embed"`
	}
	type body struct {
		Text        string `json:"text"`
		Attachments []struct {
			Name string `json:"name"`
		} `json:"attachments"`
	}
	lines := NewTable[string, line]("team-line")
	err := rewrite(db, lines, func(tx *Tx, key string, l line) error {
		if l.Message == "" { // a notice
			return nil
		}
		_, inLedger, err := NewTable[string, jsontext.Value]("mail-posted").Get(tx, l.Message)
		if inLedger || err != nil {
			return errors.Join(err, lines.Put(tx, key, line{Message: l.Message, Handed: l.Delivery == "sent" || l.Delivery == "uncertain", Rest: l.Rest}))
		}
		// A Bcc to its own sender went in no ledger, so the line keeps its words.
		room, _, _ := strings.Cut(key, " ")
		b, _, err := NewTable[string, body]("team-body").Get(tx, room+" "+l.Message)
		for _, a := range b.Attachments {
			b.Text += "\n(attached " + a.Name + ")"
		}
		return errors.Join(err, lines.Put(tx, key, line{Text: b.Text, At: l.At, Rest: l.Rest}))
	})
	return errors.Join(err, dropTable(db, "team-body"), dropTable(db, "team-handed"))
}

// messageID names a message as format 1 did.
func messageID(from, nonce string) string {
	sum := sha256.Sum256([]byte(from + "\x00" + nonce))
	return fmt.Sprintf("m-%x", sum[:16])
}
