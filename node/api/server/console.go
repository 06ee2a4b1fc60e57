package server

import (
	"context"
	"net/http"

	"moot/attestation"
	"moot/node/api"
	"moot/node/api/console"
	"moot/node/corpus/bundle"
)

func (s server) routeConsole() {
	s.console = console.New(s.URL, s.Now)
	handle(s.mux, api.NewLogin, func(context.Context, none) (console.Login, error) { return s.console.NewLogin(), nil })
	handle(s.mux, api.LayOutMarkdown, func(_ context.Context, r request[api.Texts]) (out api.Layouts, _ error) {
		for _, text := range r.in.Texts {
			out.Layouts = append(out.Layouts, console.Markdown(text))
		}
		return out, nil
	})
	verify := func(_ context.Context, r request[api.Bytes]) (bundle.Report, error) {
		return bundle.Verify(r.in, bundle.Options{Federation: attestation.ParticipantID(r.arg("federation"))})
	}
	handle(s.mux, api.VerifyBundle, verify)
	handle(s.mux, api.VerifyBundleOf, verify)
}

// asOwner serves a call of a signed-in console.
func (m *mux) asOwner(w http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+m.token)
	m.ServeHTTP(w, r)
}
