package federation

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Refusals of an invitation, and of its redemption.
var (
	ErrNoRelay = refusal.New(refusal.Federation, refusal.Conflict, "no-relay",
		"the federation has no relay, so nobody could reach it",
		"listen with `moot up --listen HOST:PORT`, or start `moot relay serve` on a server and run `moot relay add URL`")
	ErrTicketUsed = refusal.New(refusal.Federation, refusal.Conflict, "ticket-used",
		"the ticket has been used", "ask a keeper for another with `moot invite`")
	ErrTicketExpired = refusal.New(refusal.Federation, refusal.Denied, "ticket-expired",
		"the ticket has expired", "ask a keeper for another with `moot invite`; if this one is fresh, check this machine's clock")
	ErrTicketUnknown = refusal.New(refusal.Federation, refusal.Denied, "ticket-unknown",
		"the keeper has no record of this ticket", "ask a keeper for another with `moot invite`")
	ErrNameTaken = refusal.New(refusal.Federation, refusal.Conflict, "name-taken",
		"a member has that name", "the ticket is still good: run `moot join TICKET --name NAME` with another name")
)

const (
	ticketLifetime = 24 * time.Hour
	ticketRelays   = 3 // each adds a line to the ticket
	secretBytes    = 16
)

// An invitation is the keeper's side of a ticket.
type invitation struct {
	Expires  time.Time          `json:"expires"`
	Name     string             `json:"name,omitzero"` // of the member to replace
	Replaces attestation.NodeID `json:"replaces,omitzero"`
	Redeemed seeddir.Membership `json:"redeemed,omitzero"`
}

// invitations are keyed by the secret's digest, and kept well past their end.
var invitations = store.NewTable[attestation.Digest, invitation]("federation-ticket")

const invitationMemory = 7 * ticketLifetime

// An InviteRequest asks for a ticket.
type InviteRequest struct {
	// Replace names a member whose name the ticket's holder takes over. The
	// old key is banned when the ticket is redeemed.
	Replace string `json:"replace,omitzero"`
}

// An Invitation is a ticket, with what its issuer should know.
type Invitation struct {
	Ticket   string    `json:"ticket"`
	Expires  time.Time `json:"expires"`
	Loopback bool      `json:"loopback"` // it works on this machine only
}

// Invite issues a one-time ticket.
func (f *Federation) Invite(req InviteRequest) (result Invitation, err error) {
	now := f.opts.Now().UTC().Truncate(time.Second)
	t := ticket{secret: attestation.Random(secretBytes)}
	result.Expires = now.Add(ticketLifetime)
	err = f.asKeeper("invite", func(tx *store.Tx) error {
		kept := invitation{Expires: result.Expires}
		if req.Replace != "" {
			member, err := f.other(tx, req.Replace)
			if err != nil {
				return refusal.From(refusal.Federation, err).About("replace")
			}
			kept.Name, kept.Replaces = member.Name, member.Node
		}
		relays, err := f.reachableAt(tx)
		if err != nil {
			return err
		}
		if len(relays) == 0 {
			return ErrNoRelay
		}
		var beyond, loopback []string
		for _, url := range relays {
			if url.Loopback() {
				loopback = append(loopback, string(url))
			} else {
				beyond = append(beyond, string(url))
			}
		}
		result.Loopback = len(beyond) == 0
		keepers, err := f.Directory.Keepers(tx)
		if err != nil {
			return err
		}
		if t.pass, err = attestation.Sign(f.opts.Identity.Owner, attestation.Pass{
			Issuer: f.owner, For: keepers.Naming(f.owner), Root: f.self, Secret: attestation.DigestOf(t.secret),
			Relays: slices.Concat(beyond, loopback)[:min(len(relays), ticketRelays)], Issued: now, Expires: result.Expires,
		}); err != nil {
			return err
		}
		if result.Ticket, err = t.text(); err != nil {
			return err
		}
		return invitations.PutFor(tx, t.pass.Value.Secret, kept, invitationMemory)
	})
	return result, err
}
