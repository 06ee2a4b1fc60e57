package relay

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
)

const (
	// silenceTime without a message ends a connection; nodes ping more often.
	silenceTime = time.Minute
	// maxChannels bounds the rooms that one connection is in.
	maxChannels = 1024
	// Frames that cost a signature check are read no faster than this.
	checksPerSecond, checkBurst = 200, 2 * maxChannels
)

// A standing is what a session's last credential proved.
type standing struct {
	level   attestation.Standing
	issuer  attestation.ParticipantID
	keepers []nodeKey // whom it reaches below Member
	until   time.Time
}

// at returns the level in force: a member lapses, and an applicant becomes
// nobody (0). Asking at each use, not from a timer, holds across a clock jump.
func (s *standing) at(now time.Time) attestation.Standing {
	switch {
	case s.level == attestation.Lapsed || !now.After(s.until):
		return s.level
	case s.level == attestation.Member:
		return attestation.Lapsed
	}
	return 0
}

// A session is the relay's end of a connection. One goroutine reads it and does
// all that its frames ask for.
type session struct {
	socket
	server   *Server
	key      nodeKey                  // set before the roster knows the session
	standing atomic.Pointer[standing] // nil until admitted
	stays    atomic.Bool              // the node has no other relay to go to

	// The reader's.
	checks    *rate.Limiter
	tab       tab
	extended  time.Time // when the read deadline was last moved
	reviewed  time.Time // when the subscribers were last checked for a lapse
	published *room     // has new frames that its members have not been woken for

	// Guarded by roster.mu.
	ticket  attestation.Digest
	awaited map[nodeKey]struct{}

	subscribersMu sync.Mutex
	subscribers   map[uint32]*subscriber
}

func newSession(server *Server, ws *websocket.Conn) *session {
	return &session{
		socket: socket{ws: ws, crew: &server.crew, maxQueue: 2 * maxPacketQueueBytes},
		server: server,
		checks: rate.NewLimiter(checksPerSecond, checkBurst),
	}
}

func (s *session) admit() (err error) {
	s.ws.SetReadLimit(maxHandshakeBytes)
	var shown attestation.Credential
	if s.key, shown, err = s.challenge(s.server.options.Key, s.server.options.Now); err != nil {
		return err
	}
	roster := s.server.roster
	replaced, err := roster.admit(s, shown, s.server.options.Now())
	if errors.Is(err, attestation.ErrUnknownKeeper) && !shown.Passport.IsZero() {
		if err = s.askForChain(); err == nil {
			replaced, err = roster.admit(s, shown, s.server.options.Now())
		}
	}
	if chain := roster.heldChain(); !chain.IsZero() && (errors.Is(err, attestation.ErrRevoked) || errors.Is(err, attestation.ErrFormerKeeper)) {
		s.send(kindChain, chain.Raw()) // so that a removed keeper, and whoever holds its ticket, can see for themselves
	}
	if err != nil {
		return err
	}
	if replaced != nil {
		replaced.refuse(ErrReplaced)
	}
	if s.server.Draining() {
		s.send(kindDrain)
	}
	s.ws.SetReadLimit(maxMessageBytes)
	return nil
}

// refuse ends the connection, and counts and tells the reason.
func (s *session) refuse(err error) {
	if errors.Is(err, ErrDisconnected) {
		s.abort()
		return
	}
	if !s.finished.Load() {
		s.server.refusals.Add(refusal.Relay, err)
		s.server.options.Log.Debug("relay connection refused", "remote", s.ws.RemoteAddr(), "err", err)
	}
	s.finish(encodeRefusal(err))
}

// serve reads until the connection ends. After a refusal it only discards.
func (s *session) serve() {
	for {
		// Moving a deadline costs more than a frame does, so it is done seldom.
		if limit := s.server.options.silenceTime; time.Since(s.extended) > limit/16 {
			s.extended = time.Now()
			_ = s.ws.SetReadDeadline(s.extended.Add(limit))
		}
		message, err := s.read()
		if err != nil {
			s.refuse(err)
			break
		}
		if err := s.handleMessage(message.b); err != nil {
			s.refuse(err)
			s.server.roster.remove(s)
		}
		s.tab.owed += len(message.b)
		message.release()
		if s.tab.owed >= settleBytes {
			s.tab.settle(s.server.ctx, s.isMember(s.server.options.Now()))
		}
	}
	s.server.roster.remove(s)
	for _, subscriber := range s.allSubscribers() {
		subscriber.leave(nil)
	}
	s.server.rooms.stirred.Raise()
	s.writer.Wait() // for the close frame, or the end of lingerTime
	s.close()
}

func (s *session) handleMessage(message []byte) error {
	if s.finished.Load() {
		return nil
	}
	now := s.server.options.Now()
	if s.standing.Load().at(now) == 0 {
		return attestation.ErrExpired.Because("the ticket has expired")
	}
	defer s.wakeMembers()
	for len(message) > 0 && !s.finished.Load() {
		k, payload, rest, err := cutFrame(message)
		if err != nil {
			return err
		}
		if err := s.handle(k, payload, now); err != nil {
			return err
		}
		message, s.tab.owed = rest, s.tab.owed+frameBytes
	}
	return nil
}

// handle returns only the errors that end the connection.
func (s *session) handle(k kind, payload fields, now time.Time) error {
	switch k {
	case kindPacket:
		key := payload.key()
		s.forward(key, payload, now)
	case kindPublish:
		return s.onPublish(payload, now)
	case kindCredit, kindEvict, kindLeave:
		s.onChannel(k, payload, now)
	case kindRefresh:
		return aside(s.onRefresh, payload, now)
	case kindJoin:
		return aside(s.onJoin, payload, now)
	case kindPing:
		s.wakeMembers() // a pong says that all before it is done
		s.reviewSubscribers(now)
		s.send(kindPong, payload)
	case kindShow:
		return aside(s.onShow, payload, now)
	case kindChain:
		return aside(s.onChain, payload, now)
	case kindRevoke:
		if err := aside(s.onRevoke, payload, now); err != nil {
			s.server.refusals.Add(refusal.Relay, err)
		}
	case kindStay:
		if s.server.Draining() && !s.stays.Swap(true) {
			s.server.rooms.stirred.Raise()
		}
	case kindClose:
		return ErrDisconnected
	default:
		return ErrProtocol.Because("an admitted node sends no frame of kind %#x", k)
	}
	return nil
}

// aside runs a handler that checks a signed record on a goroutine of its own,
// and waits for it. The check needs a deep stack, and the reader would keep
// much of that for as long as the connection lasts.
func aside(handler func(fields, time.Time) error, payload fields, now time.Time) error {
	done := make(chan error)
	go func() { done <- handler(payload, now) }()
	return <-done
}

// pace holds up this session alone when it asks for too much work.
func (s *session) pace() {
	s.wakeMembers()
	_ = s.checks.Wait(s.server.ctx) // fails only when the server closes
}

func (s *session) isMember(now time.Time) bool {
	return s.standing.Load().at(now) == attestation.Member
}

// reaches reports whether packets may pass between s and peer, which may be nil.
func (s *session) reaches(peer *session, now time.Time) bool {
	if peer == nil {
		return false
	}
	ours, theirs := s.standing.Load(), peer.standing.Load()
	least := min(ours.at(now), theirs.at(now))
	return least == attestation.Member || least > 0 && (slices.Contains(ours.keepers, peer.key) || slices.Contains(theirs.keepers, s.key))
}

func (s *session) forward(key nodeKey, payload []byte, now time.Time) {
	switch to := s.server.roster.route(s, key, now); {
	case to == nil:
		if !s.isMember(now) && !slices.Contains(s.standing.Load().keepers, key) {
			s.server.refusals.Add(refusal.Relay, ErrStanding)
		}
	case to.offer(s.key, kindPacket, s.key, payload):
		s.server.packets.Add(1)
	default:
		s.server.packetsDropped.Add(1)
	}
}

func (s *session) onShow(payload fields, now time.Time) error {
	s.pace()
	shown, err := shape.Decode[attestation.Credential](payload)
	if err != nil {
		return err
	}
	_, err = s.server.roster.admit(s, shown, now)
	return err
}

func (s *session) onPublish(payload fields, now time.Time) error {
	subscriber := s.subscriber(payload.u32())
	frame, err := payload.frame()
	if err != nil || subscriber == nil {
		return err // no subscriber: the frame crossed the channel's end
	}
	if s.published != subscriber.room {
		s.wakeMembers()
		s.published = subscriber.room
	}
	subscriber.publish(frame, now)
	return nil
}

// wakeMembers runs once per run of frames to one room, so that frames which
// came in one message leave in one.
func (s *session) wakeMembers() {
	if s.published != nil {
		s.published.wake()
		s.published = nil
		s.server.rooms.reclaim()
	}
}

func (s *session) onJoin(payload fields, now time.Time) error {
	s.pace()
	subscriber := &subscriber{session: s, channel: payload.u32()}
	request := JoinRequest{Epoch: payload.u64(), Ring: payload.ring(), After: payload.u64()}
	subscriber.credit = int(min(payload.u32(), maxWindowBytes))
	s.subscribersMu.Lock()
	taken, count := s.subscribers[subscriber.channel] != nil, len(s.subscribers)
	s.subscribersMu.Unlock()

	var err error
	switch {
	case taken:
		return ErrProtocol.Because("channel %d is in use", subscriber.channel)
	case !s.isMember(now):
		err = ErrStanding
	case count >= maxChannels:
		err = ErrFull.Because("the connection has its limit of %d channels", maxChannels)
	default:
		if request.Attestation, err = s.attested(payload, now); err == nil {
			request.Room = request.Attestation.Value.Room
			err = s.server.rooms.join(subscriber, request, now)
		}
	}
	if err != nil {
		s.endChannel(subscriber.channel, err)
	}
	return nil
}

// attested checks that raw puts this node in the room that it names.
func (s *session) attested(raw []byte, now time.Time) (attestation.Signed[attestation.Membership], error) {
	attested, err := attestation.Parse[attestation.Membership](raw)
	if err != nil {
		return attested, err
	}
	return attested, attestation.CheckMembership(attested, attested.Value.Room, s.key.node(), now)
}

func (s *session) onChannel(k kind, payload fields, now time.Time) {
	subscriber := s.subscriber(payload.u32())
	if subscriber == nil {
		return // the frame crossed the channel's end
	}
	switch k {
	case kindCredit:
		subscriber.grant(int(min(payload.u32(), 2*maxWindowBytes)))
	case kindLeave:
		subscriber.leave(nil)
	case kindEvict:
		s.pace()
		if err := subscriber.evict(payload.key(), payload.u64(), now); err != nil {
			subscriber.leave(err)
		}
	}
}

// onRefresh ends at most the channel, never the connection.
func (s *session) onRefresh(payload fields, now time.Time) error {
	subscriber := s.subscriber(payload.u32())
	if subscriber == nil {
		return nil // the frame crossed the channel's end
	}
	s.pace()
	attested, err := s.attested(payload, now)
	if err == nil {
		err = subscriber.refresh(attested.Value)
	}
	if err != nil {
		subscriber.leave(err)
	}
	return nil
}

func (s *session) endChannel(channel uint32, reason error) {
	s.server.refusals.Add(refusal.Relay, reason)
	s.send(kindEnd, u32(channel), encodeRefusal(reason))
}

// reviewSubscribers ends the channels of quiet rooms; busy ones check at every frame.
func (s *session) reviewSubscribers(now time.Time) {
	if now.Sub(s.reviewed).Abs() < time.Second {
		return // or a flood of pings would multiply by the number of channels
	}
	s.reviewed = now
	for _, subscriber := range s.allSubscribers() {
		subscriber.review(now)
	}
}

func (s *session) subscriber(channel uint32) *subscriber {
	s.subscribersMu.Lock()
	defer s.subscribersMu.Unlock()
	return s.subscribers[channel]
}

func (s *session) allSubscribers() []*subscriber {
	s.subscribersMu.Lock()
	defer s.subscribersMu.Unlock()
	return slices.Collect(maps.Values(s.subscribers))
}

func (s *session) addSubscriber(added *subscriber) {
	s.subscribersMu.Lock()
	defer s.subscribersMu.Unlock()
	if s.subscribers == nil {
		s.subscribers = map[uint32]*subscriber{}
	}
	s.subscribers[added.channel] = added
}

func (s *session) removeSubscriber(removed *subscriber) {
	s.subscribersMu.Lock()
	defer s.subscribersMu.Unlock()
	delete(s.subscribers, removed.channel)
}
