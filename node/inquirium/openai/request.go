package openai

import "moot/node/inquirium"

type request struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools,omitzero"`
	ToolChoice          string    `json:"tool_choice,omitzero"`
	MaxTokens           int64     `json:"max_tokens,omitzero"`
	MaxCompletionTokens int64     `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string    `json:"reasoning_effort,omitzero"`
	ServiceTier         string    `json:"service_tier,omitzero"`
	Logprobs            bool      `json:"logprobs,omitzero"`
	TopLogprobs         int       `json:"top_logprobs,omitzero"`
	Stream              bool      `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type message struct {
	Role       string     `json:"role"`
	Content    any        `json:"content"` // a string, which every server takes, or []part
	Reasoning  string     `json:"reasoning_content,omitzero"`
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
}

type part struct {
	Type  string   `json:"type"`
	Text  string   `json:"text,omitzero"`
	Image imageURL `json:"image_url,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

func newRequest(c inquirium.Config, x exchange) request {
	prompt := x.Prompt
	user := message{Role: "user", Content: prompt.User}
	if len(prompt.Images) > 0 {
		var parts []part
		for _, image := range prompt.Images {
			parts = append(parts, part{Type: "image_url", Image: imageURL{image.DataURL()}})
		}
		user.Content = append(parts, part{Type: "text", Text: prompt.User})
	}
	body := request{
		Model:           c.Model,
		Messages:        []message{{Role: "system", Content: prompt.System}, user},
		MaxTokens:       x.MaxTokens,
		ReasoningEffort: c.Effort,
		Stream:          true,
	}
	body.offer(x)
	body.StreamOptions.IncludeUsage = true
	if c.Fast {
		body.ServiceTier = "priority"
	}
	return body
}
