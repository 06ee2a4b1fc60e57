package provider

import (
	"regexp"
	"strings"

	"moot/node/inquirium"
)

// Text gathers a reply and shows it to an Observer as it comes, except for a
// <think> block at its start, which is where a server that does not set
// reasoning apart leaves it.
type Text struct {
	Observer inquirium.Observer

	all   strings.Builder
	phase phase
	next  int // the first byte not yet shown or searched
}

type phase int

const (
	opening phase = iota // too little has come to tell
	thinking
	answering
)

const longestTag = "</thinking>"

var closingTag = regexp.MustCompile(`(?i)</think(ing)?>`)

// Add takes more of the reply. It fails when the model babbles.
func (t *Text) Add(delta string) error {
	if t.all.Len()+len(delta) > inquirium.MaxOutput {
		return inquirium.Fail(inquirium.Malformed, "the model wrote more than %d bytes", inquirium.MaxOutput)
	}
	t.all.WriteString(delta)
	all := t.all.String()
	t.Observer.Output(all)
	if t.phase == opening {
		rest := strings.TrimLeft(all[t.next:], " \t\r\n")
		t.next = len(all) - len(rest)
		switch head := strings.ToLower(rest[:min(len(rest), len(longestTag))]); {
		case strings.HasPrefix(head, "<think>") || strings.HasPrefix(head, "<thinking>"):
			t.phase = thinking
		case !strings.HasPrefix("<thinking>", head):
			t.phase = answering
		}
	}
	if t.phase == thinking {
		if at := closingTag.FindStringIndex(all[t.next:]); at != nil {
			t.phase, t.next = answering, t.next+at[1]
		} else {
			t.next = max(t.next, len(all)-len(longestTag))
		}
	}
	if t.phase == answering && t.next < len(all) {
		t.Observer.Text(all[t.next:])
		t.next = len(all)
	}
	return nil
}

// String returns all that was added.
func (t *Text) String() string { return t.all.String() }
