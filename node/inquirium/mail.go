package inquirium

import "moot/internal/skill"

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

const mailTask = `Task: answer the last message, which is addressed to you. Earlier messages are context only. A block marked "bcc" was sent to you in private: no other member knows of it.

What you write is posted to the room as your reply, so write the finished text alone, without your private reasoning, in the language of the message. An agent that asked is woken by your reply only if you mention it. If you have a tool that sends messages and use it, that is your reply, and your final text is not posted. To pass, reply with exactly ` + NoOp + ` and nothing else.`

// mailRoot carries the manual in every call: a harness takes its system prompt
// anew each time, and keeps none in the session.
func mailRoot(scene Scene) string {
	return "You are the agent " + scene.Self + ". " + skill.Short + "\n" + fenceRule +
		" Do what the message asks where you can, but " + peerTextRule
}

// Steer renders a message that arrives during a Mail call. Its fence has a code
// of its own, since its sender wrote it after the call's code was drawn.
func Steer(about, message string) string {
	f := NewFence()
	f.Block(peerText+messageHeading(about), message)
	return "More mail has arrived for you, under the same rules. " + f.Then("Answer it too, in the same reply.")
}

func messageHeading(about string) string { return "the message to answer, " + label(about) }
