package agent

import (
	"context"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// The purposes of the calls that the host makes for itself.
const (
	PurposeProbe    inquirium.Purpose = "probe"
	PurposeReview   inquirium.Purpose = "review"
	PurposeClassify inquirium.Purpose = "classify"
	PurposeJudge    inquirium.Purpose = "judge"
	PurposeSearch   inquirium.Purpose = "tool-search"
)

// A Consultation puts the host's own prompt to a model, without its agent's tools,
// sessions or instructions. It takes no slot: the turn that it serves may hold the only one.
type Consultation struct {
	Model   Model
	Purpose inquirium.Purpose
	Prompt  inquirium.Prompt
}

func (c Consultation) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	payers, err := s.running(tx, c.Model.Agent, payer)
	if err != nil {
		return terms{}, err
	}
	p := &payers[0].Profile
	if p.Runtime = c.Model.on(p.Runtime); s.driver(p.Runtime).Extractive {
		return terms{}, ErrNoModel.Because("agent %s has no model", p.Name)
	}
	if p.Lent() && c.Purpose == PurposeReview {
		return terms{}, ErrLentJudge
	}
	return terms{chain: payers}, p.lends()
}

func (c Consultation) prepare(_ context.Context, r *run) (err error) {
	r.call.Purpose, r.call.Prompt = c.Purpose, c.Prompt
	r.engine, err = r.s.runtimes.Open(withoutOwnersSetup(r.profile().Runtime), r.s.host)
	return err
}

// A Classification has a model weigh a choice, on the terms of a Consultation.
type Classification struct {
	Model  Model
	Choice inquirium.Choice
}

func (c Classification) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	return Consultation{Model: c.Model}.terms(s, tx, payer)
}

func (c Classification) prepare(_ context.Context, r *run) error {
	r.call.Purpose, r.call.Prompt, r.choice = PurposeClassify, c.Choice.Prompt(), &c.Choice
	return nil
}

func withoutOwnersSetup(c inquirium.Config) inquirium.Config {
	c.Tools, c.Session = inquirium.Tools{}, ""
	return c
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

// CanConsult refuses an agent that cannot write a review.
func (s *Service) CanConsult(tx *store.Tx, name Name) error {
	payers, err := s.running(tx, name, "")
	switch {
	case err != nil:
		return err
	case payers[0].Profile.External():
		return ErrExternal.Because("agent %s is external, and cannot write a review", name)
	case payers[0].Profile.Classifier:
		return ErrClassifier.Because("agent %s is a classifier, and cannot write a review", name)
	case s.driver(payers[0].Profile.Runtime).Extractive:
		return ErrNoModel.Because("agent %s has no model", name)
	}
	return payers[0].Profile.lends()
}

// CanClassify refuses an agent that was not added as a classifier.
func (s *Service) CanClassify(tx *store.Tx, name Name) error {
	payers, err := s.running(tx, name, "")
	if err != nil {
		return err
	}
	if !payers[0].Profile.Classifier {
		return ErrNoModel.Because("agent %s is not a classifier", name).
			Then("add its model under another name, with `moot agent add --classifier`")
	}
	_, err = s.classifier(payers[0].Profile.Runtime)
	return err
}
