package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/api"
	"moot/node/federation"
)

// gitAlone keeps git from the settings of whoever runs the tests.
var gitAlone = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=Ana", "GIT_AUTHOR_EMAIL=ana@example.org", "GIT_COMMITTER_NAME=Ana", "GIT_COMMITTER_EMAIL=ana@example.org",
}

// typeIn runs a script with moot on its PATH, and returns its output once it has exited as wanted.
func typeIn(t *testing.T, moot clustertest.CLI, want int, script string) string {
	t.Helper()
	bin := t.TempDir()
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	testkit.Program(t, "git")
	cmd := exec.CommandContext(testkit.Context(t), "sh", "-ec", script)
	cmd.Dir, cmd.Env = moot.Dir, append(append(os.Environ(), gitAlone...), "PATH="+bin+":"+os.Getenv("PATH"), "MOOT_HOME="+string(moot.Home))
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != want {
		t.Fatalf("%s: want exit %d, got %v\n%s", script, want, err, output)
	}
	return string(output)
}

// unguarded returns a clone of a repository, on a branch that takes a check out of calc.py.
func unguarded(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	typeIn(t, clustertest.CLI{Dir: dir}, 0, `git init -q --bare -b main origin.git && git init -q -b main work && cd work
		git remote add origin ../origin.git
		printf 'def ratio(a, b):\n    return b and a / b\n' >calc.py
		git add . && git commit -qm Begin && git push -q origin main && git checkout -qb faulty
		printf 'def ratio(a, b):\n    return a / b\n' >calc.py
		git commit -qam Simplify`)
	return filepath.Join(dir, "work")
}

// divisionCritic is a command that finds that fault, if it is in the change.
const divisionCritic = testkit.PassProbe + `case $(cat) in
	*"+    return a / b"*) echo '{"findings":[{"file":"calc.py","line":2,"quote":"return a / b","severity":"high","title":"Division by zero","body":"b may be 0."}]}';;
	*) echo '{"findings":[]}';; esac`

func TestTheGuideToReviews(t *testing.T) {
	t.Parallel()
	laptop := clustertest.CLI{Home: clustertest.Nodes(t, "ana")[0].Home, Dir: unguarded(t)}
	laptop.Must(t, "agent", "add", "critic", "--runtime", "command", "--command", divisionCritic)
	r := reader{
		homes: map[string]home.Home{"laptop": laptop.Home}, dir: laptop.Dir, env: gitAlone,
		copied: map[string]*regexp.Regexp{"ID": regexp.MustCompile(`(\w{10}): raised by`)},
	}
	const page = "docs/guides/review.md#"
	r.follow(t, page+"On your laptop", "HIGH calc.py:2", "Callers check it", "Restored", "Accepted", "still there", "That commit is the code")
	r.follow(t, page+"Before each push")

	push := func(want int, script string, reviews int, parts ...string) {
		t.Helper()
		output := typeIn(t, laptop, want, script)
		if requireAll(t, output, parts...); strings.Count(output, "ana/critic raises") != reviews {
			t.Errorf("%s: want %d reviews, got\n%s", script, reviews, output)
		}
	}
	// The faulty branch comes after a sound one, and is not the one that is checked out.
	push(1, `git checkout -qb a-sound main; echo Words >README; git add .; git commit -qm Explain; git push origin a-sound faulty`, 2, "No findings", "Division by zero")
	push(0, `git push origin a-sound`, 1, "[new branch]")
	push(0, `git push origin :a-sound`, 0, "[deleted]")
	push(0, `git tag v1 faulty; git push origin v1 main:copy`, 0, "Nothing to review", "[new tag]", "[new branch]")
	push(0, `git push origin a-sound:main`, 1, "a-sound -> main")
}

func TestTheGuideToReviewsInCI(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Nodes(t, "hub", "bo", "away")
	hub, bo, away := nodes[0], nodes[1], nodes[2]
	testkit.Must(t, hub.Admit(testkit.Context(t), bo, away))
	away.Kill()
	model := clustertest.StartModel(t, `MOCK_REPLY={"findings":[]}`)
	dir, user := unguarded(t), t.TempDir()
	homes := map[string]home.Home{"fresh": home.Home(t.TempDir()), "admin": home.Home(filepath.Join(user, "ci-home")), "runner": home.Home(t.TempDir())}
	defer func() { // the guide starts them, so the cluster does not know their processes
		for _, h := range homes {
			clustertest.CLI{Home: h}.Run(t, "down")
		}
	}()
	report := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, "..", name))
		testkit.Must(t, err)
		return string(content)
	}
	r := reader{
		homes: homes, dir: dir,
		env: []string{
			"MODEL_URL=" + model.URL, "MODEL=mock", "MODEL_KEY=dummy", "MOOT_PASSPHRASE=correct horse",
			"HOME=" + user, "CI_BACKUP=" + filepath.Join(user, "ci.backup"),
		},
		pasted: map[string]string{"TICKET": clustertest.Call(t, hub, api.Invite, federation.InviteRequest{}).Ticket},
		before: map[string]func(){"moot restore": func() { // so the backup does not know of the offer
			on(bo).Must(t, "agent", "add", "critic", "--runtime", "command", "--command", strings.Replace(divisionCritic, "high", "low", 1))
			on(bo).Must(t, "offer", "publish", "--agent", "critic")
		}},
	}
	r.follow(t, "docs/guides/review.md#In CI", "Saved ci", "bo/critic raises 1 finding")
	requireAll(t, strings.Join(model.Prompts(), ""), "+    return a / b")
	requireAll(t, report("review.sarif"), `"executionSuccessful":true`)
	requireAll(t, report("review.rdjson"), "Division by zero")

	// A runner that stays has one node for all its jobs.
	together := typeIn(t, clustertest.CLI{Home: homes["runner"], Dir: dir}, 0, `job() { moot review --with bo/critic --yes; }; job & job; wait $!`)
	if strings.Count(together, "1 finding in 1 file") != 2 {
		t.Errorf("two jobs at once gave\n%s", together)
	}
}
