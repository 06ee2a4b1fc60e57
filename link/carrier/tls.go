package carrier

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"moot/attestation"
)

var errWrongKey = errors.New("the other end holds another key than the one addressed")

// certificate wraps the node key for TLS. Only the key in it is ever read, so
// it has no name and no dates that a wrong clock could trip over.
func certificate(key *attestation.Key) (tls.Certificate, error) {
	template := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key.Private())
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("make the node's certificate: %w", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key.Private()}, nil
}

// tlsConfig serves either end of a connection with exactly one peer.
func (c *HTTP3) tlsConfig(peer attestation.NodeID) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{http3.NextProtoH3},
		Certificates:           []tls.Certificate{c.certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no chain; VerifyConnection pins the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 {
				if public, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok && attestation.NodeOf(public) == peer {
					return nil
				}
			}
			return errWrongKey
		},
	}
}

// resetKey is the same after a restart, so that the new process can tell peers
// at once that their old connections are gone.
func resetKey(key *attestation.Key) (*quic.StatelessResetKey, error) {
	derived, err := hkdf.Key(sha256.New, key.Private().Seed(), nil, "moot link stateless reset v1", len(quic.StatelessResetKey{}))
	if err != nil {
		return nil, fmt.Errorf("derive the reset key: %w", err)
	}
	return (*quic.StatelessResetKey)(derived), nil
}
