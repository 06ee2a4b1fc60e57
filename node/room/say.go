package room

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/wake"
)

// A Message is something to say in a room.
type Message struct {
	Room    attestation.RoomID
	From    *attestation.Key // a joined member on this node, or the authority
	Ref     MessageRef       // bound to all the other fields, once accepted
	Seq     uint64           // the sender's own numbering
	Type    string
	Content string
}

// Heard is a message as a Handler gets it.
type Heard struct {
	Room      attestation.RoomID
	From      attestation.ParticipantID
	Node      attestation.NodeID // the node that acts for From
	Ref       MessageRef
	Seq       uint64
	Content   string
	Authority bool // this node is the authority, so the handler's result is the verdict
}

// A Handler hears a room's messages one at a time, in the same order on every
// node; rooms do not wait for each other. Its ctx ends with the room's session.
//
// On the authority it is the judge. Nil accepts the message, and only then do
// the other nodes hear it. A final refusal goes back to Say. Any other error
// has the sender try again. It must not wait for a Say in the same room, which
// would be waiting for it. On other nodes an error is only logged.
type Handler func(context.Context, Heard) error

// Hear sets the handler for a content type. Call it before Run: the authority
// refuses a message that nothing hears.
func (s *Service) Hear(contentType string, handler Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[contentType] = handler
}

func (s *Service) hear(ctx context.Context, m LiveMessage, node attestation.NodeID) error {
	s.mu.Lock()
	handler := s.handlers[m.Type]
	s.mu.Unlock()
	if handler == nil {
		return ErrUnheard.Because("this node takes no messages of type %q", m.Type)
	}
	return handler(ctx, Heard{
		Room: m.Room, From: attestation.ParticipantID(m.From.Ref()), Node: node,
		Ref: m.Ref, Seq: m.Seq, Content: m.Content, Authority: s.leads(m.Room),
	})
}

// payload leaves the time of sending out, so that the same message is the same
// bytes when it is said again after a restart.
func (m Message) payload() ([]byte, error) {
	if len(m.Content) > maxMessageBytes {
		return nil, ErrTooLarge
	}
	payload, err := encode(kindMessage, LiveMessage{
		Version: 2, Room: m.Room, From: m.From.Participant().Subject(), Seq: m.Seq, Ref: m.Ref,
		Size: uint64(len(m.Content)), Type: m.Type, Content: m.Content, Digest: string(attestation.DigestOf(m.Content)),
	})
	if err != nil {
		return nil, err
	}
	if len(payload) > 1+maxMessageBytes {
		return nil, ErrTooLarge
	}
	_, err = shape.Decode[LiveMessage](payload[1:])
	return payload, err
}

// Say sends a message, and again after every change of relay, key or members, until
// the authority accepts or refuses it. One sender's messages go in the order
// of the calls. If ctx or the room ends first, the message may have counted;
// saying it again is safe.
func (s *Service) Say(ctx context.Context, m Message) error {
	payload, err := m.payload()
	if err != nil {
		return err
	}
	r, err := s.attend(ctx, m.Room)
	if err != nil {
		return err
	}
	session, who := r.core(), m.From.Participant()
	if err := session.checkVoice(who); err != nil {
		return err
	}
	// With one message of a sender in flight, no resend can overtake another.
	held, _ := session.turns.LoadOrStore(who, semaphore.NewWeighted(1))
	turn := held.(*semaphore.Weighted)
	if err := turn.Acquire(ctx, 1); err != nil {
		return session.gaveUp(ctx)
	}
	defer turn.Release(1)
	return session.insist(ctx, who, attestation.DigestOf(payload), func() { r.send(m.From, payload) })
}

// checkVoice refuses whoever may not speak from this node.
func (s *session) checkVoice(who attestation.ParticipantID) error {
	view, _ := s.snapshot()
	if err := view.checkOpen(); err != nil {
		return err
	}
	if err := view.checkSpeaker(who); err != nil {
		return err
	}
	if s.nodeOf(view, who) != s.service.self {
		return ErrSeated
	}
	return nil
}

func (s *session) nodeOf(view Projection, who attestation.ParticipantID) attestation.NodeID {
	if who == s.room.Authority() {
		return s.keys.Owner
	}
	return view.Members[who].Node
}

// What ends a Say that was accepted, and what each of its attempts ends in.
var errAccepted, errNoVerdict = errors.New("accepted"), errors.New("no verdict yet")

// insist calls send until the message has a verdict: at once when the session
// has changed, and otherwise, in case a frame was lost or the handler failed,
// less and less often.
func (s *session) insist(ctx context.Context, who attestation.ParticipantID, message attestation.Digest, send func()) error {
	sending, end := context.WithCancelCause(s.ctx)
	defer end(nil)
	defer context.AfterFunc(ctx, func() { end(s.gaveUp(ctx)) })()
	s.waiting.Store(message, end)
	defer s.waiting.Delete(message)
	retry := wake.Retry{Hub: &s.hub, Topics: []wake.Topic{changed}, First: 750 * time.Millisecond, Limit: 6 * time.Second}
	_ = retry.Run(sending, func() error { // it runs until sending ends
		if err := s.checkVoice(who); err != nil {
			end(err)
		} else {
			s.stir()
			send()
		}
		return errNoVerdict
	})
	if cause := context.Cause(sending); !errors.Is(cause, errAccepted) {
		return cause
	}
	return nil
}

// settle gives a verdict to the Say that waits for it, if one does.
func (s *session) settle(message attestation.Digest, verdict error) {
	if end, waits := s.waiting.Load(message); waits {
		end.(context.CancelCauseFunc)(cmp.Or(verdict, errAccepted))
	}
}
