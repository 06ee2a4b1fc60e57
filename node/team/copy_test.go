package team_test

import (
	"os"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit/gittest"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/round/patch"
	"moot/node/team"
)

const counted = "one\ntwo\nthree\nfour\nfive\nsix\n"

// obey makes the calls that a message lists as "Tool {…}", one on a line, and holds at "hold".
func obey(c *turn) (results string) {
	for line := range strings.Lines(c.Message) {
		if tool, arguments, ok := strings.Cut(line, " {"); ok {
			results += c.Call(tool, "{"+arguments)
		} else if strings.TrimSpace(line) == "hold" {
			c.Say("holding")
			c.Await(nil)
		}
	}
	return "results: " + results
}

func edit(old, now string) string {
	return `EditFile {"path":"list.txt","old":"` + old + `","new":"` + now + `"}` + "\n"
}

const look = `ReadFile {"path":"list.txt"}`

// ask tells a thread something, and returns its answer and the patch that it then has waiting.
func ask(k *teamtest.Kit, h team.Handle, words string) (answer, id string) {
	k.Tell(h, words)
	for _, th := range k.Settle().Threads {
		if th.Handle == h {
			id = string(th.Patch)
		}
	}
	lines := k.Lines(h)
	return lines[len(lines)-1].Text, id
}

func holds(t *testing.T, r gittest.Repo, want string) {
	t.Helper()
	if got, err := os.ReadFile(r.Path("list.txt")); string(got) != want {
		t.Errorf("the working tree has %q, %v; want %q", got, err, want)
	}
}

func TestWorkComesBackAsAPatch(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{"list.txt": counted})
	r.Write(gittest.Files{".env": "KEY=hidden\n"})
	n := nodetest.New(t, "ana", "").Start()
	k := teamtest.In(t, n, r.Dir, "lead", obey)

	answer, first := ask(k, team.Parent, edit("one", "1")+`ReadFile {"path":".env"}`+"\n"+`WriteFile {"path":".git/config","text":"x"}`)
	lacks(t, answer, "hidden")
	lines := k.Lines(team.Parent)
	reads(t, lines[1:5], "tool: EditFile list.txt", "tool: ReadFile .env", "tool: WriteFile .git/config", "patch: Patch "+first+": list.txt, +1 -1.")
	holds(t, r, counted)

	// Further work adds to what waits, and is another patch.
	_, second := ask(k, team.Parent, edit("two", "2"))
	nodetest.Refused(n, api.ApplyPatch.At(first), api.None{}, patch.ErrUnknown)
	lacks(t, k.Prompts(team.Parent)[1], "Patch "+first)

	// Nobody else has it.
	ash := k.Assign(role.Self, edit("one", "uno"))
	k.Settle()
	answer, clashing := ask(k, ash, look)
	has(t, answer, "uno", "two")
	nodetest.Must(n, api.ApplyPatch.At(second), api.None{})
	nodetest.Refused(n, api.ApplyPatch.At(clashing), api.None{}, patch.ErrConflict)
	holds(t, r, "1\n2\nthree\nfour\nfive\nsix\n")

	// With its patch gone or applied, a thread starts from the owner's files.
	nodetest.Must(n, api.DropPatch.At(clashing), api.None{})
	r.Write(gittest.Files{"list.txt": "1\n2\nthree\nfour\nfive\nmine\n"})
	for _, h := range []team.Handle{ash, team.Parent} {
		answer, waiting := ask(k, h, look)
		if has(t, answer, "1\t1", "mine"); waiting != "" {
			t.Errorf("%s has patch %s for a read", h, waiting)
		}
	}
	ask(k, ash, edit("four", "4"))
	if _, waiting := ask(k, ash, edit("4", "four")); waiting != "" || len(nodetest.Must(n, api.ListPatches, api.None{}).Patches) != 1 {
		t.Errorf("changes that were taken back left patch %q", waiting)
	}

	// What was stopped comes back too, without what was applied meanwhile.
	_, early := ask(k, ash, edit("three", "3"))
	k.Tell(ash, edit("3", "III")+"hold")
	k.Saying(ash, "holding")
	nodetest.Must(n, api.ApplyPatch.At(early), api.None{})
	stopped := nodetest.Must(n, api.InterruptThread.At(string(k.Team), string(ash)), api.None{})
	if a := nodetest.Must(n, api.ApplyPatch.At(string(stopped.Patch)), api.None{}); !a.Unfinished || len(a.Merged) > 0 || stopped.Spent.Calls != 7 {
		t.Errorf("after an interrupt: %+v, of %+v", a, stopped)
	}
	holds(t, r, "1\n2\nIII\nfour\nfive\nmine\n")
}

func TestEachRepositoryHasItsTeam(t *testing.T) {
	t.Parallel()
	one, other := gittest.New(t, gittest.Files{"deep/list.txt": counted}), gittest.New(t, nil)
	n := nodetest.New(t, "ana", "").Start()
	k := teamtest.In(t, n, one.Dir, "lead", obey)
	open := func(o team.Opening) team.Team { return nodetest.Must(n, api.OpenTeam, o) }
	k.Tell(k.Assign(role.Self, "hello"), "hold")
	k.Saying("ash", "holding")
	nodetest.Must(n, api.SetModel.At(string(k.Team)), role.Binding{Model: "larger"})
	second, nowhere := open(team.Opening{Dir: other.Dir}), open(team.Opening{Dir: t.TempDir()})
	if second.Name == k.Team || len(second.Threads) != 1 || second.Threads[0].Binding.Model != "larger" || nowhere.Dir != "" || nowhere.Name != "team-lead" {
		t.Errorf("elsewhere: %+v and %+v", second, nowhere)
	}
	if got := open(team.Opening{Dir: one.Path("deep")}); got.Name != k.Team {
		t.Errorf("deeper in the first: %+v", got)
	}
	if got := nodetest.Must(n, api.ListTeamFiles.At(string(k.Team)), api.None{}); strings.Join(got.Paths, " ") != "deep/list.txt" {
		t.Errorf("the files are %q", got.Paths)
	}

	anew := team.Opening{Team: k.Team, New: true}
	nodetest.Refused(n, api.OpenTeam, anew, team.ErrBusy)
	nodetest.Must(n, api.InterruptThread.At(string(k.Team), "ash"), api.None{})
	fresh := open(anew)
	if fresh.Name == k.Team || open(team.Opening{Dir: one.Dir}).Name != fresh.Name || open(team.Opening{Team: fresh.Name, New: true}).Name != fresh.Name {
		t.Errorf("the new conversation is %+v", fresh)
	}
	has(t, k.Lines("ash")[0].Text, "hello")
	nodetest.Must(n, api.DeleteRoom.At(string(k.Team)), api.None{})
	k.Team = fresh.Name
	k.Play(func(c *turn) string { return c.Model })
	if answer, _ := ask(k, team.Parent, "which?"); answer != "larger" {
		t.Errorf("the new team runs on %q", answer)
	}
}

func TestAParticipantCanReadTheOthersMail(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(c *turn) string {
		switch c.Message {
		case "go":
			start(c, "the task")
			return c.Call("WaitThread", `{}`)
		case "between us":
			send(c, team.Parent, "from a private word")
		case "listen":
			return c.Call("ReadMessages", `{"others":true}`)
		}
		return "the result"
	})
	ask(k, team.Parent, "go")
	ask(k, "ash", "between us")
	answer, _ := ask(k, k.Assign(role.Self, "hello"), "listen")
	has(t, answer, "from parent to ash", "the task", "from ash to parent", "the result")
	lacks(t, answer, "between us", "private word")
}
