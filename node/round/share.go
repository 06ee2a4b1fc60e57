package round

import (
	"context"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
)

// Sharing says where an answer is posted.
type Sharing struct {
	Room         string   `json:"room"`
	Key          string   `json:"idempotency_key,omitzero" maxLength:"256"`
	AllowSecrets []string `json:"allow_secrets,omitzero" maxItems:"256" maxLength:"256" doc:"With answer in it, a secret in the question or the answer may go."`
}

// Share posts a published answer to a standing room, with its bundle. The words
// are the panel's: a name in them wakes nobody, and they carry none of the owner's authority.
func (s *Requester) Share(ctx context.Context, id corpus.QueryID, to Sharing) (mailbox.Sent, error) {
	room, err := store.Read(s.db, func(tx *store.Tx) (attestation.RoomID, error) { return s.o.Mailbox.Rooms.Find(tx, to.Room) })
	if err != nil {
		return mailbox.Sent{}, err
	}
	bundle, err := s.Bundle(id)
	if err != nil {
		return mailbox.Sent{}, err
	}
	r, err := s.round(id)
	if err != nil {
		return mailbox.Sent{}, err
	}
	// The bundle's keys and signatures look like secrets, so it is judged by its words.
	said := attachment.ExamineWords("answer", r.Query.Text()+"\n"+r.Draft.Text)
	if err := attachment.CheckSecrets([]attachment.Report{said}, to.AllowSecrets, "the room"); err != nil {
		return mailbox.Sent{}, err
	}
	file, err := s.o.Mailbox.Attachments.Upload(room, bundle)
	if err != nil {
		return mailbox.Sent{}, err
	}
	file.Name = "answer-" + strings.TrimPrefix(string(id), "query:")[:10] + ".json"
	words := "> " + text.Line(r.Query.Text(), 1000) + "\n\n" + r.Draft.Text
	return s.o.Mailbox.Sender.Send(ctx, room, mailbox.Letter{
		Key: to.Key, Text: text.Cut(words, mailbox.MaxMessageChars), Attachments: []mailbox.Attachment{file}, AllowSecrets: []string{file.Name},
		Exact: true, Relayed: true, Origin: answerOrigin(r),
	})
}
