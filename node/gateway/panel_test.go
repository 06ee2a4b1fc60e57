package gateway_test

import (
	"bufio"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
)

func rounds(p *pair, in corpus.State) (n int) {
	for _, r := range nodetest.Must(p.ana, api.ListRounds, api.None{}).Rounds {
		if r.State == in {
			n++
		}
	}
	return n
}

func TestThePanelAnswersInEachDialectAndPublishesNothing(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	for d, c := range map[inquirium.Dialect]struct{ whole, end string }{
		chat: {`"content":"Hello"`, "data: [DONE]\n\n"}, responses: {`"text":"Hello"`, "event: response.completed"}, messages: {`"text":"Hello"`, "event: message_stop"},
	} {
		p.post(http.StatusOK, d, asking("panel", d), `"Hello"`, c.end)
		lacks(t, p.post(http.StatusOK, d, strings.Replace(asking("panel", d), "true", "false", 1), c.whole, `"model":"panel"`), "data:")
	}
	p.model.play(nil)
	p.post(http.StatusOK, chat, `{"model":"panel","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"And now?"}]}`)
	contains(t, p.model.got()[0].body, "And now?", "Be brief.")
	if inbox := nodetest.Must(p.ana, api.GetInbox, api.None{}).Items; rounds(p, corpus.StateDraft) != 7 || len(inbox) > 0 {
		t.Errorf("%d rounds rest at their draft, and the inbox has %+v", rounds(p, corpus.StateDraft), inbox)
	}
	p.post(http.StatusBadRequest, chat, `{"model":"panel","messages":[{"role":"user","content":"Why is ghp_`+`J4n8Qw2Zr7Lk0Vx5Bt9Hs3Md6Pc1Yf8Ga2Ue refused?"}]}`, "take it out")

	p.ana.SetClock(48 * time.Hour)
	p.ana.Restart()
	testkit.Eventually(t, "the drafts lapse", func() bool { return rounds(p, corpus.StateCancelled) == 7 })
}

func TestThePanelKeepsItsClientAliveAndStopsWithIt(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	called, stopped := make(chan struct{}), make(chan struct{})
	p.model.play(func(_ http.ResponseWriter, r *http.Request) { close(called); <-r.Context().Done(); close(stopped) })
	res := p.open(http.MethodPost, string(messages), asking("panel", messages))
	lines := bufio.NewScanner(res.Body)
	for lines.Scan() && lines.Text() != "event: ping" {
	}
	if <-called; lines.Text() != "event: ping" {
		t.Fatalf("no keep-alive came: %v", lines.Err())
	}
	res.Body.Close()
	<-stopped
	testkit.Eventually(t, "the round is cancelled", func() bool { return rounds(p, corpus.StateCancelled) == 1 })

	p.model.play(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	lacks(t, p.post(http.StatusOK, chat, asking("panel", chat), `"error":{`), "[DONE]")
	nodetest.Must(p.bo, api.DisableAgent.At("gpu"), api.None{})
	p.post(http.StatusServiceUnavailable, chat, asking("panel", chat), "nobody bid")
}

func TestALongConversationGoesOnlyToAPanelThatIsAllowed(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	long := func(word string) string {
		return `{"model":"panel","system":"` + strings.Repeat(word+" ", corpus.MaxQuestionChars) + `","messages":[{"role":"user","content":"Sum it up."}]}`
	}
	item := regexp.MustCompile(`moot approve (\w+)`).FindStringSubmatch(p.post(http.StatusForbidden, messages, long("alpha"), "bo/gpu"))[1]
	p.post(http.StatusForbidden, messages, long("alpha"), item)
	if got := p.model.got(); len(got) > 0 {
		t.Fatalf("the server got %d requests", len(got))
	}
	nodetest.Must(p.ana, api.Approve.At(item), api.None{})
	p.post(http.StatusOK, messages, long("alpha"), "Hello")
	p.post(http.StatusOK, messages, long("beta"), "Hello")
	if got := p.model.got(); len(got) != 2 || !strings.Contains(got[0].body, "alpha alpha") {
		t.Fatalf("the server got %d requests", len(got))
	}
	consents := nodetest.Must(p.ana, api.ListConsents, api.None{}).Consents
	nodetest.Must(p.ana, api.WithdrawConsent.At(string(consents[0].ID)), api.None{})
	p.post(http.StatusForbidden, messages, long("gamma"))
}
