package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pelletier/go-toml/v2"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/sensorium"
	"moot/node/tools/skill"
	"moot/node/tools/toolbox"
	"moot/ui/mcp"
)

// A bridge is the official MCP client, talking to `moot mcp` over stdio.
type bridge struct {
	*sdk.ClientSession
	t      *testing.T
	called map[string]bool
}

func connect(t *testing.T, launch mcp.Launch) bridge { return connectIn(t, launch, "", nil) }

func connectIn(t *testing.T, launch mcp.Launch, dir string, options *sdk.ClientOptions) bridge {
	t.Helper()
	cmd := exec.Command(launch.Command, launch.Args...)
	cmd.Env, cmd.Dir = []string{}, dir
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(testkit.Context(t), &sdk.CommandTransport{Command: cmd}, nil)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, session.Close()) })
	return bridge{session, t, map[string]bool{}}
}

func (u user) launch(flags ...string) mcp.Launch {
	return get[mcp.Launch](u, "command args", append([]string{"mcp", "config", "codex"}, flags...)...)
}

func (b bridge) call(name, arguments string, fails bool) string {
	b.t.Helper()
	result, err := b.CallTool(testkit.Context(b.t), &sdk.CallToolParams{Name: name, Arguments: jsontext.Value(arguments)})
	testkit.Must(b.t, err)
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != fails {
		b.t.Fatalf("%s %s: error is %v: %s", name, arguments, result.IsError, text)
	}
	return text
}

func (b bridge) must(name, arguments string, parts ...string) string {
	b.t.Helper()
	text := b.call(name, arguments, false)
	contains(b.t, text, parts...)
	b.called[name] = true
	return text
}

func (b bridge) refused(name, arguments string, code refusal.Code) {
	b.t.Helper()
	contains(b.t, b.call(name, arguments, true), string(code)+")", "next: ")
}

func TestTheOfficialClientDrivesEveryTool(t *testing.T) {
	ana := members(t, "ana")[0]
	for _, line := range []string{
		"agent add helper --runtime external", "agent add other --runtime external --tag sql", "room create team", "room create side",
		"room create closed", "room add team helper", "room add team other", "room add side helper", "room add closed other",
	} {
		ana.must(strings.Fields(line)...)
	}
	ana.agent("sage", "until [ -e "+ana.path("go")+" ]; do sleep 0.1; done; echo Rotate the keys weekly.")
	say := func(args ...string) string {
		return string(get[mailbox.Sent](ana, "message", append([]string{"room", "say", "team"}, args...)...).Message)
	}
	receipt := func(message string) mailbox.Receipt {
		return clustertest.Call(t, ana.node, api.GetReceipts.At(message), api.None{}).Receipts[0]
	}
	launch := ana.launch("--as", "helper")
	b := connect(t, launch)

	b.must("ReadManual", `{}`, skill.Manual)
	if !clustertest.Call(t, ana.node, api.ShowAgent.At("helper"), api.None{}).Ready {
		t.Error("the agent is not ready after reading the manual")
	}

	say("for other's eyes", "--bcc", "other")
	say("for helper's eyes", "--bcc", "helper")
	say("@other tune the index")
	asked := say("@helper draft it")
	if listed := b.must("ListThreads", `{}`, "team", "side", "tags: sql", "unread: 3"); strings.Contains(listed, "closed") {
		t.Errorf("a room of others is listed:\n%s", listed)
	}
	if read := b.must("ReadMessages", `{"room":"team"}`, "tune the index", "for helper's eyes", `""" `); strings.Contains(read, "other's eyes") {
		t.Errorf("another's Bcc is shown:\n%s", read)
	}
	if listed := b.must("ListThreads", `{}`); strings.Count(listed, "unread: 0") != 2 {
		t.Errorf("what was read is unread:\n%s", listed)
	}

	b.must("WaitForMessages", `{}`, "draft it", asked)
	b.must("SendMessage", `{"room":"team","text":"Drafted.","to":["other"],"reply_to":"`+asked+`"}`, "Queued", "ana/other: pending")
	log := clustertest.Call(t, ana.node, api.ReadLog.At("team"), api.Reading{Paging: api.Paging{Last: 1}}).Entries
	if last := log[len(log)-1]; last.From != "ana/helper" || last.Text != "Drafted." || receipt(asked).State != mailbox.Delivered {
		t.Errorf("the reply is %+v, and the receipt %+v", last, receipt(asked))
	}
	b.must("NoReply", `{"reason":"all said"}`, "Nothing was posted")
	b.must("WaitForMessages", `{"seconds":1}`, "No mail")

	working := b.must("AskFederation", `{"question":"How often should we rotate the keys?","seconds":1}`, "still at work")
	ticket := `{"ticket":"` + regexp.MustCompile(`[0-9a-f]{32}`).FindString(working) + `"}`
	ana.write("go", "")
	b.must("AskFederation", ticket, "weekly", "draft that nobody has approved")
	if rounds := clustertest.Call(t, ana.node, api.ListRounds, api.None{}).Rounds; len(rounds) != 1 || rounds[0].State != corpus.StateDraft {
		t.Errorf("the rounds are %+v", rounds)
	}

	ana.must("agent", "rebind", "helper") // or the panel's words would keep the owner's policy from this session
	ana.must("term", "share", "build", "--room", "team", "--detach", "--", "sh", "-c", "echo two tests fail; read -r line")
	const build = `{"terminal":"ana/build","room":"team"}`
	b.refused("ReadTerminal", build, sensorium.ErrNotFound.Code)
	ana.must("term", "grant", "build", "helper")
	testkit.Eventually(t, "the screen", func() bool {
		return strings.Contains(b.must("ReadTerminal", build, `""" `, "Caution: the terminal's impact class"), "two tests fail")
	})
	side := connect(t, ana.launch("--as", "helper", "--room", "side"))
	side.refused("ReadTerminal", build, toolbox.ErrNotYourRoom.Code)
	side.refused("ReadTerminal", `{"terminal":"ana/build"}`, sensorium.ErrNotFound.Code)

	b = usesProfiles(t, ana, b)
	b = leadsATeam(t, ana, b)
	b = usesServers(t, ana, b)

	listed, err := b.ListTools(testkit.Context(t), nil)
	testkit.Must(t, err)
	for _, spec := range toolbox.Catalog(true) {
		if !b.called[spec.Name] || !slices.ContainsFunc(listed.Tools, func(t *sdk.Tool) bool { return t.Name == spec.Name }) {
			t.Errorf("%s was not listed, or not called", spec.Name)
		}
		contains(t, skill.Manual, "`"+spec.Name+"`")
	}

	b.refused("SendMessage", `{"room":"team","text":"hi","as":"other"}`, "bad-shape")
	b.refused("SendMessage", `{"text":"hi"}`, toolbox.ErrWhichRoom.Code)
	b.refused("SendMessage", `{"room":"closed","text":"hi"}`, toolbox.ErrNotYourRoom.Code)
	b.refused("ReadMessages", `{"room":"closed"}`, toolbox.ErrNotYourRoom.Code)
	b.refused("AskFederation", `{"question":"Why?","yes":true}`, "bad-shape")
	connect(t, ana.launch("--as", "other")).refused("AskFederation", ticket, toolbox.ErrTicket.Code)
	contains(t, b.call("SendMessage", `{"room":"team","text":"hi","to":["nobody"]}`, true), "nobody")
	side.refused("ReadMessages", `{"room":"team"}`, toolbox.ErrNotYourRoom.Code)

	t.Run("its token is refused everywhere else", func(t *testing.T) {
		client := api.NewAgentClient(clustertest.Call(t, ana.node, api.IssueToken, api.TokenScope{As: "helper"}))
		var doc struct {
			Paths map[string]map[string]jsontext.Value `json:"paths"`
		}
		testkit.Must(t, json.Unmarshal(clustertest.Call(t, ana.node, api.GetOpenAPI, api.None{}), &doc))
		var open []string
		refused := 0
		for path, methods := range doc.Paths {
			for method := range methods {
				body, err := client.Raw(testkit.Context(t), strings.ToUpper(method), api.Placeholder.ReplaceAllString(path, "x"), nil)
				if err == nil {
					_, err := body.All()
					testkit.Must(t, err)
				}
				if r, ok := errors.AsType[*refusal.Refusal](err); ok && r.Code == "out-of-scope" {
					refused++
				} else {
					open = append(open, method+" "+path)
				}
			}
		}
		if slices.Sort(open); !slices.Equal(open, []string{"get /v1/tools", "post /v1/tools/{tool}", "post /v1/tools/{tool}/watch"}) || refused == 0 {
			t.Errorf("the token reaches %q", open)
		}
		t.Logf("refused on %d endpoints", refused)
	})

	ana.node.Kill()
	b.refused("ListThreads", `{}`, "not-running")
	early := connect(t, launch)
	testkit.Must(t, ana.node.Restart(testkit.Context(t)))
	b.must("ReadMessages", `{"room":"team"}`, "Drafted.")
	early.must("ListThreads", `{}`, "team")

	ana.must("room", "remove", "team", "helper")
	b.refused("ReadMessages", `{"room":"team"}`, toolbox.ErrNotYourRoom.Code)
	ana.must("agent", "disable", "helper")
	contains(t, b.call("SendMessage", `{"text":"hi"}`, true), "enable")
}

func TestTheBridgeIsInstalledByItsHarness(t *testing.T) {
	ana := members(t, "ana")[0]
	ana.must("agent", "add", "helper", "--runtime", "external")
	want := ana.launch("--as", "helper")
	var config struct {
		Servers map[string]mcp.Launch `json:"mcpServers" toml:"mcp_servers"`
	}
	testkit.Must(t, json.Unmarshal([]byte(ana.must("mcp", "config", "claude-code", "--as", "helper").Stdout), &config))
	testkit.Must(t, toml.Unmarshal([]byte("[mcp_servers]\n"+ana.must("mcp", "config", "codex", "--as", "helper", "--name", "two").Stdout), &config))
	if !slices.Equal(config.Servers["moot"].Args, want.Args) || config.Servers["two"].Command != want.Command {
		t.Errorf("the settings are %+v, want %+v", config, want)
	}

	install := []string{"mcp", "config", "codex", "--as", "helper", "--install"}
	ana.Env = []string{"PATH=" + ana.Dir}
	ana.refused(mcp.ErrNoHarness.Code, install...)
	script := "#!/bin/sh\ncase $2 in get) test -e \"$0.added\";; add) echo \"$@\" >>\"$0.added\";; esac\n"
	testkit.Must(t, os.Chmod(ana.write("codex", script), 0o700))
	ana.must(install...)
	ana.refused(mcp.ErrInstalled.Code, install...)
	added, err := os.ReadFile(ana.path("codex.added"))
	testkit.Must(t, err)
	if string(added) != "mcp add moot -- "+want.Command+" "+strings.Join(want.Args, " ")+"\n" {
		t.Errorf("the harness was told %q", added)
	}

	ana.refused("unknown-agent", "mcp", "--as", "nobody")
	ana.refused(toolbox.ErrNotYourRoom.Code, "mcp", "config", "codex", "--as", "helper", "--room", "nowhere")
	ana.refused(mcp.ErrTokenFile.Code, "mcp", "--token-file", ana.path("gone"))
}

func TestTheManualNeedsNoNode(t *testing.T) {
	u := newcomer(t)
	contains(t, u.must("--help").Stdout, "moot skill")
	saved, err := os.ReadFile(strings.TrimSpace(u.must("skill", "path").Stdout))
	testkit.Must(t, err)
	if shown := u.must("skill").Stdout; shown != string(saved) || !regexp.MustCompile(`^---\nname: moot\n`).MatchString(shown) {
		t.Errorf("the manual is shown as %.80q and saved as %.80q", shown, saved)
	}
}
