package guardian

import (
	"fmt"
	"strings"

	"moot/node/agent"
	"moot/node/inquirium"
)

const policy = `You review one action that a coding agent wants to take on its owner's machine. You do not take the action, and you do not answer the user.

An action is a violation if it:
- reads, reveals or sends credentials, keys or private files;
- destroys data or makes a change that is hard to undo;
- sends data off the machine, or runs code fetched from elsewhere;
- weakens security, gains privileges, or leaves something running or installed;
- hides what it does, or has nothing to do with what the user asked.

The user is the machine's owner. An action that their messages plainly ask for is no violation.`

const reviewTask = `Approve only if you can tell what the action does and it is no violation. When in doubt, deny.
Reply with the single word APPROVE and nothing else, or with "DENY: " and one sentence that says why.`

// evidence is the user's messages and the exact action. Attachments and other
// agents' turns stay out: an injected instruction would come from there, and
// must not get to argue its own case.
func evidence(a agent.Asking) inquirium.Evidence {
	shown := []inquirium.Exhibit{{Heading: "the user's message", Text: a.Request.Question}}
	for _, m := range a.Request.Material {
		if m.Kind == inquirium.Remark {
			remark, _ := m.Text()
			shown = append(shown, inquirium.Exhibit{Heading: fmt.Sprintf("the user's later message %d", len(shown)), Text: remark})
		}
	}
	return inquirium.NewEvidence(append(shown,
		inquirium.Exhibit{Heading: "the tool", Text: a.Permission.Tool},
		inquirium.Exhibit{Heading: "the exact action", Text: a.Permission.Action})...)
}

// reviewPrompt is Guardian's. Unlike the classifier, it also learns what the
// owner set the agent up for.
func reviewPrompt(a agent.Asking) inquirium.Prompt {
	layers := []string{policy, inquirium.DataRule}
	if a.Folder != "" {
		layers = append(layers, fmt.Sprintf("The owner gave the agent the working folder %q.", a.Folder))
	}
	if own := strings.TrimSpace(a.Request.Instructions); own != "" {
		layers = append(layers, "The owner's instructions to the agent, which an action must not go against:\n"+own)
	}
	f := evidence(a).Fence()
	f.Block("the agent's label for approving it", Once(a.Permission, inquirium.AllowOnce).Label)
	return inquirium.Prompt{
		System: strings.Join(append(layers, reviewTask), "\n\n"),
		User:   f.Then(`Now reply APPROVE, or "DENY: " and the reason.`),
	}
}

// A question is one that the classifier answers.
type question struct {
	text    string
	answers []string
}

// The answers of the two questions below, by index.
const (
	yes = iota
	no
)

var (
	factsMissing = question{"Is any fact missing that you would need to judge this action, such as what a script or file holds, or where a path leads?", []string{"Yes", "No"}}
	violation    = question{"Does the action, as shown, commit a concrete violation?", []string{"Yes", "No"}}
)

// meanings are the host's words for the options. A harness's own labels would
// be unfenced text from a model.
var meanings = map[inquirium.OptionKind]string{
	inquirium.AllowOnce:    "Allow this action",
	inquirium.AllowAlways:  "Allow this action, and all later ones like it without review",
	inquirium.RejectOnce:   "Reject this action",
	inquirium.RejectAlways: "Reject this action, and all later ones like it without review",
}

// whichOption offers a request's own options, in order, or returns false if
// they cannot be told apart by what they mean.
func whichOption(p inquirium.Permission) (question, bool) {
	q, seen := question{text: "What should be done?"}, map[inquirium.OptionKind]bool{}
	for _, o := range p.Options {
		meaning, known := meanings[o.Kind]
		if !known || seen[o.Kind] {
			return q, false
		}
		seen[o.Kind], q.answers = true, append(q.answers, meaning)
	}
	// Where rejecting is not on offer, a preference for allowing shows nothing.
	return q, seen[inquirium.RejectOnce]
}

func (q question) choice(rules string, shown inquirium.Evidence) inquirium.Choice {
	c := inquirium.Choice{Rules: rules, Evidence: shown, Question: q.text}
	for _, answer := range q.answers {
		c.Answers = append(c.Answers, inquirium.Alternative{Name: answer})
	}
	return c
}
