package sensorium

import (
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/node/sensorium/workbench"
)

// Controlled is a terminal that a viewer may ask to control, until a time.
type Controlled struct {
	Name, Member string
	Generation   Generation
	Source       *workbench.Terminal
	Until        time.Time
	// Stretch changes when control has been impossible in between, so that a
	// lease does not outlive a pause or a revocation that nobody looked in on.
	Stretch uint64

	terminal *terminal
}

// NoteTypist records that a node is about to send input, before any screen can show it.
func (c Controlled) NoteTypist(node attestation.NodeID) {
	t := c.terminal
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.typists, node) {
		t.typists = append(t.typists, node)
	}
}

// Controller is the check for control, as of now: membership with actuate, a
// grant that includes control, and a running terminal that is not paused.
func (s *Service) Controller(id InterfaceID, from attestation.NodeID, who attestation.ParticipantID) (Controlled, error) {
	for _, t := range s.all() {
		if c, err := t.controller(id, grantee{t.room, from, who}); !errors.Is(err, ErrNotFound) {
			return c, err
		}
	}
	return Controlled{}, ErrNotFound
}

func (t *terminal) controller(id InterfaceID, to grantee) (Controlled, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if InterfaceID(t.descriptor.Interface) != id {
		return Controlled{}, ErrNotFound
	}
	if err := t.settle(); err != nil {
		return Controlled{}, err
	}
	_, sees := t.granted(grantee{"", to.node, to.who})
	g := t.grants[to]
	switch {
	case sees == nil:
		return Controlled{}, ErrNotFound
	case g == nil || !g.control || !t.feeds[to.room].standing.holds(to.node, to.who, attestation.GrantActuate):
		return Controlled{}, ErrNoControl
	case t.paused:
		return Controlled{}, ErrPaused
	case t.exit() != nil:
		return Controlled{}, ErrEnded
	}
	return Controlled{t.name, g.member, Generation(t.descriptor.Generation), t.source, g.expires, g.stretch, t}, nil
}

// interrupt starts a grant's next stretch of control.
func (t *terminal) interrupt(g *grant) {
	t.stretches++
	g.stretch = t.stretches
}
