package round_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
)

// addHalting adds a model that answers its test with probe. In a turn it writes
// begun, and " The end." only once finish is closed.
func addHalting(t *testing.T, n *nodetest.Node, name agent.Name, probe, begun string, finish <-chan struct{}) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		say := func(text string) {
			for _, c := range text {
				_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q}}]}`+"\n\n", string(c))
			}
			_ = http.NewResponseController(w).Flush()
		}
		if prompt, _ := io.ReadAll(r.Body); strings.Contains(string(prompt), "a test of the connection") {
			say(probe)
		} else {
			say(begun)
			select {
			case <-finish:
			case <-r.Context().Done():
			}
			say(" The end.")
		}
		_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	nodetest.Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "openai", URL: server.URL, Model: "m"}}})
}

// awaitWriting waits until just these are seen at work, and so far.
func awaitWriting(n *nodetest.Node, id string, want map[string]agent.SoFar) {
	nodetest.Await(n, api.GetRound.At(id), "the unfinished text", func(v round.View) bool {
		for _, w := range v.Writing {
			if want[w.Speaker] != w.SoFar {
				return false
			}
		}
		return len(v.Writing) == len(want)
	})
}

func TestTheRequesterSeesOnlyWhatIsCertainToBeReply(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b := nodes[0], nodes[1]
	answered, drafted := make(chan struct{}), make(chan struct{})
	const tagged, unopened, comparison = "<think>private `</think>` private</think>It holds.", "private, so far", "Agreed: all\nContradictions: none\nAnswer: Yes."
	addHalting(t, b, "tagged", "[THINK]private[/THINK]Fine.", tagged, answered)
	addHalting(t, b, "unopened", "private.</think>Fine.", unopened, answered)
	addHalting(t, b, "reviewed", "Fine.", "Unread.", answered)
	addHalting(t, a, "editor", "Fine.", comparison, drafted)
	for _, offer := range []api.NewOffer{{Agent: "tagged"}, {Agent: "unopened"}, {Agent: "reviewed", Review: true}} {
		nodetest.Must(b, api.PublishOffer, offer)
	}

	id := start(a, round.Request{With: []string{"b"}, Yes: true})
	awaitWriting(a, id, map[string]agent.SoFar{"b/tagged": {Text: "It holds.", Written: len(tagged)}, "b/unopened": {Written: len(unopened)}})
	close(answered)
	inbox := nodetest.Await(b, api.GetInbox, "the turn to review", func(in api.Inbox) bool { return len(in.Items) == 1 })
	awaitWriting(a, id, nil)
	nodetest.Must(b, api.Approve.At(string(inbox.Items[0].ID)), none)
	awaitWriting(a, id, map[string]agent.SoFar{"editor": {Text: "Yes.", Written: len(comparison)}})
	close(drafted)
	if v := awaitState(t, a, id, corpus.StateSatisfied); v.Answer != "Yes. The end." || len(v.Writing) > 0 {
		t.Errorf("%+v", v)
	}
}

func TestATurnWithUnopenedReasoningOverrulesTheTest(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b, finish := nodes[0], nodes[1], make(chan struct{}, 1)
	const begun = "private.</think>It holds."
	addHalting(t, b, "fickle", "Fine.", begun, finish)
	nodetest.Must(b, api.PublishOffer, api.NewOffer{Agent: "fickle"})
	finish <- struct{}{}
	awaitState(t, a, start(a, round.Request{Yes: true}), corpus.StateSatisfied)
	awaitWriting(a, start(a, round.Request{Yes: true}), map[string]agent.SoFar{"b/fickle": {Written: len(begun)}})
}
