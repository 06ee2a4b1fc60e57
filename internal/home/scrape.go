package home

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"moot/attestation"
)

func (h Home) metricsToken() string { return h.Path("metrics-token") }

// MetricsToken returns the token that reaches the node's metrics and nothing
// else, or "" if the owner has made none. It outlasts restarts.
func (h Home) MetricsToken() (string, error) {
	saved, err := os.ReadFile(h.metricsToken())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", ErrUnusable.Because("%v", err)
	}
	return strings.TrimSpace(string(saved)), nil
}

// NewMetricsToken makes a token in place of any other.
func (h Home) NewMetricsToken() (string, error) {
	if err := h.Create(); err != nil {
		return "", err
	}
	token := attestation.Nonce() + attestation.Nonce()
	if err := WriteFile(h.metricsToken(), []byte(token+"\n")); err != nil {
		return "", ErrUnusable.Because("%v", err)
	}
	return token, nil
}
