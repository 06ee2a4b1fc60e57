package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Conformance is the report of one real call to an agent. It holds no text.
type Conformance struct {
	Passed       bool               `json:"passed"`
	At           time.Time          `json:"at"`
	TookMS       int64              `json:"took_ms"`
	Code         refusal.Code       `json:"code,omitzero" doc:"Why the call failed."`
	WithoutTools bool               `json:"without_tools,omitzero" doc:"Its server said, unasked, that the model takes no tools. Only Ollama's own API does."`
	Streams      Streams            `json:"streams,omitzero" enum:"reply,more" doc:"What this call and later turns wrote as they went. Peers see unfinished text only with reply."`
	Digest       attestation.Digest `json:"digest" doc:"Of the probe, and of what in the profile bears on a call."`
}

var conformance = store.NewTable[Name, Conformance]("agent-conformance")

const probeQuestion = "This is a test of the connection. Reply with one short sentence."

var probeChoice = inquirium.Choice{
	Rules:    "This is a test of the connection.",
	Evidence: inquirium.NewEvidence(inquirium.Exhibit{Heading: "the word", Text: "seven"}),
	Question: "What does the word name?",
	Answers:  []inquirium.Alternative{{Name: "A number"}, {Name: "A colour"}},
}

// probeDigest leaves out budgets and prices, which cannot break a runtime.
func probeDigest(p Profile) (attestation.Digest, error) {
	return attestation.DigestJSON(struct {
		Question string  `json:"question"`
		Profile  Profile `json:"profile"`
	}{probeQuestion, Profile{Runtime: p.Runtime, Instructions: p.Instructions, Classifier: p.Classifier}})
}

// tested returns the report for a profile as it is now, or nil.
func tested(tx *store.Tx, p Profile) (*Conformance, error) {
	report, found, err := conformance.Get(tx, p.Name)
	if err != nil || !found {
		return nil, err
	}
	if digest, err := probeDigest(p); err != nil || digest != report.Digest {
		return nil, err
	}
	return &report, nil
}

// Passed refuses, in words fit for a peer, unless the agent has a current pass.
func (s *Service) Passed(tx *store.Tx, name Name) error {
	agent, err := s.Get(tx, name)
	if err != nil {
		return err
	}
	report, err := tested(tx, agent.Profile)
	if err == nil && (report == nil || !report.Passed) {
		err = ErrUntested.Because("agent %s has not passed its test", name).Then("its owner can run `moot agent test %s`", name)
	}
	return err
}

// Qualify tests an agent, unless it has a current pass.
func (s *Service) Qualify(ctx context.Context, name Name) error {
	err := s.db.View(func(tx *store.Tx) error { return s.Passed(tx, name) })
	if errors.Is(err, ErrUntested) {
		_, err = s.Test(ctx, name)
	}
	return err
}

// Test makes one real call, outside every budget, and stores how it went. A
// failure is ErrProbe, with detail that is for the owner only.
func (s *Service) Test(ctx context.Context, name Name) (Conformance, error) {
	test, started := &connectionTest{name: name}, time.Now()
	outcome, failure := s.Do(ctx, Job{Task: test, Origin: FromOwner()})
	if ctx.Err() != nil {
		return Conformance{}, context.Cause(ctx)
	}
	if ending := EndingOf(failure); test.digest == "" || ending != Answered && ending != Failed {
		return Conformance{}, failure // which says nothing about the runtime
	}
	report := Conformance{Passed: failure == nil, At: s.now(), TookMS: time.Since(started).Milliseconds(), WithoutTools: outcome.WithoutTools, Digest: test.digest}
	report.Streams = outcome.streams
	if failure != nil {
		report.Code = refusal.From(refusal.Agent, failure).Code
	}
	if err := s.db.Update(func(tx *store.Tx) error {
		// A slow test of a profile that has been replaced must not undo its successor's.
		now, found, err := agents.Get(tx, name)
		if digest, _ := probeDigest(now.Profile); err != nil || !found || digest != report.Digest {
			return err
		}
		return conformance.Put(tx, name, report)
	}); err != nil || failure == nil {
		return report, err
	}
	why := refusal.From(refusal.Agent, failure).Message
	if f, ok := errors.AsType[*inquirium.Failure](failure); ok && f.Detail != "" {
		why += ": " + f.Detail
	}
	return report, ErrProbe.Because("agent %s failed its test: %s", name, why).
		Then("%s; then run `moot agent test %s`", cmp.Or(adviceFor(failure), mend(name, report.Code)), name)
}

// mend names the settings that bear on a failure.
func mend(name Name, code refusal.Code) string {
	flags := "FLAGS"
	switch inquirium.Class(code) {
	case inquirium.Unauthorized:
		return "log its harness in, or give it another key with `moot agent set " + string(name) + " --credential NAME` or --key-env"
	case inquirium.Unavailable:
		flags = "--url URL"
	case inquirium.OutOfQuota, inquirium.Declined:
		flags = "--model MODEL"
	default:
	}
	return "mend that, or change the agent with `moot agent set " + string(name) + " " + flags + "`"
}

// A connectionTest is the task of Test.
type connectionTest struct {
	name   Name
	digest attestation.Digest // of the profile that was called
}

func (t *connectionTest) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	payers, err := s.running(tx, t.name, payer)
	if err == nil && payers[0].Profile.External() {
		err = ErrExternal.Because("agent %s is external: moot never starts it, so there is no call to test", t.name)
	}
	return terms{chain: payers, free: true}, err
}

func (t *connectionTest) prepare(_ context.Context, r *run) (err error) {
	p := r.profile()
	if t.digest, err = probeDigest(p); err != nil {
		return err
	}
	if p.Classifier {
		r.choice = &probeChoice
		return nil
	}
	if r.engine, err = r.s.engine(p); err != nil {
		return err
	}
	r.call = r.engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Instructions: p.Instructions, Question: probeQuestion})
	if driver := r.s.driver(p.Runtime); !driver.Extractive {
		r.call.Purpose = PurposeProbe
		if !driver.Sessions {
			r.call.Session = p.Runtime.Session // a command may work with no other
		}
	}
	return nil
}
