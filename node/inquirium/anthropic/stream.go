package anthropic

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type event struct {
	Type    string `json:"type"`
	Message struct {
		Usage Counts `json:"usage"`
	} `json:"message"`
	Block block `json:"content_block"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		Signature  string `json:"signature"`
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Usage Counts `json:"usage"`
}

// Counts are the tokens of a request, as the API reports them.
type Counts struct {
	Input      int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

// Update takes running totals, of which an event may leave any out.
func (c *Counts) Update(next Counts) {
	c.Input, c.Output = max(c.Input, next.Input), max(c.Output, next.Output)
	c.CacheWrite, c.CacheRead = max(c.CacheWrite, next.CacheWrite), max(c.CacheRead, next.CacheRead)
}

// Read returns the prompt's tokens, cached or not.
func (c Counts) Read() int64 { return c.Input + c.CacheWrite + c.CacheRead }

func (c Counts) usage() inquirium.Usage {
	if input := c.Read(); input > 0 {
		return inquirium.Usage{Known: true, Input: input, Output: c.Output}
	}
	return inquirium.Usage{}
}

// read takes a response up to its end marker.
func read(server provider.Server, res *http.Response, x exchange) (step, error) {
	var (
		text   = provider.Text{Observer: x.Observer}
		blocks content
		spent  Counts
		stop   string
		begun  bool // the model has written something
	)
	for data, err := range provider.Events(res.Body) {
		if err != nil {
			return step{}, err
		}
		if data[0] != '{' {
			continue // a proxy's keep-alive
		}
		var next event
		if err := json.Unmarshal(data, &next); err != nil {
			return step{}, inquirium.Fail(inquirium.Malformed, "an event of the stream cannot be read: %v", err)
		}
		switch next.Type {
		case "message_start":
			spent.Update(next.Message.Usage)
		case "content_block_start", "content_block_delta":
			begun = true
			if err := text.Add(next.Block.Text + next.Delta.Text); err != nil {
				return step{}, err
			}
			if len(x.Tools) > 0 {
				if err := blocks.add(next); err != nil {
					return step{}, err
				}
			}
		case "message_delta":
			spent.Update(next.Usage)
			if next.Delta.StopReason != "" {
				stop = next.Delta.StopReason
			}
		case "message_stop":
			s := step{Reply: inquirium.Reply{Text: text.String(), Usage: spent.usage()}}
			if blocks.into(&s); stop == "tool_use" && len(s.Calls) > 0 {
				return s, nil
			}
			return s, stopped(stop)
		case "error":
			return step{}, server.StreamError(string(data), begun)
		}
	}
	return step{}, provider.Unfinished(nil)
}

// stopped returns the failure that a stop reason stands for, if any.
func stopped(reason string) error {
	class := inquirium.Incomplete // tool_use, pause_turn and whatever is added
	switch reason {
	case "end_turn", "stop_sequence":
		return nil
	case "max_tokens":
		class = inquirium.TokenLimit
	case "model_context_window_exceeded":
		class = inquirium.ContextTooLarge
	case "refusal":
		class = inquirium.Declined
	}
	return inquirium.Fail(class, "the model stopped with stop_reason %q", reason)
}
