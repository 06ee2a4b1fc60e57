package operator_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/api"
)

// get returns the status and the body, as in "200 OK: ok\n".
func get(t *testing.T, url, token, host string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(testkit.Context(t), http.MethodGet, url, nil)
	testkit.Must(t, err)
	if request.Host = host; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// A relay's certificate is self-signed.
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.Status + ": " + string(body)
}

func wantHealthy(t *testing.T, base string) {
	t.Helper()
	if got := get(t, base+"/healthz", "", "elsewhere.example"); got != "200 OK: ok\n" {
		t.Errorf("%s/healthz: %q", base, got)
	}
}

var sample = regexp.MustCompile(`^moot_\w+(\{(path="(direct|relay|none)"|state="(live|waiting)"|(version|quantile)="[^"]*")\})? \S+$`)

func wantMetrics(t *testing.T, reply string, lines ...string) {
	t.Helper()
	wantAll(t, reply, lines...)
	for line := range strings.SplitSeq(strings.TrimSpace(strings.TrimPrefix(reply, "200 OK: ")), "\n") {
		if !strings.HasPrefix(line, "# ") && !sample.MatchString(line) {
			t.Errorf("a name or label that is not ours: %s", line)
		}
	}
}

func TestANodeIsWatched(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Nodes(t, "zanzibar", "quixote")
	n, cli := nodes[0], clustertest.CLI{Home: nodes[0].Home}
	testkit.Must(t, n.Admit(testkit.Context(t), nodes[1]))
	testkit.Eventually(t, "the member's relay to be announced", func() bool { return len(clustertest.Call(t, n, api.GetStatus, none).Relays) == 2 })
	cli.Must(t, "room", "create", "xylophone")
	wantHealthy(t, n.Status.API)
	wantAll(t, get(t, n.Status.API+"/metrics", "", ""), "401 ")
	wantAll(t, get(t, n.Status.API+"/metrics", " ", ""), "401 ")

	token := strings.TrimSpace(cli.Must(t, "metrics-token").Stdout)
	testkit.Must(t, n.Restart(testkit.Context(t)))
	scraped := get(t, n.Status.API+"/metrics", token, "")
	wantMetrics(t, scraped, "\nmoot_rooms{", "\nmoot_peers{", "\nmoot_relays_announced 2\n", "\nmoot_relay_connections ", "\nmoot_go_goroutines ")
	if leak := regexp.MustCompile(`zanzibar|quixote|xylophone|did:key`).FindString(scraped); leak != "" {
		t.Errorf("the metrics name %s", leak)
	}
	for _, path := range []string{api.GetStatus.Path, api.ListTools.Path, api.GetOpenAPI.Path, "/metrics/../v1/status"} {
		wantAll(t, get(t, n.Status.API+path, token, ""), "401 ")
	}
	wantAll(t, get(t, n.Status.API+"/metrics", token, "rebound.example:80"), "403 ")
	wantAll(t, cli.Must(t, "api", "GET", "/metrics").Stdout, "moot_build_info")
	wantAll(t, cli.Must(t, "metrics-token").Stdout, token)
	cli.Must(t, "metrics-token", "--new")
	wantAll(t, get(t, n.Status.API+"/metrics", token, ""), "401 ")
}

func TestARelayIsWatched(t *testing.T) {
	t.Parallel()
	root := clustertest.Nodes(t, "root")[0]
	cli := clustertest.CLI{Home: home.Home(filepath.Join(t.TempDir(), "relay"))}
	serve := []string{"relay", "serve", "--federation", string(root.Status.Federation), "--listen", "127.0.0.1:0", "--metrics-listen"}
	for _, address := range []string{"0.0.0.0:0", ":0", "9433"} {
		wantRefused(t, cli, "metrics-address", append(serve, address)...)
	}
	relay := cli.Start(t, append(serve, "127.0.0.1:0", "--keep-log")...)
	awaitText(t, cli.Home.RelayLog(), "relay ready")
	ready := clustertest.JSON[struct {
		URL     string `json:"url"`
		Metrics string `json:"metrics"`
	}](t, cli.Must(t, "logs", "--json"))
	clustertest.Call(t, root, api.AddRelay, api.RelayURL{URL: ready.URL})

	public := "https://127.0.0.1:" + strings.TrimSpace(content(cli.Home.Path("relay-port")))
	wantHealthy(t, public)
	wantHealthy(t, public+"/behind/a/proxy")
	wantHealthy(t, strings.TrimSuffix(ready.Metrics, "/metrics"))
	wantAll(t, get(t, public+"/metrics", "", ""), "426 ")
	wantAll(t, get(t, ready.Metrics, "", "rebound.example:80"), "404 ")
	testkit.Eventually(t, "the root to be counted", func() bool {
		return strings.Contains(get(t, ready.Metrics, "", ""), "\nmoot_relay_connections 1\n")
	})
	wantMetrics(t, get(t, ready.Metrics, "", ""), "\nmoot_relay_frames_published_total 0\n")
	testkit.Must(t, relay.Process.Signal(syscall.SIGTERM))
	if result := relay.Wait(); result.Code != 0 {
		t.Errorf("%+v", result)
	}
}

func TestANodeWhoseHomeIsGoneIsUnhealthyAndStillStops(t *testing.T) {
	t.Parallel()
	n := clustertest.Nodes(t, "ana")[0]
	gone := string(n.Home) + "-gone"
	testkit.Must(t, os.Rename(string(n.Home), gone))
	if got := get(t, n.Status.API+"/healthz", "", ""); got != "503 Service Unavailable: unavailable\n" {
		t.Errorf("/healthz: %q", got)
	}
	testkit.Must(t, n.Terminate(testkit.Context(t)))

	testkit.Must(t, os.Rename(gone, string(n.Home))) // which fails if the node has made it anew
	before := n.Status
	testkit.Must(t, n.Restart(testkit.Context(t)))
	if !n.Status.PassportExpires.Equal(before.PassportExpires) {
		t.Error("the store has lost the node's passport")
	}
}
