package acceptance_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
	"moot/node/corpus/finding"
	"moot/node/inquirium/provider/providertest"
)

// A chat is one request to a scripted reviewer.
type chat struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	} `json:"messages"`
	Tools  []jsontext.Value `json:"tools"`
	Format jsontext.Value   `json:"response_format"`
}

func (c chat) checks() bool   { return strings.Contains(c.Messages[0].Content, `{"verdicts"`) }
func (c chat) prompt() string { return c.Messages[1].Content }

// results returns what its tools have given so far.
func (c chat) results() (all []string) {
	for _, m := range c.Messages {
		if m.Role == "tool" {
			all = append(all, m.Content)
		}
	}
	return all
}

type modelScript func(chat) providertest.Response

// A scriptedModel is a server whose script a test changes between rounds.
type scriptedModel struct {
	url string

	mu     sync.Mutex
	script modelScript
	calls  []chat
}

func startScriptedModel(t testing.TB) *scriptedModel {
	m := &scriptedModel{script: func(chat) providertest.Response { return saying("ready") }}
	m.url = providertest.Answering(t, func(_ int, request string) providertest.Response {
		var c chat
		if _, body, _ := strings.Cut(request, " "); json.Unmarshal([]byte(body), &c) != nil {
			return providertest.Response{Status: http.StatusNotFound}
		}
		m.mu.Lock()
		script := m.script
		m.calls = append(m.calls, c)
		m.mu.Unlock()
		return script(c)
	}).URL + "/v1"
	return m
}

// play forgets the calls so far.
func (m *scriptedModel) play(script modelScript) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.calls = script, nil
}

// callsOf returns a model's calls, or without a name all of them.
func (m *scriptedModel) callsOf(model string) []chat {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.calls), func(c chat) bool { return model != "" && c.Model != model })
}

func asJSON(value any) string {
	raw, _ := json.Marshal(value) // the tests' own values
	return string(raw)
}

func streamed(delta, reason string) providertest.Response {
	return providertest.Response{Body: providertest.Events(
		`{"choices":[{"delta":`+delta+`,"finish_reason":"`+reason+`"}]}`, "[DONE]")}
}

func saying(words string) providertest.Response {
	return streamed(`{"content":`+asJSON(words)+`}`, "stop")
}

func raising(claims ...finding.Claim) providertest.Response {
	return saying("Here is my review.\n```json\n{\"findings\":" + asJSON(claims) + "}\n```")
}

// using calls tools, each written as its name, a space and its arguments.
func using(uses ...string) providertest.Response {
	var calls []string
	for i, use := range uses {
		name, arguments, _ := strings.Cut(use, " ")
		calls = append(calls, fmt.Sprintf(`{"index":%d,"id":"call%[1]d","type":"function","function":{"name":%q,"arguments":%s}}`, i, name, asJSON(arguments)))
	}
	return streamed(`{"tool_calls":[`+strings.Join(calls, ",")+`]}`, "tool_calls")
}

// awaitSignal waits in a script or a test, but not for ever.
func awaitSignal(t testing.TB, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-testkit.Context(t).Done():
		t.Error("waited in vain")
	}
}
