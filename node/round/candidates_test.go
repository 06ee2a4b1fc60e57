package round_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/api"
	"moot/node/round"
)

func TestNamingThePanel(t *testing.T) {
	t.Parallel()
	a, b, c, one, _ := panelOfTwo(t)
	b.Lend(api.NewOffer{Agent: "two"}, one.line())
	c.Lend(api.NewOffer{Agent: "b"}, one.line())
	a.AddCommand("mine", one.line())
	request := func(with string) round.Request {
		return round.Request{Key: with, Question: "Who?", With: strings.Split(with, ",")}
	}
	for with, want := range map[string][]string{
		"b":               {"b/one", "b/two"}, // the node, not c's agent of that name
		" C/Two ,mine":    {"c/two", "a/mine"},
		"b/two,b":         {"b/two", "b/one"},
		"a,c/b,one,b/one": {"a/mine", "c/b", "b/one"},
	} {
		var got []string
		for _, bid := range nodetest.Must(a, api.CreateQuery, request(with)).Bids {
			got = append(got, bid.Provider+"/"+bid.Agent)
		}
		if !slices.Equal(got, want) {
			t.Errorf("--with %q asks %q, want %q", with, got, want)
		}
	}
	for _, with := range []string{"two", "c/one", "nobody/one", "/", "b one"} {
		nodetest.Refused(a, api.CreateQuery, request(with), round.ErrUnknownPanelist)
	}
}
