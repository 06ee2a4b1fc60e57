package team_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/review"
	"moot/node/team"
)

const subtracts = `{"findings":[{"file":"sum.go","line":9,"quote":"return a - b","severity":"high","title":"The sum subtracts","body":"1 and 1 give 0."}]}`

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command(testkit.Program(t, "git"), append([]string{"-C", dir, "-c", "user.name=Ana", "-c", "user.email=ana@example.org"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	testkit.Must(t, cmd.Run())
}

// unborn returns a repository that has some files, and no commit.
func unborn(t *testing.T) string {
	dir := t.TempDir()
	git(t, dir, "init", "-q", "-b", "main")
	for name, content := range map[string]string{"sum.go": "// adds\nreturn a - b\n", ".env": "DB_PASSWORD=" + attestation.Nonce() + "\n"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func toReview(dir, focus string, allowed ...string) team.Assignment {
	return team.Assignment{Role: role.Reviewer, Dir: dir, Words: team.Words{Key: attestation.Nonce(), Text: focus, AllowSecrets: allowed}}
}

// reviewed returns the reviewer's transcript, once it is done.
func reviewed(k *teamtest.Kit, a team.Assignment) []team.Line {
	h := nodetest.Must(k.Node, api.StartThread.At(string(k.Team)), a).Handle
	k.Settle()
	return k.Lines(h)
}

// allClosed waits until no round is open, and checks that none has asked anything of the owner.
func allClosed(t *testing.T, n *nodetest.Node) {
	t.Helper()
	testkit.Eventually(t, "the rounds' end", func() bool {
		return !slices.ContainsFunc(nodetest.Must(n, api.ListRounds, api.None{}).Rounds, func(r round.Summary) bool { return !r.State.Final() })
	})
	if items := nodetest.Must(n, api.GetInbox, api.None{}).Items; len(items) > 0 {
		t.Errorf("the inbox holds %+v", items)
	}
}

func TestAReviewIsARoundAndItsFollowUpKnowsIt(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(c *turn) string {
		if c.Handle != "" {
			return strings.Repeat("long ", 10_000)
		}
		has(t, c.Prompt, "mind the signs", "+return a - b")
		lacks(t, c.Prompt, "DB_PASSWORD")
		has(t, c.Call("ReadFile", `{"path":"sum.go"}`), "// adds")
		return subtracts
	})
	threads, asked := api.StartThread.At(string(k.Team)), toReview(unborn(t), "mind the signs")
	h := nodetest.Must(k.Node, threads, asked).Handle
	if again := nodetest.Must(k.Node, threads, asked).Handle; again != h {
		t.Errorf("the same request started %s and %s", h, again)
	}
	asked.Text = "other"
	nodetest.Refused(k.Node, threads, asked, mailbox.ErrKeyReused)
	nodetest.Refused(k.Node, threads, team.Assignment{Role: role.Guardian, Words: team.Words{Key: "g", Text: "x"}}, team.ErrRole)
	nodetest.Refused(k.Node, threads, team.Assignment{Role: role.Self, Words: team.Words{Key: "empty"}}, mailbox.ErrText)
	k.Settle()
	lines := k.Lines(h)
	reads(t, lines[:1], "input sent: Review the uncommitted changes.\n\nmind the signs")
	has(t, lines[1].Text, "1 finding in 1 file.", "Left out: `.env`", "high: The sum subtracts", "`sum.go:2`", "    return a - b", "1 and 1 give 0.")

	k.Tell(h, "how do I fix it?")
	k.Tell(h, "thanks")
	k.Settle()
	prompts := turns(t, k, h, 2)
	has(t, prompts[0], "+// adds", "mind the signs", "The sum subtracts", "how do I fix it?")
	lacks(t, prompts[0], "thanks\n\"\"\"", "DB_PASSWORD")
	// The history is bounded, and keeps the task.
	has(t, prompts[1], "+// adds", "mind the signs")
	lacks(t, prompts[1], "The sum subtracts")
	reads(t, k.Lines(team.Parent))
	allClosed(t, k.Node)

	_, id, _ := strings.Cut(lines[1].Text, ", finding ")
	id, _, _ = strings.Cut(id, ":")
	known := nodetest.Must(k.Node, api.DecideFinding.At(id), review.Decision{Verdict: review.Accepted})
	if len(known.Raisers) != 1 || known.Raisers[0].Name() != "ana/lead" {
		t.Errorf("the finding is to the credit of %+v", known.Raisers)
	}
}

func TestWhatAReviewCovers(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(c *turn) string {
		if c.Handle != "" {
			return teamtest.Echo(c)
		}
		return subtracts
	})
	dir := unborn(t)
	has(t, reviewed(k, toReview(dir, "", ".env"))[1].Text, "1 finding in 2 files.")

	git(t, dir, "commit", "-q", "--allow-empty", "-m", "Begin")
	git(t, dir, "switch", "-q", "-c", "sum")
	git(t, dir, "add", "sum.go")
	git(t, dir, "commit", "-q", "-m", "Add a sum")
	testkit.Must(t, os.Remove(filepath.Join(dir, ".env")))
	lines := reviewed(k, toReview(dir, ""))
	has(t, lines[0].Text, "Review this branch")
	has(t, lines[1].Text, "1 finding in 1 file.")

	git(t, dir, "switch", "-q", "main")
	for _, dir := range []string{dir, t.TempDir()} {
		nodetest.Refused(k.Node, api.StartThread.At(string(k.Team)), toReview(dir, " "), repo.ErrNoChange)
		has(t, reviewed(k, toReview(dir, "my plan"))[1].Text, "echo: ", "my plan")
	}
}

func TestAReviewThatEndsEarlyLeavesNoRoundOpen(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(*turn) string { return "Looks good to me." })
	dir := unborn(t)
	has(t, reviewed(k, toReview(dir, ""))[1].Text, "Stopped", "not a list of findings")

	k.Play(func(c *turn) string {
		c.Call("ReadFile", `{"path":"sum.go"}`)
		c.Await(nil)
		return ""
	})
	begin := func() team.Handle {
		h := nodetest.Must(k.Node, api.StartThread.At(string(k.Team)), toReview(dir, "")).Handle
		k.Follow(h, func(_ []team.Line, live string) bool { return strings.Contains(live, "ReadFile `sum.go`") })
		return h
	}
	h := begin()
	nodetest.Must(k.Node, api.InterruptThread.At(string(k.Team), string(h)), api.None{})
	has(t, k.Lines(h)[1].Text, "Stopped", "interrupted")
	allClosed(t, k.Node)

	h = begin()
	k.Node.Restart()
	k.Settle()
	has(t, k.Lines(h)[1].Text, "Stopped", "the node stopped")
	allClosed(t, k.Node)
}

func TestAReviewerOnAnotherNode(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "ana", "bob")
	ana, bob := nodes[0], nodes[1]
	bob.Lend(api.NewOffer{Agent: "far", Price: new(int64(2))},
		`p=$(cat); case "$p" in *"The sum subtracts"*"+// adds"*) echo Write a plus.;; *) echo '`+subtracts+`';; esac`)
	testkit.Eventually(t, "the offer", func() bool {
		_, err := nodetest.Try(ana, api.BindRole.At(string(role.Reviewer)), role.Binding{Offer: "bob/far", MaxPrice: 2})
		return err == nil
	})
	k := teamtest.On(t, ana, "lead", teamtest.Echo)
	nodetest.Must(ana, api.StartThread.At(string(k.Team)), toReview(unborn(t), "", ".env"))
	item := nodetest.Await(ana, api.GetInbox, "the question", func(in api.Inbox) bool { return len(in.Items) == 1 }).Items[0]
	has(t, item.Summary, "the files of the repository", "bob/far", round.ReadersKeep)
	nodetest.Must(ana, api.Approve.At(string(item.ID)), api.None{})
	k.Settle()
	has(t, k.Lines("ash")[1].Text, "1 finding in 2 files.", "The sum subtracts")
	k.Tell("ash", "how do I fix it?")
	k.Settle()
	has(t, k.Lines("ash")[3].Text, "Write a plus.")
	allClosed(t, ana)
}
