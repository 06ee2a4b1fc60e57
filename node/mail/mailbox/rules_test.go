package mailbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRoute(t *testing.T) {
	var r roster
	for name, display := range map[string]string{
		"ana": "", "bob": "", "ana/one": "First Drafter", "ana/twin": "", "bob/twin": "", "bob/two": "ana", "bob/late": "",
		"bob/scout": "Zo\u00eb",
	} {
		if !strings.Contains(name, "/") {
			name += "/"
		}
		r = append(r, namedMember{membership{address(name), profile{Display: display}, name == "bob/late"}, strings.TrimSuffix(name, "/")})
	}
	slices.SortFunc(r, func(a, b namedMember) int { return strings.Compare(a.name, b.name) })
	for _, c := range []struct {
		name   string
		from   address
		letter Letter
		want   string // to, cc, bcc and whether it is private
		stray  error
	}{
		{"every spelling", "bob/", Letter{Text: "@First Drafter, @two and @ana/twin"}, "[ana/one bob/two ana/twin] [] [] false", nil},
		{"once each", "bob/", Letter{Text: "@one @ana/one", To: []string{"ONE"}, Cc: []string{"one"}}, "[ana/one] [] [] false", nil},
		{"a name beats a display name", "bob/", Letter{Text: "@ana"}, "[ana/] [] [] false", nil},
		{"a person's goes to the responder", "bob/", Letter{Text: "hello `@two`", Cc: []string{"ana"}}, "[ana/one] [ana/] [] false", nil},
		{"unless that is only to be informed", "bob/", Letter{Text: "hello", Cc: []string{"one"}}, "[] [ana/one] [] false", nil},
		{"an agent's wakes nobody", "bob/two", Letter{Text: "done"}, "[] [] [] false", nil},
		{"nobody wakes itself", "bob/two", Letter{Text: "@two", To: []string{"two"}}, "[] [] [] false", nil},
		{"a mention keeps a Bcc blind", "ana/", Letter{Text: "@bob psst", Bcc: []string{"bob"}}, "[] [] [bob/] true", nil},
		{"a Bcc to nobody is still private", "bob/two", Letter{Text: "psst", Bcc: []string{"eve"}}, "[] [] [] true", ErrUnknownName},
		{"unknown", "bob/two", Letter{Text: "@eve @one"}, "[ana/one] [] [] false", ErrUnknownName},
		{"unknown, and nobody else is addressed", "ana/", Letter{Text: "what does @eve say?"}, "[ana/one] [] [] false", ErrUnknownName},
		{"a package", "ana/", Letter{Text: "bump @types/node", To: []string{"scout"}}, "[bob/scout] [] [] false", nil},
		{"packages for the responder", "ana/", Letter{Text: "@types/node, @app.route and @scope/x@2"}, "[ana/one] [] [] false", nil},
		{"decorators", "ana/", Letter{Text: "@Override, @property or @scope?", To: []string{"scout"}}, "[bob/scout] [] [] false", nil},
		{"a decorator after a mention", "ana/", Letter{Text: "@scout why does @property fail?"}, "[bob/scout] [] [] false", nil},
		{"a letter off", "ana/", Letter{Text: "ask @scot", To: []string{"one"}}, "[ana/one] [] [] false", ErrUnknownName},
		{"two swapped", "ana/", Letter{Text: "@one, ask @Scuot"}, "[ana/one] [] [] false", ErrUnknownName},
		{"cut short", "ana/", Letter{Text: "ask @First", To: []string{"scout"}}, "[bob/scout] [] [] false", ErrUnknownName},
		{"an agent that a member lacks", "ana/", Letter{Text: "ask @bob/helper", To: []string{"one"}}, "[ana/one] [] [] false", ErrUnknownName},
		{"a member outside the room", "ana/", Letter{Text: "ask @dora", To: []string{"one"}}, "[ana/one] [] [] false", ErrUnknownName},
		{"decomposed accents", "ana/", Letter{Text: "hello", To: []string{"ZOE\u0308"}}, "[bob/scout] [] [] false", nil},
		{"ambiguous", "bob/two", Letter{Text: "@twin"}, "[] [] [] false", ErrAmbiguousName},
		{"everyone, from an agent", "bob/two", Letter{Text: "@ALL done"}, "[ana/ bob/] [] [] false", nil},
		{"everyone, from a person", "ana/", Letter{Text: "@all", Bcc: []string{"bob"}}, "[ana/one ana/twin bob/scout bob/twin bob/two] [] [bob/] false", nil},
		{"a reply", "ana/", Letter{Text: "yes", ReplyTo: "bob/two"}, "[bob/two] [] [] false", nil},
		{"a reply to oneself", "ana/", Letter{Text: "and", ReplyTo: "ana/"}, "[ana/one] [] [] false", nil},
		{"a reply by Bcc", "ana/", Letter{Text: "psst", ReplyTo: "bob/two", Bcc: []string{"bob"}}, "[] [] [bob/] true", nil},
		{"an agent's reply", "ana/one", Letter{Text: "yes", ReplyTo: "bob/two"}, "[] [] [] false", nil},
		{"a reply to one who has left", "ana/", Letter{Text: "yes", ReplyTo: "dora/"}, "[ana/one] [] [] false", nil},
		{"not yet approved", "bob/two", Letter{Text: "@late"}, "[] [] [] false", ErrInvited},
	} {
		out := route(r, "ana/one", c.from, c.letter, message{From: address(c.letter.ReplyTo)}, func(name string) bool { return name == "ana" || name == "bob" || name == "dora" })
		var stray error
		if len(out.strays) > 0 {
			stray = out.strays[0].cause
		}
		if got := fmt.Sprint(out.to, out.cc, out.bcc, out.private); got != c.want || !errors.Is(stray, c.stray) {
			t.Errorf("%s: got %s and %v, want %s and %v", c.name, got, stray, c.want, c.stray)
		}
	}
}

func TestReceiptsEndTheSameInAnyOrder(t *testing.T) {
	reports := []report{
		{State: Claimed}, {State: Failed},
		{State: Pending, Attempt: 1}, {State: Claimed, Attempt: 1}, {State: Delivered, Attempt: 1},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		r, latest := receipt{State: Pending}, 0
		for _, i := range random.Perm(len(reports)) {
			if r.yields(reports[i]) {
				r.State, r.Attempt = reports[i].State, reports[i].Attempt
			}
			if latest = max(latest, i); r.State != reports[latest].State || r.Attempt != reports[latest].Attempt {
				t.Fatalf("the receipt is %+v after %+v", r, reports[latest])
			}
		}
	}
}
