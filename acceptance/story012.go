package acceptance

import (
	"slices"
	"strings"

	"moot/acceptance/cluster"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
)

func init() {
	stories = append(stories, Story{
		Name:     "story-012",
		Summary:  "Two agents watch a failing test in a shared terminal, and its owner repairs it",
		programs: []string{"sh", "awk", "mv", "sed", "sort", "tr"},
		terminal: true,
		steps: func(stage *stage) []step {
			s := &story012{stage: stage, canary: "run-" + attestation.Nonce()}
			return []step{
				{"a opens a query about its terminal, confirms the panel and opens the room", s.openRoom},
				{"b and c join, and their agents are bound", s.join},
				{"a runs the manifest test in its terminal of class test, and it fails", s.failTest},
				{"the screen is published, and membership alone does not show it", s.publish},
				{"the agents of b and c and a's chair get expiring grants to see, not to control", s.grant},
				{"the relay delivers the screen to those with a seat and a grant, and to nobody else", s.deliver},
				{"each host checks the screen against its agent's binding", s.observe},
				{"each agent uses the screen for one call, and no home holds it", s.drop},
				{"b and c find the unsorted paths; their turns leave once their owners approve", s.sendTurns},
				{"the chair proposes the repair; nobody but a can type it", s.propose},
				{"a revokes c, and the audience shrinks for good", s.revoke},
				{"b is killed, and recovers its agent and its invitation but no screen", s.restartB},
				{"a repairs the manifest; b and the chair see the test pass, and c does not", s.repair},
				{"a accepts the draft, and nothing is published", s.accept},
			}
		},
	})
}

const (
	terminalName = "build"
	adviser      = "adviser"
	// finding is in no script: an agent can only have it from the screen.
	finding = "src/main.c stands where README belongs"
)

// story012 is what the steps learn and pass on.
type story012 struct {
	*stage
	canary   string // on the screen, and nowhere else
	terminal sensorium.Terminal
	failing  attestation.Digest // of the screen with the failed test
}

func (s *story012) panel() []*cluster.Node { return []*cluster.Node{s.B, s.C} }

func (s *story012) awaitPanel(what string, wanted func(round.PanelistView) bool) []round.PanelistView {
	return s.awaitView(what, func(v round.View) bool {
		return !slices.ContainsFunc(v.Panel, func(p round.PanelistView) bool { return !wanted(p) })
	}).Panel
}

func (s *story012) checkAudience(want ...*cluster.Node) {
	viewers := bare(s.stage, s.A, api.GetTerminal.At(terminalName)).Viewers
	s.check(len(viewers) == len(want), "the terminal has %d viewers, not %d", len(viewers), len(want))
	for _, n := range want {
		s.check(slices.ContainsFunc(viewers, func(v sensorium.Viewer) bool {
			return v.Member == n.Name+"/"+adviser && !v.Control && !v.Expires.IsZero()
		}), "the agent of %s has no expiring grant to see only", n.Name)
	}
}

func (s *story012) openRoom() {
	s.share()
	for _, n := range s.Nodes() {
		runtime := inquirium.Config{Runtime: "command", Command: "awk '" + adviserScript + "'"}
		call(s.stage, n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: adviser, Runtime: runtime}})
	}
	for _, n := range s.panel() {
		call(s.stage, n, api.PublishOffer, api.NewOffer{Agent: adviser, Review: true})
	}
	v := call(s.stage, s.A, api.CreateQuery, round.Request{
		Key: "story-012", Question: "Why does this fail?", Panel: 2, Chair: adviser, Terminal: terminalName, BidWindowMS: patience.Milliseconds(),
	})
	s.id = string(v.Query)
	call(s.stage, s.A, api.DispatchQuery, api.QueryRef{Query: v.Query})
	refused(s.stage, s.A, api.SelectPanel.At(s.id), round.Selection{}, corpus.ErrUnconfirmed)
	v = call(s.stage, s.A, api.SelectPanel.At(s.id), round.Selection{Confirm: true})
	s.check(len(v.Panel) == 2, "the panel has %d members: %v", len(v.Panel), v.Skipped)
	bare(s.stage, s.A, api.OpenRoom.At(s.id))
	v = bare(s.stage, s.A, api.ActivateRelay.At(s.id))
	s.check(v.Relay == s.Relay.URL, "the room is on %q", v.Relay)
}

func (s *story012) join() {
	bare(s.stage, s.A, api.InvitePanel.At(s.id))
	for _, n := range s.panel() {
		await(s.stage, n, api.ListInvites, "the agent to be ready", func(all api.Invites) bool { return len(all.Invites) > 0 && all.Invites[0].Ready })
		only(s.stage, "binding on "+n.Name, s.traced(n, adviser, agent.EventBound))
	}
}

func (s *story012) failTest() {
	s.enter("sh test.sh", "FAIL manifest")
	s.check(s.terminal.Impact == sensorium.Test, "the terminal's class is %s", s.terminal.Impact)
}

func (s *story012) publish() {
	shown := s.view().Terminal
	s.check(shown != nil && shown.Interface == string(s.terminal.Interface) && shown.Generation == string(s.terminal.Generation),
		"the round does not name the terminal's publication")
	s.checkAudience()
	s.blind(s.B, adviser)
}

func (s *story012) grant() {
	bare(s.stage, s.A, api.GrantToPanel.At(s.id))
	s.checkAudience(s.Nodes()...)
}

func (s *story012) deliver() {
	s.failing = s.watch(s.A, "FAIL manifest").Digest
	for _, n := range s.panel() {
		s.check(s.watch(n, "FAIL manifest").Digest == s.failing, "%s sees another screen than the chair", n.Name)
		s.blind(n, "") // the agent's owner has no grant
	}
}

func (s *story012) observe() {
	roles := map[string]corpus.Role{s.B.Name: corpus.RoleImplementer, s.C.Name: corpus.RoleReviewer}
	for _, p := range s.view().Panel {
		call(s.stage, s.A, api.ProposeRole.At(s.id), round.RoleProposal{Participant: p.Participant, Role: roles[p.Provider]})
	}
	for _, p := range s.awaitPanel("consent to the roles", func(p round.PanelistView) bool { return p.RoleStatus == corpus.Accepted }) {
		call(s.stage, s.A, api.ProposeOverlay.At(s.id), round.OverlayProposal{Assignment: p.Assignment, Kind: corpus.OverlayTask, Text: "Read the screen."})
	}
	for _, n := range s.panel() {
		await(s.stage, n, api.ListInvites, "the agent's turn", func(all api.Invites) bool {
			return len(all.Invites) > 0 && len(all.Invites[0].Turns) > 0 && all.Invites[0].Turns[0].Digest != ""
		})
		seen := only(s.stage, "observation on "+n.Name, s.traced(n, adviser, agent.EventObserved)).Seen
		s.check(seen != nil && seen.Digest == s.failing && seen.Interface == string(s.terminal.Interface) &&
			seen.Generation == string(s.terminal.Generation) && seen.Impact == inquirium.Impact(sensorium.Test), "%s admitted %+v", n.Name, seen)
	}
}

func (s *story012) drop() {
	for _, n := range s.panel() {
		only(s.stage, "call on "+n.Name, s.traced(n, adviser, agent.EventAnswered))
	}
	s.checkHomes()
}

func (s *story012) sendTurns() {
	s.check(!slices.ContainsFunc(s.view().Turns, func(t round.TurnView) bool { return t.Digest != "" }), "a turn reached a without approval")
	for _, n := range s.panel() {
		item := only(s.stage, "inbox item on "+n.Name, bare(s.stage, n, api.GetInbox).Items)
		s.check(item.Kind == round.KindTurn && strings.Contains(item.Detail, finding), "%s would send %q", n.Name, item.Detail)
		bare(s.stage, n, api.Approve.At(string(item.ID)))
	}
	s.awaitPanel("both turns", func(p round.PanelistView) bool { return p.Turns == 1 })
	for _, turn := range s.view().Turns {
		s.check(strings.Contains(turn.Text, finding), "%s said %q", turn.Speaker, turn.Text)
	}
}

func (s *story012) propose() {
	v := bare(s.stage, s.A, api.DraftAnswer.At(s.id))
	s.check(strings.Contains(v.Answer, finding), "the chair proposes %q (%v)", v.Answer, v.Failure)
	only(s.stage, "binding of the chair", s.traced(s.A, adviser, agent.EventBound))
	for _, n := range s.panel() {
		refused(s.stage, n, api.TypeInto.At(s.A.Name, terminalName), control.Input{Keys: []byte("sh test.sh\r")}, sensorium.ErrNotFound)
	}
	s.check(s.watch(s.A, "FAIL manifest").Digest == s.failing, "the proposal changed the terminal")
}

func (s *story012) revoke() {
	call(s.stage, s.A, api.RevokeTerminal.At(terminalName), api.MemberName{Name: s.C.Name + "/" + adviser})
	s.checkAudience(s.A, s.B)
	bare(s.stage, s.A, api.GrantToPanel.At(s.id))
	s.checkAudience(s.A, s.B)
	s.blind(s.C, adviser)
}

func (s *story012) restartB() {
	before := only(s.stage, "invite", bare(s.stage, s.B, api.ListInvites).Invites)
	s.B.Kill()
	s.checkHomes()
	s.restart(s.B)
	kept := only(s.stage, "invite", bare(s.stage, s.B, api.ListInvites).Invites)
	s.check(kept.Invite == before.Invite && kept.Ready && !kept.Ended, "b's invite changed to %+v", kept)
	s.check(bare(s.stage, s.B, api.ShowAgent.At(adviser)).State == agent.Running, "b's agent does not run")
	only(s.stage, "binding on b", s.traced(s.B, adviser, agent.EventBound))
	only(s.stage, "call on b", s.traced(s.B, adviser, agent.EventReserved))
}

func (s *story012) repair() {
	s.enter(`sed '$s/$/ | LC_ALL=C sort/' manifest.sh >fixed && mv fixed manifest.sh && sh test.sh`, "PASS manifest")
	s.watch(s.B, "PASS manifest")
	s.blind(s.C, adviser)
	call(s.stage, s.A, api.Remark.At(s.id), api.RemarkText{Text: "I changed it. Look again."})
	v := bare(s.stage, s.A, api.DraftAnswer.At(s.id))
	s.check(v.Answer == "The test passes.", "the chair says %q (%v)", v.Answer, v.Failure)
}

func (s *story012) accept() {
	v := call(s.stage, s.A, api.AcceptDraft.At(s.id), api.DraftRef{Digest: s.view().Digest})
	s.check(v.State == corpus.StateDraft && v.Accepted && !v.Published, "the round is %s, accepted: %t", v.State, v.Accepted)
	refused(s.stage, s.A, api.GetBundle.At(s.id), api.None{}, corpus.ErrOutOfOrder)
	s.checkHomes()
}
