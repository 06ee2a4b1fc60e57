package inquirium

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// inWindow runs a request on a model that turns down a prompt which leaves it no
// room, naming its window or not. It returns the prompt that was taken.
func inWindow(t *testing.T, req Request, window int64, named bool) (taken string, _ Reply, _ error) {
	e := Engine{runtime: runtimeFunc(func(_ context.Context, c Call) (Reply, error) {
		if c.Prompt.Tokens() > window-512 {
			failure := &Failure{Class: ContextTooLarge}
			if named {
				failure.Window = window
			}
			return Reply{Usage: Unspent}, failure
		}
		taken = c.Prompt.User
		return Reply{Text: "done"}, nil
	})}
	reply, err := e.Run(testkit.Context(t), e.Prepare(req))
	return taken, reply, err
}

func piece(kind Kind, n, size int) Material {
	return Material{Kind: kind, Label: "x", Content: fmt.Appendf(nil, "start%d %s end%d", n, strings.Repeat("ż", size/2), n)}
}

func TestASmallChairHearsEveryVoice(t *testing.T) {
	brief := piece(Turn, 4, 900)
	req := Request{Purpose: Draft, Question: "why?", Material: []Material{
		piece(Attachment, 0, 40_000), piece(Turn, 1, 11_000), piece(Turn, 2, 11_000), piece(Turn, 3, 11_000), brief,
	}}
	for _, named := range []bool{true, false} {
		taken, reply, err := inWindow(t, req, 8192, named)
		testkit.Must(t, err)
		for n := range 4 {
			if !strings.Contains(taken, fmt.Sprint("start", n)) || !strings.Contains(taken, fmt.Sprint("end", n)) {
				t.Errorf("piece %d lost its start or its end", n)
			}
		}
		if !strings.Contains(taken, string(brief.Content)) || len(taken) < 8192*bytesPerToken/2 || strings.Contains(taken, `\x`) {
			t.Errorf("the chair read %d bytes: %s", len(taken), taken)
		}
		if !strings.HasPrefix(reply.Text, "done\n\n[shortened: this model's window held only ") {
			t.Errorf("the draft is %q", reply.Text)
		}
	}
	if _, reply, _ := inWindow(t, req, 32_768, true); reply.Text != "done" {
		t.Errorf("in a window that holds it all, the draft is %q", reply.Text)
	}
}

func TestWhatAPanelistIsAskedAboutIsNeverShortened(t *testing.T) {
	for _, purpose := range []Purpose{Answer, Critique, Mail} {
		req := Request{Purpose: purpose, Material: []Material{piece(Attachment, 0, 40_000), piece(Turn, 1, 11_000)}}
		if _, reply, err := inWindow(t, req, 8192, true); classOf(err) != ContextTooLarge || reply.Usage != Unspent {
			t.Errorf("%s: %+v, %v", purpose, reply, err)
		}
	}
}

func TestARoomsOldestHistoryGoesFirst(t *testing.T) {
	req := Request{Purpose: Mail, Question: "and now?"}
	for n := range 10 {
		req.Material = append(req.Material, piece(Message, n, 3000))
	}
	taken, reply, err := inWindow(t, req, 4096, true)
	if err != nil || reply.Text != "done" || strings.Contains(taken, "start0") || !strings.Contains(taken, string(req.Material[9].Content)) {
		t.Errorf("%+v, %v, after reading %s", reply, err, taken)
	}
}
