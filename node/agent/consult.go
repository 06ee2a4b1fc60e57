package agent

import (
	"context"
	"errors"
	"os"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// The purposes of the calls that the host makes for itself.
const (
	PurposeProbe    inquirium.Purpose = "probe"
	PurposeReview   inquirium.Purpose = "review"
	PurposeClassify inquirium.Purpose = "classify"
	PurposeSearch   inquirium.Purpose = "tool-search"
)

// Consult puts the host's own prompt to a model, without its agent's tools,
// sessions or instructions. It is charged to the agent's day and to the peer
// (empty for the owner), and takes no slot: the call that it reviews may hold
// the only one.
func (s *Service) Consult(ctx context.Context, m Model, peer attestation.NodeID, purpose inquirium.Purpose, prompt inquirium.Prompt) (text string, err error) {
	err = s.meter(ctx, m, peer, purpose, prompt, func(ctx context.Context, config inquirium.Config, maxTokens int64) (inquirium.Usage, error) {
		engine, err := s.runtimes.Open(config, s.host)
		if err != nil {
			return inquirium.Unspent, err
		}
		reply, err := s.runOnce(ctx, engine, inquirium.Call{
			Request: inquirium.Request{Purpose: purpose}, Prompt: prompt,
			Session: conversationName(attestation.Nonce()), MaxTokens: maxTokens, Admit: s.admit(m.Agent),
		})
		text = reply.Text
		return reply.Usage, err
	})
	return text, err
}

// Classify has a model weigh a choice, on the same terms as Consult.
func (s *Service) Classify(ctx context.Context, m Model, peer attestation.NodeID, choice inquirium.Choice) (weights inquirium.Distribution, err error) {
	err = s.meter(ctx, m, peer, PurposeClassify, choice.Prompt(), func(ctx context.Context, config inquirium.Config, _ int64) (usage inquirium.Usage, err error) {
		classifier, err := s.classifier(config)
		if err != nil {
			return inquirium.Unspent, err
		}
		weights, usage, err = classifier.Classify(ctx, choice)
		return usage, err
	})
	return weights, err
}

func (s *Service) classifier(config inquirium.Config) (inquirium.Classifier, error) {
	if open := s.driver(config).Open; open != nil {
		if classifier, ok := open(config, s.host).(inquirium.Classifier); ok {
			return classifier, nil
		}
	}
	return nil, ErrNoModel.Because("the %s runtime gives no probabilities, so it cannot classify", config.Runtime).
		Then("use a model server that returns log probabilities, with --runtime openai, or run `moot connect typesafe`")
}

// runOnce makes a call whose conversation ends with it.
func (s *Service) runOnce(ctx context.Context, engine *inquirium.Engine, call inquirium.Call) (_ inquirium.Reply, err error) {
	if call.Workspace, err = os.MkdirTemp(s.host.Dir, "once-"); err != nil {
		return inquirium.Reply{Usage: inquirium.Unspent}, err
	}
	defer os.RemoveAll(call.Workspace) // or else when the node next starts
	return engine.Run(ctx, call)
}

// meter reserves, runs and settles a call of the host's own.
func (s *Service) meter(ctx context.Context, m Model, peer attestation.NodeID, purpose inquirium.Purpose, prompt inquirium.Prompt,
	run func(ctx context.Context, config inquirium.Config, maxTokens int64) (inquirium.Usage, error),
) error {
	name := m.Agent
	line, err := store.Read(s.db, func(tx *store.Tx) ([]Agent, error) { return s.running(tx, name, peer) })
	if err != nil {
		return err
	}
	agent := line[0]
	agent.Profile.Runtime = m.on(agent.Profile.Runtime)
	p := agent.Profile
	if s.driver(p.Runtime).Extractive {
		return ErrNoModel.Because("agent %s has no model", name)
	}
	if err := p.lends(); err != nil {
		return err
	}
	ctx, land := s.aside(ctx, line)
	defer land()
	var (
		charged  accounts
		reserved reservation
	)
	event := Event{Kind: EventReserved, Peer: peer, Purpose: purpose, Runtime: p.Runtime.Runtime, Model: p.Runtime.Model}
	if err := s.db.Update(func(tx *store.Tx) error {
		line, err := s.running(tx, name, peer)
		if err != nil {
			return err
		}
		charged = dailyAccounts(line, dayOf(s.now()), peer)
		if reserved, err = s.setAside(tx, charged, agent, peer, prompt.Tokens()); err != nil {
			return err
		}
		event.Spent = reserved.Amount
		return s.trace(tx, name, event)
	}); err != nil {
		s.noteFailure(name, err)
		return err
	}

	config := withoutTools(p.Runtime)
	config.Session = ""
	started := time.Now()
	limited, cancel := context.WithTimeout(ctx, time.Duration(reserved.TimeMS)*time.Millisecond)
	defer cancel()
	usage, failure := run(limited, config, reserved.maxTokens)
	if ctx.Err() == nil {
		failure = reserved.explain(failure, usage, peer == "")
	}
	event.Kind, event.Spent, event.Estimated = EventAnswered, reserved.settle(usage, p.Price, time.Since(started)), !usage.Known
	if failure != nil {
		event.Kind, event.Code = EventFailed, refusal.From(refusal.Agent, failure).Code
		s.noteFailure(name, failure)
	}
	if err := s.db.Update(func(tx *store.Tx) error {
		return errors.Join(
			charged.charge(tx, event.Spent.minus(reserved.Amount)),
			s.traceLiving(tx, name, agent.Participant, event))
	}); err != nil {
		return err
	}
	return failure
}
