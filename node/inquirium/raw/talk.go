package raw

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Talk is a request's conversation as words and pictures, for a reader that is no model server.
type Talk struct {
	Messages []Message // the instructions first
	Images   [][]byte
}

// A Message is what one role said.
type Message struct{ Role, Text string }

// A part is a message, an item or a block of any dialect.
type part struct {
	Type      string         `json:"type"`
	Role      string         `json:"role"`
	Text      string         `json:"text"`
	Content   jsontext.Value `json:"content"`
	Output    jsontext.Value `json:"output"`
	Image     jsontext.Value `json:"image_url"`
	Source    jsontext.Value `json:"source"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	Arguments jsontext.Value `json:"arguments"`
	Function  *part          `json:"function"`
	Calls     []part         `json:"tool_calls"`
}

// partsOf reads a list of parts, or a string that stands for one.
func partsOf(value jsontext.Value) (all []part, err error) {
	switch value.Kind() {
	case 0, 'n':
	case '"':
		all = []part{{Type: "text"}}
		err = json.Unmarshal(value, &all[0].Text)
	default:
		err = json.Unmarshal(value, &all)
	}
	if err != nil {
		return nil, ErrRequest.Because("a message is neither text nor a list of parts")
	}
	return all, nil
}

// Talk returns the conversation. It refuses a request that words alone cannot answer.
func (r *Request) Talk() (t Talk, _ error) {
	if err := r.wantsWords(); err != nil {
		return t, err
	}
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		all, err := partsOf(r.members[name])
		if err != nil {
			return t, err
		}
		for _, p := range all {
			role := "user"
			switch {
			case name == "system" || name == "instructions":
				role = "system"
			case strings.HasSuffix(p.Type, "_call"):
				role = "assistant"
			case strings.HasSuffix(p.Type, "_output"):
				role = "tool"
			}
			words, err := t.words(p)
			if err != nil {
				return t, err
			} else if strings.TrimSpace(words) != "" {
				t.Messages = append(t.Messages, Message{cmp.Or(p.Role, role), words})
			}
		}
	}
	if len(t.Messages) == 0 {
		return t, ErrRequest.Because("the request holds no text to answer").Then("send a message")
	}
	return t, nil
}

func (r *Request) wantsWords() error {
	typeOf := func(value jsontext.Value) (kind string) {
		var typed struct {
			Type string `json:"type"`
		}
		_, _ = json.Unmarshal(value, &kind), json.Unmarshal(value, &typed) // it is the one or the other, or absent
		return cmp.Or(kind, typed.Type)
	}
	if !slices.Contains([]string{"", "auto", "none"}, typeOf(r.members["tool_choice"])) {
		return ErrRequest.Because("the panel calls no tools, and tool_choice demands one").Then("name a lent model instead")
	}
	for _, name := range []string{"response_format", "output_format", "text", "output_config"} {
		var nested object
		_ = json.Unmarshal(r.members[name], &nested)
		if kind := cmp.Or(typeOf(nested["format"]), typeOf(r.members[name])); kind != "" && kind != "text" {
			return ErrRequest.Because("the panel answers in prose, and %s demands JSON", name).Then("name a lent model instead")
		}
	}
	return nil
}

// words returns what a part says, and keeps its pictures.
func (t *Talk) words(p part) (string, error) {
	switch {
	case slices.Contains([]string{"thinking", "redacted_thinking", "reasoning", "additional_tools"}, p.Type):
		return "", nil
	case slices.Contains([]string{"file", "input_file", "document"}, p.Type):
		return "", ErrRequest.Because("the panel reads text and images, and the request holds a file").Then("send its text")
	case p.Type == "image" || p.Image != nil:
		return "(an image)", t.keep(p)
	case p.Function != nil:
		return t.words(*p.Function)
	case p.Input != nil || p.Arguments != nil:
		return "(calls " + p.Name + " with " + string(p.Input) + string(p.Arguments) + ")", nil
	}
	if p.Content == nil {
		p.Content = p.Output
	}
	inner, err := partsOf(p.Content)
	said := []string{p.Text}
	for _, p := range slices.Concat(inner, p.Calls) {
		words, err := t.words(p)
		if err != nil {
			return "", err
		}
		said = append(said, words)
	}
	return strings.Join(slices.DeleteFunc(said, func(s string) bool { return s == "" }), "\n\n"), err
}

func (t *Talk) keep(p part) error {
	var image struct {
		URL  string `json:"url"`
		Data string `json:"data"`
	}
	// It stands in one of these three ways.
	_, _, _ = json.Unmarshal(p.Image, &image.URL), json.Unmarshal(p.Image, &image), json.Unmarshal(p.Source, &image)
	_, inline, _ := strings.Cut(image.URL, ";base64,")
	content, err := base64.StdEncoding.DecodeString(cmp.Or(image.Data, inline))
	if err != nil || len(content) == 0 {
		return ErrRequest.Because("an image is not in base64")
	}
	t.Images = append(t.Images, content)
	return nil
}
