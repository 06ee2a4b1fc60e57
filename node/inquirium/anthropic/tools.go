package anthropic

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium/provider"
)

// A step keeps its content blocks: the API wants signed thinking back unchanged
// and in place.
type (
	exchange = provider.Exchange[[]block]
	step     = provider.Step[[]block]
)

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
}

// offer adds the tools, and what has been done with them so far.
func (r *request) offer(x exchange) {
	for _, t := range x.Tools {
		r.Tools = append(r.Tools, tool{t.Name, t.Description, t.Schema})
	}
	if x.Last {
		r.ToolChoice.Type = "none"
	}
	for _, s := range x.Earlier {
		var said, results []block
		for _, b := range s.Native {
			if b.Type == "tool_use" {
				c := s.Calls[len(results)]
				b.ID = c.ID
				b.Input, _ = c.Input()
				results = append(results, block{Type: "tool_result", ToolUseID: c.ID, Content: c.Result, IsError: c.Failed})
			}
			said = append(said, b)
		}
		r.Messages = append(r.Messages, Message{"assistant", said}, Message{"user", results})
	}
}

// content gathers the blocks of a stream, which come one after another.
type content struct {
	blocks    []*partialBlock
	allowance provider.Allowance
}

type partialBlock struct {
	block
	body strings.Builder // its text, thinking or input
}

const blockOverhead = 256 // bytes, so that empty blocks are bounded too

func (c *content) add(e event) error {
	if e.Type == "content_block_start" {
		c.blocks = append(c.blocks, &partialBlock{block: e.Block})
		return c.allowance.Take(blockOverhead + len(e.Block.Data) + len(e.Block.Input))
	}
	if len(c.blocks) == 0 {
		return nil
	}
	b := c.blocks[len(c.blocks)-1]
	b.body.WriteString(e.Delta.Text + e.Delta.Thinking + e.Delta.JSON)
	if e.Delta.Signature != "" {
		b.Signature = e.Delta.Signature
	}
	return c.allowance.Take(len(e.Delta.Thinking) + len(e.Delta.JSON) + len(e.Delta.Signature))
}

func (c *content) into(s *step) {
	for _, b := range c.blocks {
		body := b.body.String()
		switch b.Type {
		case "text":
			if b.Text += body; strings.TrimSpace(b.Text) == "" {
				continue // the API writes blank blocks, but does not take them
			}
		case "thinking":
			b.Thinking = &body
		case "tool_use":
			if body == "" {
				body = string(b.Input)
			}
			s.Calls = append(s.Calls, provider.ToolCall{ID: b.ID, Name: b.Name, Arguments: body})
		}
		s.Native = append(s.Native, b.block)
	}
}
