package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/tools/toolbox"
)

func TestAStreamThatFailsSaysSo(t *testing.T) {
	denied := refusal.New(refusal.Mail, refusal.Denied, "gone", "the room is gone", "make another")
	for name, c := range map[string]struct {
		end  func(stopNode func()) error
		want *refusal.Refusal
	}{
		"it is complete":    {func(func()) error { return nil }, nil},
		"a refusal":         {func(func()) error { return denied }, denied},
		"an internal error": {func(func()) error { return errors.New("bad row") }, refusal.From(refusal.API, errors.New("bad row"))},
		"the node stops":    {func(stop func()) error { stop(); return nil }, api.ErrLost},
		"the node dies":     {func(func()) error { panic(http.ErrAbortHandler) }, api.ErrLost},
	} {
		t.Run(name, func(t *testing.T) {
			m := &mux{token: "token", log: slog.New(slog.DiscardHandler)}
			running, stop := context.WithCancel(t.Context())
			defer stop()
			counts := api.Stream[api.None, int]{Method: http.MethodGet, Path: "/counts"}
			stream(m, counts, func(_ context.Context, _ request[api.None], send func(int) error) error {
				return errors.Join(send(1), c.end(stop))
			})
			node := httptest.NewUnstartedServer(m)
			node.Config.BaseContext = func(net.Listener) context.Context { return running }
			node.Start()
			defer node.Close()

			response, err := api.NewAgentClient(toolbox.Pass{API: node.URL, Token: "token"}).Raw(t.Context(), counts.Method, counts.Path, nil)
			if err != nil {
				t.Fatal(err)
			}
			var printed string
			var got *refusal.Refusal
			for line, err := range response.Lines() {
				if printed += string(line); err != nil {
					got = refusal.From(refusal.CLI, err)
				}
			}
			if printed != "1\n" || (got == nil) != (c.want == nil) || got != nil && (got.Error() != c.want.Error() || got.Kind != c.want.Kind) {
				t.Fatalf("got %q and %#v, want %#v", printed, got, c.want)
			}
		})
	}
}
