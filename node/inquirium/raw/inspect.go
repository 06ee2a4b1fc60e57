package raw

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/shape"
	"moot/node/inquirium"
)

// A place is a part of a request, which says what may stand in it.
type place int

const (
	inData  place = iota // the server only hands it to the model: a schema, or a tool's arguments
	inTalk               // messages and their parts
	inTools              // the tools that the model is offered
	inEdits              // how the server shortens the conversation
)

// parts are the types that a conversation may hold. Others name what the server has stored, or has it fetch or run something.
var parts = map[inquirium.Dialect][]string{
	inquirium.Chat: {"text", "refusal", "image_url", "file", "function", "custom", "thinking"},
	inquirium.Responses: {
		"message", "text", "input_text", "output_text", "refusal", "input_image", "input_file", "reasoning", "summary_text", "reasoning_text",
		"function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "local_shell_call", "local_shell_call_output",
		"apply_patch_call", "apply_patch_call_output", "tool_search_call", "tool_search_output", "additional_tools",
	},
	inquirium.Messages: {"text", "image", "document", "search_result", "base64", "content", "thinking", "redacted_thinking", "tool_use", "tool_result", "tool_reference"},
}

// data are the members of a conversation that no server acts on.
var data = []string{"input", "arguments", "action", "operation", "annotations", "citations", "logprobs", "cache_control", "caller", "reasoning_details", "extra_content", "parsed", "parsed_arguments", "parsed_output"}

// clientsTools are the types of tool that the borrower's own program runs. Anthropic's have a date after the name.
var (
	clientsTools = []string{"function", "custom", "namespace", "local_shell", "apply_patch"}
	datedTools   = []string{"bash_2", "text_editor_2", "computer_2", "memory_2"}
)

// A size is what a request gives its model to read.
type size struct {
	bytes, images int
	thoughts      int // of the bytes; a model may be given them or not
}

// documentBytes is how much of a document in base64 is taken for as much as a page's picture.
const documentBytes = 100 << 10

// An inspection goes through a member of a request once.
type inspection struct {
	*jsontext.Decoder
	dialect inquirium.Dialect
	size    *size
}

func (in *inspection) value(at place) error {
	if in.StackDepth() >= shape.MaxDepth {
		return shape.ErrTooDeep
	}
	kind := in.PeekKind()
	if kind != '{' && kind != '[' {
		scalar, err := in.ReadValue()
		in.size.bytes += len(scalar)
		return err
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	if kind == '{' && at != inData {
		return in.object(at)
	}
	for in.PeekKind() != '}' && in.PeekKind() != ']' {
		if err := in.value(at); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

// object judges one whose brace has been read.
func (in *inspection) object(at place) error {
	before, words := *in.size, map[string]string{} // its members, with the text of those that are strings
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		// A server written in Go takes a name in any case, and some letters for others.
		name := strings.ToLower(token.String())
		if _, twice := words[name]; twice || !plainName(token.String()) {
			return ErrRequest.Because("%.64q is no member of this API, or stands twice", name)
		}
		switch kind := in.PeekKind(); {
		case kind == 'n':
			err = in.SkipValue()
		case kind == '"':
			token, err = in.ReadToken()
			words[name] = token.String()
		case name == "tools":
			words[name], err = "", in.value(inTools)
		case at == inTalk && !slices.Contains(data, name), name == "edits":
			words[name], err = "", in.value(at)
		default:
			words[name], err = "", in.value(inData)
		}
		if err != nil {
			return err
		}
	}
	for name, value := range words {
		encoded := name == "data" && words["type"] == "base64"
		switch {
		case isAddress(name) && strings.HasPrefix(value, "data:image/"), encoded && strings.HasPrefix(words["media_type"], "image/"):
			in.size.images++
		case name == "file_data" && strings.HasPrefix(value, "data:application/pdf"), encoded && words["media_type"] == "application/pdf":
			in.size.images += 1 + len(value)/documentBytes
		case strings.HasPrefix(name, "reasoning"):
			in.size.thoughts += len(value)
			fallthrough
		default:
			in.size.bytes += len(value)
		}
	}
	if slices.Contains([]string{"reasoning", "thinking", "redacted_thinking"}, words["type"]) {
		in.size.thoughts = before.thoughts + in.size.bytes - before.bytes
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	return in.judge(at, words)
}

func isAddress(name string) bool { return name == "url" || strings.HasSuffix(name, "_url") }

func (in *inspection) judge(at place, words map[string]string) error {
	has := func(name string) bool { _, ok := words[name]; return ok }
	kind := words["type"]
	switch {
	case at == inEdits:
		if has("type") && !strings.HasPrefix(kind, "clear_") {
			return ErrBeyond.Because("the edit %.64q makes a further call of the model", kind).Then("turn it off in your client")
		}
		return nil
	case at == inTools:
		if own := !has("type") && has("name") && in.dialect == inquirium.Messages; !own && !slices.Contains(clientsTools, kind) && !hasPrefix(kind, datedTools...) && (kind != "tool_search" || words["execution"] != "client") {
			return ErrBeyond.Because("the tool %.64q runs on the lender's account", kind).Then(`turn it off in your client; for Codex, set web_search = "disabled"`)
		}
		return nil
	case has("type") && !slices.Contains(parts[in.dialect], kind):
		return ErrBeyond.Because("a part of the type %.64q is not passed on to a lender's server", kind)
	case has("file_id"), has("audio"), has("id") && !has("type") && !has("role") && !has("function"), kind == "reasoning" && has("id") && !has("encrypted_content") && !has("content"):
		return ErrBeyond.Because("the request names something that is stored on the lender's account")
	}
	for name, value := range words {
		if (isAddress(name) && value != "" || name == "file_data" && strings.Contains(value, ":")) && !strings.HasPrefix(value, "data:") {
			return ErrBeyond.Because("%s would have the lender's server fetch an address", name).Then("send the image or file inline, in base64")
		}
	}
	return nil
}
