package main

import (
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
)

// A result is one line of output. A scenario leaves at zero what it does not measure.
type result struct {
	Server   string  `json:"server"`
	Scenario string  `json:"scenario"`
	PerCPU   float64 `json:"per_cpu_s"`
	P99      float64 `json:"p99_us"`
	RSS      float64 `json:"rss_kib_per_conn"`
}

func perCPU(r result) float64 { return r.PerCPU }
func p99(r result) float64    { return r.P99 }
func rss(r result) float64    { return r.RSS }

func median(runs []result, figure func(result) float64) float64 {
	var values []float64
	for _, r := range runs {
		values = append(values, figure(r))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// report prints each server's medians, and moot's ratio to the others.
func report(s scenario, runs map[string][]result) error {
	for _, server := range servers {
		own := runs[server.name]
		if own == nil {
			continue
		}
		line, err := json.Marshal(result{
			server.name, s.name,
			math.Round(median(own, perCPU)), math.Round(median(own, p99)), math.Round(10*median(own, rss)) / 10,
		})
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", line)
		if moot := runs["moot"]; moot != nil && server.name != "moot" {
			fmt.Fprintf(os.Stderr, "%s: moot is at %.2f × %s\n", s.name, median(moot, s.figure)/median(own, s.figure), server.name)
		}
	}
	return nil
}
