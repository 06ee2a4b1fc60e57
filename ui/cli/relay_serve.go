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
	"path/filepath"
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
	"moot/node/ops/metrics"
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

type relayFlags struct{ federation, listen, publicURL, cert, key, metrics string }

func relayServeCommand(s *session) *cobra.Command {
	var (
		flags   relayFlags
		keepLog bool
	)
	cmd := s.command("serve", "Run a relay in the foreground", func(ctx context.Context, _ []string) error {
		return s.serveRelay(ctx, flags, keepLog)
	})
	cmd.Long = "Run a relay for one federation, and print its URL once it is ready.\nIt sees only ciphertext, and needs neither a node nor a certificate.\n" +
		"When told to stop, it first lets its rooms move to other relays."
	cmd.Example = "  moot relay serve --federation ID --listen 0.0.0.0:4433 --public-url wss://relay.example.org:4433"
	flags.declare(cmd)
	cmd.Flags().BoolVar(&keepLog, "keep-log", false, keepLogHelp)
	require(cmd, "federation", "listen")
	return cmd
}

func (f *relayFlags) declare(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.federation, "federation", "", "the federation's `ID`, as moot status prints it")
	set.StringVar(&f.listen, "listen", "", "listen at `HOST:PORT`; port 0 picks one and keeps it")
	set.StringVar(&f.publicURL, "public-url", "", "the `URL` at which members reach that address")
	set.StringVar(&f.cert, "tls-cert", "", "a PEM `FILE` with a certificate chain for the relay's host name")
	set.StringVar(&f.key, "tls-key", "", "the PEM `FILE` with that certificate's key")
	set.StringVar(&f.metrics, "metrics-listen", "", "serve /metrics at `IP:PORT`, which must be on loopback")
	pair(cmd, "tls-cert", "tls-key")
}

// check refuses what is wrong on any machine.
func (f relayFlags) check() error {
	if _, err := parseFederation(f.federation); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(f.listen)
	if err != nil {
		return errRelayListen.Because("%.80q is not HOST:PORT", f.listen)
	}
	if ip, _ := netip.ParseAddr(host); (host == "" || ip.IsUnspecified()) && f.publicURL == "" {
		return errNoPublicURL
	}
	// A relay's metrics take no token.
	if address, _ := netip.ParseAddrPort(f.metrics); f.metrics != "" && !address.Addr().IsLoopback() {
		return errMetricsListen.Because("%.80q is not a loopback IP address with a port", f.metrics)
	}
	return nil
}

// args returns the flags for a relay that starts in another directory.
func (f relayFlags) args() ([]string, error) {
	args := []string{"--federation=" + strings.TrimSpace(f.federation), "--listen=" + f.listen}
	if f.publicURL != "" {
		args = append(args, "--public-url="+f.publicURL)
	}
	if f.metrics != "" {
		args = append(args, "--metrics-listen="+f.metrics)
	}
	if f.cert == "" {
		return args, f.check()
	}
	cert, errCert := filepath.Abs(f.cert)
	key, errKey := filepath.Abs(f.key)
	return append(args, "--tls-cert="+cert, "--tls-key="+key), errors.Join(f.check(), errCert, errKey)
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

// A relaySite is all that a relay needs of the machine.
type relaySite struct {
	options  relay.ServerOptions
	url      relay.URL
	listener net.Listener
	metrics  net.Listener // nil unless asked for
}

func (site *relaySite) release() {
	if _ = site.listener.Close(); site.metrics != nil {
		_ = site.metrics.Close()
	}
}

// open makes the relay's home and key if they are missing, and takes its ports.
func (f relayFlags) open(h home.Home) (_ *relaySite, err error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	site := new(relaySite)
	if site.options, err = f.options(); err != nil {
		return nil, err
	}
	var address string
	if site.listener, address, err = f.bind(h); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			site.release()
		}
	}()
	if f.metrics != "" {
		if site.metrics, err = net.Listen("tcp", f.metrics); err != nil {
			return nil, errMetricsListen.Because("%v", err)
		}
	}
	if site.options.Key, err = home.Keep(h, relayKeyFile, attestation.NewKey); err != nil {
		return nil, err
	}
	site.options.Store = relay.StoreDir(h.Path(relayBansDir, attestation.Bare(site.options.Federation)))
	site.url, err = relay.MakeURL(address, site.options.Key.Node())
	return site, err
}

func (s *session) serveRelay(ctx context.Context, flags relayFlags, keepLog bool) error {
	out, err := s.logTo(s.home.RelayLog(), keepLog)
	if err != nil {
		return err
	}
	site, err := flags.open(s.home)
	if err != nil {
		return err
	}
	defer site.release()
	log := slog.New(throttle.Log(slog.NewJSONHandler(out, nil)))
	site.options.Log = log
	server, err := relay.NewServer(site.options)
	if err != nil {
		return err
	}
	ready := struct {
		api.RelayURL
		Metrics string `json:"metrics,omitzero"`
	}{RelayURL: api.RelayURL{URL: string(site.url)}}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	if site.metrics != nil {
		ready.Metrics = "http://" + site.metrics.Addr().String() + metrics.Path
		monitor := relayMonitor(server, s.version)
		defer monitor.Close()
		helpers.Go(func() { _ = monitor.Serve(site.metrics) }) // the relay can do without
	}
	if keepLog {
		log.Info("relay ready", "url", ready.URL, "metrics", ready.Metrics, "version", s.version)
	}
	if err := s.result(ready, func() {
		if s.out.line("%s", ready.URL); !keepLog {
			s.hint("The relay is ready. On a keeper, run `moot relay add` with this URL.")
		}
	}); err != nil {
		return errors.Join(err, server.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pace := time.NewTicker(countsPace)
	defer pace.Stop()
	helpers.Go(func() { logCounts(ctx, log, server.Stats, pace.C) })
	err = server.Run(ctx, site.listener)
	log.Info("relay stopped", "counts", server.Stats())
	return err
}

func (f relayFlags) options() (options relay.ServerOptions, err error) {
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
	host, port, _ := net.SplitHostPort(f.listen) // check has passed it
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
