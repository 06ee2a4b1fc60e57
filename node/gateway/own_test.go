package gateway_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit/guardian"
	"moot/node/round"
	"moot/node/team"
)

func borrow(n *nodetest.Node, name agent.Name, model string) {
	nodetest.Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "lent", Model: model}}})
}

func TestALentModelChairsAndCountsAsItsLender(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	p.add("claude", "anthropic", agent.Budget{})
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "claude", Raw: new(true)})
	p.ana.AddCommand("one", "echo The first.")
	p.ana.AddCommand("two", "echo The second.")
	borrow(p.ana, "big", "bo/claude")
	borrow(p.ana, "gone", "bo/nothing")
	nodetest.Refused(p.ana, api.TestAgent.At("gone"), api.None{}, agent.ErrProbe)
	nodetest.Refused(p.ana, api.PublishOffer, api.NewOffer{Agent: "big"}, agent.ErrProfile)
	nodetest.Refused(p.ana, api.BindGuardian, guardian.Change{Model: new(agent.Name("big"))}, agent.ErrLentJudge)
	nodetest.Must(p.ana, api.TestAgent.At("big"), api.None{})
	p.model.play(nil)

	ask := func(req round.Request, attached string) (last round.View, _ error) {
		req.Key, req.Question, req.Quorum = attestation.Nonce(), "Which is it?", len(req.With)
		req.Attachments = []round.Attachment{{Name: "notes.txt", Digest: attestation.DigestOf(attached), Size: len(attached)}}
		err := api.Follow(testkit.Context(t), p.ana.Client, api.Ask, req, func(v round.View) (_ bool, err error) {
			if last = v; len(v.Unsupplied) > 0 {
				_, err = nodetest.Try(p.ana, api.Attach.At(string(v.Query)), []byte(attached))
			}
			return !slices.Contains([]corpus.State{corpus.StateDraft, corpus.StateConfirming, corpus.StateStalled, corpus.StateFailed}, v.State), err
		})
		return last, err
	}
	own := round.Request{With: []string{"one", "two"}, Chair: "big"}
	if v, err := ask(own, "token = ghp_"+"J4n8Qw2Zr7Lk0Vx5Bt9Hs3Md6Pc1Yf8Ga2Ue\n"); err == nil && v.Failure == nil || len(p.model.got()) > 0 {
		t.Fatalf("a secret was bound for the chair's lender: %+v", v)
	}
	// After a lone panelist the chair has read nothing, until it is to revise.
	lone, err := ask(round.Request{With: []string{"one"}}, "token = ghp_"+"J4n8Qw2Zr7Lk0Vx5Bt9Hs3Md6Pc1Yf8Ga2Ue\n")
	testkit.Must(t, err)
	nodetest.Refused(p.ana, api.Remark.At(string(lone.Query)), api.RemarkText{Text: "Shorter."}, corpus.ErrUnconfirmed)
	nodetest.Refused(p.ana, api.Remark.At(string(lone.Query)), api.RemarkText{Text: "Shorter.", Chair: "big"}, attachment.ErrSecret)
	if v, err := ask(own, "Some notes."); err != nil || v.Answer != "Hello" || p.model.got()[0].path != "/v1/messages" {
		t.Fatalf("%v: %+v, after %+v", err, v, p.model.got())
	}
	nodetest.Must(p.ana, api.PublishOffer, api.NewOffer{Agent: "one"})
	nodetest.Refused(p.ana, api.AddAgent, api.NewAgent{Replace: true, Profile: agent.Profile{Name: "one", Runtime: inquirium.Config{Runtime: "lent", Model: "bo/gpu"}}}, agent.ErrProfile)
	nodetest.Must(p.bo, api.WithdrawOffer.At("gpu"), api.TopicQuery{})
	nodetest.Must(p.bo, api.WithdrawOffer.At("claude"), api.TopicQuery{})
	if v, err := ask(round.Request{With: own.With}, "Some notes."); err != nil || !slices.Contains(v.Confirm, "bo/claude (a lent model)") {
		t.Errorf("%v: the owner is asked about %q", err, v.Confirm)
	}
	p.post(http.StatusBadRequest, chat, asking("ana/big", chat), "only a model server's")
}

func TestALentControllersWordsAreItsLenders(t *testing.T) {
	t.Parallel()
	nodes, repo := nodetest.Federation(t, "ana", "bo"), gittest.New(t, gittest.Files{"notes.txt": "The port is 8443.\n"})
	teamtest.On(t, nodes[1], "gpu", func(turn *teamtest.Turn) string {
		if turn.Handle == "" {
			return "Ready."
		}
		return turn.Call("ReadFile", `{"path":"notes.txt"}`)
	})
	nodetest.Must(nodes[1], api.PublishOffer, api.NewOffer{Agent: "gpu", Raw: new(true)})
	ana := nodes[0]
	borrow(ana, "big", "bo/gpu")
	name := string(nodetest.Must(ana, api.OpenTeam, team.Opening{Controller: "big", Dir: repo.Dir}).Name)
	secret := nodetest.Must(ana, api.UploadToRoom.At(name), []byte("token = ghp_"+"J4n8Qw2Zr7Lk0Vx5Bt9Hs3Md6Pc1Yf8Ga2Ue\n"))
	nodetest.Refused(ana, api.TellThread.At(name, string(team.Parent)), team.Words{Key: "0", Text: "Look.", Attachments: []mailbox.Attachment{secret}}, attachment.ErrSecret)
	nodetest.Must(ana, api.TellThread.At(name, string(team.Parent)), team.Words{Key: "1", Text: "Which port?"})
	item := nodetest.Await(ana, api.GetInbox, "the owner is asked", func(in api.Inbox) bool { return len(in.Items) > 0 }).Items[0]
	contains(t, item.Summary, "words from bo")
	nodetest.Must(ana, api.Approve.At(string(item.ID)), api.None{})
	testkit.Must(t, api.Follow(testkit.Context(t), ana.Client, api.FollowThread.At(name, string(team.Parent)), api.ThreadCursor{}, func(u team.Update) (bool, error) {
		return !slices.ContainsFunc(u.Lines, func(l team.Line) bool { return l.Kind == team.Reply && strings.Contains(l.Text, "8443") }), nil
	}))
}
