package api

import (
	"net/http"
	"time"

	"moot/attestation"
	"moot/internal/search"
	"moot/internal/store"
	"moot/link"
	"moot/node/api/broker"
	"moot/node/federation"
	"moot/node/ops/doctor"
	"moot/node/ops/recovery"
	"moot/node/permit/approval"
)

const (
	get   = http.MethodGet
	post  = http.MethodPost
	put   = http.MethodPut
	del   = http.MethodDelete
	amend = http.MethodPatch
)

// The node itself.
var (
	GetOpenAPI   = Endpoint[None, Bytes]{get, "/v1/openapi.json", "Describe this API"}
	GetStatus    = Endpoint[None, Status]{get, "/v1/status", "Report on the node; contacts nobody"}
	Shutdown     = Endpoint[None, None]{post, "/v1/shutdown", "Stop the node"}
	Watch        = Endpoint[WatchQuery, broker.Batch]{get, "/v1/events", "Wait for topics to change after a cursor"}
	GetInbox     = Endpoint[None, Inbox]{get, "/v1/inbox", "List what waits for the owner"}
	MarkRead     = Endpoint[approval.Reading, None]{post, "/v1/inbox/read", "Mark notices as read"}
	FollowNews   = Stream[NewsQuery, approval.Notice]{get, "/v1/inbox/news", "Follow what needs the owner, as it comes"}
	Search       = Endpoint[SearchQuery, Results]{get, "/v1/search", "Find messages, questions, answers and findings"}
	Approve      = Endpoint[None, approval.Decision]{post, "/v1/inbox/{item_id}/approve", "Approve an item"}
	ApproveReads = Endpoint[None, approval.Decision]{post, "/v1/inbox/{item_id}/approve-reads", "Approve a read, and the turn's further reads within its folder"}
	Deny         = Endpoint[None, approval.Decision]{post, "/v1/inbox/{item_id}/deny", "Deny an item"}
)

// The federation.
var (
	Invite       = Endpoint[federation.InviteRequest, federation.Invitation]{post, "/v1/federation/tickets", "Issue a one-time ticket (keepers only)"}
	Join         = Endpoint[federation.JoinRequest, Status]{post, "/v1/federation/join", "Redeem a ticket"}
	Leave        = Endpoint[None, federation.Departure]{post, "/v1/federation/leave", "Leave the federation"}
	ListMembers  = Endpoint[None, Members]{get, "/v1/federation/members", "List the members"}
	Ping         = Endpoint[None, Pong]{post, "/v1/federation/members/{name}/ping", "Time a request to a member"}
	RevokeMember = Endpoint[None, federation.Revoked]{post, "/v1/federation/members/{name}/revoke", "Ban a member's key (keepers only)"}
	ListRelays   = Endpoint[None, Relays]{get, "/v1/federation/relays", "List the announced relays"}
	AddRelay     = Endpoint[RelayURL, Relays]{post, "/v1/federation/relays", "Announce a relay (keepers only)"}
	RemoveRelay  = Endpoint[RelayURL, Relays]{del, "/v1/federation/relays", "Stop announcing a relay (keepers only)"}
	ListKeepers  = Endpoint[None, federation.Keeping]{get, "/v1/federation/keepers", "List the keepers, and the changes that wait for them"}
	AddKeeper    = Endpoint[MemberName, federation.Keeping]{post, "/v1/federation/keepers", "Propose a member as a keeper (keepers only)"}
	RemoveKeeper = Endpoint[None, federation.Keeping]{del, "/v1/federation/keepers/{name}", "Propose a keeper's removal (keepers only)"}
	AddDirectory = Endpoint[MemberName, Directories]{post, "/v1/federation/directories", "Have a member serve the directory (keepers only)"}
)

// Status is the node's place in its federation, and how to reach its process.
type Status struct {
	federation.Status
	PID     int    `json:"pid"`
	API     string `json:"api"`
	Version string `json:"version"`
	Waiting int    `json:"waiting" doc:"Items in the inbox."`
	Unread  int    `json:"unread"`

	Disk     store.Space     `json:"disk"`
	Refusals doctor.Refusals `json:"refusals"`

	Recovery *recovery.Status `json:"recovery,omitzero" doc:"Present until a node that started from a backup or a copy of its home has recovered."`
}

// WatchQuery says what to wait for.
type WatchQuery struct {
	Topics string        `json:"topics" doc:"Comma-separated, such as round/QUERY, round, inbox, engagement, offer, agent, peer or relay."`
	Cursor broker.Cursor `json:"cursor,omitzero" doc:"Without one, the present cursor is returned at once."`
	WaitMS Count         `json:"wait_ms,omitzero,string" doc:"At most 900000; the default is 30000."`
}

// Inbox is what waits for the owner.
type Inbox struct {
	Items []approval.Item `json:"items"`
	approval.Unread
}

// NewsQuery says where the news begins.
type NewsQuery struct {
	After Count `json:"after,omitzero,string" doc:"The inbox's latest, or a notice's number. The last 1,000 are kept."`
}

// SearchQuery says what to find.
type SearchQuery struct {
	Text  string    `json:"text" maxLength:"1000" doc:"Words that must all be there, in any order and case."`
	Room  string    `json:"room,omitzero" doc:"Only this room's messages."`
	Since time.Time `json:"since,omitzero"`
}

// Results is what was found, newest first.
type Results struct {
	Results []search.Result `json:"results"`
	More    bool            `json:"more,omitzero" doc:"There are older ones than these 50."`
}

// Members is the federation's members, this node included.
type Members struct {
	Members []federation.Peer `json:"members"`
}

// MemberName names a member.
type MemberName struct {
	Name string `json:"name"`
}

// Pong is a member's answer to a ping.
type Pong struct {
	Name    string             `json:"name"`
	Node    attestation.NodeID `json:"node"`
	Path    link.Path          `json:"path"`
	RTTMS   float64            `json:"rtt_ms"`
	SkewMS  int64              `json:"clock_offset_ms" doc:"How far the member's clock is ahead of ours."`
	Version string             `json:"version"`
}

// RelayURL names a relay.
type RelayURL struct {
	URL string `json:"url" doc:"As moot relay serve printed it."`
}

// Relays is the federation's relays.
type Relays struct {
	Relays []federation.RelayStatus `json:"relays"`
}

// Directories is the members that serve the directory.
type Directories struct {
	Directories []federation.DirectoryStatus `json:"directories"`
}
