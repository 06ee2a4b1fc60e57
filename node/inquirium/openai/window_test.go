package openai_test

import (
	"fmt"
	"strings"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

func TestAWindowThatOnlyTheReplyShows(t *testing.T) {
	reply := func(delta, finish, fingerprint string, input, output int) response {
		return response{Body: providertest.Events(fmt.Sprintf(
			`{"choices":[{"delta":%s,"finish_reason":%q}],"system_fingerprint":%q,"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`,
			delta, finish, fingerprint, input, output))}
	}
	const text = `{"content":"hello"}`
	var (
		whole   = reply(text, "stop", "", 5000, 100)
		cut     = reply(text, "stop", "fp_ollama", 8192, 10)
		crowded = reply(text, "length", "", 8000, 192)
		capped  = reply(text, "length", "", 8000, 1000)
		sends   = reply(`{"tool_calls":[{"id":"a","function":{"name":"Send","arguments":"{}"}}]}`, "tool_calls", "", 7000, 5)
	)
	for name, c := range map[string]struct {
		script        []response
		class         inquirium.Class
		input, output int64
	}{
		"Ollama cuts the prompt":      {[]response{cut, whole}, "", 13_192, 110},
		"the reply is crowded out":    {[]response{crowded, whole}, "", 13_000, 292},
		"only one reply is set aside": {[]response{cut, cut, whole}, inquirium.ContextTooLarge, 16_384, 20},
		"the reply meets the cap":     {[]response{capped, whole}, inquirium.TokenLimit, 8000, 1000},
		"a tool would run once again": {[]response{sends, cut, whole}, inquirium.ContextTooLarge, 15_192, 15},
	} {
		request := providertest.WithSend(new([]string))
		request.Purpose = inquirium.Draft
		for range 3 {
			request.Material = append(request.Material, inquirium.Material{Kind: inquirium.Turn, Content: []byte(strings.Repeat("x", 11_000))})
		}
		server := providertest.Scripted(t, c.script...)
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, request, 1000)
		if got.Class != c.class || got.Usage != (inquirium.Usage{Known: true, Input: c.input, Output: c.output}) {
			t.Errorf("%s: %+v", name, got)
		}
		if sent := server.Requests(); c.class == "" && (len(sent[1]) > len(sent[0])*3/4 || !strings.Contains(got.Text, "[shortened")) {
			t.Errorf("%s: %d bytes after %d gave %q", name, len(sent[1]), len(sent[0]), got.Text)
		}
	}
}
