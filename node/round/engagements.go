package round

import (
	"errors"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

// An engagementKey is "QUERY/PARTICIPANT".
type engagementKey string

func keyOf(query corpus.QueryID, participant attestation.ParticipantID) engagementKey {
	return engagementKey(string(query) + "/" + string(participant))
}

func (k engagementKey) query() corpus.QueryID {
	query, _, _ := strings.Cut(string(k), "/")
	return corpus.QueryID(query)
}

var (
	engagements = store.NewTable[engagementKey, *corpus.Engagement]("engagement")
	// openEngagements holds the requester of each engagement under way.
	openEngagements = store.NewTable[engagementKey, attestation.NodeID]("engagement-open")
	invites         = store.NewTable[corpus.InviteID, engagementKey]("engagement-invite")
)

// A Provider holds the engagements: the parts of this node's agents in anyone's rounds.
type Provider struct {
	*common
	bidder bidder
}

func loadEngagement(tx *store.Tx, key engagementKey) (*corpus.Engagement, error) {
	e, found, err := engagements.Get(tx, key)
	if err == nil && !found {
		err = corpus.ErrUnknown.Because("this node made no such bid").Then("ask again")
	}
	return e, err
}

func (s *Provider) engagement(key engagementKey) (*corpus.Engagement, error) {
	return store.Read(s.db, func(tx *store.Tx) (*corpus.Engagement, error) { return loadEngagement(tx, key) })
}

// engage applies a transition to an engagement.
func engage(tx *store.Tx, key engagementKey, transition func(*corpus.Engagement) error) error {
	e, err := loadEngagement(tx, key)
	if err != nil {
		return err
	}
	if err := transition(e); err != nil {
		return err
	}
	return errors.Join(engagements.Put(tx, key, e), indexEngagement(tx, e))
}

// updateEngagement is engage in a transaction of its own.
func (s *Provider) updateEngagement(key engagementKey, transition func(*store.Tx, *corpus.Engagement) error) error {
	return s.db.Update(func(tx *store.Tx) error {
		return engage(tx, key, func(e *corpus.Engagement) error { return transition(tx, e) })
	})
}
