package gateway

import (
	"slices"

	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

// A reply is the panel's, in a dialect.
type reply interface {
	// opening and filler come while the panel works, and closing with its answer.
	opening() []byte
	filler() []byte
	closing(answer string, used usage) []byte
	whole(answer string, used usage) []byte
}

// A usage is of the request and the answer, as a client needs it to judge its own context.
type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens,omitzero"`
}

func replyIn(req *raw.Request, id string, created int64) reply {
	switch req.Dialect {
	case inquirium.Responses:
		return &responseReply{id: id, created: created}
	case inquirium.Messages:
		return messageReply{id: "msg_" + id}
	}
	return chatReply{id: "chatcmpl-" + id, created: created, withUsage: req.WantsUsage}
}

type chatReply struct {
	id        string
	created   int64
	withUsage bool
}

type (
	completion struct {
		ID      string     `json:"id"`
		Object  string     `json:"object"`
		Created int64      `json:"created"`
		Model   string     `json:"model"`
		Choices []choice   `json:"choices"`
		Usage   *chatUsage `json:"usage,omitzero"`
	}
	choice struct {
		Index   int          `json:"index"`
		Message *chatMessage `json:"message,omitzero"`
		Delta   *chatMessage `json:"delta,omitzero"`
		Finish  *string      `json:"finish_reason"`
	}
	chatMessage struct {
		Role    string `json:"role,omitzero"`
		Content string `json:"content"`
	}
	chatUsage struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
		Total  int64 `json:"total_tokens"`
	}
)

func (r chatReply) chunk(used *chatUsage, choices ...choice) []byte {
	return raw.Event("", encode(completion{r.id, "chat.completion.chunk", r.created, Panel, choices, used}))
}

func (r chatReply) opening() []byte {
	return r.chunk(nil, choice{Delta: &chatMessage{Role: "assistant"}})
}
func (r chatReply) filler() []byte { return r.chunk(nil, choice{Delta: &chatMessage{}}) }

func (r chatReply) closing(answer string, used usage) []byte {
	events := append(r.chunk(nil, choice{Delta: &chatMessage{Content: answer}}), r.chunk(nil, choice{Delta: &chatMessage{}, Finish: new("stop")})...)
	if r.withUsage {
		events = append(events, r.chunk(new(chatUsage(used)))...)
	}
	return append(events, raw.Event("", []byte(raw.ChatEnd))...)
}

func (r chatReply) whole(answer string, used usage) []byte {
	return encode(completion{r.id, "chat.completion", r.created, Panel, []choice{{Message: &chatMessage{"assistant", answer}, Finish: new("stop")}}, new(chatUsage(used))})
}

type messageReply struct{ id string }

type (
	message struct {
		ID      string  `json:"id"`
		Type    string  `json:"type"`
		Role    string  `json:"role"`
		Model   string  `json:"model"`
		Content []block `json:"content"`
		stop
		Usage usage `json:"usage"`
	}
	stop struct {
		Reason   *string `json:"stop_reason"`
		Sequence *string `json:"stop_sequence"`
	}
	block struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	messageEvent struct {
		Type    string   `json:"type"`
		Message *message `json:"message,omitzero"`
		Index   *int     `json:"index,omitzero"`
		Block   *block   `json:"content_block,omitzero"`
		Delta   any      `json:"delta,omitzero"` // a block or a stop
		Usage   *usage   `json:"usage,omitzero"`
	}
)

func (e messageEvent) name() string { return e.Type }

func event(e interface{ name() string }) []byte { return raw.Event(e.name(), encode(e)) }

func (r messageReply) opening() []byte {
	return event(messageEvent{Type: "message_start", Message: &message{ID: r.id, Type: "message", Role: "assistant", Model: Panel}})
}

func (r messageReply) filler() []byte { return event(messageEvent{Type: "ping"}) }

func (r messageReply) closing(answer string, used usage) []byte {
	first := new(0)
	return slices.Concat(
		event(messageEvent{Type: "content_block_start", Index: first, Block: &block{Type: "text"}}),
		event(messageEvent{Type: "content_block_delta", Index: first, Delta: block{"text_delta", answer}}),
		event(messageEvent{Type: "content_block_stop", Index: first}),
		event(messageEvent{Type: "message_delta", Delta: stop{Reason: new("end_turn")}, Usage: &usage{Input: used.Input, Output: used.Output}}),
		event(messageEvent{Type: "message_stop"}))
}

func (r messageReply) whole(answer string, used usage) []byte {
	return encode(message{r.id, "message", "assistant", Panel, []block{{"text", answer}}, stop{Reason: new("end_turn")}, usage{Input: used.Input, Output: used.Output}})
}

// A responseReply numbers its events.
type responseReply struct {
	id      string
	created int64
	events  int
}

type (
	response struct {
		ID      string       `json:"id"`
		Object  string       `json:"object"`
		Created int64        `json:"created_at"`
		Model   string       `json:"model"`
		Status  string       `json:"status"`
		Output  []item       `json:"output"`
		Usage   *usage       `json:"usage"`
		Error   *errorDetail `json:"error"`
	}
	item struct {
		ID      string       `json:"id"`
		Type    string       `json:"type"`
		Role    string       `json:"role"`
		Status  string       `json:"status"`
		Content []outputText `json:"content"`
	}
	outputText struct {
		Type        string     `json:"type"`
		Text        string     `json:"text"`
		Annotations []struct{} `json:"annotations"`
	}
	responseEvent struct {
		Type     string       `json:"type"`
		Number   int          `json:"sequence_number"`
		Response *response    `json:"response,omitzero"`
		ItemID   string       `json:"item_id,omitzero"`
		Output   *int         `json:"output_index,omitzero"`
		Content  *int         `json:"content_index,omitzero"`
		Item     *item        `json:"item,omitzero"`
		Part     *outputText  `json:"part,omitzero"`
		Delta    string       `json:"delta,omitzero"`
		Text     string       `json:"text,omitzero"`
		Code     string       `json:"code,omitzero"`
		Message  string       `json:"message,omitzero"`
		Error    *errorDetail `json:"error,omitzero"`
	}
)

func (e responseEvent) name() string { return e.Type }

func (r *responseReply) numbered(events ...responseEvent) (all []byte) {
	for _, e := range events {
		e.Number, r.events = r.events, r.events+1
		all = append(all, event(e)...)
	}
	return all
}

func (r *responseReply) state(status string, used *usage, output ...item) *response {
	return &response{ID: "resp_" + r.id, Object: "response", Created: r.created, Model: Panel, Status: status, Output: output, Usage: used}
}

func (r *responseReply) said(status string, content ...outputText) item {
	return item{"msg_" + r.id, "message", "assistant", status, content}
}

func (r *responseReply) opening() []byte {
	return r.numbered(responseEvent{Type: "response.created", Response: r.state("in_progress", nil)})
}

func (r *responseReply) filler() []byte {
	return r.numbered(responseEvent{Type: "response.in_progress", Response: r.state("in_progress", nil)})
}

func (r *responseReply) closing(answer string, used usage) []byte {
	first, part := new(0), outputText{Type: "output_text", Text: answer}
	done := r.said("completed", part)
	return r.numbered(
		responseEvent{Type: "response.output_item.added", Output: first, Item: new(r.said("in_progress"))},
		responseEvent{Type: "response.content_part.added", ItemID: done.ID, Output: first, Content: first, Part: &outputText{Type: part.Type}},
		responseEvent{Type: "response.output_text.delta", ItemID: done.ID, Output: first, Content: first, Delta: answer},
		responseEvent{Type: "response.output_text.done", ItemID: done.ID, Output: first, Content: first, Text: answer},
		responseEvent{Type: "response.content_part.done", ItemID: done.ID, Output: first, Content: first, Part: &part},
		responseEvent{Type: "response.output_item.done", Output: first, Item: &done},
		responseEvent{Type: "response.completed", Response: r.state("completed", &used, done)})
}

func (r *responseReply) whole(answer string, used usage) []byte {
	return encode(r.state("completed", &used, r.said("completed", outputText{Type: "output_text", Text: answer})))
}
