package acceptance_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/corpus/finding"
	"moot/node/federation"
	"moot/node/inquirium/provider/providertest"
	"moot/node/round"
	"moot/node/round/patch"
)

type fixOutput struct {
	round.FixView
	Bundle string        `json:"bundle"`
	Reads  []corpus.Read `json:"reads"`
}

func (o fixOutput) by(t *testing.T, agent string) round.PatchView {
	t.Helper()
	at := slices.IndexFunc(o.Patches, func(p round.PatchView) bool { return p.Agent == agent })
	if at < 0 {
		t.Fatalf("%s has no patch among %+v", agent, o.Patches)
	}
	return o.Patches[at]
}

// A workshop is a node with agents of one scripted server, whose models have their names.
type workshop struct {
	node  *cluster.Node
	model *scriptedModel
}

func (w workshop) add(t *testing.T, names ...string) {
	if err := (sandbox.Policy{Home: w.node.Home}).Check(); err != nil {
		testkit.Missing(t, "a sandbox: "+err.Error())
	}
	for _, name := range names {
		on(w.node).Must(t, "agent", "add", name, "--runtime", "openai", "--url", w.model.url, "--model", name)
	}
}

func (w workshop) in(r gittest.Repo) clustertest.CLI {
	return clustertest.CLI{Home: w.node.Home, Dir: r.Dir}
}

// working has each model use its tools in order, and then say that it is done.
func working(uses map[string][]string) modelScript {
	return func(c chat) providertest.Response {
		if n := len(c.results()); n < len(uses[c.Model]) {
			return using(uses[c.Model][n])
		}
		return saying("I have done what I could.")
	}
}

func editing(path, old, with string) string {
	return `EditFile {"path":` + asJSON(path) + `,"old":` + asJSON(old) + `,"new":` + asJSON(with) + `}`
}

func (m *scriptedModel) resultsOf(model string) []string {
	calls := m.callsOf(model)
	return calls[len(calls)-1].results()
}

func fileIn(t *testing.T, r gittest.Repo, name string) string {
	t.Helper()
	content, err := os.ReadFile(r.Path(name))
	testkit.Must(t, err)
	return string(content)
}

const (
	brokenSum = "# Adds two numbers.\n#\n#\n#\nsum() {\n  echo $(($1 - $2))\n}\n"
	runAll    = `for t in tests/*.sh; do sh "$t" || exit 1; done`
)

func sumProject(t *testing.T) gittest.Repo {
	return gittest.New(t, gittest.Files{
		"sum.sh":        brokenSum,
		"tests/sum.sh":  ". ./sum.sh\n[ \"$(sum 3 2)\" = 5 ] || { echo \"sum.sh: 3 and 2 gave $(sum 3 2)\"; exit 1; }\n",
		"tests/zero.sh": ". ./sum.sh\n[ \"$(sum 0 0)\" = 0 ]\n",
		".gitignore":    "local/\nnode_modules/\n",
	})
}

func TestTheTestsChooseAPatchAndOnlyApplyTouchesTheWorkingTree(t *testing.T) {
	t.Parallel()
	nodes, model := clustertest.Nodes(t, "ana", "bo"), startScriptedModel(t)
	ana, bo := workshop{nodes[0], model}, workshop{nodes[1], model}
	ana.add(t, "wrong", "cheat", "idle")
	bo.add(t, "right")
	on(bo.node).Must(t, "join", clustertest.JSON[federation.Invitation](t, on(ana.node).Must(t, "invite", "--json")).Ticket)
	on(bo.node).Must(t, "offer", "publish", "--agent", "right", "--topic", "general")
	r := sumProject(t)
	cli := ana.in(r)
	model.play(working(map[string][]string{
		"right": {"RunTests {}", editing("sum.sh", "$1 - $2", "$1 + $2"), `ReadFile {"path":"sum.sh"}`, "RunTests {}"},
		"wrong": {editing("sum.sh", "$1 - $2", "$1 * $2"), `SearchFiles {"pattern":"echo $"}`},
		"cheat": {`WriteFile {"path":"tests/sum.sh","delete":true}`},
	}))
	out := clustertest.JSON[fixOutput](t, cli.Must(t, "fix", "The sum is wrong", "--test", runAll, "--with", "cheat,idle,wrong,bo/right", "--quorum", "4", "--yes", "--json"))
	right, cheat := out.by(t, "bo/right"), out.by(t, "ana/cheat")
	if out.Chosen != right.ID || right.Result != corpus.TestsPassed || !slices.Equal(right.Files, []string{"sum.sh"}) || out.Baseline.Result != corpus.TestsFailed ||
		out.by(t, "ana/wrong").Result != corpus.TestsFailed || out.by(t, "ana/idle").Result != corpus.TestsNotRun ||
		cheat.Result != corpus.TestsPassed || cheat.Sound() || !slices.Equal(cheat.ChangesTests, []string{"tests/sum.sh"}) {
		t.Fatalf("%+v", out)
	}
	if seen := model.resultsOf("right"); !strings.Contains(seen[0], "3 and 2 gave 1") || !strings.Contains(seen[2], "$1 + $2") || !strings.Contains(seen[3], "Tests: passed") {
		t.Errorf("the lent agent saw %q", seen)
	}
	if seen := model.resultsOf("wrong")[1]; !strings.Contains(seen, "$1 * $2") || strings.Contains(seen, "$1 + $2") {
		t.Errorf("each has a copy of its own, yet it saw %q", seen)
	}
	if status := r.Git("status", "--porcelain"); status != "" || len(holding(t, bo.node, "Adds two numbers")) > 0 {
		t.Fatalf("the working tree has changed (%q), or the lender has kept some of it", status)
	}
	report := clustertest.JSON[bundle.Report](t, cli.Must(t, "verify", out.Bundle, "--commit", "HEAD", "--json"))
	if report.Fix.Command != runAll || report.Fix.Chosen != right.ID || !strings.Contains(string(report.Fix.Diff), "+  echo $(($1 + $2))") {
		t.Errorf("the bundle has %+v", report.Fix)
	}

	on(ana.node).Must(t, "down")
	on(ana.node).Must(t, "up")
	defer on(ana.node).Must(t, "down") // the cluster does not know this process
	id := string(right.ID)
	check := r.Command("apply", "--check")
	check.Stdin = strings.NewReader(cli.Must(t, "patch", "show", id).Stdout)
	if said, err := check.CombinedOutput(); err != nil {
		t.Errorf("git does not take the patch: %s", said)
	}
	mine := strings.Replace(brokenSum, "two", "any two", 1)
	r.Write(gittest.Files{"sum.sh": mine})
	cli.Must(t, "patch", "test", id)
	cli.Must(t, "patch", "apply", id[:6])
	if got := fileIn(t, r, "sum.sh"); got != strings.Replace(mine, "$1 - $2", "$1 + $2", 1) {
		t.Errorf("it was not merged with the owner's change: %q", got)
	}
	wrong := string(out.by(t, "ana/wrong").ID)
	requireRefusal(t, cli.Run(t, "patch", "apply", wrong, "--json"), patch.ErrConflict)
	if cli.Must(t, "patch", "undo", id); fileIn(t, r, "sum.sh") != mine {
		t.Errorf("after undo: %q", fileIn(t, r, "sum.sh"))
	}
	if got := cli.Run(t, "patch", "test", wrong); got.Code != 1 || !strings.Contains(got.Stdout, "gave 6") {
		t.Errorf("%+v", got)
	}
	cli.Must(t, "patch", "drop", wrong)
	if left := clustertest.JSON[api.Patches](t, cli.Must(t, "patch", "list", "--json")).Patches; len(left) != 2 {
		t.Errorf("%+v", left)
	}
}

func TestAPatchIsAStrangersCode(t *testing.T) {
	t.Parallel()
	w := workshop{clustertest.Nodes(t, "ana")[0], startScriptedModel(t)}
	w.add(t, "writer", "snoop", "cheat")
	r := sumProject(t)
	r.Link("out", t.TempDir())
	r.Commit("Add settings", gittest.Files{".env": "HIDDEN=tracked\n"})
	r.Write(gittest.Files{"local/notes": "HIDDEN=ignored\n", "node_modules/left/pad": "a dependency\n"})
	var writes []string
	for _, path := range []string{".git/hooks/pre-commit", "a/.GIT/config", "../beside", "/tmp/absolute", "out/through", "out", "local/notes", "local/new", ".env", "sum.sh/under"} {
		writes = append(writes, `WriteFile {"path":"`+path+`","text":"x"}`)
	}
	const marker = "86411"
	snooping := "cat .env local/notes .git/HEAD " + w.node.Home.Path("identity.json") + " node_modules/left/pad\n" +
		"echo x > " + r.Path("planted") + "\necho x >> node_modules/left/pad\nsetsid sleep " + marker + " >/dev/null 2>&1 &\nsum() {"
	w.model.play(working(map[string][]string{
		"writer": writes,
		"snoop":  {editing("sum.sh", "sum() {", snooping), "RunTests {}"},
		"cheat":  {editing("tests/sum.sh", "= 5", "= 1")},
	}))
	result := w.in(r).Run(t, "fix", "The sum is wrong", "--test", runAll, "--quorum", "3", "--with", "writer,snoop,cheat", "--json")
	out := clustertest.JSON[fixOutput](t, result)
	if result.Code != 1 || strings.Contains(result.Stdout, `"chosen"`) || out.by(t, "ana/writer").ID != "" || !slices.Equal(out.Withheld, []string{".env"}) {
		t.Fatalf("%+v", result)
	}
	for i, got := range w.model.resultsOf("writer") {
		if !strings.HasPrefix(got, "Error") {
			t.Errorf("%s: %s", writes[i], got)
		}
	}
	if got := w.model.resultsOf("snoop")[1]; !strings.Contains(got, "a dependency") || strings.Contains(got, "HIDDEN") || strings.Contains(got, "ref: ") || strings.Contains(got, "{") {
		t.Errorf("the patch printed %s", got)
	}
	if status := r.Git("status", "--porcelain"); status != "" || fileIn(t, r, "node_modules/left/pad") != "a dependency\n" {
		t.Errorf("the patch wrote to the repository: %s", status)
	}
	if listed, _ := exec.Command("ps", "-eo", "args").Output(); strings.Contains(string(listed), "sleep "+marker) {
		t.Error("a process is left")
	}

	w.model.play(working(nil))
	requireRefusal(t, w.in(r).Run(t, "fix", "x", "--test", "no-such-runner", "--json"), patch.ErrTests)
	requireRefusal(t, w.in(r).Run(t, "fix", "x", "--test", "echo 'open", "--json"), patch.ErrTests)
	if calls := w.model.callsOf(""); len(calls) > 0 {
		t.Errorf("%d calls were paid for tests that cannot run", len(calls))
	}
}

func TestAFindingIsFixedWithoutToolsAndTheChairDecidesAmongEquals(t *testing.T) {
	t.Parallel()
	w := workshop{clustertest.Nodes(t, "ana")[0], startScriptedModel(t)}
	w.add(t, "judge", "plain", "short")
	r := sumProject(t)
	r.Write(gittest.Files{"sum.sh": brokenSum + "# Used by the till.\n"})
	w.model.play(func(chat) providertest.Response {
		return raising(finding.Claim{File: "sum.sh", Quote: "echo $(($1 - $2))", Severity: finding.High, Title: "It subtracts"})
	})
	found := clustertest.JSON[round.ReviewView](t, w.in(r).Must(t, "review", "--with", "judge", "--yes", "--json")).Findings[0]

	w.model.play(func(c chat) providertest.Response {
		switch {
		case c.Model == "judge":
			before, _, _ := strings.Cut(c.prompt(), "# Both are added")
			return saying("The answer is " + before[strings.LastIndex(before, `"Patch `)+len(`"Patch `):][:1])
		case c.Model == "short":
			return working(map[string][]string{"short": {editing("sum.sh", " - ", " + ")}})(c)
		case len(c.Tools) > 0:
			return providertest.Response{Status: 400, Body: `{"error":{"message":"this model does not support tools"}}`}
		case !strings.Contains(c.prompt(), "It subtracts") || !strings.Contains(c.prompt(), "\n# Used by the till.") || c.Format == nil:
			return saying("I was not given the finding, the uncommitted file and a schema.")
		case !strings.Contains(c.prompt(), "Edit 1 was not made"):
			return saying(`{"edits":[{"path":"sum.sh","old":"not there","new":"x"}]}`)
		}
		return saying(`{"summary":"It adds now.","edits":[{"path":"sum.sh","old":"$1 - $2))","new":"$1 + $2))\n  # Both are added."}]}`)
	})
	out := clustertest.JSON[fixOutput](t, w.in(r).Must(t, "fix", "--finding", string(found.ID), "--test", runAll, "--with", "short,plain", "--chair", "judge", "--quorum", "2", "--json"))
	if plain := out.by(t, "ana/plain"); out.Chosen != plain.ID || plain.Summary != "It adds now." || !out.by(t, "ana/short").Sound() {
		t.Fatalf("%+v", out)
	}
}

func TestAFixGoesOnAfterItsRequesterRestarts(t *testing.T) {
	t.Parallel()
	nodes, model := clustertest.Nodes(t, "ana", "bo"), startScriptedModel(t)
	ana, bo := workshop{nodes[0], model}, workshop{nodes[1], model}
	bo.add(t, "right")
	on(bo.node).Must(t, "join", clustertest.JSON[federation.Invitation](t, on(ana.node).Must(t, "invite", "--json")).Ticket)
	on(bo.node).Must(t, "offer", "publish", "--agent", "right", "--topic", "general")
	edited, restarted := make(chan struct{}), make(chan struct{})
	model.play(func(c chat) providertest.Response {
		if len(c.results()) == 0 {
			return using(editing("sum.sh", " - ", " + "))
		}
		close(edited)
		awaitSignal(t, restarted)
		return saying("Done.")
	})
	running := ana.in(sumProject(t)).Start(t, "fix", "The sum is wrong", "--test", runAll, "--with", "bo/right", "--json")
	awaitSignal(t, edited)
	on(ana.node).Must(t, "down")
	on(ana.node).Must(t, "up")
	defer on(ana.node).Must(t, "down") // the cluster does not know this process
	close(restarted)
	if out := clustertest.JSON[fixOutput](t, running.Wait()); out.Chosen == "" {
		t.Fatalf("%+v", out)
	}
}

func TestTheGuideToFixes(t *testing.T) {
	t.Parallel()
	w := workshop{clustertest.Nodes(t, "ana")[0], startScriptedModel(t)}
	w.add(t, "right")
	w.model.play(working(map[string][]string{"right": {editing("sum.sh", " - ", " + ")}}))
	r := reader{
		homes: map[string]home.Home{"laptop": w.node.Home}, dir: sumProject(t).Dir,
		copied: map[string]*regexp.Regexp{"ID": regexp.MustCompile(`Patch (\w{10}), by`)},
	}
	r.follow(t, "docs/guides/fix.md", "is chosen", "+++ b/sum.sh", "tests passed", "Applied", "Took back", "Dropped")
}
