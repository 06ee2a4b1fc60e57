// Package metrics shows Prometheus what a node or a relay counts anyway. Values
// are read at each scrape, so no traffic pays for them.
//
// Every name starts with moot_, and every label's values are fixed in the
// program. Names and refusal codes stay out: a peer chooses some of those, and
// could leak text through them or multiply the series.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"moot/internal/refusal"
	"moot/relay"
)

// Path is where metrics are scraped.
const Path = "/metrics"

const maxScrapes = 4 // at once

// Handler serves what gather reports, and the usual figures of a Go process.
// If gather fails, so does the scrape.
func Handler(version string, gather func(Report) error) http.Handler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix("moot_", registry).MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector(func(r Report) error {
			r.With("version", version).Gauge("build_info", "The program's version.", 1)
			return gather(r)
		}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

type collector func(Report) error

// Describe says nothing, which lets the set of metrics vary between scrapes.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	if err := c(Report{out: out}); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

// A Report takes the values of one scrape.
type Report struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

// With returns a report whose values carry the one label.
func (r Report) With(label, value string) Report {
	return Report{r.out, prometheus.Labels{label: value}}
}

// Gauge reports a value that may rise and fall.
func (r Report) Gauge(name, help string, value int64) {
	r.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, r.labels), prometheus.GaugeValue, float64(value))
}

// Counter reports a count since the process started.
func (r Report) Counter(name, help string, value uint64) {
	r.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, r.labels), prometheus.CounterValue, float64(value))
}

// Refusals reports how many there were, whatever their causes.
func (r Report) Refusals(name, help string, counts refusal.Counts) {
	var sum uint64
	for _, c := range counts {
		sum += c.Count
	}
	r.Counter(name, help, sum)
}

// Relay reports a relay, on its own or inside a node.
func (r Report) Relay(s relay.Stats) {
	r.Gauge("relay_connections", "Nodes that are connected.", int64(s.Connections))
	r.Gauge("relay_rooms", "Rooms that the relay holds, recently emptied ones included.", int64(s.Rooms))
	r.Gauge("relay_channels", "Members' places in rooms.", s.Channels)
	r.Gauge("relay_replay_bytes", "Memory in replay buffers.", s.ReplayBytes)
	r.Gauge("relay_bans", "Revocations that the relay knows.", int64(s.Bans))
	r.Counter("relay_packets_total", "Packets passed between nodes.", s.Packets)
	r.Counter("relay_packets_dropped_total", "Packets dropped because their receiver was behind.", s.PacketsDropped)
	r.Counter("relay_frames_published_total", "Room frames taken from members.", s.Published)
	r.Counter("relay_frames_delivered_total", "Room frames handed to members.", s.Delivered)
	r.Counter("relay_gaps_total", "Times that a slow member missed frames.", s.Gaps)
	r.Refusals("relay_refusals_total", "Connections, joins and frames that the relay refused.", s.Refusals)
}
