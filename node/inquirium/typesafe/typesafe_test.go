package typesafe_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/provider/providertest"
	"moot/node/inquirium/typesafe"
)

func TestResponses(t *testing.T) {
	answer := func(probabilities, usage string) string {
		return `{"model":"jev-1","answers":{"answer":{"type":"choice","choice":"No","confidence":1,"probabilities":{` + probabilities + `}}},"usage":{` + usage + `}}`
	}
	const counts = `"input_tokens":120,"output_tokens":12`
	counted := inquirium.Usage{Known: true, Input: 120, Output: 12}
	for name, c := range map[string]struct {
		status int
		body   string
		want   inquirium.Distribution
		usage  inquirium.Usage
		class  inquirium.Class
	}{
		"by name, not by place": {200, answer(`"No":0.75,"Yes":0.25`, counts), inquirium.Distribution{.25, .75}, counted, ""},
		"rounded up":            {200, answer(`"No":0.53125,"Yes":0.53125`, counts), inquirium.Distribution{.5, .5}, counted, ""},
		"rounded down":          {200, answer(`"No":0.89,"Yes":0.08`, counts), inquirium.Distribution{.08, .89}, counted, ""},
		"uncounted":             {200, answer(`"No":1,"Yes":0`, `"input_tokens":null`), inquirium.Distribution{0, 1}, inquirium.Usage{}, ""},
		"other answers":         {200, answer(`"No":0.3,"Maybe":0.7`, counts), nil, counted, inquirium.Malformed},
		"sure of both":          {200, answer(`"No":1,"Yes":1`, counts), nil, counted, inquirium.Malformed},
		"negative":              {200, answer(`"No":1.5,"Yes":-0.5`, counts), nil, counted, inquirium.Malformed},
		"a web page":            {200, "<html>", nil, inquirium.Usage{}, inquirium.Malformed},
		"a wrong key":           {401, `{"detail":"key-k is wrong"}`, nil, inquirium.Unspent, inquirium.Unauthorized},
		"an invalid request":    {422, `{"detail":[{"loc":["body","model"],"msg":"unknown"}]}`, nil, inquirium.Unspent, inquirium.Misconfigured},
	} {
		url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		got, usage, err := providertest.Open(t, typesafe.Driver(), inquirium.Config{URL: url, Credential: "k"}).Classify(t, "Yes", "No")
		failure, failed := errors.AsType[*inquirium.Failure](err)
		if !failed {
			failure = &inquirium.Failure{}
		}
		if !slices.Equal(got, c.want) || usage != c.usage || failure.Class != c.class || strings.Contains(failure.Detail, "key-k") {
			t.Errorf("%s: %v, %+v, %#v", name, got, usage, err)
		}
	}
}

func TestAnyFormOfTheURLReachesTheRoute(t *testing.T) {
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gateway/v1/systemone" {
			_, _ = io.WriteString(w, `{"answers":{"answer":{"probabilities":{"Yes":1}}}}`)
		}
	})
	for _, path := range []string{"/gateway", "/gateway/v1/", "/gateway/v1/systemone"} {
		if _, _, err := providertest.Open(t, typesafe.Driver(), inquirium.Config{URL: url + path}).Classify(t, "Yes"); err != nil {
			t.Errorf("%s: %#v", path, err)
		}
	}
}

func TestABusyServiceIsAskedAgain(t *testing.T) {
	var asked atomic.Int32
	url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = io.WriteString(w, `{"answers":{"answer":{"probabilities":{"Yes":1}}}}`)
	})
	if _, _, err := providertest.Open(t, typesafe.Driver(), inquirium.Config{URL: url}).Classify(t, "Yes"); err != nil || asked.Load() != 2 {
		t.Errorf("%d requests: %#v", asked.Load(), err)
	}
}
