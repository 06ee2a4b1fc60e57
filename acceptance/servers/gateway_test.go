//go:build servers

package servers

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/gateway"
	"moot/node/inquirium"
)

// throughGateway asks the agent tiny on each route, and then with more than its window holds.
func throughGateway(t *testing.T, home clustertest.CLI, window int64) {
	g := clustertest.JSON[gateway.Status](t, home.Must(t, "gateway", "--json"))
	ask := func(d inquirium.Dialect, words string) string {
		talk := map[bool]string{true: "input", false: "messages"}[d == inquirium.Responses]
		body := fmt.Sprintf(`{"model":"ana/tiny","stream":true,%q:[{"role":"user","content":%q}]}`, talk, words)
		req, err := http.NewRequestWithContext(testkit.Context(t), http.MethodPost, g.URL+"/"+string(d), strings.NewReader(body))
		testkit.Must(t, err)
		req.Header.Set("X-Api-Key", g.Key)
		req.Close = true
		res, err := http.DefaultClient.Do(req)
		testkit.Must(t, err)
		defer res.Body.Close()
		reply, err := io.ReadAll(res.Body)
		testkit.Must(t, err)
		return string(reply)
	}
	for d, end := range map[inquirium.Dialect]string{inquirium.Chat: "[DONE]", inquirium.Responses: "response.completed", inquirium.Messages: "message_stop"} {
		reply := ask(d, "What is this?")
		events := clustertest.JSON[struct {
			Events []agent.Event `json:"events"`
		}](t, home.Must(t, "agent", "trace", "tiny", "--json")).Events
		if last := events[len(events)-1]; !strings.Contains(reply, end) || strings.Contains(reply, "tiny:latest") || last.Estimated {
			t.Errorf("%s gives %s, and is traced as %+v", d, reply, last)
		}
	}
	if reply := ask(inquirium.Chat, strings.Repeat("x", 3*int(window))); !strings.Contains(reply, "context_length_exceeded") || strings.Contains(reply, "[DONE]") {
		t.Errorf("a prompt that does not fit gives %s", reply)
	}
}
