package team

import (
	"cmp"
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/mail/mailbox"
)

// starts holds the owner's assignments by their idempotency keys.
var starts = store.NewTable[string, started]("team-start")

type started struct {
	Assignment attestation.Digest `json:"assignment"`
	Handle     Handle             `json:"handle"`
}

// Tell queues the owner's words for one thread. Whatever they mention, nobody else gets them.
func (s *Service) Tell(name Name, h Handle, w Words) (Line, error) {
	t, err := store.Read(s.o.DB, func(tx *store.Tx) (team, error) { return named(tx, name) })
	if err != nil {
		return Line{}, err
	}
	letter, err := s.o.Mailbox.Sender.Examine(t.Room, w.letter())
	if err != nil {
		return Line{}, err
	}
	return store.Write(s.o.DB, func(tx *store.Tx) (Line, error) {
		t, err := inRoom(tx, t.Room)
		if err != nil {
			return Line{}, err
		}
		th, err := t.thread(tx, h)
		if err != nil {
			return Line{}, err
		}
		l, err := s.post(tx, th, letter, nil)
		if err != nil {
			return Line{}, err
		}
		return l.shown(tx)
	})
}

func (w Words) letter() mailbox.Letter {
	return mailbox.Letter{Key: w.Key, Text: w.Text, Attachments: w.Attachments, AllowSecrets: w.AllowSecrets, ForAgents: true}
}

// post sends a letter to a thread, and returns its line there.
func (s *Service) post(tx *store.Tx, to thread, l mailbox.Letter, cause *mailbox.Item) (line, error) {
	if err := to.admit(tx, l); err != nil {
		return line{}, err
	}
	l.To, l.Exact = []string{s.o.Mailbox.Rooms.FullName(tx, string(to.Agent))}, true
	sent, err := s.o.Mailbox.Sender.Post(tx, to.Room, l, cause)
	if errors.Is(err, mailbox.ErrUnknownName) {
		err = agent.ErrUnknown.Because("agent %s is no longer in the team", to.Agent).Then("start a new participant, or open the workspace anew")
	}
	if err != nil {
		return line{}, err
	}
	if to, err = threadOf(tx, to.Room, to.Handle); err != nil { // it has grown
		return line{}, err
	}
	return to.lineOf(tx, sent.Message)
}

// Start gives the owner's words to a new participant. Its answer is the owner's alone.
func (s *Service) Start(ctx context.Context, name Name, a Assignment) (Thread, error) {
	digest, err := attestation.DigestJSON(a)
	if err != nil {
		return Thread{}, err
	}
	var t team
	repeated := func(tx *store.Tx) (_ Thread, err error) {
		if t, err = named(tx, name); err != nil {
			return Thread{}, err
		}
		earlier, found, err := starts.Get(tx, string(t.Room)+" "+a.Key)
		switch {
		case !found:
			return Thread{}, err
		case earlier.Assignment != digest:
			return Thread{}, mailbox.ErrKeyReused
		}
		return s.show(tx, t.Room, earlier.Handle)
	}
	if th, err := store.Read(s.o.DB, repeated); err != nil || th.Handle != "" {
		return th, err
	}
	letter := a.letter()
	var asked *commission
	if a.Role == role.Reviewer {
		if asked, letter.Text, err = s.commission(ctx, a); err != nil {
			return Thread{}, err
		}
	}
	if letter, err = s.o.Mailbox.Sender.Examine(t.Room, letter); err != nil {
		return Thread{}, err
	}
	return store.Write(s.o.DB, func(tx *store.Tx) (Thread, error) {
		if th, err := repeated(tx); err != nil || th.Handle != "" {
			return th, err
		}
		th, err := s.enlist(tx, t, a.Role, true)
		if err != nil {
			return Thread{}, err
		}
		if asked != nil {
			th.Review, th.AllowSecrets = asked, a.AllowSecrets
			if err := th.put(tx); err != nil {
				return Thread{}, err
			}
		}
		if _, err := s.post(tx, th, letter, nil); err != nil {
			return Thread{}, err
		}
		if err := starts.Put(tx, string(t.Room)+" "+a.Key, started{digest, th.Handle}); err != nil {
			return Thread{}, err
		}
		return s.show(tx, t.Room, th.Handle)
	})
}

func (s *Service) show(tx *store.Tx, room attestation.RoomID, h Handle) (Thread, error) {
	th, err := threadOf(tx, room, h)
	v := Thread{Handle: th.Handle, Role: th.Role, Agent: cmp.Or(th.Binding.Offer, string(th.Agent)), Binding: th.Binding, State: th.state(), Context: th.Context, Spent: th.Spent}
	if v.State == Failed {
		v.Reason = th.Reason
	}
	if err == nil {
		v.Patch, err = th.Work.waiting(tx)
	}
	if err == nil && th.Handle == Parent {
		v.Binding, err = s.o.Roles.ModelOf(tx, th.Agent)
	}
	return v, err
}
