// Package connect turns what a machine has into agents, for the command line and
// the workspace alike. Discover finds harnesses and model servers, Name says which
// are agents already, and Add and AddWithKey keep only what passes a test.
package connect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

// ErrPlace refuses a place to look at.
var ErrPlace = refusal.New(refusal.CLI, refusal.Invalid, "bad-connect-from",
	"that is no place to look for a model", "name one such as ollama=http://gpu-box:11434")

// findWait bounds the search, which a server that accepts and stays mute would hold up.
const findWait = 5 * time.Second

// A Finding is something that could be an agent, and what became of it.
type Finding struct {
	Agent   agent.Name       `json:"agent"`
	Runtime inquirium.Config `json:"runtime"`
	Models  []string         `json:"models"` // all that its server has
	State   State            `json:"state"`
	Roles   Roles            `json:"roles,omitzero"` // of a classifier
	Error   *refusal.Refusal `json:"error,omitzero"`
}

// A State is what became of a finding.
type State string

// The states.
const (
	Found   State = "found"
	Present State = "present" // it was an agent already
	Added   State = "added"
	Failed  State = "failed"
)

func findable() inquirium.Drivers {
	return slices.DeleteFunc(slices.Clone(runtimes.All()), func(d inquirium.Driver) bool { return d.Find == nil })
}

// Discover asks runtimes what this machine has: those in from, each as
// RUNTIME[=URL]; else those in MOOT_CONNECT_FROM; else all.
func Discover(ctx context.Context, from []string) ([]Finding, error) {
	drivers := findable()
	if listed := os.Getenv("MOOT_CONNECT_FROM"); len(from) == 0 && listed != "" {
		from = strings.Split(listed, ",")
	}
	if len(from) == 0 {
		from = drivers.Names()
	}
	configs := make([][]inquirium.Config, len(from))
	var searches []func(context.Context)
	for i, place := range from {
		name, address, given := strings.Cut(strings.TrimSpace(place), "=")
		at := slices.Index(drivers.Names(), name)
		if at < 0 || given && hostOf(address) == "" {
			return nil, ErrPlace.Because("--from and MOOT_CONNECT_FROM take one of %s, with =http://HOST:PORT after it if you like",
				strings.Join(drivers.Names(), ", "))
		}
		searches = append(searches, func(ctx context.Context) { configs[i] = drivers[at].Find(ctx, address) })
	}
	limited, cancel := context.WithTimeout(ctx, findWait)
	defer cancel()
	var all sync.WaitGroup
	for _, search := range searches {
		all.Go(func() { search(limited) })
	}
	all.Wait()
	return onePerServer(slices.Concat(configs...)), ctx.Err()
}

// onePerServer keeps each server's first model. Drivers list only those that can chat.
func onePerServer(configs []inquirium.Config) (findings []Finding) {
	for _, c := range configs {
		at := slices.IndexFunc(findings, func(f Finding) bool { return sameSource(f.Runtime, c) })
		if at < 0 {
			at, findings = len(findings), append(findings, Finding{Runtime: c, State: Found})
		}
		if c.Model != "" && !slices.Contains(findings[at].Models, c.Model) {
			findings[at].Models = append(findings[at].Models, c.Model)
		}
	}
	return findings
}

func sameSource(a, b inquirium.Config) bool {
	return a.Runtime == b.Runtime && a.Adapter == b.Adapter && hostOf(a.URL) == hostOf(b.URL)
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name marks what is an agent already, and gives the rest names that are free.
func Name(findings []Finding, have []agent.Agent) {
	taken := map[agent.Name]bool{agent.Chair: true}
	for _, a := range have {
		taken[a.Profile.Name] = true
	}
	for i := range findings {
		f, c := &findings[i], findings[i].Runtime
		if at := slices.IndexFunc(have, func(a agent.Agent) bool {
			return a.State != agent.Stopped && !a.Profile.Classifier && sameSource(a.Profile.Runtime, c)
		}); at >= 0 {
			f.Agent, f.Runtime, f.State = have[at].Profile.Name, have[at].Profile.Runtime, Present
			continue
		}
		model, _, _ := strings.Cut(c.Model[strings.LastIndex(c.Model, "/")+1:], ":")
		base := notInName.ReplaceAllString(strings.ToLower(cmp.Or(model, c.Adapter)), "-")
		base = cmp.Or(strings.Trim(base[:min(len(base), 24)], "-"), c.Runtime)
		f.Agent = agent.Name(base)
		for n := 2; taken[f.Agent]; n++ {
			f.Agent = agent.Name(fmt.Sprintf("%s-%d", base, n))
		}
		taken[f.Agent] = true
	}
}

func (f Finding) String() string {
	about := strings.TrimSpace(f.Runtime.Runtime + " " + cmp.Or(f.Runtime.Model, f.Runtime.Adapter))
	if host := hostOf(f.Runtime.URL); host != "" {
		about += " at " + host
	}
	return about
}
