// Package role says which model plays which part in a team. A role is a name
// with a description; a binding gives it an agent's model or another node's
// offer; a set is a named snapshot of all bindings.
package role

import "moot/attestation"

// A Name is a role's label.
type Name string

// The roles that are always there.
const (
	Self   Name = "self" // the controller's model, effort, fast and approval mode
	Breeze Name = "breeze"
	Orbit  Name = "orbit"
	Zenith Name = "zenith"

	// System roles are called by the node, and take no task by name.
	Guardian             Name = "guardian"
	GuardianClassifier   Name = "guardian-classifier"
	Reviewer             Name = "reviewer"
	ToolSearch           Name = "toolsearch"
	ToolSearchClassifier Name = "toolsearch-classifier"
)

// A Kind says where a role comes from.
type Kind string

// The kinds.
const (
	Profile Kind = "profile"
	Custom  Kind = "custom"
	System  Kind = "system"
)

// A Binding is a local agent with the model to use, or another node's offer.
// The zero Binding leaves the role to its default, and one with only Agent set
// takes that agent as it is.
type Binding struct {
	Agent  string `json:"agent,omitzero" maxLength:"32" doc:"A local agent, whose runtime, key and budget are used."`
	Model  string `json:"model,omitzero" maxLength:"256" doc:"Without it, the agent's own."`
	Effort string `json:"effort,omitzero" maxLength:"32"`
	Fast   bool   `json:"fast,omitzero"`
	Offer  string `json:"offer,omitzero" maxLength:"65" doc:"NODE/AGENT, in place of an agent."`

	MaxPrice int64              `json:"max_price,omitzero" minimum:"0" doc:"The most credits that the offer is paid for one message."`
	Node     attestation.NodeID `json:"node,omitzero" doc:"Whose offer it is. Binding fills it in."`
}

// A Role is a part that a participant or the node can be given.
type Role struct {
	Name        Name    `json:"name"`
	Kind        Kind    `json:"kind" enum:"profile,custom,system"`
	Description string  `json:"description"`
	Binding     Binding `json:"binding,omitzero"`
	Default     string  `json:"default,omitzero" doc:"In words, what serves while there is no binding."`
	Trouble     string  `json:"trouble,omitzero" doc:"Why the role cannot be used now."`
}

// A Definition adds a custom role, or changes its description.
type Definition struct {
	Name        Name   `json:"name"`
	Description string `json:"description" maxLength:"2000" doc:"Tells the controller when to use the role, and the participant what it is."`
}

// A SetName is the label of a snapshot of the bindings.
type SetName string

// A Set is a snapshot's name, and whether the bindings are as it has them.
type Set struct {
	Name    SetName `json:"name"`
	Current bool    `json:"current"`
}

// A Roster is every role and every set.
type Roster struct {
	Roles []Role `json:"roles"`
	Sets  []Set  `json:"sets"`
}

// A Choice is something that a role can be bound to, with what may be set on it.
type Choice struct {
	Binding    Binding  `json:"binding" doc:"With the effort and speed that it has unless they are changed."`
	Runtime    string   `json:"runtime,omitzero"`
	Efforts    []string `json:"efforts" doc:"From least to most; empty if the model has no such setting."`
	CanFast    bool     `json:"can_fast"`
	Classifier bool     `json:"classifier,omitzero" doc:"It suits the two classifier roles, and no other."`
	Price      int64    `json:"price,omitzero" doc:"An offer's, in credits."`
}
