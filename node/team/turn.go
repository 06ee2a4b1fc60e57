package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/node/round/repo"
)

// maxLiveBytes bounds the live text of a turn. Past it, only the newest is shown.
const maxLiveBytes = 256 << 10

// A ThreadTurn is a thread's work on one piece of mail, from Begin to End.
type ThreadTurn struct {
	s      *Service
	item   mailbox.Item
	thread thread // as the turn found it
	line   line   // the item's
	brief  briefing

	ctx    context.Context
	cancel context.CancelCauseFunc
	ended  chan struct{}
	filled Context
	spent  corpus.Spent
	made   corpus.Patch

	dir               string // the team's repository, if it has one
	working           sync.Mutex
	work              work
	files             *repo.Files // of its tree
	opened, collected bool

	mu   sync.Mutex
	live strings.Builder
	uses int    // of tools
	root string // the folder that a harness works in
}

func (k threadKey) topic() wake.Topic { return wake.Topic(k) }

// Begin prepares the turn for a pending item, or returns nil if the item is not
// a team's. It comes before the claim, so whatever is in hand can be interrupted.
func (s *Service) Begin(ctx context.Context, item mailbox.Item, attached []inquirium.Material) (*ThreadTurn, error) {
	turn, err := store.Read(s.o.DB, func(tx *store.Tx) (*ThreadTurn, error) {
		t, found, err := teams.Get(tx, item.Room)
		if !found {
			return nil, err
		}
		h, _ := t.handleOf(item.Agent)
		turn := &ThreadTurn{s: s, item: item, dir: t.Dir, ended: make(chan struct{})}
		if turn.thread, err = threadOf(tx, t.Room, h); err != nil {
			return nil, err
		}
		if turn.line, err = turn.thread.lineOf(tx, item.Message); err != nil {
			return nil, err
		}
		turn.work = turn.thread.Work
		turn.brief, err = s.gather(tx, t, turn.thread, turn.line)
		return turn, err
	})
	if turn == nil || err != nil {
		return nil, err
	}
	turn.brief.earlier = turn.reviewed(ctx)
	turn.brief.attach(ctx, s.o.Mailbox.Attachments, item.Room, attached)
	turn.ctx, turn.cancel = context.WithCancelCause(ctx)
	s.turns.Store(turn.thread.key(), turn)
	return turn, nil
}

// End follows every Begin that returned a turn.
func (t *ThreadTurn) End() {
	t.s.turns.Delete(t.thread.key())
	t.cancel(nil)
	close(t.ended)
}

// running returns the turn for the mail that a thread has in hand, or nil.
func (s *Service) running(tx *store.Tx, th thread) (*ThreadTurn, error) {
	held, _ := s.turns.Load(th.key())
	turn, found := held.(*ThreadTurn)
	if !found {
		return nil, nil
	}
	if l, err := th.line(tx, turn.line.Seq); l.mail.State != mailbox.Claimed {
		return nil, err
	}
	return turn, nil
}

// Equip makes a task the thread's.
func (t *ThreadTurn) Equip(task *agent.MailTurn) {
	if task.Text, task.Used, task.Patient = t.Say, t.used, true; t.dir != "" {
		task.Copy = t.folder
	}
}

// Steers says how to hand further mail to the running turn, if it may have it. That is
// only the owner's words, and only to a turn whose final text is for the owner.
func (t *ThreadTurn) Steers(next mailbox.Item) (about string, ok bool) {
	l, err := store.Read(t.s.o.DB, func(tx *store.Tx) (line, error) {
		th, err := threadOf(tx, t.thread.Room, t.thread.Handle)
		if err != nil {
			return line{}, err
		}
		return th.lineOf(tx, next.Message)
	})
	return Line{Kind: Input}.About(), err == nil && l.Kind == Input && (t.thread.Handle == Parent || t.line.Private)
}

// Run makes the turn's call, under a context that Interrupt cancels.
func (t *ThreadTurn) Run(job agent.Job) (agent.Outcome, error) {
	if t.reviews() {
		return t.review()
	}
	if t.thread.Binding.Offer != "" {
		return t.remote()
	}
	outcome, err := t.s.o.Agents.Do(t.ctx, job)
	t.filled = Context{outcome.Context.Tokens, outcome.Context.Window}
	t.spent = round.SpentOn(outcome)
	t.working.Lock()
	defer t.working.Unlock()
	if t.collected = true; t.opened {
		var failure error
		th := t.thread
		th.Work = t.work
		if t.made, failure = t.s.collect(context.WithoutCancel(t.ctx), t.dir, th, t.brief.question, err != nil); failure != nil {
			t.made = corpus.Patch{} // the work is still loose, so the next turn or start collects it
		}
	}
	return outcome, err
}

// Say adds to the thread's live text.
func (t *ThreadTurn) Say(delta string) {
	t.mu.Lock()
	if t.live.Len()+len(delta) > maxLiveBytes {
		t.live.Reset()
	}
	t.live.WriteString(delta)
	t.mu.Unlock()
	t.s.speech.Announce(t.thread.key().topic())
}

func (t *ThreadTurn) liveText() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.live.String()
}

// Conclude posts a turn's final text, if it has one. The controller's is for the
// owner, and so is a participant's on private mail. Any other is a result for
// the controller. Who gets it never depends on what it says.
func (t *ThreadTurn) Conclude(tx *store.Tx, final string, origin agent.Origin) error {
	of, err := inRoom(tx, t.thread.Room)
	if errors.Is(err, ErrUnknown) { // deleted meanwhile
		return nil
	} else if err != nil {
		return err
	}
	th, err := threadOf(tx, of.Room, t.thread.Handle)
	if err != nil {
		return err
	}
	if t.filled != (Context{}) || t.spent != (corpus.Spent{}) {
		th.Context, th.Spent = cmp.Or(t.filled, th.Context), th.Spent.Plus(t.spent)
		if err := th.put(tx); err != nil {
			return err
		}
	}
	var to Handle
	if th.Handle != Parent && !t.line.Private {
		to = Parent
	}
	// The turn may have sent these very words there already.
	said, err := th.recent(tx, t.thread.Lines, math.MaxInt, math.MaxInt, func(l line) bool { return (l.Kind == Outgoing || l.Kind == Reply) && l.Peer == to })
	if err != nil || final == "" || slices.ContainsFunc(said, func(l Line) bool { return strings.TrimSpace(l.Text) == final }) {
		return err
	}
	if to == Parent {
		if t.made.ID != "" {
			note := fmt.Sprintf("\n\n(From the node) Its changes are patch %s, which your owner can apply.", t.made.ID)
			final = text.Cut(final, mailbox.MaxMessageChars-len(note)) + note
		}
		return t.s.giveResult(tx, of, t.item, final, origin)
	}
	_, err = t.s.o.Mailbox.Sender.Post(tx, of.Room, mailbox.Letter{As: t.item.Agent, Text: final, ReplyTo: t.item.Message, Exact: true, Origin: origin}, &t.item)
	return err
}

// Interrupt cancels a thread's running turn, if it has one, and waits for its
// end. What is queued for the thread goes on, and so do the other threads.
func (s *Service) Interrupt(ctx context.Context, name Name, h Handle) (Thread, error) {
	var t team
	turn, err := store.Read(s.o.DB, func(tx *store.Tx) (_ *ThreadTurn, err error) {
		if t, err = named(tx, name); err != nil {
			return nil, err
		}
		th, err := threadOf(tx, t.Room, h)
		if err != nil {
			return nil, err
		}
		return s.running(tx, th)
	})
	if err != nil {
		return Thread{}, err
	}
	if turn != nil {
		turn.cancel(ErrInterrupted)
		select {
		case <-turn.ended:
		case <-ctx.Done():
			return Thread{}, ctx.Err()
		}
	}
	return store.Read(s.o.DB, func(tx *store.Tx) (Thread, error) { return s.show(tx, t.Room, h) })
}
