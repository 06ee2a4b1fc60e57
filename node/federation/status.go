package federation

import (
	"cmp"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/relay"
)

// Status is a node's place in its federation. Taking it contacts nobody.
type Status struct {
	Name            string                    `json:"name"`
	Node            attestation.NodeID        `json:"node"`
	Federation      attestation.ParticipantID `json:"federation"`
	Root            bool                      `json:"root" doc:"This node is a keeper."`
	Address         string                    `json:"address,omitzero"`
	PassportExpires time.Time                 `json:"passport_expires"`
	Relays          []RelayStatus             `json:"relays"`
	Peers           []Peer                    `json:"peers"`
	Directories     []DirectoryStatus         `json:"directories"`
	Outbox          int                       `json:"outbox"` // facts not yet delivered
}

// RelayStatus is one announced relay.
type RelayStatus struct {
	URL       relay.URL        `json:"url"`
	Connected bool             `json:"connected"`
	Host      string           `json:"host,omitzero"`  // the member that hosts it, if one does
	Error     *refusal.Refusal `json:"error,omitzero"` // why it is not connected
}

// A Peer is a member as this node sees it.
type Peer struct {
	Name            string             `json:"name"`
	Node            attestation.NodeID `json:"node"`
	Root            bool               `json:"root" doc:"It is a keeper."`
	Path            link.Path          `json:"path"`
	Version         string             `json:"version,omitzero"`  // once we have heard from it
	Mismatch        *refusal.Refusal   `json:"mismatch,omitzero"` // it speaks another protocol
	PassportExpires time.Time          `json:"passport_expires"`
}

// DirectoryStatus is one of the nodes that serve the directory.
type DirectoryStatus struct {
	Name  string                 `json:"name"`
	Node  attestation.NodeID     `json:"node"`
	Trust attestation.TrustLevel `json:"trust"`
	Error *refusal.Refusal       `json:"error,omitzero"` // why the last poll failed
}

// Members returns every member, this node included, by name.
func (f *Federation) Members() ([]Peer, error) { return store.Read(f.db, f.members) }

func (f *Federation) members(tx *store.Tx) ([]Peer, error) {
	keepers, errKeepers := f.Directory.Keepers(tx)
	members, err := f.Directory.Members(tx)
	peers := make([]Peer, len(members))
	for i, m := range members {
		seen, p := f.Link.Peer(m.Node), m.Passport.Value
		peers[i] = Peer{m.Name, m.Node, keepers.HasNode(m.Node), seen.Path, seen.Version, refusalOf(refusal.Link, seen.Mismatch()), *p.Expires}
	}
	return peers, cmp.Or(errKeepers, err)
}

// Status reports on the node.
func (f *Federation) Status() (Status, error) {
	p := f.passport.Load().Value
	s := Status{Name: p.Scope.Name, Node: f.self, Federation: p.Federation(), Root: f.IsKeeper(), Address: f.Address(), PassportExpires: *p.Expires}
	names := map[attestation.NodeID]string{}
	err := f.db.View(func(tx *store.Tx) error {
		members, err := f.members(tx)
		if err != nil {
			return err
		}
		for _, m := range members {
			if names[m.Node] = m.Name; m.Node != f.self {
				s.Peers = append(s.Peers, m)
			}
		}
		sources, err := f.Directory.Sources(tx)
		if err != nil {
			return err
		}
		for _, d := range sources {
			s.Directories = append(s.Directories, DirectoryStatus{names[d.Node], d.Node, d.Trust, refusalOf(refusal.Directory, f.Directory.Away(d.Node))})
		}
		outbox, err := f.Link.Outbox()
		s.Outbox = outbox.Depth
		return err
	})
	for _, r := range f.Relays.Status() {
		s.Relays = append(s.Relays, RelayStatus{r.URL, r.Connected, names[r.URL.Node()], refusalOf(refusal.Relay, r.Err)})
	}
	return s, err
}

func refusalOf(layer refusal.Layer, err error) *refusal.Refusal {
	if err == nil {
		return nil
	}
	return refusal.From(layer, err)
}
