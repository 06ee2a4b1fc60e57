// Package profile holds what the owner lets each agent propose to run or read.
// An agent has no profile until it is given one.
//
//	tool → Propose → the gate → owner approves → confine → tool
//
// The action and its result are held in memory only. The agent's trace has the
// action's digest.
package profile

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/node/agent"
)

// Refusals about profiles.
var (
	ErrProfile = refusal.New(refusal.Workbench, refusal.Invalid, "bad-profile",
		"the profile cannot be used", "see `moot profile --help`")
	ErrUnknown = refusal.New(refusal.Workbench, refusal.NotFound, "no-such-profile",
		"the agent has no such profile", "`moot profile list` shows them, and ListProfiles shows an agent its own")
	ErrOutside = refusal.New(refusal.Workbench, refusal.Denied, "outside-profile",
		"the profile does not allow that", "ListProfiles shows what it allows")
)

const (
	defaultTimeout = 30 * time.Second
	defaultBytes   = 64 << 10
)

// A Profile is one command that an agent may propose to run, or without a
// command, folders in which it may propose to read.
type Profile struct {
	Agent      agent.Name `json:"agent"`
	Name       string     `json:"name" pattern:"^[a-z0-9][a-z0-9-]*$" patternDescription:"lower-case letters, digits and hyphens" maxLength:"64"`
	Roots      []string   `json:"roots" minItems:"1" maxItems:"16" doc:"Absolute paths. A command may write in them."`
	MaxBytes   int        `json:"max_bytes,omitzero" minimum:"1" maximum:"262144" doc:"Of a file, or of each output stream. The default is 64 KiB."`
	Command    []string   `json:"command,omitzero" maxItems:"64" doc:"The executable's absolute path, and its fixed arguments."`
	Prefixes   []string   `json:"arg_prefixes,omitzero" maxItems:"64" minLength:"1" doc:"Each further argument must start with one. None allows no further argument."`
	Read       []string   `json:"read_only,omitzero" maxItems:"16" doc:"Further folders that the command may read, besides the toolchain."`
	Env        []string   `json:"env,omitzero" maxItems:"64" pattern:"^[^=\\x00]+=[^\\x00]*$" patternDescription:"NAME=VALUE" doc:"The command inherits nothing else. Its toolchain is found by PATH and the usual variables."`
	Unconfined bool       `json:"unconfined,omitzero" doc:"Run the command outside the sandbox, with all that the node's user has."`
	TimeoutMS  int64      `json:"timeout_ms,omitzero" minimum:"1" maximum:"600000" doc:"The default is 30 seconds."`
}

// Runs reports whether it is a command's profile.
func (p Profile) Runs() bool { return len(p.Command) > 0 }

// Timeout returns how long the command may run.
func (p Profile) Timeout() time.Duration { return time.Duration(p.TimeoutMS) * time.Millisecond }

func (p Profile) policy(h home.Home) sandbox.Policy {
	return sandbox.Policy{Home: h, Write: p.Roots, Read: p.Read, Unconfined: p.Unconfined}
}

// settled returns the profile with its defaults and its folders resolved.
func (p Profile) settled(h home.Home) (Profile, error) {
	folders, err := p.policy(h).Resolved()
	if err != nil {
		return p, err
	}
	p.Roots, p.Read = folders.Write, folders.Read
	p.MaxBytes = cmp.Or(p.MaxBytes, defaultBytes)
	if !p.Runs() {
		if len(p.Prefixes)+len(p.Read)+len(p.Env) > 0 || p.TimeoutMS != 0 || p.Unconfined {
			return p, ErrProfile.Because("arguments, read-only folders, an environment, a timeout and --unconfined need a command")
		}
		return p, nil
	}
	p.TimeoutMS = cmp.Or(p.TimeoutMS, defaultTimeout.Milliseconds())
	if _, err := exec.LookPath(p.Command[0]); err != nil || !filepath.IsAbs(p.Command[0]) {
		return p, ErrProfile.Because("%.200q is not the absolute path of a program", p.Command[0])
	}
	if slices.ContainsFunc(slices.Concat(p.Command, p.Prefixes), notAWord) {
		return p, ErrProfile.Because("an argument is empty, or has a NUL or a line break in it")
	}
	return p, folders.Check()
}

func notAWord(arg string) bool { return arg == "" || strings.ContainsAny(arg, "\x00\r\n") }
