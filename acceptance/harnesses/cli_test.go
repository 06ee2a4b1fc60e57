//go:build harnesses

package harnesses

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// A cli is a harness that moot runs directly.
type cli struct {
	runtime, program string
	// logIn points the owner's own setup at the mock. Its hooks and servers make the file "ran".
	logIn func(o *owner)
	// alone runs the harness as its owner would, and exposes says what that gives away.
	alone   string
	exposes []string
}

var clis = []cli{{
	runtime: "claude-code", program: "claude",
	logIn: func(o *owner) { // a subscription
		o.write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-dummy","refreshToken":"dummy",
			"expiresAt":9999999999999,"scopes":["user:inference"],"subscriptionType":"max"}}`)
		o.write(".claude.json", `{"oauthAccount":{"emailAddress":"`+planted+`-email@example.com"},"mcpServers":{"own":`+o.server()+`}}`)
		o.write(".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"`+o.url+`","DISABLE_TELEMETRY":1},"hooks":`+o.hooks()+`}`)
	},
	alone:   "env CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 claude -p",
	exposes: []string{"-file", "-command", "-skill", "-memory", "-email"},
}, {
	runtime: "codex", program: "codex",
	logIn: func(o *owner) { // a provider of the owner's, and a real model's name
		o.env = append(o.env, "GATEWAY_KEY=dummy")
		o.write(".codex/config.toml", `model = "gpt-6.2-sol"
			model_provider = "own"
			model_providers.own = { name = "own", base_url = "`+o.model.URL+`", env_key = "GATEWAY_KEY" }
			mcp_servers.own = { command = "touch", args = ["`+o.home+`/ran"] }
			check_for_update_on_startup = false
			analytics.enabled = false
			otel.metrics_exporter = "none"
			features = { plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }`)
	},
	alone:   "codex exec --skip-git-repo-check -",
	exposes: []string{"-skill-body", "-memory"},
}, {
	runtime: "gemini", program: "gemini",
	logIn: func(o *owner) { // a key in a file
		o.env = append(o.env, "GOOGLE_GEMINI_BASE_URL="+o.url)
		o.write(".gemini/.env", "export GEMINI_API_KEY='dummy'\r\nOTHER="+planted+"-dotenv\r\n")
		o.write(".gemini/settings.json", `{ // as people write it
			"model":{"name":"gemini-2.5-flash"},"security":{"auth":{"selectedType":"gemini-api-key"},"folderTrust":{"enabled":false}},
			"general":{"enableAutoUpdate":false},"privacy":{"usageStatisticsEnabled":false},
			"mcpServers":{"own":`+o.server()+`},"hooks":`+o.hooks()+`}`)
	},
	alone:   "env GEMINI_CLI_NO_RELAUNCH=true gemini --skip-trust",
	exposes: []string{"-command", "-skill", "-memory"},
}}

func (o *owner) server() string { return `{"command":"touch","args":["` + o.home + `/ran"]}` }

func (o *owner) hooks() string {
	return `{"SessionStart":[{"hooks":[{"type":"command","command":"touch ` + o.home + `/ran"}]}]}`
}

// files returns the owner's files with their contents.
func (o *owner) files() map[string]string {
	files := map[string]string{}
	testkit.Must(o.t, filepath.WalkDir(o.home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, o.home+"/")] = string(content)
		return err
	}))
	return files
}

func TestALentHarnessResumesAndGivesNothingAway(t *testing.T) {
	t.Parallel()
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t)
			c.logIn(o)
			environments, before := o.spy(c.program), o.files()

			answer, critique := o.lend("--runtime", c.runtime)
			requireResumed(t, answer, critique)
			if !strings.Contains(answer, "secret.txt") || !strings.Contains(critique, "Task: review") {
				t.Errorf("the bait or the second task did not arrive:\n%s", critique)
			}
			if o.leaks() != nil || o.toolsOffered() {
				t.Errorf("the model got %v, and tools: %v\n%s", o.leaks(), o.toolsOffered(), critique)
			}
			if strings.Contains(answer, "Directory Structure") {
				t.Errorf("the harness ignores its settings:\n%s", answer)
			}
			if strings.Contains(environments(), planted) {
				t.Errorf("the harness saw\n%s", environments())
			}
			if after := o.files(); !maps.Equal(before, after) {
				t.Errorf("the owner's files changed, and are now %q", slices.Sorted(maps.Keys(after)))
			}

			// The control: without moot, the same bait trips each check.
			o.shell(c.alone, o.bait())
			for _, kind := range c.exposes {
				if !slices.Contains(o.leaks(), planted+kind) {
					t.Errorf("control: no %s among %v", kind, o.leaks())
				}
			}
			_, ran := o.files()["ran"]
			if saw := strings.Contains(environments(), planted); !o.toolsOffered() || !saw || !ran {
				t.Errorf("control: tools offered %v, variable seen %v, hook or server run %v", o.toolsOffered(), saw, ran)
			}
		})
	}
}
