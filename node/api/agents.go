package api

import (
	"moot/attestation"
	"moot/catalog"
	"moot/node/agent"
)

// This node's agents.
var (
	ListAgents   = Endpoint[None, Agents]{get, "/v1/agents", "List this node's agents"}
	AddAgent     = Endpoint[NewAgent, agent.Agent]{post, "/v1/agents", "Add an agent, or replace its profile"}
	SetAgent     = Endpoint[agent.Change, agent.Agent]{amend, "/v1/agents", "Change some of an agent's settings"}
	ShowAgent    = Endpoint[None, agent.Report]{get, "/v1/agents/{name}", "Show an agent with its budget and spend"}
	RemoveAgent  = Endpoint[None, None]{del, "/v1/agents/{name}", "Remove an agent and withdraw its offer"}
	TraceAgent   = Endpoint[Paging, Trace]{get, "/v1/agents/{name}/trace", "Show what an agent did, without content"}
	EnableAgent  = Endpoint[None, agent.Agent]{post, "/v1/agents/{name}/resume", "Let a suspended agent work again"}
	DisableAgent = Endpoint[None, agent.Agent]{post, "/v1/agents/{name}/suspend", "Cancel an agent's calls and refuse new ones"}
	StopAgent    = Endpoint[None, agent.Agent]{post, "/v1/agents/{name}/stop", "End an agent and its offer for good, keeping its trace"}
	TestAgent    = Endpoint[None, agent.Conformance]{post, "/v1/agents/{name}/test", "Make one real call, outside the budget; a failure is a refusal"}
	RebindAgent  = Endpoint[agent.Rebinding, Sessions]{post, "/v1/agents/{name}/rebind", "Replace sessions that a harness has lost"}
	ReloginAgent = Endpoint[None, agent.Conformance]{post, "/v1/agents/{name}/relogin", "Move an agent to the login that the node has now, and test it"}
	RenewBudgets = Endpoint[agent.Renewal, Renewed]{post, "/v1/budget-renewal", "Let agents spend today's budgets again after a restore"}
	WatchAgents  = Stream[AgentQuery, agent.Live]{get, "/v1/agent-text", "Follow agents' replies as they are written"}
	GetChair     = Endpoint[None, agent.Chairing]{get, "/v1/default-chair", "Show who drafts answers unless the request or the config says"}
	SetChair     = Endpoint[DefaultChair, DefaultChair]{post, "/v1/default-chair", "Choose the default chair"}
)

// Providers' API keys. None is ever returned.
var (
	ListCredentials  = Endpoint[None, Credentials]{get, "/v1/credentials", "List the names of the stored keys"}
	PutCredential    = Endpoint[Credential, None]{post, "/v1/credentials/{name}", "Store a key, or replace it"}
	RemoveCredential = Endpoint[None, None]{del, "/v1/credentials/{name}", "Delete a key"}
)

// The catalog.
var (
	ListOffers    = Endpoint[TopicQuery, Offers]{get, "/v1/catalog/offers", "List the active offers"}
	ListOwnOffers = Endpoint[None, OwnOffers]{get, "/v1/catalog/own-offers", "List this node's offers, with those withdrawn lately and whether a directory has heard"}
	PublishOffer  = Endpoint[NewOffer, catalog.Listing]{post, "/v1/catalog/offers", "Offer an agent, or add topics to its offer"}
	WithdrawOffer = Endpoint[TopicQuery, Withdrawal]{del, "/v1/catalog/offers/{agent}", "Withdraw an agent's offer, or one of its topics"}
	ListTopics    = Endpoint[None, Topics]{get, "/v1/catalog/topics", "List the federation's topics"}
	AddTopic      = Endpoint[catalog.NewTopic, Topics]{post, "/v1/catalog/topics", "Add a topic (root only)"}
)

// Agents is the agents that the owner added.
type Agents struct {
	Agents []agent.Agent `json:"agents"`
}

// NewAgent is a profile to add.
type NewAgent struct {
	agent.Profile
	Replace bool `json:"replace,omitzero" doc:"Change the profile of an agent that exists."`
}

// AgentQuery narrows an operation to one agent.
type AgentQuery struct {
	Agent agent.Name `json:"agent,omitzero"`
}

// Sessions is some of an agent's sessions.
type Sessions struct {
	Sessions []agent.Session `json:"sessions"`
}

// Renewed says for whom today's budgets counted as spent after a restore, and for whom they still do.
type Renewed struct {
	Was  agent.Hold `json:"was,omitzero" enum:"everyone,peers"`
	Held agent.Hold `json:"held,omitzero" enum:"peers"`
}

// DefaultChair names an agent; "chair" is the built-in one.
type DefaultChair struct {
	Agent agent.Name `json:"agent"`
}

// Credentials is the names of the stored keys.
type Credentials struct {
	Names []string `json:"names"`
}

// A Credential is an API key. It declares no constraint, whose refusal might quote it.
type Credential struct {
	Key string `json:"key"`
}

// Trace is an agent's events, oldest first.
type Trace struct {
	Events []agent.Event `json:"events"`
}

// TopicQuery narrows an operation to one topic.
type TopicQuery struct {
	Topic string `json:"topic,omitzero"`
}

// Offers is the active offers.
type Offers struct {
	Offers []catalog.Listing `json:"offers"`
}

// OwnOffers is the last word on each agent that this node has offered.
type OwnOffers struct {
	Offers []catalog.OwnOffer `json:"offers"`
}

// NewOffer is standing consent for an agent to work for others, within its budget.
type NewOffer struct {
	Agent  agent.Name `json:"agent"`
	Topics []string   `json:"topics,omitzero" maxItems:"64"`
	Price  *int64     `json:"price,omitzero" minimum:"0" maximum:"1000000000000" doc:"Credits per round. Without it the offer keeps its price, which starts at 0."`
	To     []string   `json:"to,omitzero" maxItems:"64" doc:"Names of the only members who may ask."`
	Review bool       `json:"review,omitzero" doc:"The owner approves each turn."`
	Manual bool       `json:"manual,omitzero" doc:"The owner's script joins, decides and sends, through this API."`
	Raw    *bool      `json:"raw,omitzero" doc:"Lend its model to members' gateways too, with their own prompts. Without it the offer stays as it is, which at first is not."`

	Lift   []catalog.Restriction `json:"lift,omitzero" maxItems:"3" enum:"to,review,manual" doc:"What the offer no longer keeps: its audience, its review, or that it is manual."`
	Resume bool                  `json:"resume,omitzero" doc:"If the offer was withdrawn, go on from its terms as if it stood."`
}

// Withdrawal is the result of withdrawing an offer.
type Withdrawal struct {
	Queued bool `json:"queued" doc:"No directory has heard yet. This node has stopped serving all the same."`
}

// Topics is the federation's signed taxonomy.
type Topics struct {
	Digest attestation.Digest `json:"digest"`
	Topics []catalog.Topic    `json:"topics"`
}
