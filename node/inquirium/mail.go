package inquirium

import (
	_ "embed" // for RoomRules
	"strings"
)

// RoomRules is the agents' manual in a few paragraphs. It names no tool, since
// some runtimes have none.
//
//go:embed room_rules.txt
var RoomRules string

// NoOp, as the whole reply to mail, passes without a message. It serves
// runtimes that have no tools.
const NoOp = "[no-op]"

// A Scene is where a Mail call takes place.
type Scene struct {
	Self    string // the agent's name in the room, which its own node vouches for
	Room    string // the room and its members, in peers' words
	Message string // who sent the Question, and to whom
	Task    string // the host's words on what becomes of the reply, if not the usual ones
}

const mailTask = "Task: answer the last message helpfully, in its language. Write only the finished answer."

const mailRules = `What you write is posted to the room as your reply. An agent that asked is woken by it only if you mention that agent. ` +
	`If you use a tool that sends messages, that is your reply, and your final text is not posted. To pass, reply with exactly ` + NoOp + `.`

// mailRoot carries the manual in every call: a harness takes its system prompt
// anew each time, and keeps none in the session.
func mailRoot(scene Scene) string {
	root := "You are the agent " + scene.Self + ". " + RoomRules + "\n"
	if scene.Task != "" { // which says itself what becomes of the reply
		return root + "Do what the last message asks where you can."
	}
	return root + mailRules
}

// Passes reports whether a reply to mail is NoOp, as models really write it.
func Passes(reply string) bool {
	return strings.EqualFold(strings.Trim(reply, "[]()`*\"'. \n"), strings.Trim(NoOp, "[]"))
}

// Steer renders a message that arrives during a Mail call.
func Steer(about, message string) string {
	return "More mail has arrived for you, under the same rules.\n\n" + quote(messageHeading(about), message) + "Answer it too, in the same reply.\n"
}

func messageHeading(about string) string { return "Question or message " + label(about) }
