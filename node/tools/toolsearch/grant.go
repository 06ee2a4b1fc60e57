package toolsearch

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/inquirium"
)

// MaxGrants bounds one agent's servers, all of which a search starts.
const MaxGrants = 16

// A ServerName is the owner's label for one of an agent's servers.
type ServerName string

// A Grant lets an agent search and call the tools of one MCP server on stdio.
type Grant struct {
	Agent    agent.Name             `json:"agent"`
	Name     ServerName             `json:"name" pattern:"^[a-z0-9][a-z0-9_-]*$" patternDescription:"lower-case letters, digits, - and _" maxLength:"32"`
	Command  []string               `json:"command" minItems:"1" maxItems:"64" maxLength:"4096" doc:"The program's absolute path, and its arguments."`
	Dir      string                 `json:"dir,omitzero" maxLength:"4096" doc:"Where it runs. Without it, in an empty folder."`
	Env      []string               `json:"env,omitzero" maxItems:"64" doc:"Names of further variables of the node's environment that it may see."`
	Approval inquirium.ApprovalMode `json:"approval,omitzero" enum:"manual,auto-review,full" doc:"Who decides each call. Without it, the agent's own mode, or else manual."`
}

// Granted is a grant whose server has answered.
type Granted struct {
	Grant
	Tools    int                    `json:"tools" doc:"How many can be found."`
	Unusable int                    `json:"unusable" doc:"How many are left out, for their name or the size of their schema."`
	Mode     inquirium.ApprovalMode `json:"mode" doc:"Who decides each call, as of now."`
}

// A grant belongs to an agent's key, so a later agent of the same name starts without.
var grants = store.NewTable[string, Grant]("mcp-grant")

func keyOf(a agent.Agent, name ServerName) string { return string(a.Participant) + "/" + string(name) }

// sameServer reports whether two grants name and start the same program alike.
func (g Grant) sameServer(other Grant) bool {
	return g.Name == other.Name && g.Dir == other.Dir && slices.Equal(g.Command, other.Command) && slices.Equal(g.Env, other.Env)
}

func (g Grant) equal(other Grant) bool {
	return g.Agent == other.Agent && g.Approval == other.Approval && g.sameServer(other)
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,255}$`)

func (g Grant) check() error {
	if _, err := exec.LookPath(g.Command[0]); err != nil || !filepath.IsAbs(g.Command[0]) {
		return ErrGrant.Because("%.200q is not the absolute path of a program", g.Command[0])
	}
	if strings.ContainsRune(strings.Join(g.Command, ""), 0) {
		return ErrGrant.Because("an argument has a NUL in it")
	}
	if info, err := os.Stat(g.Dir); g.Dir != "" && (err != nil || !info.IsDir() || !filepath.IsAbs(g.Dir)) {
		return ErrGrant.Because("%.200q is not the absolute path of a folder", g.Dir)
	}
	for i, name := range g.Env {
		// What was given is not repeated: it may be the secret itself.
		if _, set := os.LookupEnv(name); !set || !variableName.MatchString(name) {
			return ErrGrant.Because("--env number %d is not the name of a variable in the node's environment", i+1).
				Then("export the variable before `moot up`, and pass its name, such as GITHUB_TOKEN, not its value")
		}
	}
	return nil
}

// Put grants a server, in place of any of that name. The server is tried first,
// while its owner is there to read why it fails.
func (s *Service) Put(ctx context.Context, g Grant) (Granted, error) {
	if err := s.o.DB.View(func(tx *store.Tx) error { _, err := s.grantee(tx, g); return err }); err != nil {
		return Granted{}, err
	}
	if err := g.check(); err != nil {
		return Granted{}, err
	}
	listed, err := s.pool.try(ctx, g)
	if f, ok := errors.AsType[*fault](err); ok {
		return Granted{}, ErrGrant.Because("%s", strings.TrimSuffix(f.Message+": "+text.Line(f.detail, 1000), ": ")).
			Then("check that the command speaks MCP on stdio, and give it the variables that it needs with --env")
	}
	if err != nil {
		return Granted{}, err
	}
	return store.Write(s.o.DB, func(tx *store.Tx) (Granted, error) {
		a, err := s.grantee(tx, g)
		if err != nil {
			return Granted{}, err
		}
		return Granted{g, len(listed.tools), listed.unusable, g.mode(a)}, grants.Put(tx, keyOf(a, g.Name), g)
	})
}

// grantee returns the agent of a grant, if it can take it.
func (s *Service) grantee(tx *store.Tx, g Grant) (agent.Agent, error) {
	a, err := s.o.Agents.Get(tx, g.Agent)
	switch {
	case err != nil:
		return a, err
	case a.Profile.Parent != "":
		return a, agent.ErrWidens.Because("%s has the servers of its parent %s, and none of its own", g.Agent, a.Profile.Parent).
			Then("grant it to %s", a.Profile.Parent)
	case a.Profile.Classifier || !a.Profile.External() && !s.o.Agents.HasModel(a.Profile):
		return a, ErrGrant.Because("agent %s cannot call tools", g.Agent).Then("choose an agent that is a model server, a harness or external")
	case !slices.Contains(a.Profile.Grants, agent.CapWorkbench):
		return a, ErrGrant.Because("agent %s lacks the capability %s", g.Agent, agent.CapWorkbench).
			Then("list it in `moot agent set %s --grant`", g.Agent)
	}
	own, err := grants.List(tx, keyOf(a, ""))
	if len(slices.DeleteFunc(own, func(other Grant) bool { return other.Name == g.Name })) >= MaxGrants {
		return a, ErrGrant.Because("agent %s has %d servers already", g.Agent, MaxGrants).Then("take one away with `moot mcp revoke`")
	}
	return a, err
}

// Revoke takes a server away. That stops it, and ends the calls that wait or run.
func (s *Service) Revoke(tx *store.Tx, of agent.Name, name ServerName) error {
	a, err := s.o.Agents.Get(tx, of)
	if err != nil {
		return err
	}
	switch _, found, err := grants.Get(tx, keyOf(a, name)); {
	case err != nil:
		return err
	case !found:
		return ErrNotGranted.Because("agent %s has no MCP server %.64q of its own", of, name)
	}
	return grants.Delete(tx, keyOf(a, name))
}

// prune deletes the grants of agents that were removed. Nobody could use, list
// or revoke them, and a command line may hold a secret.
func (s *Service) prune(ctx context.Context) error {
	return grants.Purge(ctx, s.o.DB, "", func(tx *store.Tx, key string, g Grant) (bool, error) {
		a, err := s.o.Agents.Get(tx, g.Agent)
		if errors.Is(err, agent.ErrUnknown) {
			return true, nil
		}
		return err == nil && key != keyOf(a, g.Name), err
	})
}

// List returns every grant, by agent and name.
func (s *Service) List(tx *store.Tx) ([]Grant, error) {
	agents, err := s.o.Agents.List(tx)
	var all []Grant
	for _, a := range agents {
		own, err := grants.List(tx, keyOf(a, ""))
		if err != nil {
			return nil, err
		}
		all = append(all, own...)
	}
	return all, err
}

// Held returns the grants that an agent may use. A team's participant keeps only
// those that its controller holds too: else starting one would widen the controller.
func (s *Service) Held(tx *store.Tx, name agent.Name) ([]Grant, error) {
	held, err := s.inherited(tx, name)
	if err != nil || len(held) == 0 {
		return nil, err
	}
	controller, err := s.o.Controller(tx, name)
	if err != nil || controller == "" {
		return held, err
	}
	ceiling, err := s.inherited(tx, controller)
	return slices.DeleteFunc(held, func(g Grant) bool { return !slices.ContainsFunc(ceiling, g.sameServer) }), err
}

// inherited returns an agent's grants, which for a child are its parent's.
func (s *Service) inherited(tx *store.Tx, name agent.Name) ([]Grant, error) {
	a, err := s.o.Agents.Get(tx, name)
	if err != nil || !slices.Contains(a.Profile.Grants, agent.CapWorkbench) {
		return nil, err
	}
	if a.Profile.Parent != "" {
		return s.inherited(tx, a.Profile.Parent)
	}
	return grants.List(tx, keyOf(a, ""))
}

// holds refuses unless a running agent has a grant exactly as it was read.
func (s *Service) holds(tx *store.Tx, name agent.Name, g Grant) error {
	if err := s.o.Agents.Enabled(tx, name); err != nil {
		return err
	}
	held, err := s.Held(tx, name)
	if err == nil && !slices.ContainsFunc(held, g.equal) {
		return ErrNotGranted.Because("the grant of MCP server %s was revoked or changed", g.Name)
	}
	return err
}

// only narrows grants to the one of a name.
func only(held []Grant, name ServerName) (Grant, error) {
	at := slices.IndexFunc(held, func(g Grant) bool { return g.Name == name })
	if at < 0 {
		return Grant{}, ErrNotGranted.Because("you have no MCP server %.64q", name).Then("use one of yours: %v", names(held))
	}
	return held[at], nil
}

func names(held []Grant) (names []ServerName) {
	for _, g := range held {
		names = append(names, g.Name)
	}
	return names
}
