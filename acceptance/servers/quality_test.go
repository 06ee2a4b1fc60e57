//go:build servers && quality

package servers

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// slots is how many replies a server makes side by side, which is quicker.
const slots = 8

// kept holds what outlasts a run: the models' files, and their replies.
var kept = filepath.Join(testkit.Root(), ".tools", "quality")

// addPanel serves the models that `make quality` names, and makes each an agent
// of the node. It returns their names, the strongest last.
func addPanel(t *testing.T, node clustertest.CLI, serverFlags []string, agentFlags ...string) (names []string) {
	serverFlags = slices.Concat(likeliest, serverFlags)
	for _, model := range strings.Fields(os.Getenv("MOOT_QUALITY_MODELS")) {
		name, file := strings.ToLower(model), filepath.Join(kept, model+".gguf")
		if _, err := os.Stat(file); err != nil {
			testkit.Must(t, os.MkdirAll(kept, 0o700))
			if out, err := exec.Command("llama-quantize", startOllama(t).pull(t, name, model, ""), file+".part", "Q4_0").CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			testkit.Must(t, os.Rename(file+".part", file))
		}
		server := startLlama(t, file, append([]string{"--parallel", fmt.Sprint(slots), "--ctx-size", fmt.Sprint(slots * serverContext),
			"--cache-ram", "0", "--threads", fmt.Sprint(max(1, runtime.NumCPU()/2))}, serverFlags...)...)
		address := remembering(t, server, filepath.Join(kept, "replies", model), strings.Join(serverFlags, " "))
		if node.Run(t, "agent", "show", name).Code == 0 {
			node.Must(t, "agent", "set", name, "--url", address)
		} else {
			node.Must(t, append([]string{"agent", "add", name, "--runtime", "openai", "--url", address, "--model", "tiny:latest",
				"--concurrent", fmt.Sprint(slots), "--timeout", "30m",
				"--calls-per-day", "100000", "--tokens-per-day", "100000000", "--time-per-day", "1000h"}, agentFlags...)...)
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		t.Fatal("run this with `make quality`")
	}
	return names
}

// remembering stands before a server, and answers a request that it has seen, under the same
// settings, as the server did. So rounds that begin alike start from the same replies, and
// wait for them once, also in a run that was stopped. The replies are files in dir.
func remembering(t *testing.T, server, dir, settings string) string {
	testkit.Must(t, os.MkdirAll(dir, 0o700))
	target, err := url.Parse(server)
	testkit.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses one that is cut short
		body = random.ReplaceAll(body, []byte("${1}${2}7e57"))
		r.ContentLength = int64(len(body))
		file := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(settings+r.URL.Path+string(body)))))
		if known, _ := os.ReadFile(file); whole(known) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(known)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(&copying{ResponseWriter: w, done: func(reply []byte) {
			if err := os.WriteFile(file, reply, 0o600); err != nil {
				t.Error(err)
			}
		}}, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// random matches what would make each run's prompt another: a fence's mark, and an address that Python prints.
var random = regexp.MustCompile(`(\\"\\"\\" )[0-9a-f]{16}|(0x|\.\.\.)[0-9a-f]{8,16}`)

func whole(events []byte) bool { return bytes.HasSuffix(events, []byte("data: [DONE]\n\n")) }

// copying hands a stream of events to done as its last is written.
type copying struct {
	http.ResponseWriter
	reply []byte
	done  func([]byte)
}

func (c *copying) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *copying) Write(p []byte) (int, error) {
	if c.reply = append(c.reply, p...); whole(c.reply) {
		c.done(c.reply)
	}
	return c.ResponseWriter.Write(p)
}
