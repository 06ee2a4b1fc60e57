package api

import (
	"moot/attestation"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/review"
)

const (
	inRound  = "/v1/corpus/rounds/{query_id}"
	inInvite = "/v1/corpus/room-invites/{invite_id}"
)

// The requester's steps, in order. A step is refused when called early, and
// changes nothing when repeated. A query id may be cut to a unique prefix.
var (
	CreateQuery    = Endpoint[round.Request, round.View]{post, "/v1/corpus/queries", "Make a query and pick its candidates"}
	Attach         = Endpoint[Bytes, round.View]{put, inRound + "/attachments", "Upload an attachment that the query declared"}
	DispatchQuery  = Endpoint[QueryRef, round.View]{post, "/v1/corpus/queries/dispatch", "Send the query and collect bids"}
	SelectPanel    = Endpoint[round.Selection, round.View]{post, inRound + "/select", "Seat the best bids"}
	OpenRoom       = Endpoint[None, round.View]{post, inRound + "/room", "Open the round's room"}
	ActivateRelay  = Endpoint[None, round.View]{post, inRound + "/room/relay/activate", "Put the room on a relay"}
	InvitePanel    = Endpoint[None, round.View]{post, inRound + "/room/invites", "Invite the panel"}
	GrantToPanel   = Endpoint[None, round.View]{post, inRound + "/terminal/grants", "Grant the round's terminal to the panel and the chair, once"}
	ProposeRole    = Endpoint[round.RoleProposal, corpus.Assignment]{post, inRound + "/role-assignments", "Propose a role to a ready panelist"}
	ProposeOverlay = Endpoint[round.OverlayProposal, corpus.Overlay]{post, inRound + "/instruction-overlays", "Propose guidance, which calls for a turn"}
	DraftAnswer    = Endpoint[None, round.View]{post, inRound + "/agent-drafts", "Have the chair draft the answer"}
	MarkShown      = Endpoint[DraftRef, round.View]{post, inRound + "/agent-drafts/shown", "Note that the requester has seen this draft"}
	AcceptDraft    = Endpoint[DraftRef, round.View]{post, inRound + "/agent-drafts/accept", "Accept the draft; publishes nothing"}
	PublishDraft   = Endpoint[DraftRef, round.View]{post, inRound + "/agent-drafts/publish", "Sign exactly this draft as the answer"}
	Settle         = Endpoint[None, round.View]{post, inRound + "/settle", "Make the contracts and receipts"}
	Satisfy        = Endpoint[None, round.View]{post, inRound + "/satisfy", "Close the round"}
)

// A provider's steps, on its own node. It takes them by itself unless its offer is manual.
var (
	ListInvites   = Endpoint[None, Invites]{get, "/v1/corpus/room-invites", "List the rounds that this node's agents are in"}
	JoinRoom      = Endpoint[None, round.InviteView]{post, inInvite + "/join", "Join the room and bind the agent"}
	ReadyInRoom   = Endpoint[None, round.InviteView]{post, inInvite + "/ready", "Declare the agent ready"}
	DecideRole    = Endpoint[Decision, corpus.Assignment]{post, inRound + "/role-assignments/{assignment_id}/decide", "Accept or decline a role"}
	DecideOverlay = Endpoint[Decision, corpus.Overlay]{post, inRound + "/instruction-overlays/{overlay_id}/decide", "Accept or decline an overlay; accepting starts the agent"}
	SendTurn      = Endpoint[TurnRef, round.InviteView]{post, inInvite + "/messages", "Admit the agent's proposed turn and send it"}
)

// Whole rounds.
var (
	Ask           = Stream[round.Request, round.View]{post, "/v1/corpus/ask", "Start a driven round and follow it until it closes; repeat the request to resume following"}
	ListRounds    = Endpoint[None, Rounds]{get, "/v1/corpus/rounds", "List this node's rounds"}
	ListPanelists = Endpoint[None, round.Pool]{get, "/v1/corpus/panelists", "List whom a round could have on its panel, and as its chair"}
	GetRound      = Endpoint[None, round.View]{get, inRound, "Show a round"}
	Remark        = Endpoint[RemarkText, round.View]{post, inRound + "/remarks", "Add to the question; the chair revises its draft"}
	CancelRound   = Endpoint[None, round.View]{post, inRound + "/cancel", "End a round that has no answer"}
	GetBundle     = Endpoint[None, Bytes]{get, inRound + "/bundle", "Get the answer bundle"}
	ShareAnswer   = Endpoint[round.Sharing, mailbox.Sent]{post, inRound + "/share", "Post the answer and its bundle to a standing room"}
	GetTranscript = Endpoint[None, Bytes]{get, inRound + "/transcript", "Get the transcript, if the query declared one"}
	GetRecords    = Endpoint[None, Records]{get, inRound + "/records", "Get every durable record of the round"}
	GetLedger     = Endpoint[None, round.Ledger]{get, "/v1/corpus/ledger", "List contracts and receipts"}
)

// Reviews. One is asked for as any round is, with repo and review.
var (
	GetChange      = Endpoint[None, repo.Change]{get, inRound + "/change", "Get the change that a review's panel was given"}
	DecideFinding  = Endpoint[review.Decision, review.Known]{post, "/v1/findings/{finding_id}/verdict", "Accept, dismiss or restore a finding, for its repository"}
	ListDismissals = Endpoint[None, Dismissals]{get, "/v1/findings/dismissed", "List the findings that are dismissed"}
)

// Dismissals is the dismissed findings of every repository.
type Dismissals struct {
	Dismissed []review.Known `json:"dismissed"`
}

// QueryRef names a round.
type QueryRef struct {
	Query corpus.QueryID `json:"query_id"`
}

// DraftRef names the exact text of a draft.
type DraftRef struct {
	Digest attestation.Digest `json:"digest" doc:"The round's digest, as it was read with the text."`
}

// Decision is a provider's word on a proposal.
type Decision struct {
	Status string `json:"status" enum:"accepted,declined"`
}

// TurnRef names a turn by the overlay that called for it.
type TurnRef struct {
	Overlay corpus.OverlayID `json:"overlay_id"`
}

// RemarkText is what the requester adds to a round.
type RemarkText struct {
	Text  string `json:"text"`
	Chair string `json:"chair,omitzero" maxLength:"64" doc:"Another local agent, which chairs from here on."`
}

// Rounds is this node's rounds, oldest first.
type Rounds struct {
	Rounds []round.Summary `json:"rounds"`
}

// Invites is the rounds that this node's agents are in.
type Invites struct {
	Invites []round.InviteView `json:"invites"`
}

// Records is a round's durable records.
type Records struct {
	Records []round.Record `json:"records"`
}

// Examine lets a form show what a file will become before it is attached.
var Examine = Endpoint[Bytes, attachment.Report]{put, "/v1/attachments/{name}/examine", "Say what agents would get of a file; nothing is kept or sent"}
