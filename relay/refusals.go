package relay

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// Refusals of a connection.
var (
	ErrBadURL = refusal.New(refusal.Relay, refusal.Invalid, "bad-relay-url",
		"that is not a relay's URL", "copy the whole URL, as `moot relay serve` prints it")
	ErrUnreachable = refusal.New(refusal.Relay, refusal.Unavailable, "relay-unreachable",
		"the relay cannot be reached", "check that it runs, and that no firewall or proxy (HTTPS_PROXY) is in the way")
	ErrWrongKey = refusal.New(refusal.Relay, refusal.Denied, "wrong-relay-key",
		"the server did not prove the key in the relay's URL", "compare the URL with what `moot relay serve` prints")
	ErrVersion = refusal.New(refusal.Relay, refusal.Invalid, "relay-version",
		"the relay and the node speak different protocol versions", "upgrade moot on the older one")
	ErrUnproven = refusal.New(refusal.Relay, refusal.Unauthenticated, "key-unproven",
		"the node did not prove its key", "sign this relay's challenge with the node's key")
	ErrProtocol = refusal.New(refusal.Relay, refusal.Invalid, "bad-frame",
		"a frame broke the relay protocol", "run the same version of moot on the node and the relay")
	ErrTooLarge = refusal.New(refusal.Relay, refusal.TooLarge, "frame-too-large",
		"the frame is larger than 512 KiB", "send it in pieces")
	ErrFull = refusal.New(refusal.Relay, refusal.Limited, "relay-full",
		"the relay is at one of its limits", "try again later, or add a relay with `moot relay add`")
	ErrTooOften = refusal.New(refusal.Relay, refusal.Limited, "connecting-too-often",
		"too many connections to the relay have come from here", "wait; if it lasts, look for a revoked or misconfigured node at this address")
	ErrBusy = refusal.New(refusal.Relay, refusal.Limited, "relay-busy",
		"the connection to the relay is not keeping up", "send less, or try again shortly")
	ErrReplaced = refusal.New(refusal.Relay, refusal.Unavailable, "connection-replaced",
		"another connection with this node's key took over", "if this repeats, stop the second copy of this node's home")
	ErrDisconnected = refusal.New(refusal.Relay, refusal.Unavailable, "relay-disconnected",
		"the connection to the relay has ended", "wait for the node to reconnect; `moot status` shows its relays")
	ErrStanding = refusal.New(refusal.Relay, refusal.Denied, "members-only",
		"without a valid passport a node reaches only the keepers", "finish `moot join`, or bring a keeper online to renew the passport")
)

// Refusals that keep a node out of a room or end its channel.
var (
	ErrRoomUnknown = refusal.New(refusal.Relay, refusal.Unavailable, "room-not-open",
		"the room is not open on this relay, which may have restarted", "wait for the room's authority, or ask it where the room is")
	ErrEpochAhead = refusal.New(refusal.Relay, refusal.Unavailable, "epoch-not-open",
		"the room's authority has not yet opened this epoch here", "try again once the authority has arrived")
	ErrStaleEpoch = refusal.New(refusal.Relay, refusal.Conflict, "stale-epoch",
		"the room has moved on to a later epoch", "get the room's current endpoint from its authority")
	ErrEvicted = refusal.New(refusal.Relay, refusal.Denied, "evicted",
		"the room's authority has withdrawn this attestation", "ask the room's authority for a fresh attestation")
	ErrLapsed = refusal.New(refusal.Relay, refusal.Unavailable, "attestation-lapsed",
		"the membership attestation ran out without a refresh", "join again with a fresh attestation")
	ErrNotAuthority = refusal.New(refusal.Relay, refusal.Denied, "not-the-authority",
		"only the room's authority may evict", "ask the room's authority")
	ErrChannelClosed = refusal.New(refusal.Relay, refusal.Conflict, "channel-closed",
		"the channel was closed", "join the room again")
)

// wireRefusal is a refusal as the end and close frames carry it.
type wireRefusal struct {
	_       struct{}      `additionalProperties:"true"`
	Layer   refusal.Layer `json:"layer" pattern:"^[a-z]{1,32}$"`
	Code    refusal.Code  `json:"code" pattern:"^[a-z0-9-]{1,64}$"`
	Kind    refusal.Kind  `json:"status" minimum:"400" maximum:"599"`
	Message string        `json:"message" maxLength:"512"`
	Next    string        `json:"next" maxLength:"512"`
	RetryMS int64         `json:"retry_after_ms,omitzero"`
}

func encodeRefusal(err error) []byte {
	r := refusal.From(refusal.Relay, err)
	// Formatting as runes replaces invalid UTF-8, the one thing Marshal could refuse.
	clip := func(s string) string { return string([]rune(fmt.Sprintf("%.512s", s))) }
	raw, _ := json.Marshal(wireRefusal{Layer: r.Layer, Code: r.Code, Kind: r.Kind, Message: clip(r.Message), Next: clip(r.Next), RetryMS: r.RetryAfterMS})
	return raw
}

func decodeRefusal(raw []byte) error {
	r, err := shape.Decode[wireRefusal](raw)
	if err != nil {
		return ErrProtocol.Because("the relay refused without a readable reason")
	}
	said := &refusal.Refusal{Layer: r.Layer, Code: r.Code, Message: r.Message, Next: r.Next, RetryAfterMS: r.RetryMS}
	return said.Inert(r.Kind, 512).After(refusal.Hint(said))
}
