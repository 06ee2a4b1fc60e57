package doctor

import (
	"context"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/federation"
	"moot/node/ops/recovery"
)

// Recovery examines whether the node is closed until it has heard its peers.
func (n Node) Recovery(service *recovery.Service) Domain {
	return Examine(func(context.Context, Request) (*recovery.Status, error) { return store.Read(n.DB, service.Status) },
		[]Check[*recovery.Status]{{"recovery", refusal.Federation, checkRecovery}})
}

func checkRecovery(s *recovery.Status) []Finding {
	if s == nil {
		return nil
	}
	if s.Checking {
		return one(Note, federation.ErrRecovering.Because("the home is a copy, and the node is asking its rooms' members whether it is out of date").
			Then("wait a few seconds; `moot recover` does"))
	}
	why := "the node was restored from a backup"
	if s.Found != nil {
		why = "the home is an old copy (" + s.Found.Witness + " has more of the room " + s.Found.Room + ")"
	}
	if s.Obstacle == recovery.NoWitness {
		return one(Fail, federation.ErrRecovering.Because("%s, and stays closed: it takes two members to show that nobody was revoked since", why).
			Then("if `moot member list` shows nobody whom you revoked, run `moot recover --finish`"))
	}
	var names []string
	for _, member := range s.Waiting {
		names = append(names, member.Name)
	}
	return one(Fail, federation.ErrRecovering.Because("%s, and stays closed until it has heard from %s", why, some(names)).
		Then("bring them online, or go on without what only they know: `moot recover --finish`"))
}
