package inquirium

import (
	"fmt"
	"strings"

	"moot/attestation"
)

// A Fence sets untrusted text off in a tool's result, or in a prompt that asks
// for a verdict. Its code is drawn after that text is fixed, so the text cannot
// close its own block.
type Fence struct {
	code string
	user strings.Builder
}

// NewFence starts a prompt by announcing a fresh code.
func NewFence() *Fence { return openFence(fenceCode()) }

func fenceCode() string { return attestation.Nonce()[:16] }

func openFence(code string) *Fence {
	f := &Fence{code: code}
	fmt.Fprintf(&f.user, "The fence code is %s.\n", f.code)
	return f
}

// Block adds untrusted text under a heading of one line.
func (f *Fence) Block(heading, content string) {
	fmt.Fprintf(&f.user, "\n<<<BEGIN %s %s\n%s\n<<<END %s\n", f.code, defuse(heading), defuse(content), f.code)
}

// Then returns the blocks so far, followed by the host's last words.
func (f *Fence) Then(cue string) string { return f.user.String() + "\n" + cue + "\n" }
