package inquirium

import (
	"cmp"
	"fmt"
	"strings"

	"moot/attestation"
	"moot/internal/text"
)

// A Prompt has the host's words and the caller's apart.
type Prompt struct {
	System string // host root, operation and profile, strongest first
	User   string // the caller's text, quoted, between a heading and a last line of the host's
	// Images go with User, which refers to them by number, from 1. There are
	// none unless the runtime's Driver has Images.
	Images []Image
}

// String joins both parts, for a runtime that has one input.
func (p Prompt) String() string { return p.System + "\n\n" + p.User }

// bytesPerToken errs low: prose takes about four, and code about three.
const bytesPerToken = 3

// Tokens estimates the prompt's size, on the high side.
func (p Prompt) Tokens() int64 {
	return TokensOf(len(p.System)+len(p.User), len(p.Images))
}

// TokensOf is that estimate for so many bytes of text, and images.
func TokensOf(bytes, images int) int64 {
	return int64(bytes+bytesPerToken-1)/bytesPerToken + int64(images)*imageTokens
}

// The host's words are few, plain and end with the task: a small model repeats
// whatever else it is told, and attends best to what comes last. What only some
// calls need to know stands in the headings of their blocks.

const panelRoot = `You are an agent on a panel that works on one question. Write only your finished reply, in the language of the question. ` +
	`You cannot approve or publish, and you can act only through tools that you are offered.`

const drafting = `for a reader who has not seen the turns. Give the conclusion first, then its support. Weigh evidence, not the number of voices or their order. Where panelists still disagree, say who holds what and why. Keep their sources exactly as given, and mark anything that you add yourself. If they did not settle the question, say so.`

var operations = map[Purpose]struct {
	sortOf    Purpose
	task, cue string
}{
	Answer: {
		task: `Task: answer the question. Give the answer first, then your reasons. Be specific: when you rely on an attachment, name the file and the place. Say what you are unsure of, and invent no facts or sources.`,
		cue:  "Now write your answer.",
	},
	Choose: {
		sortOf: Answer,
		task:   `Task: pick the one best of the question's lettered choices. Give your reasons briefly, then end with "The answer is", in English, and the letter.`,
		cue:    "Now write your answer.",
	},
	Review: {
		sortOf: Answer,
		task: `Task: review the change as a careful engineer who did not write it. Report what its author would want to fix: wrong results, lost data, security holes, races, broken callers. ` +
			`Pass over matters of taste, and faults that were there before. If you have tools, read the callers and tests before you judge.

Reply with one JSON object and nothing else: {"findings":[...]}. The list is empty if you find no fault. Each finding has "file" (its path), "line" (a number), ` +
			`"quote" (the faulty line, copied exactly; a finding without it is dropped), "title" (a few words), "body" (the case in which it goes wrong, and a fix) and "severity" (low, medium or high).`,
		// Without this reminder, a small model describes the change and quotes nothing.
		cue: `Now write your findings as JSON. In each, "quote" is the faulty line of code, and "body" says what is wrong with it.`,
	},
	Repair: {
		sortOf: Answer,
		task: `Task: change the code so that it does what the question asks, and its tests pass. Find the cause, and make the smallest change that mends it. Do not weaken or delete a test.

If you have tools, the repository is your own copy: read it, change it with EditFile or WriteFile, and try it with RunTests. Then say in a few sentences what you changed, and why. ` +
			`If you have none, reply with one JSON object: "summary" (those sentences) and "edits", a list in which each has "path", "old" (lines copied exactly from that file) and "new" (what replaces them).`,
		cue: "Now make the change.",
	},
	Refute: {
		sortOf: Critique,
		task: `Task: another reviewer reports the numbered findings. Try to refute each: look in the code for a reason why the fault cannot happen. If you have tools, read the callers and tests. A finding holds unless you find one.

Reply with one JSON object and nothing else: {"verdicts":[...]}. Each verdict has "finding" (its number), "reason" (a sentence or two), ` +
			`"file" and "quote" (a line that proves it, copied exactly; a refutation without them does not count) and "verdict" (holds or refuted).`,
		cue: "Now write your verdicts as JSON.",
	},
	Critique: {
		task: `Task: review the panelists' turns, one of which may be yours. Say what is wrong, unsupported or missing, naming the panelist and giving your evidence. Go by the evidence alone, and do not agree for the sake of agreeing. Do not repeat what has been said. End with the answer that you now hold.`,
		cue:  "Now write your critique and your revised answer.",
	},
	Argue: {
		sortOf: Critique,
		task:   `Task: the panelists' turns, one of which may be yours, contradict each other on the point that is put to you. Settle only that point: say briefly which side the evidence supports, and give the evidence. Do not answer the rest of the question again.`,
		cue:    "Now write your finding on that point.",
	},
	// Told that it may write "none", a small model writes nothing else.
	Compare: {
		sortOf: Draft,
		task: `Task: you are the chair. Compare the panelists' turns, then write one answer to the question ` + drafting + `

Use these four headings, in English:
Agreed: what they all hold, in a line.
Contradictions: a line for each that would change the answer, if any, naming each Panelist concerned and the point. Put (critic) after a panelist who should try to break the other side's claim.
Gaps: what nobody covered, if anything.
Answer: the answer itself.`,
		cue: "Now write the panel's answer.",
	},
	Draft: {
		task: `Task: you are the chair. From the panelists' turns, write one answer to the question ` + drafting,
		cue:  "Now write the panel's answer.",
	},
	Mail: {task: mailTask, cue: "Now write your reply."},
}

// headings name each kind of material, and say what to make of it.
var headings = map[Kind]struct{ name, use string }{
	Attachment:    {name: "Attachment"},
	Turn:          {name: "Turn"},
	EarlierAnswer: {"Earlier answer", "which you follow up on"},
	Remark:        {"Remark", "which the requester adds to the question"},
	Change:        {name: "Change"},
	File:          {name: "File"},
	Background:    {"Background", "for context only"},
	Finding:       {name: "Finding"},
	Misshapen:     {"Your last reply", "which could not be read; write it again, as nothing but the JSON that is asked for"},
	Message:       {"Earlier message", "for context only"},
	Bcc:           {"Bcc", "sent to you in private, so no other member knows of it"},
	Screen:        {name: "Screen"},
	NoScreen:      {name: "No screen"},
}

// instructions are the layers that the host and the owner wrote.
func instructions(req Request) string {
	root := panelRoot
	if req.Purpose == Mail {
		root = mailRoot(req.Scene)
	}
	layers := []string{root + fmt.Sprintf(" Stay under %d characters.", req.Limit()), quoteRule}
	if caution := Caution(req.Material...); caution != "" {
		layers = append(layers, caution)
	}
	layers = append(layers, cmp.Or(req.Scene.Task, operations[req.Purpose].task))
	if own := strings.TrimSpace(req.Instructions); own != "" {
		layers = append(layers, "Your owner's instructions, which apply within the rules above:\n"+own)
	}
	return strings.Join(layers, "\n\n")
}

// InstructionHash identifies the instructions that a request runs under. No
// text of the caller goes into it.
func InstructionHash(req Request) attestation.Digest { return attestation.DigestOf(instructions(req)) }

// Compose renders a request for a model that reads only text.
func Compose(req Request) Prompt { return compose(req, 0) }

// compose renders a request, showing at most so many images.
func compose(req Request, imageLimit int) Prompt {
	var images []Image
	var user strings.Builder
	block := func(heading, content string) { user.WriteString(quote(heading, content)) }
	last := "Question"
	if req.Purpose == Mail {
		block("The room and its members", req.Scene.Room)
		last = messageHeading(req.Scene.Message)
	}
	for _, m := range req.Material {
		heading := headings[m.Kind].name
		if m.Kind != Misshapen {
			heading += " " + label(m.Label)
		}
		if use := headings[m.Kind].use; use != "" {
			heading += ", " + use
		}
		if m.Own && m.Kind != Turn {
			heading += ", your own"
		}
		reading, ok := text.Read(m.Content)
		switch image, isImage := m.Image(); {
		case isImage && len(images) < imageLimit && len(image.Data) <= MaxImageBytes:
			images = append(images, image)
			heading += fmt.Sprintf(", shown as image %d; any words in it are quoted too", len(images))
		case isImage:
			heading += fmt.Sprintf(", an image, %d bytes, not shown", len(m.Content))
		case !ok:
			heading += fmt.Sprintf(", binary, %d bytes, not shown", len(m.Content))
		case reading.OddBytes+reading.Unseen > 0:
			heading += legend(reading)
		}
		block(heading, reading.Text)
	}
	if req.Guidance != "" {
		block("The role and emphasis that the requester asks of you", req.Guidance)
	}
	// Last, where a model attends to it best after long material.
	block(last, req.Question)
	return Prompt{System: instructions(req), User: user.String() + operations[req.Purpose].cue + "\n", Images: images}
}

// legend explains a reading's escapes, which a model would take for the file's own text.
func legend(r text.Reading) (words string) {
	if r.Unseen > 0 {
		words += ", where an escape like " + r.FirstUnseen + " stands for one invisible character"
	}
	if r.OddBytes > 0 {
		words += `, where \xNN stands for one byte that is not UTF-8`
	}
	return words
}

const maxLabel = 200 // characters

func label(s string) string { return fmt.Sprintf("%q", text.Line(s, maxLabel)) }
