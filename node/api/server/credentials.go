package server

import (
	"context"

	"moot/node/api"
)

// No route returns a key.
func (s server) routeCredentials() {
	keys := s.Agents.Credentials()
	handle(s.mux, api.ListCredentials, func(context.Context, none) (api.Credentials, error) {
		names, err := keys.Names()
		return api.Credentials{Names: names}, err
	})
	handle(s.mux, api.PutCredential, func(_ context.Context, r request[api.Credential]) (api.None, error) {
		return api.None{}, keys.Put(r.arg("name"), r.in.Key)
	})
	handle(s.mux, api.RemoveCredential, func(_ context.Context, r none) (api.None, error) {
		return api.None{}, keys.Remove(r.arg("name"))
	})
}
