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
var asked = regexp.MustCompile(`\\n(m\d+)\\n(\\nA\. yes\\nB\. no\\n)?(?:\\"){3}\\n\\nNow write (?:your|the) ([\w']+)`)

var purposes = map[string]inquirium.Purpose{
	"reply": inquirium.Mail, "answer": inquirium.Answer, "critique": inquirium.Critique, "finding": inquirium.Argue, "panel's": inquirium.Draft,
}

// choices are those of every vote.
var choices = []string{"yes", "no"}

// answer has half of the votes split, and half of the panels contradict each other.
func answer(c call, votes bool) string {
	disputed := strings.ContainsAny(string(c.Mark[max(0, len(c.Mark)-1):]), "02468")
	switch {
	case votes && disputed && c.Node == names[1]:
		return "The answer is B"
	case votes:
		return "The answer is A"
	case c.Purpose == inquirium.Compare && disputed:
		return "Contradictions: Panelist 1 and Panelist 2 differ on the cause\nAnswer: " + c.Mark.reply()
	}
	return c.Mark.reply()
}

// startModel serves one agent, and records each call as it arrives. It runs in
// the test's process, so no kill can touch its record.
func (w *world) startModel(node string, name agent.Name) inquirium.Config {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its node died in mid-request
		}
		c := call{Node: node, Agent: name, Tick: w.now(), At: time.Now(), Tokens: int64(len(body)/8 + 1)}
		var votes bool
		if found := asked.FindSubmatch(body); found != nil {
			c.Mark, votes, c.Purpose = mark(found[1]), len(found[2]) > 0, purposes[string(found[3])]
			if strings.Contains(string(body), `\nContradictions: `) {
				c.Purpose = inquirium.Compare
			}
			w.record(func(h *history) { h.Calls = append(h.Calls, c) })
			w.stir()
		} else if strings.Contains(string(body), `\nm`) {
			w.t.Errorf("the model cannot tell what it is asked: %s", body)
		}
		time.Sleep(thinking)
		out.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(out, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":1}}`+
			"\n\ndata: [DONE]\n\n", answer(c, votes), c.Tokens-1)
	}))
	w.t.Cleanup(server.Close)
	return inquirium.Config{Runtime: "openai", URL: server.URL + "/v1", Model: "mock"}
}
