package agent

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Session is what the node keeps of a harness's conversation: its id, and
// never what was said.
type Session struct {
	Room      attestation.RoomID `json:"room,omitzero" doc:"Absent for the owner's own conversation."`
	ID        string             `json:"id,omitzero" doc:"The harness's id. Absent until it reports one."`
	Lost      bool               `json:"lost,omitzero" doc:"The harness could not resume it. Calls fail until a rebind."`
	Workspace string             `json:"workspace" doc:"Its directory under sessions/ in the home."`
	Expires   time.Time          `json:"expires,omitzero" doc:"Absent in a standing room, where it lasts as long as the agent."`
	Seen      Place              `json:"seen,omitzero" doc:"How much of a standing room it has been told."`
}

// A sessionKey is "AGENT/own" or "AGENT/" and the name of a room's conversation.
type sessionKey string

var sessions = store.NewTable[sessionKey, Session]("agent-session")

func ownSession(name Name) sessionKey { return sessionKey(name + "/own") }

func (b binding) roomSession() sessionKey {
	return sessionKey(string(b.Agent) + "/" + b.conversation())
}

// conversation names an agent's talk in one room, so that rooms learn nothing
// of each other and no peer chooses the text. A chair that also sits on the
// panel has one for each part.
func (b binding) conversation() string {
	return conversationName(string(b.Participant) + " " + string(b.Room) + " " + string(b.Consumer))
}

func conversationName(of string) string {
	return "moot-" + strings.TrimPrefix(string(attestation.DigestOf(of)), "sha256:")[:22]
}

// private reports whether a call may use the conversation that the owner chose.
// That may hold anything, so it serves the owner's own rounds only.
func (b binding) private() bool { return b.Peer == "" && b.Consumer != MailConsumer }

// session names a call's conversation.
func (m mandate) session() string {
	if chosen := m.profile().Runtime.Session; chosen != "" && m.private() {
		return chosen
	}
	return m.conversation()
}

// sessionOf returns where a call's session is kept, and its stored or first state.
func sessionOf(tx *store.Tx, m mandate) (sessionKey, Session, error) {
	key, first := m.roomSession(), Session{Room: m.Room, Expires: m.Expires}
	if m.Consumer == MailConsumer {
		first.Expires = time.Time{}
	}
	if m.private() {
		own, found, err := sessions.Get(tx, ownSession(m.Agent))
		if found || err != nil {
			return ownSession(m.Agent), own, err
		}
		if chosen := m.profile().Runtime.Session; chosen != "" {
			key, first = ownSession(m.Agent), Session{ID: chosen}
		}
	}
	session, found, err := sessions.Get(tx, key)
	if !found {
		session = first
	}
	return key, session, err
}

// turnstile names what a call must have to itself, or is empty. Children share
// the conversation that their parent's profile names.
func (s *Service) turnstile(tx *store.Tx, m mandate) (string, error) {
	config := m.profile().Runtime
	if config.Session != "" && m.private() {
		return config.Session, nil
	}
	if !s.driver(config).Sessions {
		return "", nil
	}
	key, _, err := sessionOf(tx, m)
	return string(key), err
}

// openSession gives an attempt its session, unless that is lost.
func (s *Service) openSession(tx *store.Tx, at *attempt) (err error) {
	if !s.driver(at.mandate.profile().Runtime).Sessions {
		return nil
	}
	if at.fleeting { // without a row, the directory is swept once the call lands
		at.session.Workspace = conversationName(attestation.Nonce())
		return nil
	}
	at.sessionKey, at.session, err = sessionOf(tx, at.mandate)
	switch {
	case err != nil:
		return err
	case at.session.Lost:
		return inquirium.Fail(inquirium.SessionLost, "session %s is still lost; run `moot agent rebind %s`", at.session.ID, at.mandate.Agent)
	case at.session.Workspace != "":
		return nil
	}
	at.session.Workspace = conversationName(attestation.Nonce())
	return sessions.Put(tx, at.sessionKey, at.session)
}

// amend changes an attempt's session, unless a release or a rebind has replaced it.
func (at attempt) amend(tx *store.Tx, change func(*Session)) error {
	session, found, err := sessions.Get(tx, at.sessionKey)
	if err != nil || !found || session.Workspace != at.session.Workspace {
		return err
	}
	change(&session)
	return sessions.Put(tx, at.sessionKey, session)
}

// sessionID admits nothing that a harness could take for a flag.
var sessionID = regexp.MustCompile(`^\w[\w.:@/+=-]{0,255}$`)

// A Rebinding says which of an agent's sessions to replace, and with what.
type Rebinding struct {
	Room    string `json:"room,omitzero" maxLength:"512" doc:"A room's id; the API also takes a standing room's name. Without it: the owner's own conversation if session is given, and else every lost session."`
	Session string `json:"session,omitzero" doc:"The harness's id of the conversation to go on with. Without it, a new one starts."`
}

// Rebind replaces sessions of an agent, and returns them as they now are.
func (s *Service) Rebind(tx *store.Tx, name Name, to Rebinding) ([]Session, error) {
	agent, err := s.Get(tx, name)
	switch {
	case err != nil:
		return nil, err
	case !s.driver(agent.Profile.Runtime).Sessions:
		return nil, ErrNoSession.Because("the %s runtime keeps no sessions", agent.Profile.Runtime.Runtime).Then("there is nothing to rebind")
	case to.Session != "" && !sessionID.MatchString(to.Session):
		return nil, ErrProfile.Because("%.64q is not a session id", to.Session).Then("give the id as the harness prints it")
	}
	if to.Room == "" && to.Session != "" && !slices.Contains(s.driver(agent.Profile.Runtime).Takes, inquirium.SetSession) {
		return nil, ErrNoSession.Because("the %s runtime keeps its sessions apart from yours, one for each room", agent.Profile.Runtime.Runtime).
			Then("name the room with --room; `moot agent show %s` lists them", name)
	}
	chosen, err := sessionsWhere(tx, sessionKey(name+"/"), func(old Session) bool {
		if to == (Rebinding{}) {
			return old.Lost
		}
		return string(old.Room) == to.Room
	})
	switch {
	case err != nil:
		return nil, err
	case to.Room == "" && to.Session != "":
		chosen[ownSession(name)] = Session{}
	case to.Room != "" && len(chosen) == 0:
		return nil, ErrNoSession.Because("agent %s has no session in %.80q", name, to.Room)
	}
	var rebound []Session
	for key, old := range chosen {
		session := Session{Room: old.Room, ID: to.Session, Workspace: conversationName(attestation.Nonce()), Expires: old.Expires}
		if to.Session != "" && old.Workspace != "" {
			session.Workspace = old.Workspace // a harness may resume only where it began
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
	return errors.Join(dropRecast(tx, room), dropSessions(tx, "", func(session Session) bool { return session.Room == room }))
}
