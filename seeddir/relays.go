package seeddir

import (
	"cmp"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/relay"
)

// MaxRelays bounds a federation's relays: every node stays connected to each.
const MaxRelays = 16

// The priorities of relays; the lowest is preferred.
const (
	Standalone = iota
	KeeperHosted
	MemberHosted
)

// MaxRemoved is how many removed relays an Announcement remembers.
const MaxRemoved = 128

// An Announcement is a keeper's list of the federation's relays, and so the
// attestation of their addresses. The highest Sequence wins.
type Announcement struct {
	Issuer   attestation.ParticipantID `json:"signer/ref"`
	For      attestation.ParticipantID `json:"federation,omitzero"` // see attestation.Keepers.Naming
	Sequence uint64                    `json:"sequence/no"`
	Issued   time.Time                 `json:"issued-at"`
	Relays   []Announced               `json:"relays" maxItems:"16"`
	// Removed lists the hosted relays that no keeper announces again by itself.
	Removed   []attestation.NodeID  `json:"removed,omitzero" maxItems:"128"`
	Signature attestation.Signature `json:"signature"`
}

// Announced is one relay in an Announcement.
type Announced struct {
	URL      relay.URL `json:"url"`
	Priority int       `json:"priority" minimum:"0" maximum:"2"`
	// Advertisement is the digest of the one that the keeper went by. A
	// standalone relay advertises by printing its URL, so it is that of the URL.
	Advertisement attestation.Digest `json:"advertisement"`
}

// Signing implements attestation.Record.
func (a Announcement) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-relay-announcement.v1", Signer: string(a.Issuer)}
}

// A Relay is an announced relay, with the evidence that an endpoint fact cites.
type Relay struct {
	URL           relay.URL          `json:"url"`
	Priority      int                `json:"priority"`
	Advertisement attestation.Digest `json:"advertisement"`
	Attestation   attestation.Digest `json:"attestation"`
}

func (d *Directory) judgeAnnouncement(tx *store.Tx, announcement attestation.Signed[Announcement]) (Claim, error) {
	a := announcement.Value
	federation, err := d.Federation(tx)
	if err != nil {
		return Claim{}, err
	}
	if cmp.Or(a.For, a.Issuer) != federation {
		return Claim{}, attestation.ErrStranger.Because("the relays were announced for another federation")
	}
	for _, announced := range a.Relays {
		if _, err := relay.ParseURL(string(announced.URL)); err != nil {
			return Claim{}, err
		}
	}
	return Claim{Version: a.Sequence}, nil
}

// AnnouncementRef names the slot of the announcement.
func (d *Directory) AnnouncementRef() Ref { return d.announcements.Ref("", "") }

// Announcement returns the latest announcement, which is zero if there is none.
func (d *Directory) Announcement(tx *store.Tx) (attestation.Signed[Announcement], error) {
	announcement, _, err := d.announcements.Get(tx, "", "")
	return announcement, err
}

// Relays returns the announced relays, best first.
func (d *Directory) Relays(tx *store.Tx) ([]Relay, error) {
	announcement, err := d.Announcement(tx)
	if err != nil || announcement.IsZero() {
		return nil, err
	}
	digest := announcement.Digest()
	var relays []Relay
	for _, a := range announcement.Value.Relays {
		revoked, err := d.Revoked(tx, a.URL.Node())
		if err != nil {
			return nil, err
		}
		if !revoked {
			relays = append(relays, Relay{a.URL, a.Priority, a.Advertisement, digest})
		}
	}
	return relays, nil
}

// Relay returns the relay that the node hosts under its own key, if any.
func (a Advertisement) Relay() (relay.URL, bool) {
	for _, endpoint := range a.Endpoints {
		if url, err := relay.ParseURL(endpoint.URL); err == nil && endpoint.Role == "relay" && url.Node() == a.Node {
			return url, true
		}
	}
	return "", false
}

// Live reports whether the advertisement stands. A node withdraws its
// advertisement by one that expires as it is made.
func (a Advertisement) Live(now time.Time) bool {
	return a.Expires.After(a.Advertised) && attestation.CheckLifetime("advertisement", a.Advertised, a.Expires, now) == nil
}

func (d *Directory) judgeAdvertisement(tx *store.Tx, advertisement attestation.Signed[Advertisement]) (Claim, error) {
	a := advertisement.Value
	member, err := d.Member(tx, a.Node)
	if err != nil {
		return Claim{}, err
	}
	if a.Federation != string(member.Passport.Value.Federation()) {
		return Claim{}, attestation.ErrStranger.Because("the advertisement is for another federation")
	}
	claim := Claim{Node: a.Node, Version: a.Sequence, Needs: []Ref{d.PassportRef(a.Node, attestation.CapabilityMember)}}
	if url, ok := a.Relay(); ok && url.Loopback() {
		claim.Index = []string{"loopback"}
	} else if ok {
		claim.Index = []string{"beyond"}
	}
	return claim, nil
}

// Advertisement returns a node's latest advertisement, if any, live or not.
func (d *Directory) Advertisement(tx *store.Tx, node attestation.NodeID) (attestation.Signed[Advertisement], bool, error) {
	return d.advertisements.Get(tx, node, "")
}

// Hosts visits the live advertisements of nodes that host a relay, until visit
// returns false or fails. Those on loopback come last, and only if asked for.
func (d *Directory) Hosts(tx *store.Tx, loopback bool, visit func(attestation.Signed[Advertisement]) (more bool, err error)) error {
	prefix := "beyond"
	if loopback {
		prefix = ""
	}
	return d.advertisements.Find(tx, prefix, func(a attestation.Signed[Advertisement]) (bool, error) {
		if !a.Value.Live(d.now()) {
			return true, nil
		}
		return visit(a)
	})
}
