package agent

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Session is what the node keeps of a harness's conversation: its id, and
// never what was said.
type Session struct {
	Room      attestation.RoomID `json:"room,omitzero"`
	ID        string             `json:"id,omitzero" doc:"The harness's id. Absent until it reports one."`
	Lost      bool               `json:"lost,omitzero" doc:"The harness could not resume it. Calls fail until a rebind."`
	Workspace string             `json:"workspace" doc:"Its directory under sessions/ in the home."`
	Expires   time.Time          `json:"expires,omitzero" doc:"Absent in a standing room, where it lasts as long as the agent."`
	Seen      Place              `json:"seen,omitzero" doc:"How much of a standing room it has been told."`
	Origin    Origin             `json:"origin,omitzero" doc:"Whose words it has been told."`
}

// A sessionKey is "AGENT/" and the name of a room's conversation.
type sessionKey string

var sessions = store.NewTable[sessionKey, Session]("agent-session")

// A conversation is an agent's talk in one room. A chair that also sits on the
// panel has one for each part.
type conversation struct {
	agent       Name
	participant attestation.ParticipantID
	room        attestation.RoomID
	part        Consumer
	expires     time.Time // zero in a standing room
	// private lets it go on with the conversation that the owner chose. That may
	// hold anything, so it serves the owner's own rounds only.
	private bool
}

func (b binding) conversation() conversation {
	return conversation{b.Agent, b.Participant, b.Room, b.Consumer, b.Expires, b.Peer == ""}
}

func mailConversation(a Agent, room attestation.RoomID) conversation {
	return conversation{agent: a.Profile.Name, participant: a.Participant, room: room, part: mailConsumer}
}

// name is such that rooms learn nothing of each other, and no peer chooses the text.
func (c conversation) name() string {
	return conversationName(string(c.participant) + " " + string(c.room) + " " + string(c.part))
}

func conversationName(of string) string {
	return "moot-" + strings.TrimPrefix(string(attestation.DigestOf(of)), "sha256:")[:22]
}

func (c conversation) key() sessionKey { return sessionKey(string(c.agent) + "/" + c.name()) }

// chosen returns the owner's own conversation, if this one goes on with it.
func (c conversation) chosen(p Profile) string {
	if c.private {
		return p.Runtime.Session
	}
	return ""
}

// runtimeName is what the runtime is told to call it.
func (c conversation) runtimeName(p Profile) string { return cmp.Or(c.chosen(p), c.name()) }

// An openSession is a session with the place where it is kept. Without one, it ends with its call.
type openSession struct {
	key sessionKey
	Session
}

// session returns a conversation's session, as it is stored or as it begins.
func (c conversation) session(tx *store.Tx) (openSession, error) {
	session, found, err := sessions.Get(tx, c.key())
	if !found {
		session = Session{Room: c.room, Expires: c.expires, Origin: FromOwner()}
	}
	return openSession{c.key(), session}, err
}

// exclusive names what a turn must have to itself, or is empty. Children share
// the conversation that their parent's profile names.
func (s *Service) exclusive(c conversation, p Profile) string {
	if s.driver(p.Runtime).Sessions {
		return string(c.key())
	}
	return c.chosen(p)
}

// openSession gives a run its session, unless that is lost.
func (r *run) openSession(tx *store.Tx) (err error) {
	if !r.s.driver(r.profile().Runtime).Sessions {
		return nil
	}
	if !r.terms.turn || r.unkept { // without a row, the directory is swept once the job ends
		r.session.Workspace = conversationName(attestation.Nonce())
		return nil
	}
	r.session, err = r.terms.talk.session(tx)
	switch {
	case err != nil:
		return err
	case r.session.Lost:
		return inquirium.Fail(inquirium.SessionLost, "session %s is still lost; run `moot agent rebind %s`", r.session.ID, r.profile().Name)
	case r.session.Workspace != "":
		return nil
	}
	r.session.Workspace = conversationName(attestation.Nonce())
	return sessions.Put(tx, r.session.key, r.session.Session)
}

// amend changes a session, unless a release or a rebind has replaced it.
func (o openSession) amend(tx *store.Tx, change func(*Session)) error {
	session, found, err := sessions.Get(tx, o.key)
	if err != nil || !found || session.Workspace != o.Workspace {
		return err
	}
	change(&session)
	return sessions.Put(tx, o.key, session)
}

// sessionID admits nothing that a harness could take for a flag.
var sessionID = regexp.MustCompile(`^\w[\w.:@/+=-]{0,255}$`)

// A Rebinding says which of an agent's sessions to replace, and with what.
type Rebinding struct {
	Room    string `json:"room,omitzero" maxLength:"512" doc:"A room's id; the API also takes a standing room's name. Without it, every lost session."`
	Session string `json:"session,omitzero" doc:"The harness's id of the conversation to go on with. Without it, a new one starts."`
}

// Rebind replaces sessions of an agent, and returns them as they now are. It is also
// the owner's word that a conversation which moot does not run has begun anew: a
// command's in that room, or without a room, their own session with the agent.
func (s *Service) Rebind(tx *store.Tx, name Name, to Rebinding) ([]Session, error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return nil, err
	}
	elsewhere := outsideOf(agent.Participant, attestation.RoomID(to.Room))
	told, found, err := outside.Get(tx, elsewhere)
	afresh := err == nil && to.Session == "" && (found || to.Room == "") && !told.OwnerAlone()
	if afresh {
		err = outside.Put(tx, elsewhere, FromOwner())
	}
	switch runtime := agent.Profile.Runtime; {
	case err != nil:
		return nil, err
	case afresh && !s.driver(runtime).Sessions:
		return nil, s.trace(tx, name, Event{Kind: EventRebound})
	case !s.driver(runtime).Sessions:
		return nil, ErrNoSession.Because("the %s runtime keeps no sessions", runtime.Runtime).Then("there is nothing to rebind")
	case to.Session != "" && !sessionID.MatchString(to.Session):
		return nil, ErrProfile.Because("%.64q is not a session id", to.Session).Then("give the id as the harness prints it")
	case to.Session != "" && to.Room == "":
		return nil, ErrNoSession.Because("the %s runtime keeps its sessions apart from yours, one for each room", runtime.Runtime).
			Then("name the room with --room; `moot agent show %s` lists them", name)
	}
	chosen, err := sessionsWhere(tx, sessionKey(name+"/"), func(old Session) bool {
		if to.Room == "" {
			return old.Lost
		}
		return string(old.Room) == to.Room
	})
	switch {
	case err != nil:
		return nil, err
	case to.Room != "" && len(chosen) == 0:
		return nil, ErrNoSession.Because("agent %s has no session in %.80q", name, to.Room)
	}
	var rebound []Session
	for key, old := range chosen {
		session := Session{Room: old.Room, ID: to.Session, Workspace: conversationName(attestation.Nonce()), Expires: old.Expires, Origin: FromOwner()}
		if to.Session != "" && old.Workspace != "" {
			session.Workspace, session.Origin = old.Workspace, old.Origin // a harness may resume only where it began
		}
		if err := sessions.Put(tx, key, session); err != nil {
			return nil, err
		}
		rebound = append(rebound, session)
	}
	return rebound, s.trace(tx, name, Event{Kind: EventRebound})
}

func sessionsWhere(tx *store.Tx, prefix sessionKey, match func(Session) bool) (map[sessionKey]Session, error) {
	found := map[sessionKey]Session{}
	return found, sessions.Scan(tx, store.Range[sessionKey]{Prefix: prefix}, func(key sessionKey, session Session) (bool, error) {
		if match(session) {
			found[key] = session
		}
		return true, nil
	})
}

func dropSessions(tx *store.Tx, prefix sessionKey, match func(Session) bool) error {
	found, err := sessionsWhere(tx, prefix, match)
	for key := range found {
		err = errors.Join(err, sessions.Delete(tx, key))
	}
	return err
}

// ForgetRoom ends every agent's session in a room, and so removes its workspace.
func (s *Service) ForgetRoom(tx *store.Tx, room attestation.RoomID) error {
	return errors.Join(dropTeamModel(tx, room), dropSessions(tx, "", func(session Session) bool { return session.Room == room }))
}
