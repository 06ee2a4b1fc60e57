package cli

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/health"
	"moot/internal/refusal"
	"moot/node/ops/metrics"
	"moot/relay"
)

func init() { register(sectionTools, metricsTokenCommand) }

var errMetricsListen = refusal.New(refusal.Relay, refusal.Invalid, "metrics-address",
	"the relay's metrics cannot listen there", "give --metrics-listen a free port on loopback, such as 127.0.0.1:9433")

func metricsTokenCommand(s *session) *cobra.Command {
	var renew bool
	cmd := s.command("metrics-token", "Print a token with which Prometheus can read your node's metrics", func(context.Context, []string) error {
		token, err := s.home.MetricsToken()
		if err == nil && (token == "" || renew) {
			token, err = s.home.NewMetricsToken()
		}
		if err != nil {
			return err
		}
		return s.result(struct {
			Token string `json:"token"`
		}{token}, func() {
			s.out.line("%s", token)
			s.hint("Send it as a Bearer token to %s at the api address of `moot status`. It outlasts restarts, and opens nothing else.", metrics.Path)
		})
	})
	cmd.Flags().BoolVar(&renew, "new", false, "make a new token, which ends the old one at once")
	return cmd
}

// relayMonitor serves a relay's metrics and health, away from its public port.
func relayMonitor(server *relay.Server, version string) *http.Server {
	scrape := metrics.Handler(version, func(r metrics.Report) error {
		r.Relay(server.Stats())
		return nil
	})
	return &http.Server{
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: 16 << 10,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == health.Path && health.Plain(r):
				health.Answer(w, !server.Draining())
			case r.URL.Path == metrics.Path && health.Plain(r) && metrics.Local(r):
				scrape.ServeHTTP(w, r)
			default:
				http.NotFound(w, r)
			}
		}),
	}
}

// countsPace keeps a flood of strangers from flooding the log.
const countsPace = time.Minute

// logCounts logs a relay's counters at each tick by which its refusals have
// changed, until ctx ends.
func logCounts(ctx context.Context, log *slog.Logger, stats func() relay.Stats, ticks <-chan time.Time) {
	var logged relay.Stats
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := stats(); !slices.Equal(now.Refusals, logged.Refusals) {
			log.Info("relay counts", "counts", now)
			logged = now
		}
	}
}
