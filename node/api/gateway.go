package api

import (
	"moot/node/gateway"
	"moot/node/round"
)

// The gateway, which other programs reach at an address of its own.
var (
	GetGateway = Endpoint[None, gateway.Status]{get, "/v1/gateway", "Show the gateway's address, key and models"}
	SetGateway = Endpoint[gateway.Change, gateway.Status]{post, "/v1/gateway", "Turn the gateway on or off, or give it a new key"}
)

// To whom the owner's tools may send files without asking. Changes are announced on the topic "consent".
var (
	ListConsents    = Endpoint[None, Consents]{get, "/v1/consents", "List to whom the owner's tools may send files"}
	WithdrawConsent = Endpoint[None, round.Consent]{del, "/v1/consents/{consent_id}", "Have the owner asked again"}
)

// Consents is all that stand.
type Consents struct {
	Consents []round.Consent `json:"consents"`
}
