package server

import (
	"context"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/permit/approval"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
)

func (s server) routeTerminals() {
	handle(s.mux, api.ListTerminals, func(context.Context, none) (api.Terminals, error) {
		return api.Terminals{Terminals: s.Sensorium.List()}, nil
	})
	forward(s.mux, api.ShareTerminal, s.Sensorium.Share)
	handle(s.mux, api.GetTerminal, func(_ context.Context, r none) (sensorium.Terminal, error) {
		return s.Sensorium.Get(r.arg("name"))
	})
	handle(s.mux, api.StopTerminal, func(_ context.Context, r none) (sensorium.Terminal, error) {
		return s.Sensorium.Stop(r.arg("name"))
	})
	handle(s.mux, api.GrantTerminal, func(ctx context.Context, r request[sensorium.NewGrant]) (sensorium.Terminal, error) {
		return s.Sensorium.Grant(ctx, r.arg("name"), r.in)
	})
	handle(s.mux, api.RevokeTerminal, func(ctx context.Context, r request[api.MemberName]) (sensorium.Terminal, error) {
		return s.Sensorium.Revoke(ctx, r.arg("name"), r.in.Name)
	})
	handle(s.mux, api.PauseTerminal, func(_ context.Context, r none) (sensorium.Terminal, error) {
		return s.Sensorium.SetPaused(r.arg("name"), true)
	})
	handle(s.mux, api.ResumeTerminal, func(_ context.Context, r none) (sensorium.Terminal, error) {
		return s.Sensorium.SetPaused(r.arg("name"), false)
	})
	handle(s.mux, api.SetImpact, func(ctx context.Context, r request[api.NewImpact]) (sensorium.Terminal, error) {
		return s.Sensorium.SetImpact(ctx, r.arg("name"), r.in.Impact, r.in.Reason)
	})
}

func (s server) routeFeeds() {
	handle(s.mux, api.ListFeeds, func(ctx context.Context, _ none) (sensorium.Feeds, error) { return s.Sensorium.Feeds(ctx) })
	handle(s.mux, api.ReadFeed, func(ctx context.Context, r request[api.Viewing]) (sensorium.Sight, error) {
		look, err := s.look(r)
		if err != nil {
			return sensorium.Sight{}, err
		}
		return s.Sensorium.Read(ctx, look)
	})
	handle(s.mux, api.ReadScrollback, func(ctx context.Context, r none) (sensorium.Sight, error) {
		return s.Sensorium.Read(ctx, sensorium.Look{Terminal: feedIn(r), As: s.Sensorium.Owner(), Scrollback: true})
	})
	stream(s.mux, api.WatchFeed, func(ctx context.Context, r request[api.Viewing], send func(api.FeedUpdate) error) error {
		look, err := s.look(r)
		if err != nil {
			return err
		}
		started := false
		err = s.Sensorium.Watch(ctx, look, func(sight sensorium.Sight, err error) error {
			if !started && r.in.As == "" { // the grant's notice has done its work, and failing to say so harms no watch
				_ = s.DB.Update(func(tx *store.Tx) error { return s.Inbox.MarkRead(tx, approval.Reading{Place: approval.Terminals}) })
			}
			if started = true; err != nil {
				return send(api.FeedUpdate{Refused: refusal.From(refusal.Sensorium, err)})
			}
			return send(api.FeedUpdate{Sight: &sight, Wide: sight.Screen.Wide()})
		})
		if started && refusal.Final(err) {
			_ = send(api.FeedUpdate{Refused: refusal.From(refusal.Sensorium, err), Ended: true}) // the client may be gone
		}
		return err
	})
	// Control is closed to an agent's token: only people type.
	handle(s.mux, api.ClaimControl, func(ctx context.Context, r request[control.Claim]) (control.Hold, error) {
		return s.Control.Claim(ctx, feedIn(r), r.in)
	})
	handle(s.mux, api.ReleaseControl, func(ctx context.Context, r request[control.Release]) (api.None, error) {
		return api.None{}, s.Control.Release(ctx, feedIn(r), r.in)
	})
	handle(s.mux, api.TypeInto, func(ctx context.Context, r request[control.Input]) (control.Receipt, error) {
		return s.Control.Type(ctx, feedIn(r), r.in)
	})
}

func feedIn[In any](r request[In]) string { return r.arg("owner") + "/" + r.arg("name") }

// look is at a terminal as a local agent or, without one, as the node's owner.
func (s server) look(r request[api.Viewing]) (look sensorium.Look, err error) {
	look = sensorium.Look{Terminal: feedIn(r), As: s.Sensorium.Owner()}
	if r.in.As != "" {
		look.As, err = store.Read(s.DB, func(tx *store.Tx) (attestation.ParticipantID, error) {
			a, err := s.Agents.Get(tx, agent.Name(r.in.As))
			return a.Participant, err
		})
	}
	return look, err
}
