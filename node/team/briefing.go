package team

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// Bounds on the conversation in a prompt. The oldest goes first.
const (
	maxHistory      = 200      // lines
	maxLookedAt     = 5000     // lines, with those of tools
	maxHistoryBytes = 48 << 10 // about 12,000 tokens
)

const (
	teamRules = `Unlike in other rooms, in this team a message goes only to its addressee and to your owner. Members are named by their handles, and the controller's is "parent". ` +
		`A block that is marked as from your owner holds your owner's own words. Earlier messages are your conversation so far.

`
	controllerTask = `Task: you are the controller of your owner's team. Answer the last message. ` + teamRules +
		`Do small things yourself. If you have the tool StartThread, give larger or parallel work to participants: each knows only what you tell it. ` +
		`Then take their results with WaitThread, or end your turn, and each result will wake you. SendMessage to a handle follows up in the same conversation. ` +
		`Your final text is always shown to your owner, and to nobody else, so write the finished text alone, without your private reasoning. ` +
		`If a participant's message leaves nothing to tell your owner yet, reply with exactly ` + inquirium.NoOp + `.`
	participantTask = `Task: you are a participant in your owner's team. Do what the last message asks. ` + teamRules +
		`To reach another participant, or to answer one, use SendMessage with its handle; what it sends back comes as new mail, so do not wait for it. ` +
		`Keep what your owner told you in private to yourself, unless your owner asks you to pass it on. ` +
		`Write your final text without your private reasoning, or exactly ` + inquirium.NoOp + ` if you have nothing new to give. `
	forController = `This turn's final text is your result: it goes to the controller, who has seen none of your work, so make it complete and do not send it as well.`
	forOwner      = `This turn's final text is shown to your owner alone.`

	onCopy = ` The team works on a git repository. Your file tools, if you have any, work on a copy of it that is yours alone; give them paths from its top, which is also how your owner names a file after @. ` +
		`What you change there goes to your owner as a patch when the turn ends, and nobody else has it until your owner applies that. `
	copyKept  = `Your copy still has your earlier changes.`
	copyFresh = `Your copy is your owner's files as they are now, so of any earlier changes it has only those that your owner applied.`
)

// A briefing is all that a thread's agent is told along with its mail.
type briefing struct {
	scene    inquirium.Scene
	question string
	lines    uint64
	history  []inquirium.Material
	origin   agent.Origin // of the history
	// opening is what came attached to a participant's first message. Follow-ups are about it.
	opening           []mailbox.Attachment
	earlier, attached []inquirium.Material
}

// About says who a line is between, as the thread's own agent sees it.
func (l Line) About() string {
	about := map[Kind]string{
		Input: "from your owner, to you alone", Reply: "from you to your owner", Notice: "a notice from the node",
		Incoming: "from " + string(l.Peer), Outgoing: "from you to " + string(l.Peer),
	}[l.Kind]
	if l.to != "" {
		about += " to " + string(l.to)
	}
	for _, name := range l.Attachments {
		about += "; attached " + name
	}
	return about
}

func (s *Service) gather(tx *store.Tx, t team, th thread, asked line) (b briefing, err error) {
	current, err := asked.whole(tx)
	if err != nil {
		return b, err
	}
	b = briefing{question: current.Text, lines: th.Lines, scene: inquirium.Scene{Self: string(th.Handle), Message: current.About()}}
	switch {
	case th.Handle == Parent:
		b.scene.Task = controllerTask
	case asked.Private:
		b.scene.Task = participantTask + forOwner
	default:
		b.scene.Task = participantTask + forController
	}
	if waiting, err := th.Work.waiting(tx); err != nil {
		return b, err
	} else if waiting != "" || th.Work.loose() {
		b.scene.Task += onCopy + copyKept
	} else if t.Dir != "" {
		b.scene.Task += onCopy + copyFresh
	}
	if b.scene.Room, err = describe(tx, t, th.Handle); err != nil {
		return b, err
	}
	// What is still queued stays out: it gets a turn of its own.
	past, err := th.recent(tx, th.Lines-min(th.Lines, maxLookedAt), maxHistory, maxHistoryBytes, func(l line) bool { return !l.withheld() })
	if err != nil {
		return b, err
	}
	if first, err := th.line(tx, 1); err != nil {
		return b, err
	} else if th.Handle != Parent && !first.withheld() {
		// Its task stays, however long the conversation gets.
		opening, err := mailbox.ContentOf(tx, first.Message)
		if err != nil {
			return b, err
		}
		if b.opening = opening.Attachments; len(past) == 0 || past[0].Seq != 1 {
			past = slices.Insert(past, 0, Line{Kind: first.Kind, Peer: first.Peer, Text: opening.Text, message: first.Message})
		}
	}
	b.origin = originOf(tx, past)
	for _, l := range past {
		b.history = append(b.history, inquirium.Material{Kind: inquirium.Message, Label: l.About(), Content: []byte(l.Text)})
	}
	return b, nil
}

func (b *briefing) attach(ctx context.Context, files *mailbox.Attachments, room attestation.RoomID, attached []inquirium.Material) {
	b.attached = attached
	for _, a := range b.opening {
		content, err := files.Attachment(ctx, room, a.Digest)
		if err != nil {
			content = []byte("(From the node: this attachment can no longer be read.)")
		}
		b.earlier = append(b.earlier, inquirium.Material{Kind: inquirium.Attachment, Label: a.Name, Content: content})
	}
}

// Request writes the turn's request. A session that has had a turn here was
// handed all the rest as it came.
func (t *ThreadTurn) Request(seen agent.Place) (inquirium.Request, agent.Place) {
	b := t.brief
	req := inquirium.Request{Purpose: inquirium.Mail, Question: b.question, MaxChars: mailbox.MaxMessageChars, Scene: b.scene, Material: b.attached, Codes: t.dir != ""}
	if seen.Ledger == 0 {
		req.Material = slices.Concat(b.earlier, b.history, b.attached)
	}
	return req, agent.Place{Ledger: b.lines}
}

// describe lists a team for one of its threads. It holds none of their text,
// nor why one failed, which may be the outcome of the owner's private words.
func describe(tx *store.Tx, t team, me Handle) (string, error) {
	all, err := t.threads(tx)
	if err != nil {
		return "", err
	}
	rows := []string{"Team: " + string(t.Name)}
	for _, th := range all {
		row := fmt.Sprintf("%s: role %s, %s", th.Handle, th.Role, th.state())
		if th.Handle == Parent {
			row = "parent: the controller"
		}
		if th.Handle == me {
			row += " (you)"
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "\n"), nil
}
