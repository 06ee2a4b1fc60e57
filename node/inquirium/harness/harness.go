// Package harness is what the runtimes for coding harnesses share. Each call is
// one run of the harness's program, which prints its progress as lines of JSON.
//
//	Call ─ CLI.Prepare ─▶ Launch ─ process.Start ─▶ lines ─ Launch.Read ─▶ Turn.End
//
// A harness runs on a configuration that we write, in a private home inside the
// conversation's workspace. Of the owner's setup it gets the login and nothing
// else, so a kind of plug-in that a later version adds stays out as well.
package harness

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// A CLI describes one harness.
type CLI struct {
	Runtime string
	Program string   // its name on PATH
	Package string   // what installs it from npm
	Advice  string   // how its owner logs in
	Efforts []string // the values of --effort
	Fast    bool     // it has a fast tier
	Images  bool     // it takes Prompt.Images
	Tools   []string // the usual names for --tools
	// OtherTools is set if it knows more names than Tools.
	OtherTools bool
	// Asks is set if it can ask before it uses a tool.
	Asks bool
	// Base rewrites the path of --url as the harness wants it.
	Base func(path string) string
	// Variables and Login are those of its Driver.
	Variables inquirium.Variables
	Login     func(inquirium.Config) (inquirium.Login, error)
	// Prepare furnishes the turn's home, and says what to run.
	Prepare func(context.Context, *Invocation) (Launch, error)
}

// Driver describes the harness as a runtime.
func (cli CLI) Driver() inquirium.Driver {
	takes := []inquirium.Setting{
		inquirium.SetCommand, inquirium.SetURL, inquirium.SetKeyEnv, inquirium.SetCredential, inquirium.SetEnv,
		inquirium.SetModel, inquirium.SetEffort, inquirium.SetFolder, inquirium.SetTools, inquirium.SetApproval,
		inquirium.SetRead, inquirium.SetUnconfined,
	}
	if cli.Fast {
		takes = append(takes, inquirium.SetFast)
	}
	return inquirium.Driver{
		Name: cli.Runtime, Takes: takes, Sessions: true, Images: cli.Images, Tooling: inquirium.MCPTools,
		Find: cli.find, Models: cli.Models, Check: cli.check, Variables: cli.Variables, Login: cli.Login, Unasked: cli.unasked,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime { return runtime{cli, c, host} },
	}
}

func (cli CLI) unasked(c inquirium.Config) []string {
	if cli.Asks {
		return nil
	}
	return c.Tools.Allow
}

func (cli CLI) find(context.Context, string) []inquirium.Config {
	path, err := exec.LookPath(cli.Program)
	if err != nil {
		return nil
	}
	return []inquirium.Config{{Runtime: cli.Runtime, Command: path}}
}

// Models returns the config's own. A harness lists no others without being run.
func (cli CLI) Models(_ context.Context, c inquirium.Config, _ inquirium.Host) []inquirium.Model {
	return []inquirium.Model{{Name: c.Model, Efforts: cli.Efforts, Fast: cli.Fast}}
}

func (cli CLI) check(c inquirium.Config) (_ inquirium.Config, err error) {
	if c.Command, err = cli.locate(c); err != nil {
		return c, err
	}
	return cli.CheckSettings(c)
}

// CheckSettings checks all of a config but its command.
func (cli CLI) CheckSettings(c inquirium.Config) (_ inquirium.Config, err error) {
	if c.URL == "" {
		err = provider.CheckKey(c)
	} else {
		c, err = provider.Check(c, cli.Base)
	}
	if err != nil {
		return c, err
	}
	if c.Effort != "" && !slices.Contains(cli.Efforts, c.Effort) {
		return c, inquirium.ErrConfig.Because("%s has no effort %q", cli.Runtime, c.Effort).
			Then("pass --effort with one of: %s", strings.Join(cli.Efforts, ", "))
	}
	return c, cli.checkTools(c.Tools)
}

// locate returns the program's absolute path. Links stay as they are: an update
// of the harness points them at its new version.
func (cli CLI) locate(c inquirium.Config) (string, error) {
	program := c.Command
	switch {
	case program == "":
		program = cli.Program
	case strings.Contains(program, "/") && !filepath.IsAbs(program):
		program = filepath.Join(c.Dir, program)
	}
	path, err := exec.LookPath(program)
	if err != nil || !filepath.IsAbs(path) {
		return "", inquirium.ErrConfig.Because("the node finds no program %.200q", program).
			Then("install it with `npm install -g %s`, or give its path with --command", cli.Package)
	}
	return path, nil
}

var toolName = regexp.MustCompile(`^[A-Za-z]\w*$`)

// checkTools refuses a grant that this harness cannot honour. The folder is the agent service's to check.
func (cli CLI) checkTools(t inquirium.Tools) error {
	names := strings.Join(cli.Tools, ",")
	switch mode := cmp.Or(t.Approval, inquirium.Manual); {
	case t.Folder == "" && len(t.Allow) == 0 && t.Approval == "":
	case !cli.Asks && mode != inquirium.FullAccess:
		return inquirium.ErrConfig.Because("the %s runtime cannot ask before it uses a tool, which %s approval needs", cli.Runtime, mode).
			Then("use --runtime acp, which can, or pass --approval full")
	case t.Folder == "" || len(t.Allow) == 0:
		return inquirium.ErrConfig.Because("a grant needs both a folder and tools").Then("pass --folder DIR, and --tools with some of %s", names)
	}
	for _, name := range t.Allow {
		if !toolName.MatchString(name) || !cli.OtherTools && !slices.Contains(cli.Tools, name) {
			return inquirium.ErrConfig.Because("%s has no tool %.64q", cli.Runtime, name).Then("pass --tools with some of %s", names)
		}
	}
	return nil
}

// Unversioned is the Base of a harness that adds the API's version itself.
func Unversioned(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path, "/v1beta"), "/v1")
}
