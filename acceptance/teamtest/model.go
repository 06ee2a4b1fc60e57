package teamtest

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/team"
)

// A Script plays one turn of any thread, and returns its final text. Turns of
// different threads run side by side.
type Script func(*Turn) string

// A Turn is one call of the scripted model.
type Turn struct {
	Handle  team.Handle // empty if the call is no thread's, such as Guardian's
	Peer    team.Handle // who wrote Message; empty for the owner
	Message string      // the one to answer
	Prompt  string      // all that the model was told
	Model   string
	Tools   map[string]string // their descriptions, by name

	m        *model
	exchange exchange
}

// An exchange is a request whose response is being written.
type exchange struct {
	w      http.ResponseWriter
	gone   <-chan struct{}
	done   chan struct{}
	result string // of the tool that was last called
	tokens int
}

func (t *Turn) emit(format string, args ...any) {
	fmt.Fprintf(t.exchange.w, "data: "+format+"\n\n", args...)
	_ = http.NewResponseController(t.exchange.w).Flush() // the node may have hung up
}

func quoted(s string) jsontext.Value {
	raw, _ := jsontext.AppendQuote(nil, s) // it mends what is not UTF-8
	return raw
}

// Say streams the beginning of the reply. What the script returns is added to it.
func (t *Turn) Say(text string) { t.emit(`{"choices":[{"delta":{"content":%s}}]}`, quoted(text)) }

func (t *Turn) finish(reason string) {
	t.emit(`{"choices":[{"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":10}}`, reason, t.exchange.tokens)
	t.emit("[DONE]")
}

func (t *Turn) hangUp() {
	if t.exchange.done != nil {
		close(t.exchange.done)
		t.exchange = exchange{}
	}
}

// Call uses a tool, with its arguments in JSON, and returns the result. A
// refusal begins with "Error: ". If the turn is cancelled, the script ends here.
func (t *Turn) Call(tool, arguments string) string {
	id, next := t.m.expect()
	t.emit(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}}]}`, id, tool, quoted(arguments))
	t.finish("tool_calls")
	t.hangUp()
	select {
	case t.exchange = <-next:
	case <-t.m.closed:
		runtime.Goexit()
	}
	return t.exchange.result
}

// Await holds the turn until gate is closed or sent on. If the turn is cancelled
// first, the script ends here; so a nil gate holds it until it is interrupted.
func (t *Turn) Await(gate <-chan struct{}) {
	select {
	case <-gate:
	case <-t.exchange.gone:
		runtime.Goexit()
	case <-t.m.closed:
		runtime.Goexit()
	}
}

// Fail ends the turn as a server that breaks off does.
func (t *Turn) Fail() {
	t.Say("…")
	runtime.Goexit()
}

// A model is an OpenAI-compatible server that runs a script for each turn.
type model struct {
	closed chan struct{}
	turns  sync.WaitGroup

	mu       sync.Mutex
	script   Script
	calls    int
	expected map[string]chan exchange
	prompts  map[team.Handle][]string
}

func (m *model) expect() (string, chan exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls++
	id := fmt.Sprint("call", m.calls)
	m.expected[id] = make(chan exchange)
	return id, m.expected[id]
}

type request struct {
	Model    string `json:"model"`
	Messages []struct {
		Content jsontext.Value `json:"content"`
		Answers string         `json:"tool_call_id"`
	} `json:"messages"`
	Tools []struct {
		Function struct {
			Name        string `json:"name"`
			Description string `json:"description"`
		} `json:"function"`
	} `json:"tools"`
}

// words returns a message's text, which is a string or, beside images, a list of parts.
func words(content jsontext.Value) (text string) {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

var (
	self  = regexp.MustCompile(`^You are the agent (\w+)\. `)
	asked = regexp.MustCompile(`(?s)Question or message "from (\w+)[^\n]*\n"""[^\n]*\n(.*)\n"""[^\n]*\n\nNow write`)
)

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req request
	if !strings.HasSuffix(r.URL.Path, "/chat/completions") || json.UnmarshalRead(r.Body, &req) != nil || len(req.Messages) == 0 {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	var told []string
	for _, message := range req.Messages {
		told = append(told, words(message.Content))
	}
	prompt := strings.Join(told, "\n\n")
	x := exchange{w: w, gone: r.Context().Done(), done: make(chan struct{}), result: told[len(told)-1], tokens: len(prompt) / 3}
	m.mu.Lock()
	next, resumes := m.expected[req.Messages[len(told)-1].Answers]
	m.mu.Unlock()
	if !resumes {
		m.begin(req, prompt, x)
	} else {
		select {
		case next <- x:
		case <-m.closed:
			return
		}
	}
	<-x.done
}

func (m *model) begin(req request, prompt string, x exchange) {
	t := &Turn{Prompt: prompt, Model: req.Model, Tools: map[string]string{}, m: m, exchange: x}
	if who, what := self.FindStringSubmatch(prompt), asked.FindStringSubmatch(prompt); who != nil && what != nil {
		if t.Handle, t.Message = team.Handle(who[1]), what[2]; what[1] != "your" {
			t.Peer = team.Handle(what[1])
		}
	}
	for _, tool := range req.Tools {
		t.Tools[tool.Function.Name] = tool.Function.Description
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	script := m.script
	m.prompts[t.Handle] = append(m.prompts[t.Handle], prompt)
	m.turns.Go(func() {
		defer t.hangUp()
		t.Say(script(t))
		t.finish("stop")
	})
}
