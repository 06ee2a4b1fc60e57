package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/throttle"
	"moot/node/api"
	"moot/relay"
)

var (
	errFederationID = refusal.New(refusal.CLI, refusal.Invalid, "bad-federation-id",
		"that is not a federation's id", "copy the federation line of `moot status` on any member; it starts with participant:did:key:")
	errRelayPortBusy = refusal.New(refusal.Relay, refusal.Conflict, "port-busy",
		"the port is in use", "stop what uses it, or give --listen another port")
	errRelayListen = refusal.New(refusal.Relay, refusal.Invalid, "cannot-listen",
		"the relay cannot listen there", "give --listen one of this machine's addresses as HOST:PORT")
	errNoPublicURL = refusal.New(refusal.Relay, refusal.Invalid, "no-public-url",
		"the relay would listen on every address, so it cannot tell which one members should use",
		"add --public-url wss://HOST:PORT, or give --listen one address")
	errCertificate = refusal.New(refusal.Relay, refusal.Invalid, "bad-certificate",
		"the certificate cannot be used", "give --tls-cert and --tls-key matching PEM files, or leave both out: a relay needs no certificate")
)

// A relay's entries in its home, which a node may share.
const (
	relayKeyFile  = "relay-key.json"
	relayPortFile = "relay-port"
	relayBansDir  = "relay-bans"
)

type relayFlags struct{ federation, listen, publicURL, cert, key string }

func relayServeCommand(s *session) *cobra.Command {
	var flags relayFlags
	cmd := s.command("serve", "Run a relay in the foreground", func(ctx context.Context, _ []string) error {
		return s.serveRelay(ctx, flags)
	})
	cmd.Long = "Run a relay for one federation, and print its URL once it is ready.\nIt sees only ciphertext, and needs neither a node nor a certificate."
	cmd.Example = "  moot relay serve --federation ID --listen 0.0.0.0:4433 --public-url wss://relay.example.org:4433"
	f := cmd.Flags()
	f.StringVar(&flags.federation, "federation", "", "the federation's `ID`, as moot status prints it")
	f.StringVar(&flags.listen, "listen", "", "listen at `HOST:PORT`; port 0 picks one and keeps it")
	f.StringVar(&flags.publicURL, "public-url", "", "the `URL` at which members reach that address")
	f.StringVar(&flags.cert, "tls-cert", "", "a PEM `FILE` with a certificate chain for the relay's host name")
	f.StringVar(&flags.key, "tls-key", "", "the PEM `FILE` with that certificate's key")
	require(cmd, "federation", "listen")
	pair(cmd, "tls-cert", "tls-key")
	return cmd
}

// parseFederation also takes an id without its prefix.
func parseFederation(id string) (attestation.ParticipantID, error) {
	id = strings.TrimSpace(id)
	full := "participant:did:key:" + attestation.Bare(id)
	if _, err := attestation.PublicKey(full); err != nil || !strings.HasSuffix(full, id) {
		return "", errFederationID.Because("%.100q is not a federation's id", id)
	}
	return attestation.ParticipantID(full), nil
}

func (s *session) serveRelay(ctx context.Context, flags relayFlags) error {
	options, err := flags.options()
	if err != nil {
		return err
	}
	h, err := s.home()
	if err != nil {
		return err
	}
	listener, address, err := flags.bind(h)
	if err != nil {
		return err
	}
	defer listener.Close()
	if options.Key, err = home.Keep(h, relayKeyFile, attestation.NewKey); err != nil {
		return err
	}
	url, err := relay.MakeURL(address, options.Key.Node())
	if err != nil {
		return err
	}
	options.Bans = relay.BanDir(h.Path(relayBansDir, attestation.Bare(options.Federation)))
	server, err := relay.NewServer(options)
	if err != nil {
		return err
	}
	if err := s.result(api.RelayURL{URL: string(url)}, func() {
		s.out.line("%s", url)
		s.hint("The relay is ready. On the federation's root, run `moot relay add` with this URL.")
	}); err != nil {
		return errors.Join(err, server.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	pace := time.NewTicker(countsPace)
	var counting sync.WaitGroup
	counting.Go(func() { logCounts(ctx, options.Log, server.Stats, pace.C) })
	defer func() {
		stop()
		counting.Wait()
		pace.Stop()
		options.Log.Info("relay stopped", "counts", server.Stats())
	}()
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
		return errors.Join(server.Close(), <-served)
	}
}

func (f relayFlags) options() (options relay.ServerOptions, err error) {
	options.Log = slog.New(throttle.Log(slog.NewJSONHandler(os.Stderr, nil)))
	if options.Federation, err = parseFederation(f.federation); err != nil || f.cert == "" {
		return options, err
	}
	certificate, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return options, errCertificate.Because("the certificate cannot be used: %v", err)
	}
	options.Certificate = &certificate
	return options, nil
}

// bind creates the home and listens. It returns the address that members are
// to use. The root announces that address, so port 0 picks only once.
func (f relayFlags) bind(h home.Home) (net.Listener, string, error) {
	host, port, err := net.SplitHostPort(f.listen)
	if err != nil {
		return nil, "", errRelayListen.Because("%.80q is not HOST:PORT", f.listen)
	}
	if ip, _ := netip.ParseAddr(host); (host == "" || ip.IsUnspecified()) && f.publicURL == "" {
		return nil, "", errNoPublicURL
	}
	if err := h.Create(); err != nil {
		return nil, "", err
	}
	if kept, err := os.ReadFile(h.Path(relayPortFile)); err == nil && port == "0" {
		port = strings.TrimSpace(string(kept))
	}
	address := net.JoinHostPort(host, port)
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) && address != f.listen {
		return nil, "", errRelayPortBusy.Because("%s, which the relay in this home picked earlier, is in use", address).
			Then("stop what uses it, or give --listen another port; a second relay needs its own --home")
	} else if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", errRelayPortBusy.Because("%s is in use", address)
	} else if err != nil {
		return nil, "", errRelayListen.Because("%v", err)
	}
	bound := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if port == "0" {
		if err := home.WriteFile(h.Path(relayPortFile), []byte(bound+"\n")); err != nil {
			return nil, "", errors.Join(home.ErrUnusable.Because("%v", err), listener.Close())
		}
	}
	return listener, cmp.Or(f.publicURL, net.JoinHostPort(host, bound)), nil
}
