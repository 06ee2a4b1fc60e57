package toolbox

import (
	"context"
	"errors"
	"fmt"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/sensorium"
)

func init() {
	register("ReadTerminal", "Read the current screen of a shared terminal that its owner has granted you in a room. You cannot type there.",
		caller.mayView, caller.readTerminal)
}

func (c caller) mayView() error {
	err := c.noParticipant()
	if err != nil && c.Viewing(c.agent.Participant) {
		return nil
	}
	return err
}

type terminalRead struct {
	Terminal string `json:"terminal" minLength:"1" maxLength:"200" doc:"OWNER/NAME"`
	Room     string `json:"room,omitzero" maxLength:"512" doc:"The room that it is shared in. Not needed if you have only one."`
}

// readTerminal always names a standing room of the scope, so neither another
// room's terminal nor a round's can be carried into this conversation.
func (c caller) readTerminal(ctx context.Context, in terminalRead) (string, error) {
	s, err := c.seat(in.Room)
	if err != nil {
		return "", err
	}
	view, err := c.Rounds.ReadTerminal(ctx, sensorium.Look{Terminal: in.Terminal, As: c.agent.Participant, Room: s.ID})
	if err != nil {
		return "", inOwnWords(err)
	}
	screen, err := store.Write(c.DB, func(tx *store.Tx) (inquirium.Material, error) {
		if err := c.heard.Add(tx, view.Origin); err != nil {
			return inquirium.Material{}, err
		}
		return c.Agents.Glance(tx, c.agent.Profile.Name, view)
	})
	if err != nil {
		return "", err
	}
	fence := inquirium.NewFence()
	fence.Block(fmt.Sprintf("peer text: screen %q", text.Line(screen.Label, maxName)), string(screen.Content))
	return fence.Then(peerText + "\n" + inquirium.Caution(screen)), nil
}

// inOwnWords replaces a refusal that the terminal's node may have worded. Its
// text would reach the agent unfenced, and count in no origin.
func inOwnWords(err error) error {
	for _, known := range []*refusal.Refusal{sensorium.ErrNotFound, sensorium.ErrAddress, sensorium.ErrPaused, agent.ErrContext} {
		if errors.Is(err, known) {
			return known
		}
	}
	return sensorium.ErrNoFeed.Because("the terminal's owner is no member, is away, or gave no usable screen").Then("check the name, or try again later")
}
