package agent

import (
	"cmp"
	"errors"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Report is an agent with its spend, for its owner only.
type Report struct {
	Agent
	Day          string       `json:"day" doc:"The UTC day that the spend is for."`
	Spent        Amount       `json:"spent" doc:"With its children's spend, and what is reserved for calls in flight."`
	Used         Amount       `json:"used" doc:"Spent, without what is reserved."`
	Reserved     Amount       `json:"reserved" doc:"The most that the calls in flight may use."`
	Peers        []PeerSpend  `json:"peers"`
	Held         Hold         `json:"held,omitzero" enum:"everyone,peers" doc:"For whom the day's budget counts as spent, because the node was restored from a backup."`
	Sessions     []Session    `json:"sessions"`
	Ready        bool         `json:"ready" doc:"It has been given the manual for agents, or has acknowledged it."`
	Test         *Conformance `json:"test,omitzero" doc:"Absent until the profile, as it is now, has been tested."`
	LastFailure  *Failure     `json:"last_failure,omitzero" doc:"Since the node started."`
	WithoutTools bool         `json:"without_tools,omitzero" doc:"When it was last offered tools, since the node started, its model or server took none."`
}

// A Failure is a failed or refused call as the agent's owner sees it.
type Failure struct {
	At     time.Time    `json:"at"`
	Code   refusal.Code `json:"code"`
	Reason string       `json:"reason" doc:"What the peer was told."`
	Detail string       `json:"detail"`
	Limit  string       `json:"limit,omitzero" doc:"The limit that ended or refused the call, and how to raise it."`
}

// Show returns an agent with today's spend and its last failure.
func (s *Service) Show(tx *store.Tx, name Name) (Report, error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return Report{}, err
	}
	report := Report{Agent: agent, Day: dayOf(s.now())}
	s.mu.Lock()
	report.WithoutTools = s.toolless[name]
	if failure, ok := s.failures[name]; ok {
		report.LastFailure = &failure
	}
	s.mu.Unlock()
	if report.Test, err = tested(tx, agent.Profile); err != nil {
		return report, err
	}
	if _, report.Ready, err = briefed.Get(tx, agent.Participant); err != nil {
		return report, err
	}
	if report.Sessions, err = sessions.List(tx, sessionKey(name+"/")); err != nil {
		return report, err
	}
	if name != Chair && !agent.Profile.External() {
		if report.Held, err = holdOn(tx, report.Day); err != nil {
			return report, err
		}
	}
	report.Spent, report.Peers, err = spentOn(tx, name, report.Day)
	report.Used, report.Reserved = s.split(dayKey(name, report.Day, ""), report.Spent)
	for i, p := range report.Peers {
		report.Peers[i].Used, _ = s.split(dayKey(name, report.Day, p.Peer), p.Spent)
	}
	return report, err
}

// AdviceOn returns the limit behind an agent's last failure, if that had this code
// and came between these times.
func (s *Service) AdviceOn(name Name, code refusal.Code, from, to time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.failures[name]; last.Code == code && !last.At.Before(from) && !last.At.After(to) {
		return last.Limit
	}
	return ""
}

// noteFailure keeps a runtime's failure, or a limit's refusal, for the agent's owner.
func (s *Service) noteFailure(name Name, failure error) {
	f, failed := errors.AsType[*inquirium.Failure](failure)
	over, limited := errors.AsType[*overLimit](failure)
	if !failed && !limited {
		return
	}
	told := refusal.From(refusal.Agent, failure)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[name] = Failure{
		At: s.now(), Code: told.Code, Reason: told.Message,
		Detail: cmp.Or(f, &inquirium.Failure{}).Detail, Limit: cmp.Or(over, &overLimit{}).advice,
	}
}

// noteTools keeps, for the agent's owner, whether its model went without the tools that it was offered.
func (s *Service) noteTools(name Name, without bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolless[name] = without
}
