//go:build harnesses

package harnesses

import (
	"regexp"
	"strings"
	"testing"
)

var (
	plantedWord = regexp.MustCompile(planted + `[\w-]*`)
	// Codex lists some tools among its input, and Gemini CLI sends an empty declaration.
	offeredTool = regexp.MustCompile(`"tools":\[\{"(?:name|type|description)"|"functionDeclarations":\[\{|"additional_tools"`)
	// A reply among the model's own earlier turns, and not quoted in ours.
	ownReply = regexp.MustCompile(`"(?:text|content)":"mock reply \d+"`)
)

// leaks returns the planted things that have reached the model.
func (o *owner) leaks() []string {
	return plantedWord.FindAllString(strings.Join(o.model.Requests(), "\n"), -1)
}

// toolsOffered reports whether any request has offered the model a tool.
func (o *owner) toolsOffered() bool {
	return offeredTool.MatchString(strings.Join(o.model.Requests(), "\n"))
}

// requireResumed fails unless the second request continues the first's conversation.
func requireResumed(t *testing.T, first, second string) {
	t.Helper()
	if ownReply.MatchString(first) || !ownReply.MatchString(second) || !strings.Contains(second, "Now write your answer.") {
		t.Errorf("the second turn did not resume the first:\n%s\n%s", first, second)
	}
}
