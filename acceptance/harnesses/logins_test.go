//go:build harnesses

package harnesses

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

const question = "whose account is this?"

// A doorman turns every request away, and notes where each with the question went and who sent it.
type doorman struct {
	mu   sync.Mutex
	seen []string
}

func (d *doorman) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		w.WriteHeader(http.StatusUpgradeRequired) // on this Codex gives up its WebSocket, and posts
		return
	}
	if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(question)) {
		signer, _, _ := strings.Cut(r.Header.Get("Authorization"), "/") // the rest of AWS's signature has the time
		who := []string{strings.Split(r.URL.Path, "/")[1], signer, r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.Header.Get("OpenAI-Project")}
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			who = append(who, "certificate")
		}
		d.mu.Lock()
		d.seen = append(d.seen, strings.Join(strings.Fields(strings.Join(who, " ")), " "))
		d.mu.Unlock()
	}
	http.Error(w, "{}", http.StatusBadRequest)
}

func (d *doorman) take() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen := slices.Compact(slices.Sorted(slices.Values(d.seen)))
	d.seen = nil
	return strings.Join(seen, "; ")
}

// serve starts the doorman, also with TLS. The owner gets that server's certificate and key as files.
func (d *doorman) serve(o *owner) (plain, secure string) {
	open, closed := httptest.NewServer(d), httptest.NewUnstartedServer(d)
	closed.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	closed.StartTLS()
	o.t.Cleanup(open.Close)
	o.t.Cleanup(closed.Close)
	key, err := x509.MarshalPKCS8PrivateKey(closed.TLS.Certificates[0].PrivateKey)
	testkit.Must(o.t, err)
	o.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: closed.Certificate().Raw})))
	o.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return open.URL, closed.URL
}

// The owner also has a personal login, where prompts would go if moot dropped the rest.
func TestPromptsGoWhereTheOwnersOwnHarnessSendsThem(t *testing.T) {
	const (
		quietCodex = `check_for_update_on_startup = false
			analytics.enabled = false
			otel.metrics_exporter = "none"
			features = { plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }
			`
		quietGemini = `"model":{"name":"gemini-2.5-flash"},"general":{"enableAutoUpdate":false},"privacy":{"usageStatisticsEnabled":false}`
	)
	type files map[string]string
	claude, codex, gemini := adapters[0], adapters[1], adapters[2]
	for _, c := range []struct {
		adapter
		env   string
		files files
		want  string // the path's first part, and the credentials
	}{
		{claude, "CLAUDE_CODE_USE_MANTLE=1 CLAUDE_CODE_SKIP_MANTLE_AUTH=1 ANTHROPIC_BEDROCK_MANTLE_BASE_URL=URL/mantle", nil, "mantle"},
		{claude, "CLAUDE_CODE_USE_ANTHROPIC_AWS=1 ANTHROPIC_AWS_API_KEY=work ANTHROPIC_AWS_WORKSPACE_ID=w ANTHROPIC_AWS_BASE_URL=URL/aws", nil, "aws work"},
		{claude, "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD=1 CLAUDE_CODE_SKIP_ANTHROPIC_GOOGLE_CLOUD_AUTH=1 ANTHROPIC_GOOGLE_CLOUD_BASE_URL=URL/google", nil, "google"},
		{claude, "CLAUDE_CODE_USE_VERTEX=1 CLAUDE_CODE_SKIP_VERTEX_AUTH=1 ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION=global ANTHROPIC_VERTEX_BASE_URL=URL/vertex", nil, "vertex"},
		{claude, "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_AUTH_TOKEN=work ANTHROPIC_FOUNDRY_BASE_URL=URL/foundry", nil, "foundry Bearer work"},
		{claude, "CLAUDE_CODE_USE_GATEWAY=1 ANTHROPIC_AUTH_TOKEN=work ANTHROPIC_BASE_URL=URL/gateway", nil, "gateway Bearer work"},
		{claude, "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=URL/bedrock", files{
			".claude/settings.json": `{"awsAuthRefresh":"cp HOME/sso HOME/fresh","awsCredentialExport":"cat HOME/fresh && rm HOME/fresh"}`,
			"sso":                   `{"Credentials":{"AccessKeyId":"WORK","SecretAccessKey":"s","SessionToken":"t"}}`,
		}, "bedrock AWS4-HMAC-SHA256 Credential=WORK"},
		{claude, "ANTHROPIC_API_KEY=work ANTHROPIC_BASE_URL=TLS/mutual NODE_EXTRA_CA_CERTS=HOME/cert.pem CLAUDE_CODE_CLIENT_CERT=HOME/cert.pem CLAUDE_CODE_CLIENT_KEY=HOME/key.pem", nil, "mutual work certificate"},
		{claude, "", files{".claude.json": `{"env":{"ANTHROPIC_BASE_URL":"URL/state","ANTHROPIC_API_KEY":"work"}}`}, "state work"},
		{codex, "GATEWAY_KEY=shell PART=k", files{
			".codex/config.toml": quietCodex + `model_provider = "own"
				model_providers.own = { name = "own", base_url = "URL/dotenv", env_key = "GATEWAY_KEY" }`,
			".codex/.env": "GATEWAY_KEY=wor${PART}\n",
		}, "dotenv Bearer work"},
		{codex, "CODEX_API_KEY=work OPENAI_PROJECT=team", files{".codex/config.toml": quietCodex + `openai_base_url = "URL/project"`}, "project Bearer work team"},
		{codex, "AWS_BEARER_TOKEN_BEDROCK=work", files{".codex/config.toml": quietCodex + `model_provider = "amazon-bedrock"
			model_providers.amazon-bedrock.base_url = "URL/amazon"`}, "amazon Bearer work"},
		{gemini, "GOOGLE_VERTEX_BASE_URL=URL/express GOOGLE_GEMINI_BASE_URL=URL/personal GEMINI_CLI_CUSTOM_HEADERS=X-Api-Key:team", files{
			".gemini/settings.json": `{` + quietGemini + `,"security":{"auth":{"selectedType":"vertex-ai"},"folderTrust":{"enabled":false}}}`,
			".gemini/.env":          "GOOGLE_API_KEY=work",
		}, "express team work"},
	} {
		t.Run(strings.Fields(c.want)[0], func(t *testing.T) {
			o, door := newOwner(t), new(doorman)
			plain, secure := door.serve(o)
			fill := strings.NewReplacer("URL/", plain+"/", "TLS/", secure+"/", "HOME/", o.home+"/").Replace
			o.write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-personal","refreshToken":"dummy","expiresAt":9999999999999,"scopes":["user:inference"]}}`)
			o.write(".codex/auth.json", `{"OPENAI_API_KEY":"personal"}`)
			for name, content := range c.files {
				o.write(name, fill(content))
			}
			o.env = append(o.env, strings.Fields(fill("ANTHROPIC_BASE_URL=URL/personal AWS_ENDPOINT_URL=URL/other AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true "+c.env))...)
			o.become()

			own := exec.CommandContext(testkit.Context(t), "/bin/sh", "-c", "exec "+c.harness.alone)
			own.Dir, own.Stdin = o.home, strings.NewReader(question)
			output, _ := own.CombinedOutput() // it is turned away
			if got := door.take(); got != c.want {
				t.Fatalf("control: the owner's own harness went to %q\n%s", got, output)
			}
			for _, config := range []inquirium.Config{{Runtime: c.harness.runtime}, {Runtime: "acp", Adapter: c.name}} {
				_, err := converse(t, config).ask(question)
				if got := door.take(); got != c.want {
					t.Errorf("%s went to %q: %#v", config.Runtime, got, err)
				}
			}
		})
	}
}
