package agent

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/inquirium/external"
)

// A Name is an agent's label on its node.
type Name string

// Chair is the built-in agent that drafts an answer from the panel's turns. It
// is always there and is not listed.
const Chair Name = "chair"

// A Capability is something an agent may be granted.
type Capability string

// The capabilities.
const (
	CapInfer Capability = "inquirium.generate"
	CapTurn  Capability = "corpus.room.turn"
	CapDraft Capability = "corpus.answer.draft"
	// CapWorkbench is of no use before the owner gives the agent a command or file profile.
	CapWorkbench Capability = "sensorium.workbench.propose"
)

var capabilities = []Capability{CapDraft, CapTurn, CapInfer, CapWorkbench}

// A Profile is all that the owner decides about an agent. Defaults fill the
// zero fields; a child's defaults are its parent's values.
type Profile struct {
	Name         Name             `json:"name"`
	Display      string           `json:"display,omitzero" doc:"What rooms call it besides its name. It may hold spaces."`
	Tags         []string         `json:"tags,omitzero" doc:"What it is good at, for the other members of a room."`
	Parent       Name             `json:"parent,omitzero" doc:"The agent that this one narrows, and whose budget it draws on."`
	Runtime      inquirium.Config `json:"runtime,omitzero"`
	Instructions string           `json:"instructions,omitzero"`
	Classifier   bool             `json:"classifier,omitzero" doc:"It only weighs requests for tools, and never takes part in a room."`
	Grants       []Capability     `json:"grants,omitzero"`
	Budget       Budget           `json:"budget,omitzero"`
	Price        Price            `json:"price,omitzero"`
}

const (
	maxInstructions = 16384 // characters
	maxDisplay      = 64    // characters
	maxTags         = 16
)

// External reports whether the agent is a session that its owner runs.
func (p Profile) External() bool { return p.Runtime.Runtime == external.Name }

// Speaks refuses an agent that moot cannot call on to speak.
func (p Profile) Speaks() error {
	switch {
	case p.Classifier:
		return ErrClassifier.Because("agent %s is a classifier, and takes no part in rounds", p.Name)
	case p.External():
		return ErrExternal.Because("agent %s is external: moot never starts it, so it takes no part in rounds", p.Name)
	}
	return nil
}

// MaxName is the length of the longest name.
const MaxName = 32

// A dot is never last, where a mention could not tell it from the end of a sentence.
var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9_-]|\.[a-z0-9])*$`)

func isName(s string) bool { return len(s) <= MaxName && namePattern.MatchString(s) }

// chairProfile has no daily limit to speak of: it costs nothing, and only the
// owner can call it.
func chairProfile() Profile {
	p := Profile{Name: Chair, Runtime: inquirium.Config{Runtime: "notes"}}
	p.Budget.Day = Amount{Calls: math.MaxInt32, TimeMS: maxAmount}
	return p.withDefaults()
}

var errPrice = ErrProfile.Because("a price must be between 0 and $%d per million tokens", maxPrice/microsPerDollar)

// checked is check, and returns the profile in the form to store.
func (p Profile) checked() (Profile, error) {
	p.Display = norm.NFC.String(p.Display)
	return p, p.check()
}

// check refuses what is wrong with a profile apart from its runtime.
func (p Profile) check() error {
	switch {
	case !isName(string(p.Name)):
		return ErrName.Because("%.64q is not a name for an agent", p.Name)
	case p.Name == Chair || p.Parent == Chair:
		return ErrBuiltIn
	case p.Parent == p.Name:
		return ErrProfile.Because("an agent cannot be its own parent").About("parent")
	case p.Display != strings.Join(strings.Fields(text.Inert(p.Display)), " ") || strings.ContainsAny(p.Display, "@/`") ||
		utf8.RuneCountInString(p.Display) > maxDisplay:
		return ErrProfile.Because("%.80q is not a display name", p.Display).
			Then("use up to %d characters, with single spaces between words and without @, / or a backtick", maxDisplay).About("display")
	case len(p.Tags) > maxTags || slices.ContainsFunc(p.Tags, func(tag string) bool { return !isName(tag) }):
		return ErrProfile.Because("the tags are not valid").About("tags").
			Then("give up to %d tags, each of up to %d lower-case letters, digits, -, _ and dots between them", maxTags, MaxName)
	case utf8.RuneCountInString(p.Instructions) > maxInstructions:
		return ErrProfile.Because("the instructions are longer than %d characters", maxInstructions).Then("shorten them").About("instructions")
	case p.Price.Input < 0 || p.Price.Input > maxPrice:
		return errPrice.About("price.input_micros")
	case p.Price.Output < 0 || p.Price.Output > maxPrice:
		return errPrice.About("price.output_micros")
	}
	if c, ok := beyond(p.Grants, capabilities); ok {
		return ErrProfile.Because("there is no capability %.64q", c).Then("grant any of %v", capabilities).About("grants")
	}
	return p.Budget.check()
}

func (p Profile) withDefaults() Profile {
	if len(p.Grants) == 0 {
		p.Grants = capabilities
	}
	p.Budget = p.Budget.withDefaults()
	return p
}

// inheritRuntime returns a parent's config with what a child says of its tools.
func inheritRuntime(child, parent inquirium.Config) inquirium.Config {
	parent.Tools.Folder = cmp.Or(child.Tools.Folder, parent.Tools.Folder)
	parent.Tools.Approval = cmp.Or(child.Tools.Approval, parent.Tools.Approval)
	parent.Tools.Unconfined = parent.Tools.Unconfined || child.Tools.Unconfined
	if len(child.Tools.Read) > 0 {
		parent.Tools.Read = child.Tools.Read
	}
	if len(child.Tools.Allow) > 0 {
		parent.Tools.Allow = child.Tools.Allow
	}
	return parent
}

// inherit fills a child's zero fields, apart from its runtime, from its parent.
func (p Profile) inherit(parent Profile) Profile {
	p.Classifier = p.Classifier || parent.Classifier
	if len(p.Grants) == 0 {
		p.Grants = parent.Grants
	}
	if p.Price == (Price{}) {
		p.Price = parent.Price
	}
	p.Budget = p.Budget.or(parent.Budget)
	return p
}

// narrows refuses a child that could do anything its parent cannot.
func (p Profile) narrows(parent Profile) error {
	switch {
	case parent.Parent != "":
		return ErrWidens.Because("%s is a child itself, and cannot have children", parent.Name)
	case !same(withoutTools(p.Runtime), withoutTools(parent.Runtime)) || p.Price != parent.Price:
		return ErrWidens.Because("%s must have the runtime and price of its parent %s", p.Name, parent.Name)
	case !toolsWithin(p.Runtime.Tools, parent.Runtime.Tools):
		return ErrWidens.Because("%s would have a folder, a tool or a freedom from approval that its parent %s lacks", p.Name, parent.Name)
	case parent.Classifier && !p.Classifier:
		return ErrWidens.Because("%s would speak, while its parent %s is a classifier", p.Name, parent.Name)
	}
	if c, ok := beyond(p.Grants, parent.Grants); ok {
		return ErrWidens.Because("%s would have %s, which its parent %s lacks", p.Name, c, parent.Name).About("grants")
	}
	return p.budgetWithin(parent)
}

// beyond returns something wanted that is not among what is held.
func beyond[T ~string](wanted, held []T) (T, bool) {
	for _, c := range wanted {
		if !slices.Contains(held, c) {
			return c, true
		}
	}
	return "", false
}

// same reports whether two values would be stored alike.
func same[T any](x, y T) bool {
	dx, errX := attestation.DigestJSON(x)
	dy, errY := attestation.DigestJSON(y)
	return errX == nil && errY == nil && dx == dy
}
