package corpus

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/inquirium"
)

// A MethodName names one of Methods.
type MethodName string

// The names.
const (
	MethodPanel  MethodName = "panel"
	MethodDebate MethodName = "debate"
	MethodVote   MethodName = "vote"
	MethodDirect MethodName = "direct"
	MethodReview MethodName = "review"
	MethodFix    MethodName = "fix"
)

// A Method is how a round comes to its draft. The requester signs it with the
// question. The draft is the text of its last chair's phase; without one it is
// the count of a vote, a review's findings, or else the only turn.
type Method struct {
	Name    MethodName `json:"name" minLength:"1" maxLength:"32"`
	Phases  []Phase    `json:"phases" minItems:"1" maxItems:"8"`
	Choices []string   `json:"choices,omitzero" maxItems:"26" minLength:"1" maxLength:"2048"` // of a vote
}

// A PhaseName is unique within a method.
type PhaseName string

// PhaseAnswer is the first phase of every method.
const PhaseAnswer PhaseName = "answer"

// Who says who speaks in a phase.
type Who string

// Those who may speak.
const (
	Everyone Who = "everyone" // after the first phase, everyone who has spoken
	Majority Who = "majority" // as many as may yet agree on one choice
	Named    Who = "named"    // those whom the chair has found to contradict each other
	Others   Who = "others"   // for each finding, one who did not raise it
	Chair    Who = "chair"    // called only if there is something that it has not read
)

// A Phase is one pass over the panel, or one call to the chair.
type Phase struct {
	Name  PhaseName         `json:"name" minLength:"1" maxLength:"32"`
	Who   Who               `json:"who" minLength:"1" maxLength:"32"`
	Reads []PhaseName       `json:"reads,omitzero" maxItems:"8"` // the turns of these phases
	Task  inquirium.Purpose `json:"task" minLength:"1" maxLength:"32"`
	Share int               `json:"share" minimum:"1" maximum:"100"` // percent of the round's time

	// The overlay of each turn. Task's prompt is the speaker's own node's.
	Overlay  OverlayKind `json:"overlay,omitzero"`
	Guidance string      `json:"guidance,omitzero" maxLength:"1024"`
}

func answering(who Who, task inquirium.Purpose, share int) Phase {
	return Phase{Name: PhaseAnswer, Who: who, Task: task, Share: share, Overlay: OverlayTask, Guidance: "Answer on your own."}
}

// Methods are those that this node can ask with. The first is the usual one.
var Methods = []Method{
	{Name: MethodPanel, Phases: []Phase{
		answering(Everyone, inquirium.Answer, 50),
		{Name: "compare", Who: Chair, Reads: []PhaseName{PhaseAnswer}, Task: inquirium.Compare, Share: 20},
		{
			Name: "argue", Who: Named, Reads: []PhaseName{PhaseAnswer}, Task: inquirium.Argue, Share: 15,
			Overlay: OverlayAdversarial, Guidance: "The chair finds that the answers contradict each other on this:",
		},
		{Name: "revise", Who: Chair, Reads: []PhaseName{PhaseAnswer, "argue"}, Task: inquirium.Draft, Share: 15},
	}},
	{Name: MethodDebate, Phases: []Phase{
		answering(Everyone, inquirium.Answer, 50),
		{
			Name: "critique", Who: Everyone, Reads: []PhaseName{PhaseAnswer}, Task: inquirium.Critique, Share: 35,
			Overlay: OverlayReview, Guidance: "Read the answers. Say what is wrong or missing.",
		},
		{Name: "draft", Who: Chair, Reads: []PhaseName{PhaseAnswer, "critique"}, Task: inquirium.Draft, Share: 15},
	}},
	{Name: MethodVote, Phases: []Phase{answering(Majority, inquirium.Choose, 95)}},
	{Name: MethodDirect, Phases: []Phase{answering(Everyone, inquirium.Answer, 95)}},
	{Name: MethodReview, Phases: []Phase{
		answering(Everyone, inquirium.Review, 70),
		{Name: "check", Who: Others, Task: inquirium.Refute, Share: 25, Overlay: OverlayReview, Guidance: "Go by the code alone."},
	}},
	{Name: MethodFix, Phases: []Phase{answering(Everyone, inquirium.Repair, 75), {Name: "pick", Who: Chair, Task: inquirium.Choose, Share: 25}}},
}

// Limits of a method.
const (
	// MaxTurns is how often one panelist speaks at most, which bounds what a bid can cost it.
	MaxTurns       = 2
	MaxChoices     = 26
	maxChoiceChars = 2048
)

// ErrMethod refuses a method that is unknown, or does not fit the rest of a request.
var ErrMethod = refusal.New(refusal.Corpus, refusal.Invalid, "bad-method",
	"the method is not valid", "see `moot ask --help`")

// NewMethod returns the method of a name. Only a vote has choices.
func NewMethod(name MethodName, choices []string) (Method, error) {
	var names []string
	for _, m := range Methods {
		if names = append(names, string(m.Name)); m.Name == name {
			m.Choices = choices
			return m, m.Check()
		}
	}
	return Method{}, ErrMethod.Because("there is no method %.40q", name).About("method").Then("use one of %s", strings.Join(names, ", "))
}

// Check refuses a method that a panelist's node cannot serve.
func (m Method) Check() error {
	turns, seen := 0, map[PhaseName]bool{}
	for _, p := range m.Phases {
		if p.Who != Chair {
			if turns++; !p.Task.ForPanelists() {
				return ErrMethod.Because("this node does not know the task %q of the method %q", p.Task, m.Name).Then("have its owner upgrade moot")
			}
		}
		if seen[p.Name] || turns > MaxTurns {
			return ErrMethod.Because("the method repeats a phase, or asks more than %d turns of a panelist", MaxTurns)
		}
		seen[p.Name] = true
	}
	switch n := len(m.Choices); {
	case !m.Votes() && n > 0:
		return ErrMethod.Because("only a vote has choices, and the method is %s", m.Name).About("method").Then("leave out the method, or the choices")
	case m.Votes() && (n < 2 || n > MaxChoices):
		return ErrMethod.Because("a vote needs from 2 to %d choices, and has %d", MaxChoices, n).About("choices").Then("give each with --choice")
	}
	var shown []string // as models get them
	for i, choice := range m.Choices {
		if strings.TrimSpace(choice) == "" || utf8.RuneCountInString(choice) > maxChoiceChars {
			return ErrMethod.Because("choice %s is empty, or longer than %d characters", LetterOf(i), maxChoiceChars).About("choices").Then("correct it")
		}
		shown = append(shown, text.Line(choice, maxChoiceChars))
		if first := slices.Index(shown, shown[i]); first < i {
			return ErrMethod.Because("choices %s and %s are the same, and would split their votes", LetterOf(first), LetterOf(i)).About("choices").Then("leave one out")
		}
	}
	return nil
}

// Votes reports whether the first phase's turns are counted.
func (m Method) Votes() bool { return m.Phases[0].Task == inquirium.Choose }

// Reviews reports whether the first phase's turns are findings.
func (m Method) Reviews() bool { return m.Phases[0].Task == inquirium.Review }

// Fixes reports whether the first phase's work is patches.
func (m Method) Fixes() bool { return m.Phases[0].Task == inquirium.Repair }

// Chaired reports whether the method calls a chair.
func (m Method) Chaired() bool {
	return slices.ContainsFunc(m.Phases, func(p Phase) bool { return p.Who == Chair })
}

// Alone reports whether the method has a place for one panelist only.
func (m Method) Alone() bool { return !m.Votes() && !m.Reviews() && !m.Chaired() }

// PanelPhase returns the phase of that name in which panelists speak.
func (m Method) PanelPhase(name PhaseName) (Phase, error) {
	if p := find(m.Phases, func(p *Phase) bool { return p.Name == name && p.Who != Chair }); p != nil {
		return *p, nil
	}
	return Phase{}, ErrMethod.Because("the method %s has no phase %.40q for panelists", m.Name, name).Then("use a phase that the round lists")
}

// Method returns the query's method. A question that names none was debated.
func (q Query) Method() Method {
	m := q.Question.Value.Method
	if m.Name == "" {
		m, _ = NewMethod(MethodDebate, nil)
	}
	return m
}

// Asked returns the question as a model gets it, with a vote's choices.
func (q Query) Asked() string { return WithChoices(q.Text(), q.Method().Choices) }

// WithChoices returns a question followed by its lettered choices.
func WithChoices(asked string, choices []string) string {
	for i, choice := range choices {
		if i == 0 {
			asked += "\n"
		}
		asked += fmt.Sprintf("\n%s. %s", LetterOf(i), text.Line(choice, maxChoiceChars))
	}
	return asked
}
