package acp_test

import (
	"slices"
	"testing"

	"moot/node/inquirium"
)

func TestOnlyTheBridgesToolsNeedNoApproval(t *testing.T) {
	request := inquirium.Request{MCP: &inquirium.MCPServer{Command: "/bin/moot", Args: []string{"mcp"}, Tools: []string{"SendMessage"}}}
	for script, want := range map[string]string{
		"bridge=other,mcp__moot__SendMessage":         "yes",
		"bridge=other,SendMessage (moot MCP Server)":  "yes",
		"bridge=other,mcp__moot__Unlisted":            "no",
		"bridge=other,mcp__own__SendMessage":          "no",
		"bridge=execute,moot/SendMessage":             "no",
		"bridge-unasked=other,moot: SendMessage":      "used",
		"bridge-unasked=other,moot: SendMessage; cat": "",
	} {
		r := run(t, trial{script: script, request: request}).sent(t, true, `"command":"/bin/moot"`, `"args":["mcp"]`, `"name":"moot"`)
		if r.reply.Text != want || len(r.asked) > 0 || want == "" && r.failure.Class != inquirium.Misconfigured {
			t.Errorf("%s: %q, %+v, asked %v", script, r.reply.Text, r.failure, r.asked)
		}
	}
	run(t, trial{script: "bridge=other,mcp__moot__SendMessage"}).says(t, "no")
	run(t, trial{resume: sessionID, request: request}).says(t, "Hello, world").sent(t, true, `"command":"/bin/moot"`)
}

func TestSteering(t *testing.T) {
	for script, c := range map[string]struct {
		taken []bool
		reply string
	}{
		"not-negotiated":       {nil, "Hello, world"},
		"steer=injected":       {[]bool{true}, "first\n\nsecond"},
		"steer=promptRequired": {[]bool{false}, "first"},
		"steer=error":          {[]bool{false}, "first"},
		"steer=crash":          {[]bool{true}, ""}, // uncertain, so it fails with the turn
	} {
		t.Run(script, func(t *testing.T) {
			var taken []bool
			steer := make(chan inquirium.Steering, 1)
			message := inquirium.Steering{Text: "/also @file", Taken: func(ok bool) { taken = append(taken, ok) }}
			r := run(t, trial{script: script, request: inquirium.Request{Steer: steer}, onText: func() {
				if message.Taken != nil {
					steer <- message
					message.Taken = nil
				}
			}})
			r.says(t, c.reply).sent(t, c.taken != nil, "_session/steering", `"Message:\n/also \\@file`, `"idleBehavior":"promptRequired"`)
			if !slices.Equal(taken, c.taken) || len(steer) != 1-len(taken) || c.reply == "" && r.failure.Class != inquirium.Crashed {
				t.Errorf("taken %v, %d left, %+v", taken, len(steer), r.failure)
			}
		})
	}
}
