package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

type request struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools,omitzero"`
	ToolChoice          string    `json:"tool_choice,omitzero"`
	MaxTokens           int64     `json:"max_tokens,omitzero"`
	MaxCompletionTokens int64     `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string    `json:"reasoning_effort,omitzero"`
	ServiceTier         string    `json:"service_tier,omitzero"`
	ResponseFormat      struct {
		Type string `json:"type"`
		Form form   `json:"json_schema"`
	} `json:"response_format,omitzero"`
	Logprobs      bool `json:"logprobs,omitzero"`
	TopLogprobs   int  `json:"top_logprobs,omitzero"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
}

// A form is the schema that a reply is held to.
type form struct {
	Type   string         `json:"type,omitzero"`
	Name   string         `json:"name"`
	Strict bool           `json:"strict"`
	Schema jsontext.Value `json:"schema"`
}

type message struct {
	Role       string     `json:"role"`
	Content    any        `json:"content"` // a string, which every server takes, []part or nil
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`

	ReasoningContent string         `json:"reasoning_content,omitzero"`
	Reasoning        string         `json:"reasoning,omitzero"`
	Details          []detail       `json:"reasoning_details,omitzero"`
	Extra            jsontext.Value `json:"extra_content,omitzero"`
}

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitzero"`
	Image    imageURL `json:"image_url,omitzero"`
	Thinking []part   `json:"thinking,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

func newRequest(c inquirium.Config, x exchange, h habits) request {
	system, words := roles(x.Prompt, h)
	body := request{Model: c.Model, MaxTokens: x.MaxTokens, ReasoningEffort: c.Effort, ServiceTier: tier(c), Stream: true}
	if h.has(wantsCompletionTokens) {
		body.MaxTokens, body.MaxCompletionTokens = 0, x.MaxTokens
	}
	body.StreamOptions.IncludeUsage = !h.has(refusesStreamOptions)
	if schema := x.Form(); schema != nil {
		body.ResponseFormat.Type, body.ResponseFormat.Form = "json_schema", form{Name: "reply", Strict: true, Schema: schema}
	}
	if system != "" {
		body.Messages = []message{{Role: "system", Content: system}}
	}
	user := message{Role: "user", Content: words}
	if len(x.Prompt.Images) > 0 {
		var parts []part
		for _, image := range x.Prompt.Images {
			parts = append(parts, part{Type: "image_url", Image: imageURL{image.DataURL()}})
		}
		user.Content = append(parts, part{Type: "text", Text: words})
	}
	body.Messages = append(body.Messages, user)
	body.offer(x, h)
	return body
}

// roles returns what the system and the user say.
func roles(p inquirium.Prompt, h habits) (system, user string) {
	if h.has(refusesSystem) {
		return "", p.String()
	}
	return p.System, p.User
}

func tier(c inquirium.Config) string {
	if c.Fast {
		return "priority"
	}
	return ""
}
