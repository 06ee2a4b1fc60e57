package openai

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// A responsesRequest holds the whole conversation, so the server stores none of it.
type responsesRequest struct {
	Model        string         `json:"model"`
	Instructions string         `json:"instructions,omitzero"`
	Input        []any          `json:"input"` // a userItem, then the model's own items and resultItems
	Tools        []responseTool `json:"tools,omitzero"`
	ToolChoice   string         `json:"tool_choice,omitzero"`
	MaxTokens    int64          `json:"max_output_tokens,omitzero"`
	Reasoning    struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format form `json:"format"`
	} `json:"text,omitzero"`
	Include     []string `json:"include,omitzero"`
	ServiceTier string   `json:"service_tier,omitzero"`
	Store       bool     `json:"store"`
	Stream      bool     `json:"stream"`
}

type responseTool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      bool           `json:"strict"` // if left out, optional arguments become required
}

type userItem struct {
	Role    string      `json:"role"`
	Content []inputPart `json:"content"`
}

type inputPart struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitzero"`
	Image  string `json:"image_url,omitzero"`
	Detail string `json:"detail,omitzero"`
}

type resultItem struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	Output string `json:"output"`
}

const leastOutputTokens = 16 // that the API takes

func newResponsesRequest(c inquirium.Config, x exchange, h habits) responsesRequest {
	body := responsesRequest{ServiceTier: tier(c), Stream: true}
	body.Reasoning.Effort = c.Effort
	if x.MaxTokens > 0 {
		body.MaxTokens = max(x.MaxTokens, leastOutputTokens)
	}
	if schema := x.Form(); schema != nil {
		body.Text.Format = form{"json_schema", "reply", true, schema}
	}
	var words string
	body.Instructions, words = roles(x.Prompt, h)
	user := userItem{Role: "user"}
	for _, image := range x.Prompt.Images {
		user.Content = append(user.Content, inputPart{Type: "input_image", Image: image.DataURL(), Detail: "auto"})
	}
	user.Content = append(user.Content, inputPart{Type: "input_text", Text: words})
	body.Input = []any{user}

	for _, t := range x.Tools {
		body.Tools = append(body.Tools, responseTool{Type: "function", Name: t.Name, Description: t.Description, Parameters: t.Schema})
	}
	if len(x.Tools) > 0 && !h.has(refusesReasoning) {
		body.Include = []string{"reasoning.encrypted_content"}
	}
	if x.Last {
		body.ToolChoice = "none"
	}
	for _, s := range x.Earlier {
		for _, item := range s.Native.items {
			body.Input = append(body.Input, item)
		}
		for _, c := range s.Calls {
			body.Input = append(body.Input, resultItem{"function_call_output", c.ID, c.Result})
		}
	}
	return body
}

type responseEvent struct {
	Type     string         `json:"type"`
	Delta    content        `json:"delta"`
	Item     jsontext.Value `json:"item"`
	Error    jsontext.Value `json:"error"`
	Response struct {
		Output     []jsontext.Value `json:"output"`
		Error      jsontext.Value   `json:"error"`
		Incomplete struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
		Usage struct {
			Input  int64 `json:"input_tokens"`
			Output int64 `json:"output_tokens"`
			Total  int64 `json:"total_tokens"`
		} `json:"usage"`
	} `json:"response"`
}

// An outputItem is what moot reads of one. All of it is handed back.
type outputItem struct {
	Type      string    `json:"type"`
	Phase     string    `json:"phase"`
	CallID    string    `json:"call_id"`
	Name      string    `json:"name"`
	Arguments arguments `json:"arguments"`
	Encrypted string    `json:"encrypted_content"`
	Content   []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"content"`
}

// readResponse takes a stream of the Responses API up to its end marker.
func readResponse(server provider.Server, body io.Reader, x exchange) (step, error) {
	var (
		text      = provider.Text{Observer: x.Observer}
		items     []jsontext.Value
		allowance provider.Allowance
		begun     bool // the model has written something
	)
	for data, err := range provider.Events(body) {
		if err != nil {
			return step{}, err
		}
		if data[0] != '{' {
			continue // a gateway's [DONE]
		}
		var next responseEvent
		if err := json.Unmarshal(data, &next); err != nil {
			return step{}, inquirium.Fail(inquirium.Malformed, "an event of the stream cannot be read: %v", err)
		}
		counts := next.Response.Usage
		usage := provider.UsageOf(counts.Input, counts.Output, counts.Total)
		switch {
		case next.Type == "error" || given(next.Error):
			return step{}, server.StreamError(string(data), begun)
		case next.Type == "response.failed":
			return step{Reply: inquirium.Reply{Usage: usage}}, server.StreamError(string(next.Response.Error), begun || usage.Known)
		case next.Type == "response.incomplete" || next.Response.Incomplete.Reason != "":
			return step{Reply: inquirium.Reply{Usage: usage}}, stopped(cmp.Or(next.Response.Incomplete.Reason, "incomplete"), false)
		case next.Type == "response.completed":
			if len(items) == 0 {
				items = next.Response.Output
			}
			s, err := stepOf(items)
			s.Text, s.Usage = cmp.Or(s.Text, text.String()), usage
			return s, err
		case next.Type == "response.output_text.delta":
			err = text.Add(next.Delta.text)
		case next.Type == "response.output_item.done":
			items, err = append(items, next.Item), allowance.Take(len(next.Item)+1)
		}
		if err != nil {
			return step{}, err
		}
		begun = begun || strings.HasPrefix(next.Type, "response.output")
	}
	return step{}, provider.Unfinished(nil)
}

// stepOf reads a finished response's items.
func stepOf(items []jsontext.Value) (s step, _ error) {
	var answer, commentary []string
	for _, raw := range items {
		var item outputItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return s, inquirium.Fail(inquirium.Malformed, "an item of the response cannot be read: %v", err)
		}
		switch item.Type {
		case "function_call":
			s.Calls = append(s.Calls, provider.ToolCall{ID: item.CallID, Name: item.Name, Arguments: string(item.Arguments)})
		case "reasoning":
			if item.Encrypted == "" && len(item.Content) == 0 {
				continue // only an id, which the server could not look up
			}
		case "message":
			var said strings.Builder
			for _, part := range item.Content {
				if part.Type == "refusal" {
					return s, errRefused()
				}
				said.WriteString(part.Text)
			}
			if item.Phase == "commentary" {
				commentary = append(commentary, said.String())
			} else {
				answer = append(answer, said.String())
			}
		}
		s.Native.items = append(s.Native.items, raw)
	}
	s.Text = cmp.Or(strings.Join(answer, "\n\n"), strings.Join(commentary, "\n\n"))
	return s, nil
}
