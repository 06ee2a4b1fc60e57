package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/api"
)

func TestTheDoor(t *testing.T) {
	n := nodetest.New(t, "a", "").Start()
	run, err := n.Home.Running()
	testkit.Must(t, err)
	const queries = "POST /v1/corpus/queries"
	for _, c := range []struct {
		request, body string
		change        func(*http.Request)
		want          refusal.Code
	}{
		{"GET /v1/status", "", nil, ""},
		{"GET /v1/status", "", func(r *http.Request) { r.Header.Del("Authorization") }, "no-token"},
		{"GET /v1/nowhere", "", func(r *http.Request) { r.Header.Set("Authorization", "Bearer guess") }, "no-token"},
		{"GET /v1/status", "", func(r *http.Request) { r.Host = "rebound.example:80" }, "foreign-origin"},
		{"GET /v1/status", "", func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") }, "foreign-origin"},
		{"PUT /v1/status", "", nil, "no-such-endpoint"},
		{"GET /v1/events?topic=round", "", nil, "bad-shape"},
		{queries, `{"idempotency_key":"k","question":"a","question":"b"}`, nil, "bad-json"},
		{queries, `{"idempotency_key":"k","question":"a","pannel":2}`, nil, "bad-shape"},
		{queries, strings.Repeat("[", 65), nil, "too-deep"},
		{queries, `"` + strings.Repeat("a", 1<<20) + `"`, nil, "too-large"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req, err := http.NewRequestWithContext(testkit.Context(t), method, run.API+path, strings.NewReader(c.body))
		testkit.Must(t, err)
		req.Header.Set("Authorization", "Bearer "+run.Token)
		req.Header.Set("Expect", "100-continue") // so that a refusal does not race the upload
		if req.Close = true; c.change != nil {
			c.change(req)
		}
		resp, err := http.DefaultClient.Do(req)
		testkit.Must(t, err)
		raw, err := io.ReadAll(resp.Body)
		testkit.Must(t, err)
		testkit.Must(t, resp.Body.Close())
		got := refusal.Body{Error: new(refusal.Refusal)}
		testkit.Must(t, json.Unmarshal(raw, &got))
		if got.Error.Code != c.want || (c.want == "") != (resp.StatusCode == http.StatusOK) || c.want != "" && got.Error.Next == "" {
			t.Errorf("%s %.40s: got %d %s, want %q", c.request, c.body, resp.StatusCode, raw, c.want)
		}
	}
}

func TestOpenAPIDescribesARound(t *testing.T) {
	raw := nodetest.Must(nodetest.New(t, "a", "").Start(), api.GetOpenAPI, api.None{})
	var doc struct {
		Paths      map[string]map[string]jsontext.Value `json:"paths"`
		Components struct {
			Schemas map[string]jsontext.Value `json:"schemas"`
		} `json:"components"`
	}
	testkit.Must(t, json.Unmarshal(raw, &doc))
	paths := []string{"queries", "queries/dispatch"}
	for _, step := range []string{
		"select", "room", "room/relay/activate", "room/invites", "role-assignments", "role-assignments/{assignment_id}/decide",
		"instruction-overlays", "instruction-overlays/{overlay_id}/decide", "agent-drafts/accept", "agent-drafts/publish", "settle", "satisfy",
	} {
		paths = append(paths, "rounds/{query_id}/"+step)
	}
	for _, step := range []string{"join", "ready", "messages"} {
		paths = append(paths, "room-invites/{invite_id}/"+step)
	}
	for _, path := range paths {
		if doc.Paths["/v1/corpus/"+path]["post"] == nil {
			t.Errorf("POST %s is not described", path)
		}
	}
	for _, ref := range strings.Split(string(raw), `"#/components/schemas/`)[1:] {
		if name, _, _ := strings.Cut(ref, `"`); doc.Components.Schemas[name] == nil {
			t.Errorf("the schema %s is referred to and missing", name)
		}
	}
}
