package openai

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"moot/node/inquirium"
)

// maxStream bounds a whole response in bytes, and with it any one event. A
// token takes about 250 bytes of stream.
const maxStream = 32 << 20

// A chunk has no field for reasoning, which servers send beside the content.
type chunk struct {
	Choices []struct {
		Delta struct {
			Content string `json:"content"`
			Refusal string `json:"refusal"`
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
	} `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// A completion is a stream's chunks, put together.
type completion struct {
	text     strings.Builder
	usage    inquirium.Usage
	finish   string
	declined bool
}

func (c *completion) add(next chunk) {
	for _, choice := range next.Choices {
		c.text.WriteString(choice.Delta.Content)
		c.declined = c.declined || choice.Delta.Refusal != ""
		if choice.FinishReason != "" {
			c.finish = choice.FinishReason
		}
	}
	// Usage is a running total wherever it appears. No prompt is empty, so a
	// zero there comes from a server that does not count.
	if next.Usage.Prompt > 0 {
		c.usage = inquirium.Usage{Known: true, Input: next.Usage.Prompt, Output: next.Usage.Completion}
	}
}

func (c *completion) reply() (inquirium.Reply, error) {
	reply := inquirium.Reply{Usage: c.usage}
	switch {
	case c.declined || c.finish == "content_filter":
		return reply, inquirium.Fail(inquirium.Declined, "the model refused, or the server filtered its reply")
	case c.finish == "length":
		return reply, inquirium.Fail(inquirium.TokenLimit, "the model stopped at the limit on reply tokens, or at the end of its context")
	case c.finish == "tool_calls" || c.finish == "function_call" || c.finish == "error" || c.finish == "abort":
		return reply, inquirium.Fail(inquirium.Incomplete, "the model stopped with finish_reason %s", c.finish)
	}
	reply.Text = c.text.String()
	return reply, nil
}

// readStream reads a response up to its end marker. Without one, the text is
// partial and the usage unknown, whatever came before.
func readStream(res *http.Response) (inquirium.Reply, error) {
	// Some servers end the last event with the connection, not a blank line.
	body := io.MultiReader(io.LimitReader(res.Body, maxStream), strings.NewReader("\n\n"))
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(body)})
	var c completion
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 || data[0] == ':' {
			continue // a keep-alive comment that a proxy wrapped as data
		}
		if string(data) == "[DONE]" {
			return c.reply()
		}
		var next chunk
		if err := json.Unmarshal(data, &next); err != nil {
			return inquirium.Reply{}, inquirium.Fail(inquirium.Malformed, "an event of the stream is not a completion chunk: %v", err)
		}
		if len(next.Error) > 0 && next.Error.Kind() != 'n' {
			return inquirium.Reply{}, &problem{status: res.StatusCode, body: string(next.Error)}
		}
		if c.add(next); c.text.Len() > inquirium.MaxOutput {
			return inquirium.Reply{}, inquirium.Fail(inquirium.Malformed, "the model wrote more than %d bytes", inquirium.MaxOutput)
		}
	}
	if err := events.Err(); err != nil {
		return inquirium.Reply{}, inquirium.Fail(inquirium.Incomplete, "the stream broke: %v", err)
	}
	return inquirium.Reply{}, inquirium.Fail(inquirium.Incomplete,
		"the response (%.60s) ended without the stream's end marker", res.Header.Get("Content-Type"))
}
