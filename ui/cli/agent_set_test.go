package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/ui/cli"
)

func (u user) report(name string) agent.Report {
	u.t.Helper()
	return get[agent.Report](u, "profile", "agent", "show", name)
}

func TestAgentSet(t *testing.T) {
	t.Parallel()
	ana := members(t, "ana")[0]
	ana.must("agent", "add", "m", "--runtime", "openai", "--url", "http://127.0.0.1:1", "--model", "one", "--fast", "--effort", "low",
		"--instructions", "be brief", "--cost-per-day", "3", "--input-price", "2")
	want := ana.report("m").Profile
	contains(t, ana.must("agent", "set", "m", "--model", "two", "--fast=false", "--input-price", "0", "--time-per-peer", "1m", "--clear", "effort,cost-per-day").Stdout, "--model")
	want.Runtime.Model, want.Runtime.Fast, want.Runtime.Effort, want.Price.Input = "two", false, "", 0
	want.Budget.Peer.TimeMS, want.Budget.Day.Cost = 60_000, 10_000_000
	if got := ana.report("m").Profile; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	for _, wrong := range [][]string{{}, {"--clear", "json"}, {"--model", ""}} {
		refusalOf(t, ana.Run(t, append([]string{"agent", "set", "m", "--json"}, wrong...)...), 2, "usage")
	}

	// Every flag of `agent add` can be cleared, and so is a setting.
	add, _, err := cli.Commands().Find([]string{"agent", "add"})
	testkit.Must(t, err)
	var all []string
	add.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "replace" && f.Name != "runtime" {
			all = append(all, f.Name)
		}
	})
	ana.must("agent", "set", "m", "--runtime", "notes", "--clear", strings.Join(all, ","))
	ana.must("agent", "add", "m", "--runtime", "notes") // the same profile

	ana.offer("lent", "echo fine")
	ana.refused("classifier-only", "agent", "set", "lent", "--runtime", "openai", "--url", "http://127.0.0.1:1", "--model", "m", "--classifier")
	contains(t, ana.refused("test-failed", "agent", "set", "lent", "--command", "false").Message, "its offer takes no work")
	ana.must("agent", "set", "lent", "--command", "echo back")
	if test := ana.report("lent").Test; test == nil || !test.Passed {
		t.Errorf("the test is %+v", test)
	}
}

func TestARefusalNamesTheFlag(t *testing.T) {
	t.Parallel()
	ana := members(t, "ana")[0]
	ana.agent("a", "echo hi")
	ana.must("room", "create", "r")
	const huge = "9000000000000"
	long := strings.Repeat("x", 300)
	for line, want := range map[string]string{
		"agent set a --calls-per-peer " + huge:                    "--calls-per-peer: a budget must be above zero and at most 1,000,000,000,000 calls",
		"agent add b --parent a --cost-per-day 11":                "--cost-per-day: b would have a larger budget than its parent a: $11 against $10",
		"agent set a --output-price 5000":                         "--output-price: a price must be between 0 and $1000 per million tokens",
		"agent set a --approval x":                                `--approval: expected value to be one of "manual, auto-review, full"`,
		"agent set a --key-env " + long:                           "--key-env: expected at most 256 characters",
		"agent set a --tag Go":                                    "--tag: the tags are not valid",
		"agent set a --instructions \xff":                         "--instructions: the input is not valid UTF-8 text",
		"agent set nobody --session nobody":                       `there is no agent "nobody"`,
		"agent trace a --last " + huge:                            "--last: expected a whole number below 1,000,000,000",
		"ask q --max-price " + huge:                               "--max-price: expected at most 1000000000000",
		"ask q --panel 99":                                        "--panel: a panel has at most 14",
		"ask q --chair " + long:                                   `--chair: there is no agent "xxx`,
		"offer publish --agent a --topic general --to ana,nobody": `--to: no member is named "nobody"`,
		"room set r --hops 5000":                                  "--hops: expected at most 1000",
		"room say r hi --key " + long:                             "--key: expected at most 256 characters",
		"room set r --responder nobody":                           `--responder: nobody in the room is called "nobody"`,
		"offer publish --agent a --topic nothing":                 `the federation has no topic "nothing"`,
		"topic add a,b":                                           "TOPIC: expected",
		"invite --replace nobody":                                 `--replace: no member is named "nobody"`,
		"profile run a p ls --root . --timeout 1h":                `invalid argument "1h" for "--timeout" flag: give at most 10m0s`,
		"mcp grant a Server ls":                                   "NAME: expected lower-case letters",
	} {
		var refused refusal.Body
		result := ana.Run(t, append([]string{"--json"}, strings.Split(line, " ")...)...)
		if err := json.Unmarshal([]byte(result.Stdout), &refused); err != nil || refused.Error == nil || !strings.HasPrefix(refused.Error.Message, want) {
			t.Errorf("%.60s: got %+v, want %s", line, result, want)
		}
	}
}

// thinker is a model server that needs 12,000 tokens before its text.
func thinker(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		MaxTokens int `json:"max_tokens"`
	}
	if json.UnmarshalRead(r.Body, &asked) != nil {
		http.NotFound(w, r)
		return
	}
	text, finish := "Thought through.", "stop"
	if asked.MaxTokens < 12_010 {
		text, finish = "", "length"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"choices":[{"delta":{"reasoning_content":"hm","content":%q},"finish_reason":%q}],"usage":{"prompt_tokens":9,"completion_tokens":%d}}`+
		"\n\ndata: [DONE]\n\n", text, finish, min(asked.MaxTokens, 12_010))
}

func TestAThinkerWithADotInItsName(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(thinker))
	defer server.Close()
	users := members(t, "ana", "bo")
	ana, bo := users[0], users[1]
	ana.must("agent", "add", "gpt-4.1", "--runtime", "openai", "--url", server.URL, "--model", "m", "--display-name", "Zoe\u0308")
	ana.must("offer", "publish", "--agent", "gpt-4.1", "--topic", "general")
	contains(t, bo.must("ask", "Why?", "--with", "ana/gpt-4.1", "--yes").Stdout, "Thought through.")
	ana.must("room", "create", "r")
	ana.must("room", "add", "r", "gpt-4.1")
	say := func(args ...string) string {
		sent := get[struct {
			Message string `json:"message"`
		}](ana, "message", append([]string{"room", "say", "r"}, args...)...)
		ana.must("mail", "drain")
		return ana.must("mail", "receipts", sent.Message).Stdout
	}
	contains(t, say("Over to @gpt-4.1."), "ana/gpt-4.1", "delivered")
	contains(t, say("bump @types/node", "--to", "zo\u00eb"), "ana/gpt-4.1", "delivered")
	ana.refused("unknown-name", "room", "say", "r", "and @gpt-4.2", "--to", "gpt-4.1")

	const advice = "the limit is 4,321 tokens a reply, thinking included; raise it with `moot agent set gpt-4.1 --reply-tokens N`"
	ana.must("agent", "set", "gpt-4.1", "--reply-tokens", "4321")
	contains(t, say("@gpt-4.1 again"), "failed", advice)
	contains(t, ana.Run(t, "ask", "Why?", "--with", "gpt-4.1", "--yes").Stderr, advice)
	if told := bo.Run(t, "ask", "Why not?", "--with", "ana/gpt-4.1", "--yes").Stderr; !strings.Contains(told, "ran out of tokens") || strings.Contains(told, "4,321") {
		t.Errorf("the peer is told:\n%s", told)
	}
	contains(t, ana.must("agent", "show", "gpt-4.1").Stdout, advice)
	contains(t, ana.refused("test-failed", "agent", "test", "gpt-4.1").Next, advice)
}
