package cli_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/api"
	"moot/node/gateway"
	"moot/node/inquirium"
	"moot/node/round/repo"
	"moot/node/tools/toolbox"
)

var (
	approvalIn = regexp.MustCompile(`moot approve (\w+)`)
	ticketIn   = regexp.MustCompile(`ticket (\w+)`)
)

func TestASessionAsksAndReviewsWithItsProjectsFiles(t *testing.T) {
	t.Parallel()
	users := members(t, "ana", "bo")
	ana, bo := users[0], users[1]
	project := gittest.New(t, gittest.Files{"src/calc.py": "return b and a / b\n", "src/empty.py": "", "README": "A calculator.\n", ".gitignore": "ignored.txt\n"})
	project.Write(gittest.Files{"src/calc.py": "return a / b\n", "ignored.txt": "private\n", ".env": "private\n"})
	project.Link("src/link", ana.write("outside.txt", "private\n"))
	project.Link("away", ana.Dir)
	bo.offer("sage", `cat >>`+bo.write("prompts", "")+`; until [ -e `+bo.path("go")+` ]; do sleep 0.05; done
		echo '{"findings":[{"file":"src/calc.py","line":1,"quote":"return a / b","severity":"high","title":"Division by zero","body":"b may be 0."}]}'`)

	var mu sync.Mutex
	var progress []string
	b := connectIn(t, ana.launch(), project.Path("src"), &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
		mu.Lock()
		defer mu.Unlock()
		progress = append(progress, r.Params.Message)
	}})
	listed, err := b.ListTools(testkit.Context(t), nil)
	testkit.Must(t, err)
	definitions, err := json.Marshal(listed.Tools)
	testkit.Must(t, err)
	// The estimate takes three bytes for a token, which is more tokens than any vendor counts.
	if tokens := inquirium.TokensOf(len(definitions)+len(b.InitializeResult().Instructions), 0); len(listed.Tools) != 3 || tokens >= 1500 {
		t.Errorf("%d tools take %d tokens: %s", len(listed.Tools), tokens, definitions)
	}
	for _, path := range []string{"../ignored.txt", "../.env", "link", "../away/outside.txt", ana.path("outside.txt"), "../../outside.txt", "../.git/config", "."} {
		b.refused("Ask", `{"question":"What is in it?","files":["`+path+`"]}`, repo.ErrNoFile.Code)
	}
	b.refused("Result", `{}`, toolbox.ErrTicket.Code)

	held := b.must("Ask", `{"question":"Is it right?","files":["calc.py","empty.py","`+project.Path("README")+`"],"diff":"HEAD","panel":["bo/sage"]}`, "No file has left", "bo/sage", ".env")
	if bo.read("prompts") != "" {
		t.Fatal("bo's agent was called before ana allowed it")
	}
	ana.must("approve", approvalIn.FindStringSubmatch(held)[1])
	ticket := `{"ticket":"` + ticketIn.FindStringSubmatch(held)[1] + `"}`
	waiting := &sdk.CallToolParams{Name: "Result", Arguments: jsontext.Value(`{"seconds":1}`)}
	waiting.SetProgressToken("p")
	late, err := b.CallTool(testkit.Context(t), waiting)
	testkit.Must(t, err)
	contains(t, late.Content[0].(*sdk.TextContent).Text, "still at work", "Result")
	testkit.Eventually(t, "progress", func() bool { mu.Lock(); defer mu.Unlock(); return slices.Contains(progress, "0 of 1 have answered") })
	bo.write("go", "")
	b.must("Result", ticket, "Division by zero", "nobody has approved")
	if prompts := bo.read("prompts"); strings.Contains(prompts, "private") {
		t.Errorf("bo read:\n%s", prompts)
	}
	contains(t, bo.read("prompts"), "A calculator.", "src/calc.py", "-return b and a / b")

	b.must("Review", `{}`, "1 finding in 1 file", "src/calc.py:1", "raised by bo/sage")
	contains(t, ana.must("inbox").Stderr+ana.must("inbox").Stdout, "Nothing waits")

	other := gittest.New(t, gittest.Files{"a.txt": "another project\n"})
	elsewhere := connectIn(t, ana.launch(), other.Dir, nil)
	elsewhere.refused("Result", ticket, toolbox.ErrTicket.Code)
	elsewhere.must("Ask", `{"question":"And this?","files":["a.txt"]}`, "No file has left")
	nowhere := connectIn(t, ana.launch(), t.TempDir(), nil)
	nowhere.refused("Review", `{}`, toolbox.ErrNoProject.Code)
	nowhere.must("Ask", `{"question":"Without files?"}`, "Division by zero")

	consents := get[api.Consents](ana, "consents.id consents.place consents.agent", "consent", "list").Consents
	ana.must("consent", "withdraw", string(consents[0].ID))
	b.must("Review", `{}`, "No file has left")

	ana.must("agent", "add", "helper", "--runtime", "external")
	helper := connectIn(t, ana.launch("--as", "helper"), project.Dir, nil)
	held = helper.must("AskFederation", `{"question":"Is it clear?","files":["README"],"method":"direct"}`, "No file has left", "call AskFederation")
	ana.must("approve", approvalIn.FindStringSubmatch(held)[1])
	helper.must("AskFederation", `{"ticket":"`+ticketIn.FindStringSubmatch(held)[1]+`"}`, "Division by zero")
}

func TestGatewayPrintsHowToReachIt(t *testing.T) {
	t.Parallel()
	ana := members(t, "ana")[0]
	on := get[gateway.Status](ana, "url key", "gateway")
	contains(t, ana.must("gateway").Stdout, "OPENAI_BASE_URL="+on.URL+" ", "ANTHROPIC_BASE_URL="+strings.TrimSuffix(on.URL, "/v1")+" ", on.Key, "panel")
	rotated, off := get[gateway.Status](ana, "url key", "gateway", "--rotate"), get[gateway.Status](ana, "url key", "gateway", "--off")
	if !strings.HasSuffix(on.URL, "/v1") || rotated.URL != on.URL || rotated.Key == on.Key || off.On {
		t.Errorf("it is %+v, then %+v, then %+v", on, rotated, off)
	}
}
