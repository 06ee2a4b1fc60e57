package harness_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

const (
	claudeSettings = ".claude/settings.json"
	chatGPT        = `{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"tokens":{"account_id":"ana"}}`
	gateway        = "model_provider = 'own'\nmodel_providers.own = { base_url = 'http://127.0.0.1:1', env_key = 'GATEWAY_KEY' }"
	googleLogin    = `{"security":{"auth":{"selectedType":"oauth-personal"}}}`
)

type files map[string]string

// setUp gives the owner variables and files, and the agent no key of its own.
func (f *fake) setUp(env string, saved files) {
	f.config.Credential = ""
	for entry := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(entry, "=")
		f.t.Setenv(name, value)
	}
	for name, content := range saved {
		f.write(name, content)
	}
}

func TestTheHarnessGetsTheOwnersLoginAndNoOther(t *testing.T) {
	claude, codex, gemini := dialects[0], dialects[1], dialects[2]
	for name, c := range map[string]struct {
		dialect
		env          string
		files        files
		named        []string
		gets, lacks  string // words of its environment and settings
		class        inquirium.Class
		subscription string
	}{
		"a subscription": {
			dialect: claude, env: "AWS_PROFILE=work CLAUDE_CODE_USE_BEDROCK=0 CLAUDE_CODE_USE_POWERSHELL_TOOL=1", lacks: "AWS_ _USE_", subscription: "Claude subscription",
		},
		"a subscription's token": {dialect: claude, env: "CLAUDE_CODE_OAUTH_TOKEN=t", gets: "CLAUDE_CODE_OAUTH_TOKEN=t", subscription: "Claude subscription"},
		"a Console login":        {dialect: claude, files: files{".claude.json": `{"primaryApiKey":"k","history":"\ud83d"}`}, gets: "ANTHROPIC_API_KEY=k"},
		"a cloud's helpers": {
			dialect: claude, env: "AWS_PROFILE=work AZURE_CLIENT_SECRET=s", lacks: "AZURE_ touch",
			files: files{claudeSettings: `{"env":{"CLAUDE_CODE_USE_MANTLE":true},"awsAuthRefresh":"sso","gcpAuthRefresh":"gcloud","statusLine":"touch","modelOverrides":{"m":"arn"}}`},
			gets:  `CLAUDE_CODE_USE_MANTLE=true AWS_PROFILE=work "awsAuthRefresh":"sso" "gcpAuthRefresh":"gcloud" {"m":"arn"}`,
		},
		"a switch that settings unset": {
			dialect: claude, env: "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_API_KEY=k", files: files{claudeSettings: `{"env":{"CLAUDE_CODE_USE_BEDROCK":""}}`}, lacks: "BEDROCK",
		},
		"an unknown provider":     {dialect: claude, env: "CLAUDE_CODE_USE_MOON=1", class: inquirium.Misconfigured},
		"one in settings":         {dialect: claude, files: files{claudeSettings: `{"env":{"CLAUDE_CODE_USE_MOON":"True"}}`}, class: inquirium.Misconfigured},
		"one that --env names":    {dialect: claude, env: "CLAUDE_CODE_USE_MOON=1 MOON_URL=u", named: []string{"CLAUDE_CODE_USE_MOON", "MOON_URL"}, gets: "CLAUDE_CODE_USE_MOON=1 MOON_URL=u"},
		"a key left in the shell": {dialect: claude, env: "MOOT_WITHHELD=GEMINI_API_KEY,ANTHROPIC_AUTH_TOKEN", class: inquirium.Misconfigured},
		"and then put in settings": {
			dialect: claude, env: "MOOT_WITHHELD=GEMINI_API_KEY,ANTHROPIC_AUTH_TOKEN", files: files{claudeSettings: `{"env":{"ANTHROPIC_AUTH_TOKEN":"t"}}`}, gets: "ANTHROPIC_AUTH_TOKEN=t",
		},
		"Codex's .env": {
			dialect: codex, env: "GATEWAY_KEY=shell PART=p", gets: "GATEWAY_KEY=file-p", lacks: "OTHER PART CODEX_CA",
			files: files{".codex/config.toml": gateway, ".codex/.env": "\ufeffexport GATEWAY_KEY=file-${PART}\r\nOTHER=o\r\nCODEX_CA_CERTIFICATE=c\r\n"},
		},
		"a ChatGPT plan beside another program's variables": {
			dialect: codex, env: "OPENAI_BASE_URL=http://other OPENAI_API_KEY=other", files: files{".codex/auth.json": chatGPT}, lacks: "other", subscription: "ChatGPT plan",
		},
		"a key before the plan":      {dialect: codex, env: "CODEX_API_KEY=k OPENAI_PROJECT=p", files: files{".codex/auth.json": chatGPT}, gets: "CODEX_API_KEY=k OPENAI_PROJECT=p"},
		"a key where Codex has none": {dialect: codex, env: "OPENAI_BASE_URL=http://own OPENAI_API_KEY=k", gets: "CODEX_API_KEY=k 'http://own'"},
		"a keyring beside other logins": {
			dialect: codex, env: "OPENAI_API_KEY=other", class: inquirium.Unauthorized,
			files: files{".codex/config.toml": "cli_auth_credentials_store = 'keyring'", ".codex/auth.json": chatGPT},
		},
		"a provider that names no key": {
			dialect: codex, env: "AWS_PROFILE=work", gets: "AWS_PROFILE=work 'eu-west-1'",
			files: files{".codex/config.toml": "model_provider = 'amazon-bedrock'\nmodel_providers.amazon-bedrock.aws.region = 'eu-west-1'"},
		},
		"a profile": {dialect: codex, files: files{".codex/config.toml": "profile = 'work'", ".codex/auth.json": chatGPT}, class: inquirium.Misconfigured},
		"Gemini CLI's keyring": {
			dialect: gemini, env: "DBUS_SESSION_BUS_ADDRESS=bus GEMINI_FORCE_FILE_STORAGE=false", gets: "DBUS_SESSION_BUS_ADDRESS=bus GEMINI_FORCE_FILE_STORAGE=false",
			files: files{".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`},
		},
		"a Code Assist licence": {
			dialect: gemini, env: "GOOGLE_CLOUD_PROJECT_ID=work MOOT_WITHHELD=GEMINI_API_KEY", files: files{".gemini/settings.json": googleLogin},
			gets: `GOOGLE_CLOUD_PROJECT_ID=work "oauth-personal"`, subscription: "Google login",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, c.dialect)
			f.setUp(c.env, c.files)
			f.config.Env = c.named
			f.expect(c.class, `{ env; cat "$TMPDIR/settings.json" "$CODEX_HOME/config.toml" "$GEMINI_CLI_HOME/.gemini/settings.json"; } >~/seen 2>/dev/null`+"\n"+say(c.begin, c.partial, c.finish))
			if c.class != "" {
				if _, err := os.Stat(f.home + "/seen"); err == nil {
					t.Error("the harness ran")
				}
				return
			}
			seen := strings.ReplaceAll(f.read("seen"), f.home[:strings.LastIndex(f.home, "/")], "") // that has the test's name
			has := func(word string) bool { return strings.Contains(seen, word) }
			if gets := strings.Fields(c.gets); len(slices.DeleteFunc(gets, has)) > 0 || slices.ContainsFunc(strings.Fields(c.lacks), has) {
				t.Errorf("the harness saw\n%s", seen)
			}
			if login, err := drivers.Login(f.config); err != nil || login.Subscription != c.subscription {
				t.Errorf("the subscription is %q (%v)", login.Subscription, err)
			}
		})
	}
}

func TestWhatCountsAsAnotherLogin(t *testing.T) {
	claude, codex, gemini := dialects[0], dialects[1], dialects[2]
	const account = "the account that the harness is logged in to has changed"
	for _, c := range []struct {
		dialect
		env, laterEnv     string
		files, laterFiles files
		want              string
	}{
		{dialect: claude, env: "CLAUDE_CODE_USE_VERTEX=1", laterEnv: "CLAUDE_CODE_USE_VERTEX=", want: "CLAUDE_CODE_USE_VERTEX is no longer set"},
		{dialect: claude, laterEnv: "ANTHROPIC_API_KEY=k", want: "ANTHROPIC_API_KEY is newly set"},
		{dialect: claude, env: "CLAUDE_CONFIG_DIR=/work", laterEnv: "CLAUDE_CONFIG_DIR=", want: "CLAUDE_CONFIG_DIR has changed"},
		{dialect: claude, env: "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=a", laterEnv: "AWS_PROFILE=b", want: "AWS_PROFILE has changed"},
		{dialect: claude, laterEnv: "AWS_PROFILE=b ANTHROPIC_MODEL=m HTTPS_PROXY=p"},
		{dialect: claude, env: "ANTHROPIC_API_KEY=k", laterEnv: "ANTHROPIC_API_KEY=", laterFiles: files{claudeSettings: `{"env":{"ANTHROPIC_API_KEY":"k"}}`}},
		{dialect: claude, laterFiles: files{".claude.json": `{"oauthAccount":{"accountUuid":"ana"}}`}},
		{dialect: claude, files: files{".claude.json": `{"oauthAccount":{"accountUuid":"ana"}}`}, laterFiles: files{".claude.json": `{"oauthAccount":{"accountUuid":"bo"}}`}, want: account},
		{dialect: codex, env: "CODEX_HOME=/work", laterEnv: "CODEX_HOME=", want: "CODEX_HOME has changed"},
		{dialect: codex, files: files{".codex/auth.json": chatGPT}, laterFiles: files{".codex/auth.json": `{"OPENAI_API_KEY":"k"}`}, want: account},
		{dialect: codex, files: files{".codex/auth.json": chatGPT}, laterFiles: files{".codex/auth.json": `{"tokens":{"account_id":"ana","access_token":"fresh"}}`}},
		{dialect: gemini, env: "GOOGLE_CLOUD_PROJECT=work", laterEnv: "GOOGLE_CLOUD_PROJECT=", files: files{".gemini/settings.json": googleLogin}, want: "GOOGLE_CLOUD_PROJECT is no longer set"},
	} {
		t.Run(c.runtime, func(t *testing.T) {
			f := newFake(t, c.dialect)
			f.setUp(c.env, c.files)
			then, err := drivers.Login(f.config)
			testkit.Must(t, err)
			f.setUp(c.laterEnv, c.laterFiles)
			now, err := drivers.Login(f.config)
			if got := strings.Join(now.Since(then), ", "); err != nil || got != c.want {
				t.Errorf("want %q, got %q (%v)", c.want, got, err)
			}
		})
	}
}

func TestGeminiCLIsAdviceFitsAPersonalAccount(t *testing.T) {
	f := newFake(t, dialects[2])
	f.setUp("", files{".gemini/settings.json": googleLogin})
	f.install("echo 'IneligibleTierError: This client is not supported' >&2; exit 1")
	if _, class := f.call(testkit.Context(t), "well?"); class != inquirium.Unauthorized || !strings.Contains(f.detail, "moved to Antigravity CLI") {
		t.Errorf("%s: %s", class, f.detail)
	}
}

func TestATurnWithoutToolsGetsNothingThatOneWithToolsLeft(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	call, host, armed := inquirium.Call{Workspace: t.TempDir()}, inquirium.Host{Home: home.Home(t.TempDir())}, inquirium.Tools{Folder: folder, Allow: []string{"shell"}}
	for i, c := range []struct {
		tools inquirium.Tools
		finds bool
	}{{armed, false}, {armed, true}, {inquirium.Tools{}, false}, {inquirium.Tools{}, true}} {
		turn, err := harness.CLI{}.Furnish(call, inquirium.Config{Tools: c.tools}, host)
		testkit.Must(t, err)
		if _, err := os.Stat(turn.Home + "/.env"); (err == nil) != c.finds {
			t.Errorf("turn %d: %v", i+1, err)
		}
		testkit.Must(t, os.WriteFile(turn.Home+"/.env", nil, 0o600))
		turn.Release()
	}
}

// A harness with tools can leave links in its home for the node to write through.
func TestATurnFollowsNoLinkOutOfItsWorkspace(t *testing.T) {
	outside := t.TempDir()
	kept := filepath.Join(outside, "kept")
	turn, err := harness.CLI{}.Furnish(inquirium.Call{Workspace: t.TempDir()}, inquirium.Config{}, inquirium.Host{})
	testkit.Must(t, errors.Join(err, os.WriteFile(kept, []byte("words"), 0o600), os.Symlink(kept, turn.Home+"/file"), os.Symlink(outside, turn.Home+"/folder")))
	testkit.Must(t, turn.Write(turn.Home+"/file", nil))
	if turn.Write(turn.Home+"/folder/kept", nil) == nil || turn.Remove(turn.Home+"/folder/kept") == nil {
		t.Error("a path through a link is taken")
	}
	turn.Release()
	if now, err := os.ReadFile(kept); string(now) != "words" {
		t.Errorf("the file outside holds %q: %v", now, err)
	}
}
