package cli

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/ui/asker"
)

var errDeclined = refusal.New(refusal.CLI, refusal.Denied, "panel-declined",
	"the round is cancelled, and no attachment, file or screen went to anybody", "name another panel with --with")

// cancelWait bounds each step of cleaning up after an interrupt.
const cancelWait = 5 * time.Second

// A follower follows one round for its requester: it uploads what the node
// lacks, and puts the round's questions to the terminal.
//
// Views queue up while a person reads, and come again after a restart. So each
// answer is remembered, and each step is one that the node can take twice.
type follower struct {
	s        *session
	client   *api.Client
	request  round.Request
	contents map[attestation.Digest][]byte
	terminal *terminal // nil if there is nobody to ask
	narrator asker.Narrator
	ticker   ticker

	view      round.View                  // the latest
	uploaded  map[attestation.Digest]bool // since the node was last reached
	confirmed bool                        // the panel
	offered   attestation.Digest          // the draft last shown on the terminal
	approved  attestation.Digest
}

func newFollower(s *session, h home.Home, request round.Request) *follower {
	return &follower{
		s: s, client: api.NewClient(h), request: request,
		contents: map[attestation.Digest][]byte{}, ticker: ticker{p: s.progress},
	}
}

// follow returns nil once the round is satisfied or rests at its draft.
func (f *follower) follow(ctx context.Context) error {
	var err error
	var giveUp time.Time
	_ = await(ctx, func() bool { // an interrupt is handled below
		var heard bool
		heard, err = f.stream(ctx)
		if !nodeLost(err) || ctx.Err() != nil {
			return true
		}
		if heard || giveUp.IsZero() {
			f.s.progress.warn("Lost the node. Waiting %s for it to come back.", restartWait)
			giveUp = time.Now().Add(restartWait)
		}
		return time.Now().After(giveUp)
	})
	switch {
	case err == nil || f.view.Query == "" && ctx.Err() == nil:
		return err
	case ctx.Err() != nil:
		return f.interrupted(ctx)
	case nodeLost(err):
		return api.ErrLost.Because("the node stopped during the round, and has not come back").
			Then("run `moot up`, which resumes the round, then `moot round show %s`", shortID(f.view.Query))
	}
	return err
}

// stream makes the request once. An interrupt waits for the first view: without
// the round's id, nothing could cancel it.
func (f *follower) stream(ctx context.Context) (heard bool, err error) {
	streaming, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	f.uploaded = map[attestation.Digest]bool{}
	named := make(chan struct{})
	name := sync.OnceFunc(func() { close(named) })
	defer name()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-named:
		case <-time.After(cancelWait):
		}
		stop()
	})()
	defer f.ticker.erase()
	err = api.Follow(streaming, f.client, api.Ask, f.request, func(v round.View) (bool, error) {
		f.view, heard = v, true
		name()
		f.ticker.erase()
		defer f.ticker.show(v.Writing)
		f.s.progress.narrate(f.narrator.Tell(v))
		return f.act(ctx, v)
	})
	return heard, err
}

func (f *follower) interrupted(ctx context.Context) error {
	id := shortID(f.view.Query)
	switch {
	case id == "":
		return errInterrupted
	case f.view.Revision > 0:
		return errInterrupted.Because("interrupted; the round and its draft are kept").Then("go on with `moot round publish %s`", id)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelWait)
	defer cancel()
	if err := f.cancel(ctx); err != nil {
		return errInterrupted.Because("interrupted, but the round is not cancelled: %s", refusal.From(refusal.CLI, err).Message).
			Then("see `moot round show %s`", id)
	}
	return errInterrupted.Because("interrupted; the round is cancelled")
}

func (f *follower) cancel(ctx context.Context) error {
	_, err := api.Call(ctx, f.client, api.CancelRound.At(string(f.view.Query)), api.None{})
	return err
}

// act does what a view calls for, and reports whether to wait for another.
func (f *follower) act(ctx context.Context, v round.View) (more bool, err error) {
	for _, digest := range v.Unsupplied {
		if f.uploaded[digest] {
			continue // the view is older than the upload
		}
		if _, err := api.Call(ctx, f.client, api.Attach.At(string(v.Query)), f.contents[digest]); err != nil {
			return false, err
		}
		f.uploaded[digest] = true
	}
	switch v.State {
	case corpus.StateConfirming:
		return true, f.confirmPanel(ctx, v)
	case corpus.StateDraft:
		if f.request.Yes || f.terminal == nil {
			return f.request.Yes, nil
		}
		return f.offerDraft(ctx, v)
	case corpus.StateStalled:
		f.s.hint("The turns are kept. To have the chair try again: moot round say %s \"try again\"", shortID(v.Query))
		return false, asker.WhyNoAnswer(v)
	case corpus.StateFailed, corpus.StateCancelled:
		return false, asker.WhyNoAnswer(v)
	}
	return v.State != corpus.StateSatisfied, nil
}

func (f *follower) confirmPanel(ctx context.Context, v round.View) (err error) {
	var given []string
	if len(f.request.Attachments) > 0 {
		given = append(given, "attachments")
	}
	if v.Snapshot != nil {
		given = append(given, "repository")
	}
	if v.Terminal != nil {
		given = append(given, "terminal's screen")
	}
	what := strings.Join(given, " and the ")
	if f.terminal == nil {
		if err := f.cancel(ctx); err != nil {
			return err
		}
		return corpus.ErrUnconfirmed.Because("the %s would go to %s, and there is no terminal to confirm that on", what, joined(v.Confirm))
	}
	if !f.confirmed {
		var files table
		for _, a := range v.Attachments {
			files.add(a.Name, a.Summary)
		}
		heading, question := "These attachments", "Send them?"
		if v.Snapshot != nil {
			files.add(v.Snapshot.Dir, asker.Served(v.Snapshot))
		}
		if v.Fix != nil {
			files.add("the tests", asker.Runs(v.Fix))
		}
		if v.Terminal != nil {
			files.add("terminal "+v.Terminal.Name, "whatever it shows during the round")
		}
		if what != "attachments" {
			heading, question = "The "+what, "Go on?"
		}
		f.terminal.blank()
		f.terminal.heading("%s would go to %s:", heading, joined(v.Confirm))
		if f.terminal.fields(files); v.Snapshot != nil {
			f.terminal.warn("%s", round.ReadersKeep)
		}
		if f.confirmed, err = f.terminal.confirm(ctx, question); err != nil {
			return err
		}
	}
	if !f.confirmed {
		if _, err := api.Call(ctx, f.client, api.Deny.At(string(v.Inbox)), api.None{}); refusal.Final(err) && !errors.Is(err, approval.ErrUnknown) {
			return err
		}
		return errDeclined
	}
	_, err = api.Call(ctx, f.client, api.Approve.At(string(v.Inbox)), api.None{})
	if errors.Is(err, approval.ErrUnknown) {
		return nil // the round has moved on, and a later view says how
	}
	return err
}

func (f *follower) offerDraft(ctx context.Context, v round.View) (more bool, err error) {
	fresh := v.Digest != f.approved
	if fresh {
		f.offered = v.Digest
		yes, err := f.s.askToPublish(ctx, f.terminal, v)
		if err != nil {
			return true, unlessStale(err)
		}
		if !yes { // the draft stays, unless the inbox has decided it meanwhile
			now, err := api.Call(ctx, f.client, api.GetRound.At(string(v.Query)), api.None{})
			return err == nil && (now.Published || now.State.Final()), nil
		}
		f.approved = v.Digest
	}
	_, err = api.Call(ctx, f.client, api.PublishDraft.At(string(v.Query)), api.DraftRef{Digest: v.Digest})
	if fresh && errors.Is(err, corpus.ErrStaleDraft) {
		f.terminal.warn("The draft was revised while you read it. Nothing was published.")
	}
	return true, unlessStale(err)
}

// unlessStale lets the follower go on to the revised draft.
func unlessStale(err error) error {
	if errors.Is(err, corpus.ErrStaleDraft) {
		return nil
	}
	return err
}
