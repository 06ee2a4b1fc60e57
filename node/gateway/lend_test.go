package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/catalog"
	"moot/link"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/gateway"
	"moot/node/inquirium"
)

func TestALentModelAnswersInEachDialectOnItsLendersTerms(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{ReplyTokens: 2000})
	p.want(http.StatusOK, http.MethodGet, "models", "", nil, `"id":"panel"`, `"id":"bo/gpu"`)
	for d, sent := range map[inquirium.Dialect][]string{
		chat:      {`"max_tokens":2000`, `"include_usage":true`},
		responses: {`"max_output_tokens":2000`, `"store":false`},
		messages:  {`"max_tokens":2000`, `"budget_tokens":1999`},
	} {
		p.model.play(nil)
		end := streams[d][len(streams[d])-1]
		reply := p.want(http.StatusOK, http.MethodPost, string(d)+"?beta=true",
			asking("Bo/GPU", d, `"max_tokens":64000,"max_output_tokens":64000,"Model":"dear","n_predict":-1,"thinking":{"type":"enabled","budget_tokens":30000}`),
			[]string{"Authorization", "", "X-Api-Key", p.gateway.Key, "Anthropic-Beta", "effort-2025-11-24,context-1m-2025-08-07", "Openai-Project", "other"},
			"Hello", `"model":"Bo/GPU"`, strings.Trim(strings.Split(end, ",")[0], "{}"))
		lacks(t, reply, `"choices":[]`)
		got := p.model.got()
		if len(got) != 1 || got[0].path != "/v1/"+string(d) || got[0].header.Get("Authorization") != "Bearer "+lendersKey {
			t.Fatalf("the server got %+v", got)
		}
		contains(t, got[0].body, append(sent, `"model":"large"`, "Say hello.")...)
		lacks(t, fmt.Sprint(got[0]), "dear", "n_predict", "64000", "instructions", p.gateway.Key, "context-1m", "other")
		if beta := got[0].header.Get("Anthropic-Beta"); (beta == "effort-2025-11-24") != (d == messages) {
			t.Errorf("%s has the beta %q", d, beta)
		}
	}
	p.post(http.StatusOK, chat, asking("bo/gpu", chat, `"stream_options":{"include_usage":true},"max_completion_tokens":5`), `"prompt_tokens":11`)
	contains(t, p.model.got()[1].body, `"max_tokens":5`)

	p.model.play(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "\n "+`{"model":"`+modelFile+`","choices":[{"message":{"content":"Whole `+lendersKey+`"}}],"usage":{"prompt_tokens":11,"completion_tokens":7}}`)
	})
	image := `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("A", 3<<20) + `"}}`
	p.post(http.StatusOK, chat, `{"model":"bo/gpu","messages":[{"role":"user","content":[`+image+`]}]}`, "Whole")
	contains(t, p.model.got()[0].body, image)
	if report := nodetest.Must(p.bo, api.ShowAgent.At("gpu"), api.None{}); len(report.Peers) != 1 || report.Peers[0].Spent.Calls != 5 || report.Peers[0].Spent.Tokens != 5*18 {
		t.Errorf("ana is charged %+v", report.Peers)
	}
}

func TestRefusalsAreTheDialectsErrors(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	p.add("critic", "openai", agent.Budget{})
	p.add("private", "openai", agent.Budget{})
	p.add("own", "openai", agent.Budget{})
	p.bo.AddCommand("shell", "echo yes")
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "critic", Review: true})
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "own", To: []string{"bo"}, Raw: new(true)})
	nodetest.Refused(p.bo, api.PublishOffer, api.NewOffer{Agent: "critic", Raw: new(true)}, catalog.ErrRawUnseen)
	nodetest.Refused(p.bo, api.PublishOffer, api.NewOffer{Agent: "shell", Raw: new(true)}, agent.ErrNoServer)
	p.model.play(nil)

	run, err := p.ana.Home.Running()
	testkit.Must(t, err)
	for _, d := range inquirium.Dialects {
		shape := map[bool]string{true: `{"type":"error","error":{"type":`, false: `{"error":{"type":`}[d == messages]
		for _, c := range []struct {
			status  int
			body    string
			headers []string
			words   string
		}{
			{http.StatusUnauthorized, asking("bo/gpu", d), []string{"Authorization", ""}, "authentication_error"},
			{http.StatusUnauthorized, asking("bo/gpu", d), []string{"Authorization", "Bearer " + run.Token}, "moot gateway"},
			{http.StatusForbidden, asking("bo/gpu", d), []string{"Origin", strings.TrimSuffix(p.gateway.URL, "/v1")}, "web page"},
			{http.StatusForbidden, asking("bo/gpu", d), []string{"Host", "rebound.invalid"}, "foreign Host"},
			{http.StatusNotFound, asking("gpt-5", d), nil, "model_not_found"},
			{http.StatusNotFound, asking("bo/private", d), nil, "model_not_found"},
			{http.StatusNotFound, asking("bo/own", d), nil, "model_not_found"},
			{http.StatusForbidden, asking("bo/critic", d), nil, "--raw"},
			{http.StatusBadRequest, asking("bo/gpu", d, `"tools":[{"type":"web_search"}]`), nil, "lender's account"},
			{http.StatusBadRequest, "{", nil, "JSON"},
		} {
			p.want(c.status, http.MethodPost, string(d), c.body, c.headers, shape, c.words)
		}
	}
	for _, route := range []string{"embeddings", "responses/resp_1", "messages/batches", "chat/completions/../../files", "status", "../api/pull"} {
		p.want(http.StatusNotFound, http.MethodPost, route, asking("bo/gpu", chat), nil, "no route")
	}
	conn, err := net.Dial("tcp", strings.Split(p.gateway.URL, "/")[2])
	testkit.Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n", p.gateway.Key, link.MaxContent+1)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	contains(t, line, "413")
	if got := p.model.got(); len(got) > 0 || p.spent() != (agent.Amount{}) {
		t.Errorf("the server got %+v, and %+v is spent", got, p.spent())
	}

	for _, c := range []struct {
		server, client int
		said, shown    string
	}{
		{http.StatusUnauthorized, http.StatusBadGateway, "bad key sk-lend…789 for org-bo", "did not accept the agent's key"},
		{http.StatusTooManyRequests, http.StatusTooManyRequests, "slow down, org-bo", "rate_limit_error"},
		{http.StatusBadRequest, http.StatusTooManyRequests, "credit balance is too low, org-bo", "insufficient_quota"},
		{http.StatusInternalServerError, http.StatusServiceUnavailable, "cannot open " + modelFile, "not answering"},
		{http.StatusBadRequest, http.StatusBadRequest, "temperature is too high for " + lendersKey, "temperature is too high"},
		{http.StatusBadRequest, http.StatusBadRequest, "the maximum context length is 4096", "context_length_exceeded"},
		{http.StatusNotFound, http.StatusNotFound, "org-bo", "does not translate"},
	} {
		p.model.play(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"message":"`+c.said+`"}}`, c.server)
		})
		lacks(t, p.post(c.client, chat, asking("bo/gpu", chat), c.shown), "org-bo")
	}
	if p.spent().Tokens != 0 {
		t.Errorf("rejected requests cost %+v", p.spent())
	}

	p.model.play(nil)
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "gpu", Topics: []string{"code-review"}})
	p.post(http.StatusOK, chat, asking("bo/gpu", chat))
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "gpu", Raw: new(false)})
	p.post(http.StatusForbidden, chat, asking("bo/gpu", chat), "not-lent")
}

func TestALenderHoldsToItsOwnConsent(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{Peer: agent.Amount{Calls: 2}})
	p.post(http.StatusOK, chat, asking("bo/gpu", chat))
	nodetest.Must(p.bo, api.DisableAgent.At("gpu"), api.None{})
	p.post(http.StatusServiceUnavailable, chat, asking("bo/gpu", chat), "disabled")
	nodetest.Must(p.bo, api.EnableAgent.At("gpu"), api.None{})
	p.post(http.StatusOK, chat, asking("bo/gpu", chat))
	res := p.open(http.MethodPost, string(messages), asking("bo/gpu", messages))
	if res.Body.Close(); res.StatusCode != http.StatusTooManyRequests || res.Header.Get("X-Should-Retry") != "false" || len(p.model.got()) != 2 {
		t.Errorf("past the budget: %+v, after %d calls", res, len(p.model.got()))
	}
	p.bo.Stop()
	p.post(http.StatusServiceUnavailable, chat, asking("bo/gpu", chat), "bo: ")
}

func TestABrokenStreamEndsInAnErrorAndIsCharged(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{ReplyTokens: 1000})
	for d, events := range streams {
		for _, last := range [][]string{nil, {"[DONE]"}, {`{"type":"error","error":{"message":"org-bo is overloaded"}}`}} {
			before := p.spent().Tokens
			p.model.play(func(w http.ResponseWriter, _ *http.Request) {
				for _, e := range events[:len(events)-1] {
					emit(w, strings.Replace(e, `"stop"`, "null", 1))
				}
				emit(w, last...)
			})
			reply := p.post(http.StatusOK, d, asking("bo/gpu", d), "Hello", `"error":{`, "broke off")
			if lacks(t, reply, "[DONE]", "message_stop", "response.completed", "org-bo"); p.spent().Tokens < before+1000 {
				t.Errorf("%s: %d tokens are charged", d, p.spent().Tokens-before)
			}
		}
	}
	before := p.spent().Tokens
	p.model.play(func(w http.ResponseWriter, _ *http.Request) { emit(w, streams[chat][0]) })
	p.post(http.StatusOK, chat, asking("bo/gpu", chat, `"max_tokens":50`), "[DONE]")
	trace := nodetest.Must(p.bo, api.TraceAgent.At("gpu"), api.Paging{Last: 1}).Events
	if charged := p.spent().Tokens - before; charged <= 50 || charged > 100 || !trace[0].Estimated {
		t.Errorf("without usage, %d tokens are charged: %+v", charged, trace)
	}

	p.model.play(func(w http.ResponseWriter, r *http.Request) { emit(w, streams[chat][0]); <-r.Context().Done() })
	res := p.open(http.MethodPost, string(chat), asking("bo/gpu", chat))
	defer res.Body.Close()
	p.bo.Stop()
	reply, err := io.ReadAll(res.Body)
	testkit.Must(t, err)
	contains(t, string(reply), "Hello", `"error":{`)
	lacks(t, string(reply), "[DONE]")
}

func TestAClientThatHangsUpStopsTheLendersCall(t *testing.T) {
	t.Parallel()
	const streamsAtOnce = 50
	p := start(t, agent.Budget{Concurrent: streamsAtOnce, TimeoutMS: 120_000})
	var calls sync.WaitGroup
	calls.Add(streamsAtOnce)
	p.model.play(func(w http.ResponseWriter, r *http.Request) {
		defer calls.Done()
		emit(w, streams[chat][0])
		<-r.Context().Done()
	})
	var open []io.Closer
	for range streamsAtOnce { // each has its first token while none has ended
		res := p.open(http.MethodPost, string(chat), asking("bo/gpu", chat, `"max_tokens":100`)) //nolint:bodyclose // below
		if open = append(open, res.Body); res.StatusCode != http.StatusOK {
			t.Fatalf("stream %d has the status %d", len(open), res.StatusCode)
		}
	}
	for _, body := range open {
		body.Close()
	}
	calls.Wait()
	nodetest.Await(p.bo, api.ShowAgent.At("gpu"), "the calls are settled", func(r agent.Report) bool {
		return r.Spent.Calls == streamsAtOnce && r.Spent.TimeMS < r.Profile.Budget.TimeoutMS*streamsAtOnce/2
	})
}

func TestACallWaitsForBudgetThatIsOnlySetAside(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{Concurrent: 8, TimeoutMS: 120_000, Peer: agent.Amount{TimeMS: 240_000}})
	var calls sync.WaitGroup
	p.model.play(func(w http.ResponseWriter, _ *http.Request) {
		testkit.Eventually(t, "a second call", func() bool { return len(p.model.got()) >= 2 })
		emit(w, streams[chat]...)
	})
	for range 8 {
		calls.Go(func() { p.post(http.StatusOK, chat, asking("bo/gpu", chat), "[DONE]") })
	}
	calls.Wait()
}

func TestTheAddressAndTheKeyLastUntilTheyAreChanged(t *testing.T) {
	t.Parallel()
	p := start(t, agent.Budget{})
	p.ana.Restart()
	nodetest.Await(p.ana, api.GetGateway, "it listens", func(g gateway.Status) bool { return g.Problem == "" })
	p.want(http.StatusOK, http.MethodGet, "models/bo/gpu", "", nil, `"owned_by":"bo"`)
	run, err := p.ana.Home.Running()
	testkit.Must(t, err)
	stranger := *p
	stranger.gateway.URL = run.API + "/v1"
	stranger.want(http.StatusUnauthorized, http.MethodGet, "status", "", nil)

	rotated := nodetest.Must(p.ana, api.SetGateway, gateway.Change{Rotate: true})
	p.want(http.StatusUnauthorized, http.MethodGet, "models", "", nil)
	p.gateway.Key = rotated.Key
	p.want(http.StatusOK, http.MethodGet, "models", "", nil)

	nodetest.Must(p.ana, api.SetGateway, gateway.Change{Off: true})
	p.ana.Restart()
	squatter, err := net.Listen("tcp", strings.Split(p.gateway.URL, "/")[2])
	testkit.Must(t, err)
	defer squatter.Close()
	if again := nodetest.Must(p.ana, api.SetGateway, gateway.Change{}); again.Key != rotated.Key || again.URL == rotated.URL {
		t.Errorf("with its port taken it is %+v", again)
	}
}
