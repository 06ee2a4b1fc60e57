package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

func init() { register(sectionAgents, connectCommand) }

var errNothingFound = refusal.New(refusal.CLI, refusal.NotFound, "nothing-found",
	"no coding harness is on PATH, and no local model server answers",
	"start one; or give a provider's key to `moot connect anthropic` or `moot connect openai`; or name a server with --from openai=URL")

// findWait bounds the search, which a server that accepts and stays mute would hold up.
const findWait = 5 * time.Second

// A finding is something that could be an agent, and what became of it.
type finding struct {
	Agent   agent.Name       `json:"agent"`
	Runtime inquirium.Config `json:"runtime"`
	Models  []string         `json:"models"` // all that its server has
	State   findingState     `json:"state"`
	Error   *refusal.Refusal `json:"error,omitzero"`
}

type findingState string

const (
	findingNew     findingState = "found"
	findingPresent findingState = "present" // it was an agent already
	findingAdded   findingState = "added"
	findingFailed  findingState = "failed"
)

type connectResult struct {
	Found []finding  `json:"found"`
	Chair agent.Name `json:"chair,omitzero"`
}

func connectCommand(s *session) *cobra.Command {
	var (
		from []string
		yes  bool
	)
	cmd := s.command("connect", "Find the models and coding harnesses that you have, and add them", func(ctx context.Context, _ []string) error {
		if listed := os.Getenv("MOOT_CONNECT_FROM"); len(from) == 0 && listed != "" {
			from = strings.Split(listed, ",")
		}
		findings, err := discover(ctx, runtimes.All(), from)
		if err != nil {
			return err
		}
		return s.connect(ctx, findings, yes)
	})
	cmd.Long = `Find coding harnesses on PATH and model servers at their usual local ports, and offer
to add each as an agent. Each is tested with one short call. The first model becomes
your chair, unless you have one. Your node is started if need be.`
	cmd.Example = "  moot connect\n  moot connect --yes --from ollama=http://gpu-box:11434\n  moot connect anthropic"
	cmd.Flags().StringSliceVar(&from, "from", nil, "look only at this `RUNTIME[=URL]`; may be repeated (default: $MOOT_CONNECT_FROM)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "add everything found, with one model of each server")
	cmd.AddCommand(keyCommands(s)...)
	return cmd
}

// discover asks the named runtimes, or else all, what this machine has.
func discover(ctx context.Context, drivers inquirium.Drivers, from []string) ([]finding, error) {
	drivers = slices.DeleteFunc(slices.Clone(drivers), func(d inquirium.Driver) bool { return d.Find == nil })
	if len(from) == 0 {
		from = drivers.Names()
	}
	configs := make([][]inquirium.Config, len(from))
	var searches []func(context.Context)
	for i, place := range from {
		name, address, given := strings.Cut(strings.TrimSpace(place), "=")
		at := slices.Index(drivers.Names(), name)
		if at < 0 || given && hostOf(address) == "" {
			return nil, errUsage.Because("--from takes one of %s, with =http://HOST:PORT after it if you like", joined(drivers.Names()))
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
func onePerServer(configs []inquirium.Config) (findings []finding) {
	for _, c := range configs {
		at := slices.IndexFunc(findings, func(f finding) bool { return sameSource(f.Runtime, c) })
		if at < 0 {
			at, findings = len(findings), append(findings, finding{Runtime: c, State: findingNew})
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

// nameFindings marks what is an agent already, and gives the rest names that are free.
func nameFindings(findings []finding, have []agent.Agent) {
	taken := map[agent.Name]bool{agent.Chair: true}
	for _, a := range have {
		taken[a.Profile.Name] = true
	}
	for i := range findings {
		f, c := &findings[i], findings[i].Runtime
		if at := slices.IndexFunc(have, func(a agent.Agent) bool {
			return a.State != agent.Stopped && !a.Profile.Classifier && sameSource(a.Profile.Runtime, c)
		}); at >= 0 {
			f.Agent, f.Runtime, f.State = have[at].Profile.Name, have[at].Profile.Runtime, findingPresent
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

func (f finding) String() string {
	about := strings.TrimSpace(f.Runtime.Runtime + " " + cmp.Or(f.Runtime.Model, f.Runtime.Adapter))
	if host := hostOf(f.Runtime.URL); host != "" {
		about += " at " + host
	}
	return about
}

func (s *session) connect(ctx context.Context, findings []finding, yes bool) error {
	var asker *terminal
	if !yes && !s.json {
		if asker = openTerminal(); asker != nil {
			defer asker.close()
		}
	}
	if len(findings) == 0 && (yes || !s.json) {
		return errNothingFound
	}
	adding := yes || asker != nil
	if adding {
		if err := s.ensureNode(ctx); err != nil {
			return err
		}
	}
	have, err := call(ctx, s, api.ListAgents, api.None{})
	if err != nil && !errors.Is(err, home.ErrNotRunning) {
		return err
	}
	nameFindings(findings, have.Agents)
	if !adding {
		return s.result(connectResult{Found: findings}, func() {
			var rows table
			for _, f := range findings {
				rows.add(f.Agent, f.State, f)
			}
			s.out.table(rows, "AGENT", "STATE", "USES")
			s.hint("Add them with `moot connect --yes`.")
		})
	}
	for i := range findings {
		f := &findings[i]
		wanted := f.State == findingNew
		if wanted && asker != nil {
			if wanted, err = asker.confirm(ctx, oneLine("Add %s as %s?", f, f.Agent)); err != nil {
				return err
			}
		}
		if !wanted {
			continue
		}
		s.progress.faint("Testing %s …", f)
		f.State = findingAdded
		if err := s.addTested(ctx, agent.Profile{Name: f.Agent, Runtime: f.Runtime}); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			f.State, f.Error = findingFailed, refusal.From(refusal.CLI, err)
		}
	}
	return s.concludeConnect(ctx, findings)
}

// ensureNode starts the node unless it runs.
func (s *session) ensureNode(ctx context.Context) error {
	h, err := s.home()
	if err != nil || isRunning(h) {
		return err
	}
	s.progress.faint("Starting your node in %s.", h)
	return detach(ctx, h, node.Flags{})
}

// addTested adds an agent under a free name, and keeps it only if it works: a
// broken one would take a seat in every round.
func (s *session) addTested(ctx context.Context, p agent.Profile) error {
	if _, err := call(ctx, s, api.AddAgent, api.NewAgent{Profile: p}); err != nil {
		return err
	}
	_, err := call(ctx, s, api.TestAgent.At(string(p.Name)), api.None{})
	if err == nil {
		return nil
	}
	if _, err := call(context.WithoutCancel(ctx), s, api.RemoveAgent.At(string(p.Name)), api.None{}); err != nil {
		return err
	}
	if errors.Is(err, agent.ErrProbe) {
		return refusal.From(refusal.CLI, err).Then("mend that, and run this command again; nothing was kept")
	}
	return err
}

// concludeConnect picks a chair if there is none, and reports.
func (s *session) concludeConnect(ctx context.Context, findings []finding) error {
	working := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.State != findingAdded && f.State != findingPresent })
	failed := slices.IndexFunc(findings, func(f finding) bool { return f.Error != nil })
	if len(findings) == 1 && failed == 0 {
		return findings[0].Error
	}
	chair, err := call(ctx, s, api.GetChair, api.None{})
	if err != nil {
		return err
	}
	if chair.Agent == agent.Chair && len(working) > 0 {
		// A plain model, if there is one: the chair leaves the panel to the others.
		at := max(0, slices.IndexFunc(working, func(f finding) bool { return f.Runtime.URL != "" }))
		if chosen, err := call(ctx, s, api.SetChair, api.DefaultChair{Agent: working[at].Agent}); err == nil {
			chair = chosen
		} else if !errors.Is(err, agent.ErrSuspended) {
			return err
		}
	}
	err = s.result(connectResult{findings, chair.Agent}, func() {
		for _, f := range findings {
			switch f.State {
			case findingAdded:
				s.out.done("%s is ready: %s.", f.Agent, f)
			case findingPresent:
				s.out.done("%s was there already: %s.", f.Agent, f)
			case findingFailed:
				s.out.warn("Left out %s: %s", f, f.Error.Message)
			case findingNew: // declined
			}
		}
		if len(working) > 0 {
			s.out.line("Your chair is %s.", chair.Agent)
			s.hint("Next: git diff | moot ask \"review this\"")
		}
	})
	if err == nil && len(working) == 0 && failed >= 0 {
		return errReported
	}
	return err
}
