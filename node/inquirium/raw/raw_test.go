package raw_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"moot/internal/shape"
	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

const chat, responses, messages = inquirium.Chat, inquirium.Responses, inquirium.Messages

func read(d inquirium.Dialect, members string) (*raw.Request, error) {
	return raw.Read(d, []byte(`{"model":"bo/gpu",`+members+`}`))
}

func TestWhatWouldOutlastTheCallIsRefused(t *testing.T) {
	part := func(p string) string { return `"messages":[{"role":"user","content":[` + p + `]}]` }
	for d, all := range map[inquirium.Dialect][]string{
		chat: {
			`"store":true`, `"n":2`, `"web_search_options":{}`, `"models":["dear"]`, `"tools":[{"type":"web_search"}]`,
			`"tools":[{"googleSearch":{}}]`, part(`{"type":"file","file":{"file_data":"https://files.invalid/a.pdf"}}`),
			`"messages":[{"role":"assistant","audio":{"id":"a"}}]`, part(`{"type":"file","file":{"file_id":"f"}}`),
			part(`{"type":"image_url","image_url":{"url":"file:///etc/passwd"}}`), part(`{"type":"image_url","image_url":"http://router.invalid/"}`),
			part(`{"type":"image_url","Image_URL":{"URL":"http://router.invalid/"}}`), part(`{"type":"video_url","video_url":{}}`),
		},
		responses: {
			`"previous_response_id":"r"`, `"conversation":{"id":"c"}`, `"background":true`, `"prompt":{"id":"p"}`,
			`"tools":[{"type":"mcp"}]`, `"tools":[{"type":"namespace","tools":[{"type":"file_search"}]}]`, `"tools":[{"type":"tool_search"}]`,
			`"input":[{"type":"additional_tools","tools":[{"type":"code_interpreter"}]}]`, `"input":[{"type":"item_reference","id":"m"}]`,
			`"input":[{"id":"m"}]`, `"input":[{"type":"reasoning","id":"r","summary":[]}]`,
			`"input":[{"role":"user","content":[{"type":"input_file","file_url":"https://files.invalid/a"}]}]`,
		},
		messages: {
			`"container":"c"`, `"mcp_servers":[{}]`, `"tools":[{"type":"web_search_20250305","name":"web_search"}]`, `"tools":[{"type":"code_execution_20250825"}]`,
			`"context_management":{"edits":[{"type":"compact_20260112"}]}`, part(`{"type":"image","source":{"type":"url","url":"https://a.invalid/"}}`),
			part(`{"type":"tool_result","content":[{"type":"document","source":{"type":"file","file_id":"f"}}]}`),
		},
	} {
		for _, members := range all {
			if _, err := read(d, members); !errors.Is(err, raw.ErrBeyond) {
				t.Errorf("%s with %s: %v", d, members, err)
			}
		}
	}
}

func TestWhatStaysWithinTheCallPasses(t *testing.T) {
	for d, members := range map[inquirium.Dialect]string{
		chat: `"store":false,"n":1,"tools":[{"type":"function","function":{"name":"get","parameters":{"type":"object","properties":{"url":{"type":"string"},"file_id":{}}}}}],
			"messages":[{"role":"assistant","content":null,"audio":null,"tool_calls":[{"id":"1","type":"function","function":{"name":"get","arguments":"{}","parsed_arguments":{"url":"https://a.invalid/"}}}]}]`,
		responses: `"previous_response_id":null,"tools":[{"type":"custom","name":"patch","format":{"type":"grammar"}},{"type":"tool_search","execution":"client"}],
			"input":[{"type":"reasoning","id":"r","encrypted_content":"x"},{"role":"assistant","content":[{"type":"output_text","text":"a","annotations":[{"type":"url_citation","url":"https://a.invalid/"}]}]}]`,
		messages: `"tools":[{"type":"bash_20250124","name":"bash"},{"name":"get","input_schema":{"type":"object"}}],"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":{"type":"thinking_turns"}}]},
			"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"get","input":{"url":"https://a.invalid/","type":"any","Größe":1},"cache_control":{"type":"ephemeral"}}]}]`,
	} {
		if r, err := read(d, members); err != nil || r.Ignored != nil {
			t.Errorf("%s: %v, and left out of it: %+v", d, err, r)
		}
	}
}

func TestAServersOwnMembersAreLeftOut(t *testing.T) {
	r, err := read(chat, `"MODEL":"dear","n_predict":-1,"service_tier":"priority","max_tokens":-1,"max_completion_tokens":9,"temperature":0`)
	if err != nil || !slices.Equal(r.Ignored, []string{"MODEL", "n_predict", "service_tier"}) || r.Most != 9 {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestAMisshapenRequestIsRefused(t *testing.T) {
	for body, want := range map[string]error{
		`[]`: raw.ErrRequest, `null`: raw.ErrRequest, `{"model":1}`: raw.ErrRequest, `{"model":"a","model":"b"}`: raw.ErrRequest, `{"model":"a","stream":"yes"}`: raw.ErrRequest,
		`{"model":"a","tools":[{"type":"function","TYPE":"web_search"}]}`:                      raw.ErrRequest,
		`{"model":"a","messages":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`: shape.ErrTooDeep,
	} {
		if _, err := raw.Read(chat, []byte(body)); !errors.Is(err, want) {
			t.Errorf("%.80s: %v", body, err)
		}
	}
}

func TestAnImageIsNotCountedByItsBytes(t *testing.T) {
	bulk := strings.Repeat("A", 300_000)
	for members, large := range map[string]bool{
		`"messages":[{"content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + bulk + `"}}]}]`:  false,
		`"messages":[{"content":[{"type":"document","source":{"type":"text","media_type":"image/png","data":"` + bulk + `"}}]}]`: true,
		`"tools":[{"name":"a","input_schema":{"description":"` + bulk + `"}}]`:                                                   true,
	} {
		if r, err := read(messages, members); err != nil || r.Tokens() >= 100_000 != large {
			t.Errorf("%.100s: %v, with %d tokens", members, err, r.Tokens())
		}
	}
}

func TestEachDialectGivesTheSameTalk(t *testing.T) {
	for d, members := range map[inquirium.Dialect]string{
		chat: `"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"What is it?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]}]`,
		responses: `"instructions":"Be brief.","text":{"format":{"type":"text"}},
			"input":[{"type":"reasoning","summary":[]},{"role":"user","content":[{"type":"input_text","text":"What is it?"},{"type":"input_image","image_url":"data:image/png;base64,cG5n"}]}]`,
		messages: `"system":[{"type":"text","text":"Be brief."}],"tool_choice":{"type":"auto"},
			"messages":[{"role":"user","content":[{"type":"text","text":"What is it?"},{"type":"image","source":{"type":"base64","data":"cG5n"}}]}]`,
	} {
		r, err := read(d, members)
		if err != nil {
			t.Fatal(err)
		}
		want := []raw.Message{{Role: "system", Text: "Be brief."}, {Role: "user", Text: "What is it?\n\n(an image)"}}
		if talk, err := r.Talk(); err != nil || !slices.Equal(talk.Messages, want) || len(talk.Images) != 1 || string(talk.Images[0]) != "png" {
			t.Errorf("%s: %q, %v", d, talk, err)
		}
	}
	for _, members := range []string{`"messages":[]`, `"messages":"hi","tool_choice":"required"`, `"messages":"hi","response_format":{"type":"json_object"}`} {
		r, _ := read(chat, members)
		if _, err := r.Talk(); !errors.Is(err, raw.ErrRequest) {
			t.Errorf("%s: %v", members, err)
		}
	}
}
