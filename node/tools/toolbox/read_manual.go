package toolbox

import (
	"context"

	"moot/internal/store"
	"moot/node/tools/skill"
)

func init() {
	register("ReadManual", "Read the manual for agents in moot's rooms, which also acknowledges it. Do so once, before you first write to a room.",
		caller.noParticipant, caller.readManual)
}

func (c caller) readManual(context.Context, nothing) (string, error) {
	return skill.Manual, c.DB.Update(func(tx *store.Tx) error { return c.Agents.Acknowledge(tx, c.agent.Profile.Name) })
}
