package permit_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/shape"
	"moot/node/api"
	"moot/node/tools/toolbox"
)

// An rpc is a JSON-RPC message of ACP or MCP, as far as these tests read it.
type rpc struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Params struct {
		MCPServers []struct{ Args []string }
	}
}

// A program is a process that the node has started, and whose part the test plays.
type program struct{ net.Conn }

func (p program) send(format string, a ...any) {
	fmt.Fprintf(p, `{"jsonrpc":"2.0",`+format+"}\n", a...)
}

func (p program) answer(to rpc, result string) { p.send(`"id":%s,"result":%s`, to.ID, result) }

// play returns a command that only relays its input and output to the test. For
// each run of it, begin returns what handles its messages.
func play(t *testing.T, begin func(program) func(rpc)) []string {
	bash, err := exec.LookPath("bash")
	testkit.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle, in := begin(program{conn}), json.NewDecoder(conn)
				for m := (rpc{}); in.Decode(&m) == nil; m = (rpc{}) {
					handle(m)
				}
			}()
		}
	}()
	return []string{bash, "-c", fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d; cat <&3 & cat >&3; kill $!", listener.Addr().(*net.TCPAddr).Port)}
}

// mcpServer has one tool, add.
func mcpServer(p program) func(rpc) {
	return func(m rpc) {
		switch m.Method {
		case "initialize":
			p.answer(m, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}`)
		case "tools/list":
			p.answer(m, `{"tools":[{"name":"add","description":"Keeps a note.","inputSchema":{"type":"object"}}]}`)
		case "tools/call":
			p.answer(m, `{"content":[{"type":"text","text":"kept"}]}`)
		}
	}
}

// A puppetTurn is an agent's turn, which lasts until the test ends it.
type puppetTurn struct {
	program
	prompt  rpc
	tools   *api.Client // nil in a round
	answers chan string // to its requests for a tool
	steered chan struct{}
}

// puppet is an ACP agent that hands each of its turns to the test.
func puppet(turns chan<- *puppetTurn) func(program) func(rpc) {
	return func(p program) func(rpc) {
		turn := &puppetTurn{program: p, answers: make(chan string, 1), steered: make(chan struct{}, 1)}
		return func(m rpc) {
			switch m.Method {
			case "initialize":
				p.answer(m, `{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"_meta":{"steering":{"supported":true}}}`)
			case "session/new", "session/load":
				for _, bridge := range m.Params.MCPServers {
					var pass toolbox.Pass
					if raw, err := os.ReadFile(bridge.Args[len(bridge.Args)-1]); err == nil && json.Unmarshal(raw, &pass) == nil {
						turn.tools = api.NewAgentClient(pass)
					}
				}
				p.answer(m, `{"sessionId":"s"}`)
			case "session/prompt":
				turn.prompt = m
				turns <- turn
			case "_session/steering":
				p.answer(m, `{"outcome":"injected"}`)
				turn.steered <- struct{}{}
			case "":
				turn.answers <- string(m.Result)
			}
		}
	}
}

// useOwnTool asks to use one of the harness's own tools, and returns the answer.
func (p *puppetTurn) useOwnTool() string {
	p.send(`"id":"p","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"1","kind":"execute","title":"ls"},` +
		`"options":[{"optionId":"allowed","name":"Yes","kind":"allow_once"},{"optionId":"denied","name":"No","kind":"reject_once"}]}`)
	return <-p.answers
}

// call returns what one of moot's tools gave, or its error.
func (p *puppetTurn) call(t *testing.T, tool, arguments string) string {
	result, err := api.Call(testkit.Context(t), p.tools, api.CallTool.At(tool), api.ToolCall{Arguments: shape.Object(arguments)})
	if err != nil {
		return err.Error()
	}
	return result.Text
}

// must is call for a result that has to hold some words.
func (p *puppetTurn) must(t *testing.T, tool, arguments, words string) {
	t.Helper()
	if got := p.call(t, tool, arguments); !strings.Contains(got, words) {
		t.Fatalf("%s gave no %q:\n%s", tool, words, got)
	}
}

func (p *puppetTurn) end(reply string) {
	p.send(`"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}}}`, reply)
	p.answer(p.prompt, `{"stopReason":"end_turn"}`)
}
