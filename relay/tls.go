package relay

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"moot/attestation"
)

// serverTLS offers the operator's certificate, if any, to clients that ask for
// one of its names, and to all others a self-signed one with the relay's key.
func serverTLS(key *attestation.Key, operator *tls.Certificate) (*tls.Config, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "moot relay"},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "no expiry"
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key.Private())
	if err != nil {
		return nil, fmt.Errorf("make the relay's certificate: %w", err)
	}
	config := &tls.Config{
		// crypto/tls takes the first that fits the name asked for, or else the first.
		Certificates:                []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key.Private()}},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true, // or a batch is cut into many writes
	}
	if operator != nil {
		config.Certificates = append(config.Certificates, *operator)
	}
	return config, nil
}

// clientTLS accepts a certificate with the relay's key, or a chain that is valid
// for the host. Either way the relay proves its key again in the handshake.
func clientTLS(host string, relay nodeKey, roots *x509.CertPool) *tls.Config {
	return &tls.Config{
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, // VerifyConnection does it instead
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			if ed25519.PublicKey(relay[:]).Equal(leaf.PublicKey) {
				return nil
			}
			options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := leaf.Verify(options)
			switch {
			case err == nil:
				return nil
			case leaf.VerifyHostname(host) == nil: // so the address is right, and the certificate is at fault
				return ErrWrongKey.Because("the server's certificate is not trusted: %.200q", err).
					Then("renew it if it has expired; for your own CA, add that to this machine's trust store or to SSL_CERT_FILE, and restart the node")
			}
			return ErrWrongKey.Because("the server's certificate neither holds the relay's key nor is trusted for its name: %.200q", err)
		},
	}
}
