package acceptance_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
)

const (
	modelCall = time.Second
	modelTime = 3 * modelCall // of a round: the answers, the critiques, the draft
)

// A forum is a requester a with a chair, and providers b, c and d. Every agent
// is on a mock model, with a budget that no benchmark reaches.
type forum struct {
	requester *cluster.Node
}

// newForum has each model take modelCall, except d's.
func newForum(b *testing.B, ofD time.Duration) forum {
	nodes := clustertest.Nodes(b, "a", "b", "c", "d")
	testkit.Must(b, nodes[0].Admit(testkit.Context(b), nodes[1:]...))
	plenty := agent.Amount{Calls: 1e6, Tokens: 1e11, TimeMS: 1e11}
	for i, delay := range []time.Duration{modelCall, modelCall, modelCall, ofD} {
		model := clustertest.StartModel(b, fmt.Sprint("MOCK_DELAY_MS=", delay.Milliseconds()))
		clustertest.Call(b, nodes[i], api.AddAgent, api.NewAgent{Profile: agent.Profile{
			Name: "model", Runtime: inquirium.Config{Runtime: "openai", URL: model.URL, Model: "mock"},
			Budget: agent.Budget{Day: plenty, Peer: plenty, Concurrent: 100},
		}})
		if i > 0 {
			clustertest.Call(b, nodes[i], api.PublishOffer, api.NewOffer{Agent: "model", Topics: []string{"general"}})
		}
	}
	return forum{nodes[0]}
}

// ask runs `moot ask` for each panel at once, and returns how long each took
// from its start to its exit. Every round must end with all four turns.
func (f forum) ask(b *testing.B, panels ...string) []time.Duration {
	took, results := make([]time.Duration, len(panels)), make([]clustertest.Result, len(panels))
	cli := clustertest.CLI{Home: f.requester.Home, Dir: b.TempDir()}
	var asking sync.WaitGroup
	for i, panel := range panels {
		began := time.Now()
		running := cli.Start(b, "ask", "What holds?", "--with", panel, "--method", "debate", "--quorum", "2", "--chair", "model", "--yes", "--json")
		asking.Go(func() { results[i], took[i] = running.Wait(), time.Since(began) })
	}
	asking.Wait()
	for _, result := range results {
		r := clustertest.JSON[askResult](b, result)
		if result.Code != 0 || r.State != corpus.StateSatisfied || len(r.Panel) != 2 || r.Panel[0].Turns+r.Panel[1].Turns != 4 {
			b.Fatalf("a round fell short: %+v", result)
		}
	}
	return took
}

// peakMiB is the most memory that the requester has had resident.
func (f forum) peakMiB(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.requester.PID()))
	if err != nil {
		b.Skip("peak memory is read from Linux's /proc:", err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	testkit.Must(b, err)
	return kib / 1024
}

func reportTimes(b *testing.B, name string, took []time.Duration) {
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds(), name+"-median-s")
	b.ReportMetric(took[len(took)-1].Seconds(), name+"-max-s")
}

// BenchmarkRound times rounds of two panelists and a chair, one after another.
// The first finds the nodes freshly joined.
func BenchmarkRound(b *testing.B) {
	f := newForum(b, modelCall)
	var took []time.Duration
	for b.Loop() {
		took = append(took, f.ask(b, "b,c")...)
	}
	reportTimes(b, "round", took)
	b.ReportMetric(float64(slices.Max(took))/float64(modelTime), "max/model-time")
	b.ReportMetric(f.peakMiB(b), "peak-MiB")
}

// BenchmarkHundredRounds starts 100 rounds at once on one requester.
func BenchmarkHundredRounds(b *testing.B) {
	f := newForum(b, modelCall)
	var took []time.Duration
	for b.Loop() {
		took = append(took, f.ask(b, slices.Repeat([]string{"b,c", "b,d"}, 50)...)...)
	}
	reportTimes(b, "round", took)
	b.ReportMetric(f.peakMiB(b), "peak-MiB")
}

// BenchmarkSlowProvider starts ten rounds at once, too few to keep two cores busy
// throughout. All have b on the panel; half have c, and half have d, whose model
// is as fast as the others or five times slower.
func BenchmarkSlowProvider(b *testing.B) {
	for _, ofD := range []time.Duration{modelCall, 5 * modelCall} {
		b.Run(fmt.Sprint("d=", ofD), func(b *testing.B) {
			f := newForum(b, ofD)
			var took [2][]time.Duration
			for b.Loop() {
				for i, d := range f.ask(b, slices.Repeat([]string{"b,c", "b,d"}, 5)...) {
					took[i%2] = append(took[i%2], d)
				}
			}
			reportTimes(b, "with-c", took[0])
			reportTimes(b, "with-d", took[1])
		})
	}
}
