package operator_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/catalog"
)

// claude stands in for Claude Code, and notes each prompt with the cloud that it would go to.
const claude = `#!/bin/sh
echo "prompt to ${CLAUDE_CODE_USE_BEDROCK:+bedrock}" >>"$HOME/prompts"
echo '{"type":"system","subtype":"init","session_id":"s1"}'
echo '{"type":"result","subtype":"success","result":"yes"}'
`

// shell returns the account with only these variables of a login, and a harness on its PATH.
func (a account) shell(t *testing.T, env ...string) clustertest.CLI {
	testkit.Must(t, os.WriteFile(a.path("claude"), []byte(claude), 0o700))
	var blank []string
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "CLAUDE_") {
			blank = append(blank, name+"=")
		}
	}
	return clustertest.CLI{Home: a.Home, Env: slices.Concat(blank, a.Env, []string{"PATH=" + a.dir + ":/usr/bin:/bin"}, env)}
}

func TestARestartMovesNoAgentToAnotherAccount(t *testing.T) {
	a := newAccount(t)
	work, bare := a.shell(t, "CLAUDE_CODE_USE_BEDROCK=1"), a.shell(t)
	restart := func(in clustertest.CLI) { in.Must(t, "down"); up(t, in) }
	up(t, work)
	work.Must(t, "agent", "add", "coder", "--runtime", "claude-code")
	work.Must(t, "agent", "add", "child", "--parent", "coder")

	restart(bare)
	bare.Must(t, "agent", "add", "coder", "--runtime", "claude-code", "--tag", "go", "--replace")
	bare.Must(t, "agent", "set", "coder", "--instructions", "Be brief.")
	for _, name := range []string{"coder", "child"} {
		if asked := bare.Run(t, "ask", "--with", name, "well?"); asked.Code == 0 {
			t.Errorf("%s answered: %+v", name, asked)
		}
		wantAll(t, bare.Must(t, "agent", "show", name).Stdout, "CLAUDE_CODE_USE_BEDROCK is no longer set", "moot agent relogin coder")
	}
	wantAll(t, bare.Run(t, "agent", "test", "coder").Stderr, "moot agent relogin coder")

	restart(work)
	if offered := work.Must(t, "offer", "publish", "--agent", "coder"); strings.Contains(offered.Stderr, "subscription") {
		t.Errorf("a cloud account is no subscription: %s", offered.Stderr)
	}
	restart(bare)
	bare.Must(t, "agent", "relogin", "coder")
	bare.Must(t, "agent", "test", "child")
	if got := content(a.path("prompts")); got != "prompt to bedrock\nprompt to \nprompt to \n" {
		t.Errorf("the harness got\n%s", got)
	}
}

func TestOfferingASubscriptionSaysSoOnce(t *testing.T) {
	moot := newAccount(t).shell(t)
	up(t, moot)
	const notice = "runs on your Claude subscription, whose terms may forbid using it to serve other people"
	for _, name := range []string{"first", "second"} {
		moot.Must(t, "agent", "add", name, "--runtime", "claude-code")
	}
	moot.Must(t, "agent", "add", "keyed", "--runtime", "claude-code", "--key-env", "OPENAI_API_KEY")
	publish := func(name string) string {
		return clustertest.JSON[catalog.Listing](t, moot.Must(t, "offer", "publish", "--agent", name, "--json")).Notice
	}
	wantAll(t, moot.Must(t, "offer", "publish", "--agent", "first").Stderr, "first "+notice)
	wantAll(t, publish("second"), "second "+notice)
	moot.Must(t, "offer", "withdraw", "--agent", "second")
	if again := publish("first") + publish("second") + publish("keyed"); again != "" {
		t.Error(again)
	}
}

func TestAServiceCarriesTheAccountAndNoSecret(t *testing.T) {
	a := newAccount(t)
	carried := []string{
		"CLAUDE_CONFIG_DIR=/work", "CODEX_HOME=/work", "GEMINI_CLI_HOME=/work", "ANTHROPIC_BASE_URL=http://127.0.0.1:1", "CLAUDE_CODE_USE_BEDROCK=1",
		"CLAUDE_CODE_USE_MOON=1", "AWS_PROFILE=work", "NODE_EXTRA_CA_CERTS=/ca.pem", "CLAUDE_CODE_CLIENT_KEY=/key.pem",
	}
	moot := a.shell(t, append([]string{
		"ANTHROPIC_AUTH_TOKEN=hunter2", "ANTHROPIC_CUSTOM_HEADERS=Key: hunter2\nTeam: x", "AWS_SECRET_ACCESS_KEY=hunter2", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE=hunter2",
		"OPENAI_BASE_URL=http://ana:hunter2@127.0.0.1:1", "HTTPS_PROXY=ana:hunter2@127.0.0.1:1", "DEPLOY_TOKEN=hunter2",
	}, carried...)...)
	printed := moot.Must(t, "service", "install", "--print", "--manager=systemd")
	for _, entry := range carried {
		wantAll(t, printed.Stdout, `Environment="`+entry+`"`)
	}
	wantAll(t, printed.Stdout, `Environment="MOOT_WITHHELD=ANTHROPIC_AUTH_TOKEN,ANTHROPIC_CUSTOM_HEADERS,`)
	wantAll(t, printed.Stderr, "ANTHROPIC_AUTH_TOKEN", "HTTPS_PROXY", "OPENAI_BASE_URL")
	if strings.Contains(printed.Stdout+printed.Stderr, "hunter2") {
		t.Errorf("a secret was printed: %+v", printed)
	}

	// Installed over a file that anyone can read, it keeps the proxy's password and no other.
	unit := a.path(".config/systemd/user/moot.service")
	testkit.Must(t, os.MkdirAll(a.path(".config/systemd/user"), 0o700))
	testkit.Must(t, os.WriteFile(unit, []byte(printed.Stdout), 0o644))
	account{moot, a.dir}.install(t, "enable --now", func() []string { return []string{"up", "--foreground", "--home=" + string(a.Home)} }, "--manager=systemd")
	info, err := os.Stat(unit)
	testkit.Must(t, err)
	if file := content(unit); info.Mode().Perm() != 0o600 || strings.Count(file, "hunter2") != 1 || !strings.Contains(file, "HTTPS_PROXY=ana:hunter2@") {
		t.Errorf("the unit has mode %v, and\n%s", info.Mode(), file)
	}
}
