package round

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
)

// ErrNoConsent refuses to withdraw what was not given.
var ErrNoConsent = refusal.New(refusal.Round, refusal.NotFound, "unknown-consent",
	"there is no such consent", "see `moot consent list`")

// A ConsentID is short enough to type.
type ConsentID string

// A Consent lets the programs of one place send files to one member's agent, without asking the owner each time.
type Consent struct {
	ID    ConsentID          `json:"id"`
	Place string             `json:"place" doc:"A project's directory, or the gateway."`
	Agent string             `json:"agent" doc:"NODE/AGENT."`
	Node  attestation.NodeID `json:"node"`
	Given time.Time          `json:"given"`
}

var consents = store.NewTable[ConsentID, Consent]("consent")

// consentOf names the node by its key, so that no later member of the same name inherits it.
func consentOf(place string, to corpus.Speaker) Consent {
	sum := sha256.Sum256([]byte(place + "\x00" + string(to.Node) + "\x00" + to.Agent))
	return Consent{ID: ConsentID(hex.EncodeToString(sum[:5])), Place: place, Agent: to.Name(), Node: to.Node}
}

// consented reports whether the owner has allowed all to whom a round would send its files.
func consented(tx *store.Tx, r *corpus.Round, chosen []corpus.Candidate) (bool, error) {
	for _, to := range r.Outsiders(chosen) {
		wanted := consentOf(r.Terms.Place, to)
		given, _, err := consents.Get(tx, wanted.ID)
		if wanted.Given = given.Given; given != wanted {
			return false, err
		}
	}
	return r.Terms.Place != "", nil
}

// remember keeps the owner's word on a program's panel.
func (s *Requester) remember(tx *store.Tx, r *corpus.Round, chosen []corpus.Candidate) error {
	if r.Terms.Place == "" {
		return nil
	}
	for _, to := range r.Outsiders(chosen) {
		c := consentOf(r.Terms.Place, to)
		c.Given = s.o.Now()
		if err := consents.Put(tx, c.ID, c); err != nil {
			return err
		}
	}
	return nil
}

// Consents lists them, by place.
func Consents(tx *store.Tx) ([]Consent, error) {
	all, err := consents.List(tx, "")
	slices.SortFunc(all, func(a, b Consent) int { return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.Agent, b.Agent)) })
	return all, err
}

// WithdrawConsent has the owner asked again. Rounds that have begun go on.
func WithdrawConsent(tx *store.Tx, id ConsentID) (Consent, error) {
	c, found, err := consents.Get(tx, id)
	if !found {
		return c, cmp.Or[error](err, ErrNoConsent.Because("there is no consent %.40q", id))
	}
	return c, consents.Delete(tx, id)
}

// noteLenders records which of a round's own agents run on another member's model.
// To name a panel confirms those only where it names them.
func (s *Requester) noteLenders(tx *store.Tx, r *corpus.Round, req Request) error {
	var names []string
	if r.Query.Method().Chaired() {
		names = append(names, r.Terms.Chair)
	}
	for _, c := range r.Candidates {
		if c.Node == s.self {
			names = append(names, c.Agent)
		}
	}
	for _, name := range names {
		if lent, err := s.noteLender(tx, r, name); err != nil {
			return err
		} else if !lent {
			continue
		}
		named := name == req.Chair || slices.ContainsFunc(req.With, func(typed string) bool { return path.Base(panelistName(typed)) == name })
		r.Confirmed = r.Confirmed && (req.Yes || named)
	}
	return nil
}

// checkChair holds a chair that comes into a round with a remark to what one that was
// there from the start is held to. That is one that is named, or any after a lone panelist.
func (s *Requester) checkChair(tx *store.Tx, r *corpus.Round, named bool) error {
	chair := r.Terms.Chair
	seated := slices.ContainsFunc(r.Panel, func(seat corpus.Seat) bool { return seat.Node == s.self && seat.Agent == chair })
	if named {
		if err := s.o.Agents.Available(tx, agent.Name(chair), ""); err != nil {
			return refusal.From(refusal.Agent, err).About("chair")
		}
	} else if seated || r.Query.Method().Chaired() || r.Chairing.Spent.Calls > 0 {
		return nil
	}
	if lent, err := s.noteLender(tx, r, chair); err != nil || !lent {
		return err
	}
	lender := []corpus.Candidate{{Speaker: r.Terms.Lent[chair]}}
	if !named && r.Confidential() != "" {
		return corpus.ErrUnconfirmed.Because("%s would go to %s, whose model the chair runs on", r.Confidential(), lender[0].Name()).
			Then("allow that with `moot round say --chair %s`, or name another chair", chair)
	}
	return cmp.Or(checkQuestion(r, lender), r.CheckSecrets(r.Attachments, lender))
}

// noteLender records whose model one of the node's agents runs on, if that is another member's.
func (s *Requester) noteLender(tx *store.Tx, r *corpus.Round, name string) (lent bool, _ error) {
	a, err := s.o.Agents.Get(tx, agent.Name(name))
	if err != nil {
		return false, err
	}
	l, err := s.o.Agents.LenderOf(tx, a.Profile)
	if err != nil || l.Provider == "" || l.Node == s.self {
		return false, err
	}
	if r.Terms.Lent == nil {
		r.Terms.Lent = map[string]corpus.Speaker{}
	}
	r.Terms.Lent[name] = corpus.Speaker{Provider: l.Provider, Agent: l.Agent, Node: l.Node}
	return true, nil
}
