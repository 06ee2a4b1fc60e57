//go:build hardening

package chaos_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"time"

	"moot/node/agent"
	"moot/node/inquirium"
)

// thinking keeps a call open long enough for some kills to land in it.
const thinking = 10 * time.Millisecond

// The last block of a prompt is what the agent is asked, and a cue follows it.
var asked = regexp.MustCompile(`\\n(m\d+)\\n(?:\\"){3}\\n\\nNow write (?:your|the) ([\w']+)`)

var purposes = map[string]inquirium.Purpose{
	"reply": inquirium.Mail, "answer": inquirium.Answer, "critique": inquirium.Critique, "panel's": inquirium.Draft,
}

// startModel serves one agent, and records each call as it arrives. It runs in
// the test's process, so no kill can touch its record.
func (w *world) startModel(node string, name agent.Name) inquirium.Config {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its node died in mid-request
		}
		c := call{Node: node, Agent: name, At: time.Now(), Tokens: int64(len(body)/8 + 1)}
		if found := asked.FindSubmatch(body); found != nil {
			c.Mark, c.Purpose = mark(found[1]), purposes[string(found[2])]
			w.record(func(h *history) { h.Calls = append(h.Calls, c) })
			w.stir()
		} else if strings.Contains(string(body), `\nm`) {
			w.t.Errorf("the model cannot tell what it is asked: %s", body)
		}
		time.Sleep(thinking)
		out.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(out, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":1}}`+
			"\n\ndata: [DONE]\n\n", c.Mark.reply(), c.Tokens-1)
	}))
	w.t.Cleanup(server.Close)
	return inquirium.Config{Runtime: "openai", URL: server.URL + "/v1", Model: "mock"}
}
