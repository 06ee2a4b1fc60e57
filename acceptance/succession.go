package acceptance

import (
	"slices"
	"strings"

	"moot/acceptance/cluster"
	"moot/acceptance/demo"
	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

func init() {
	stories = append(stories, Story{
		Name:    "succession",
		Summary: "Lose the founder's machine, carry on without it, and start it as a thief would",
		steps: func(stage *stage) []step {
			s := &succession{stage: stage}
			return []step{
				{"the founder, a, makes b and c keepers; a change now takes two of the three", s.addKeepers},
				{"a hosts a room with messages and a file; b agrees to be its standby", s.openRoom},
				{"a is killed; c's next message waits", s.loseFounder},
				{"b alone can neither revoke nor remove a", s.proposeRemoval},
				{"c approves the removal, and b revokes a", s.removeFounder},
				{"c admits a newcomer, d, under the same federation id", s.admitNewcomer},
				{"b adopts the room; c follows unasked, its message arrives once, and d reads it all", s.adoptRoom},
				{"d asks a question, and its bundle verifies against the original id", s.verify},
				{"a is started as a thief would; it cannot invite, and its earlier ticket is void", s.startThief},
				{"a reaches nobody, and has nothing that was said since", s.shutOutThief},
			}
		},
	})
}

const (
	keptRoom = "design"
	keptPlan = "the plan\n"
)

// succession is what the steps learn and pass on.
type succession struct {
	*stage
	d      *cluster.Node
	room   string // its id
	plan   mailbox.Attachment
	said   []string // in the room, as "from: text"
	stolen int      // how many of those a holds
	ticket string   // that a made and nobody used
}

func (s *succession) awaitKeepers(want string, nodes ...*cluster.Node) {
	for _, n := range nodes {
		await(s.stage, n, api.ListKeepers, "the keepers "+want, func(k federation.Keeping) bool { return strings.Join(k.Keepers, " ") == want })
	}
}

func (s *succession) approve(n *cluster.Node) {
	inbox := await(s.stage, n, api.GetInbox, "a request", func(inbox api.Inbox) bool { return len(inbox.Items) > 0 })
	bare(s.stage, n, api.Approve.At(string(only(s.stage, "inbox item", inbox.Items).ID)))
}

func (s *succession) say(n *cluster.Node, text string, files ...mailbox.Attachment) {
	call(s.stage, n, api.Say.At(s.room), mailbox.Letter{Text: text, Attachments: files})
	s.said = append(s.said, n.Name+": "+text)
}

func (s *succession) messages(n *cluster.Node) (lines []string) {
	for _, e := range call(s.stage, n, api.ReadLog.At(s.room), api.Reading{}).Entries {
		if e.Event == "" {
			lines = append(lines, e.From+": "+e.Text)
		}
	}
	return lines
}

// awaitRoom waits until each node has the room from this host, with all that was said and no more.
func (s *succession) awaitRoom(host *cluster.Node, nodes ...*cluster.Node) {
	for _, n := range nodes {
		await(s.stage, n, api.ListRooms, "the room's messages from "+host.Name, func(all api.Rooms) bool {
			return len(all.Rooms) == 1 && all.Rooms[0].Host == host.Name && (len(s.messages(n)) >= len(s.said) || s.err != nil)
		})
		got := s.messages(n)
		s.check(slices.Equal(got, s.said), "%s has %q, not %q", n.Name, got, s.said)
	}
}

func (s *succession) addKeepers() {
	call(s.stage, s.A, api.AddKeeper, api.MemberName{Name: s.B.Name})
	k := call(s.stage, s.A, api.AddKeeper, api.MemberName{Name: s.C.Name})
	s.check(k.Threshold == 2, "a change takes %d", k.Threshold)
	s.awaitKeepers("a b c", s.Nodes()...)
}

func (s *succession) openRoom() {
	s.room = string(call(s.stage, s.A, api.CreateRoom, mailbox.NewRoom{Name: keptRoom}).ID)
	call(s.stage, s.A, api.AddToRoom.At(s.room), api.MemberName{Name: s.C.Name})
	s.plan = call(s.stage, s.A, api.UploadToRoom.At(s.room), api.Bytes(keptPlan))
	s.plan.Name = "plan.md"
	s.say(s.A, "Here is the plan.", s.plan)
	call(s.stage, s.A, api.SetStandby.At(s.room), api.MemberName{Name: s.B.Name})
	s.approve(s.B)
	s.awaitRoom(s.A, s.B, s.C)
	s.say(s.B, "It looks right.")
	s.awaitRoom(s.A, s.Nodes()...)
	for _, n := range []*cluster.Node{s.B, s.C} {
		standby := bare(s.stage, n, api.GetRoom.At(s.room)).Standby
		s.check(standby == s.B.Name, "%s has %q as the standby", n.Name, standby)
	}
	s.checkPlan(s.B)
}

func (s *succession) checkPlan(n *cluster.Node) {
	got := bare(s.stage, n, api.GetAttachment.At(s.room, string(s.plan.Digest)))
	s.check(string(got) == keptPlan, "%s has another file", n.Name)
}

func (s *succession) loseFounder() {
	s.ticket, s.stolen = call(s.stage, s.A, api.Invite, federation.InviteRequest{}).Ticket, len(s.said)
	s.A.Kill()
	s.say(s.C, "Is anyone there?")
	s.check(len(s.messages(s.C)) == s.stolen, "the room took a message without its host")
}

func (s *succession) proposeRemoval() {
	refused(s.stage, s.B, api.RevokeMember.At(s.A.Name), api.None{}, attestation.ErrIsKeeper)
	k := bare(s.stage, s.B, api.RemoveKeeper.At(s.A.Name))
	s.check(len(k.Keepers) == 3 && len(k.Pending) == 1, "the keepers are %q, and %d changes wait", k.Keepers, len(k.Pending))
}

func (s *succession) removeFounder() {
	s.approve(s.C)
	s.awaitKeepers("b c", s.B, s.C)
	bare(s.stage, s.B, api.RevokeMember.At(s.A.Name))
	s.checkMembers("b c", s.B, s.C)
}

func (s *succession) checkMembers(want string, nodes ...*cluster.Node) {
	for _, n := range nodes {
		var names []string
		for _, m := range bare(s.stage, n, api.ListMembers).Members {
			names = append(names, m.Name)
		}
		s.check(strings.Join(names, " ") == want, "%s has the members %q", n.Name, names)
	}
}

func (s *succession) start(name string) (n *cluster.Node) {
	s.try("start "+name, func() (err error) {
		n, err = s.StartGuest(s.ctx, name)
		return err
	})
	return n
}

func (s *succession) admitNewcomer() {
	if s.d = s.start("d"); s.err != nil {
		return
	}
	s.try("admit d", func() error { return s.C.Admit(s.ctx, s.d) })
	s.check(s.d.Status.Federation == s.A.Status.Federation, "d is in the federation %s", s.d.Status.Federation)
	s.checkMembers("b c d", s.B, s.d)
}

func (s *succession) adoptRoom() {
	bare(s.stage, s.B, api.AdoptRoom.At(s.room))
	call(s.stage, s.B, api.AddToRoom.At(s.room), api.MemberName{Name: s.d.Name})
	s.awaitRoom(s.B, s.B, s.C, s.d)
	s.checkPlan(s.d)
}

func (s *succession) verify() {
	s.try("offer agents", func() error {
		pages, err := demo.BuiltIn()
		if err != nil {
			return err
		}
		return demo.Stage(s.ctx, s.Trio, pages)
	})
	asked := call(s.stage, s.d, api.CreateQuery, round.Request{
		Key: "succession", Question: demo.Question, Drive: true, Yes: true, BidWindowMS: patience.Milliseconds(),
	})
	v := await(s.stage, s.d, api.GetRound.At(string(asked.Query)), "the round's end", func(v round.View) bool { return v.State.Final() })
	s.check(v.State == corpus.StateSatisfied, "the round is %s: %v", v.State, v.Failure)
	raw := bare(s.stage, s.d, api.GetBundle.At(string(asked.Query)))
	var report bundle.Report
	s.try("verify the bundle", func() (err error) {
		report, err = bundle.Verify(raw, bundle.Options{Federation: s.A.Status.Federation})
		return err
	})
	s.check(report.RootChanges == 3 && len(report.Turns) > 0, "the bundle has %d changes of keepers and %d turns", report.RootChanges, len(report.Turns))
}

func (s *succession) startThief() {
	s.restart(s.A)
	await(s.stage, s.A, api.GetStatus, "word of its removal", func(status api.Status) bool { return !status.Root })
	refused(s.stage, s.A, api.Invite, federation.InviteRequest{}, federation.ErrNotRoot)
	if accomplice := s.start("e"); s.err == nil {
		refused(s.stage, accomplice, api.Join, federation.JoinRequest{Ticket: s.ticket}, attestation.ErrFormerKeeper)
		accomplice.Kill()
	}
	s.checkMembers("b c d", s.B, s.C)
}

func (s *succession) shutOutThief() {
	s.say(s.d, "This is new.")
	s.awaitRoom(s.B, s.B, s.C, s.d)
	for _, n := range []*cluster.Node{s.B, s.C} {
		_, err := api.Call(s.ctx, s.A.Client, api.Ping.At(n.Name), api.None{})
		s.check(err != nil, "a reaches %s", n.Name)
	}
	got := s.messages(s.A)
	s.check(slices.Equal(got, s.said[:s.stolen]), "a has %q", got)
	s.d.Kill() // only the trio is ever kept running
}
