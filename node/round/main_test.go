package round_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/round"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var none = api.None{}

// A script is a command agent that keeps its prompts, so a test can see what it
// was shown and count its calls.
type script struct {
	t          *testing.T
	dir, reply string
}

func newScript(t *testing.T, reply string) script { return script{t, t.TempDir(), reply} }

// line answers with the reply and the number of the call.
func (s script) line() string {
	return fmt.Sprintf(`d='%s'; n=$(($(ls "$d" | grep -c prompt)+1)); cat >"$d/prompt$n"; [ ! -p "$d/gate$n" ] || cat "$d/gate$n" >/dev/null; echo "%s $n"`, s.dir, s.reply)
}

// hold makes the nth call wait until release is called.
func (s script) hold(n int) (release func()) {
	gate := filepath.Join(s.dir, fmt.Sprint("gate", n))
	testkit.Must(s.t, syscall.Mkfifo(gate, 0o600))
	return func() { testkit.Must(s.t, os.WriteFile(gate, nil, 0o600)) }
}

func (s script) prompts() []string {
	files, err := filepath.Glob(filepath.Join(s.dir, "prompt*"))
	testkit.Must(s.t, err)
	var prompts []string
	for _, file := range files {
		content, err := os.ReadFile(file)
		testkit.Must(s.t, err)
		prompts = append(prompts, string(content))
	}
	return prompts
}

func (s script) awaitCall(n int) {
	s.t.Helper()
	testkit.Eventually(s.t, "the agent's call", func() bool {
		prompts := s.prompts()
		return len(prompts) >= n && strings.Contains(prompts[n-1], "Now write")
	})
}

// panelOfTwo is a requester a, and providers b and c with an agent each.
func panelOfTwo(t *testing.T) (a, b, c *nodetest.Node, one, two script) {
	t.Helper()
	nodes := nodetest.Federation(t, "a", "b", "c")
	one, two = newScript(t, "first view"), newScript(t, "second view")
	nodes[1].Lend(api.NewOffer{Agent: "one"}, one.line())
	nodes[2].Lend(api.NewOffer{Agent: "two"}, two.line())
	return nodes[0], nodes[1], nodes[2], one, two
}

func declared(name, content string) round.Attachment {
	return round.Attachment{Name: name, Digest: attestation.DigestOf(content), Size: len(content)}
}

// start creates a driven round.
func start(n *nodetest.Node, req round.Request) string {
	req.Key, req.Drive = attestation.Nonce(), true
	if req.BidWindowMS == 0 { // the usual one is short for a loaded machine, and the last bid ends it anyway
		req.BidWindowMS = testkit.Patience.Milliseconds()
	}
	if req.Question == "" {
		req.Question = "What holds?"
	}
	return string(nodetest.Must(n, api.CreateQuery, req).Query)
}

func awaitState(t *testing.T, n *nodetest.Node, id string, want corpus.State) round.View {
	t.Helper()
	v := nodetest.Await(n, api.GetRound.At(id), "state "+string(want), func(v round.View) bool {
		return v.State == want && (want != corpus.StateDraft || v.Accepted) || v.State.Final() || v.State == corpus.StateStalled
	})
	if v.State != want {
		t.Fatalf("the round is %s, not %s: %v\n%+v", v.State, want, v.Failure, v)
	}
	return v
}

func panelist(t *testing.T, v round.View, provider string) round.PanelistView {
	t.Helper()
	for _, p := range v.Panel {
		if p.Provider == provider {
			return p
		}
	}
	t.Fatalf("%s is not on the panel %+v", provider, v.Panel)
	return round.PanelistView{}
}

func verified(t *testing.T, n *nodetest.Node, id string) bundle.Report {
	t.Helper()
	report, err := bundle.Verify(nodetest.Must(n, api.GetBundle.At(id), none), bundle.Options{})
	testkit.Must(t, err)
	return report
}
