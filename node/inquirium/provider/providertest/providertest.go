// Package providertest calls a model server's runtime as the node would.
package providertest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

// Requests for tests that need no particular one.
var (
	Question = inquirium.Request{Purpose: inquirium.Answer, Question: "hi"}
	Picture  = inquirium.Request{Purpose: inquirium.Answer, Question: "hi", Material: []inquirium.Material{
		{Kind: inquirium.Attachment, Label: "a.gif", Content: []byte("GIF89a\x00\x00\x00")},
	}}
)

// PictureBase64 is the image in Picture.
const PictureBase64 = "R0lGODlhAAAA"

// Serve runs a server on loopback until the test ends, and returns its URL.
func Serve(t testing.TB, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// An Agent is an open runtime.
type Agent struct {
	engine  *inquirium.Engine
	runtime inquirium.Runtime
}

// Open checks and opens a config. The credential NAME holds the key "key-NAME".
func Open(t testing.TB, driver inquirium.Driver, c inquirium.Config) Agent {
	t.Helper()
	drivers := inquirium.Drivers{driver}
	host := inquirium.Host{Secret: func(name string) (string, error) { return "key-" + name, nil }}
	c.Runtime = driver.Name
	c, err := drivers.Check(c)
	testkit.Must(t, err)
	engine, err := drivers.Open(c, host)
	testkit.Must(t, err)
	return Agent{engine, driver.Open(c, host)}
}

// An Outcome is all that came of a call.
type Outcome struct {
	inquirium.Reply
	Class  inquirium.Class // empty for a reply
	Detail string
	Window int64
	Shown  []string // to the Observer
}

type watcher struct {
	inquirium.Unobserved
	shown []string
}

func (w *watcher) Text(delta string) { w.shown = append(w.shown, delta) }

// Ask makes one call.
func (a Agent) Ask(t testing.TB, req inquirium.Request, maxTokens int64) Outcome {
	call, w := a.engine.Prepare(req), &watcher{}
	call.MaxTokens, call.Observer = maxTokens, w
	reply, err := a.engine.Run(testkit.Context(t), call)
	got := Outcome{Reply: reply, Shown: w.shown}
	if failure, ok := errors.AsType[*inquirium.Failure](err); ok {
		got.Class, got.Detail, got.Window = failure.Class, failure.Detail, failure.Window
	}
	return got
}

// Classify has the model weigh answers, which it knows as A, B and so on.
func (a Agent) Classify(t testing.TB, answers ...string) (inquirium.Distribution, inquirium.Usage, error) {
	choice := inquirium.Choice{Rules: "Choose.", Evidence: inquirium.NewEvidence(), Question: "Which?"}
	for _, name := range answers {
		choice.Answers = append(choice.Answers, inquirium.Alternative{Name: name})
	}
	return a.runtime.(inquirium.Classifier).Classify(testkit.Context(t), choice)
}
