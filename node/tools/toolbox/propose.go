package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/tools/profile"
)

func init() {
	register("ListProfiles", "List the commands that you may propose to run, and the folders in which you may propose to read.",
		func(c caller) error { return c.hasProfile(true, false) }, caller.listProfiles)
	register("ProposeRun", "Propose to run the command of one of your profiles. It runs once, without a shell, if your owner approves in time.",
		func(c caller) error { return c.hasProfile(true) }, caller.proposeRun)
	register("ProposeRead", "Propose to read a text file, or to list a folder, in one of your profiles. You get it if your owner approves in time.",
		func(c caller) error { return c.hasProfile(false) }, caller.proposeRead)
}

type running struct {
	Profile string   `json:"profile" maxLength:"64"`
	Args    []string `json:"args,omitzero" maxItems:"32" maxLength:"512" doc:"Added to the command. Each must start with a prefix that the profile allows."`
	Root    string   `json:"root,omitzero" maxLength:"4096" doc:"One of the profile's roots. The default is its first."`
	Dir     string   `json:"dir,omitzero" maxLength:"1024" doc:"The folder to run in, relative to the root."`
	Seconds int      `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait for approval. The default is 50."`
}

type readingFile struct {
	Profile string `json:"profile" maxLength:"64"`
	Root    string `json:"root,omitzero" maxLength:"4096" doc:"One of the profile's roots. The default is its first."`
	Path    string `json:"path" minLength:"1" maxLength:"1024" doc:"Relative to the root, such as src/main.go, or . for the root."`
	Seconds int    `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait for approval. The default is 50."`
}

func (c caller) profiles() ([]profile.Profile, error) {
	return store.Read(c.DB, func(tx *store.Tx) ([]profile.Profile, error) { return profile.Of(tx, c.agent) })
}

// hasProfile refuses an agent without a profile of one of the kinds: true runs, and false reads.
func (c caller) hasProfile(kinds ...bool) error {
	own, err := c.profiles()
	if err == nil && !slices.ContainsFunc(own, func(p profile.Profile) bool { return slices.Contains(kinds, p.Runs()) }) {
		return profile.ErrUnknown.Because("agent %s has no profile for that", c.name()).Then("its owner can give it one with `moot profile`")
	}
	return err
}

func (c caller) listProfiles(context.Context, nothing) (string, error) {
	own, err := c.profiles()
	var lines []string
	for _, p := range own {
		line := fmt.Sprintf("%s: ProposeRead in roots %q, up to %d bytes", p.Name, p.Roots, p.MaxBytes)
		if p.Runs() {
			line = fmt.Sprintf("%s: ProposeRun %q in roots %q, for up to %s; prefixes of further arguments: %q", p.Name, p.Command, p.Roots, p.Timeout(), p.Prefixes)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n"), err
}

func (c caller) proposeRun(ctx context.Context, in running) (string, error) {
	outcome, err := c.propose(ctx, profile.Wish{Profile: in.Profile, Run: true, Root: in.Root, Path: in.Dir, Args: in.Args}, in.Seconds)
	if err != nil {
		return "", err
	}
	run, fence := outcome.Run, inquirium.NewFence()
	stream := func(name string, out sandbox.Output) {
		if out.Dropped > 0 {
			name += fmt.Sprintf(", without its last %d bytes", out.Dropped)
		}
		fence.Block(name, text.Inert(string(out.Kept)))
	}
	stream("the command's stdout", run.Stdout)
	stream("the command's stderr", run.Stderr)
	end := fmt.Sprintf("It exited with status %d.", run.Exit)
	if run.TimedOut {
		end = "It was killed when its time was up."
	}
	return fence.Then(fmt.Sprintf("%s\n%s\nIsolation: %s.", peerText, end, run.Isolation.Explain())), nil
}

func (c caller) proposeRead(ctx context.Context, in readingFile) (string, error) {
	outcome, err := c.propose(ctx, profile.Wish{Profile: in.Profile, Root: in.Root, Path: in.Path}, in.Seconds)
	if err != nil {
		return "", err
	}
	content, err := text.Decode(outcome.Content)
	if err != nil || slices.Contains(content, 0) {
		return "", profile.ErrOutside.Because("%.200q is not text", in.Path).Then("read only text files")
	}
	fence := inquirium.NewFence()
	fence.Block(fmt.Sprintf("the content of %q", in.Path), text.Inert(string(content)))
	return fence.Then(peerText), nil
}

func (c caller) propose(ctx context.Context, wish profile.Wish, seconds int) (profile.Outcome, error) {
	ask, err := store.Read(c.DB, c.action)
	if err != nil {
		return profile.Outcome{}, err
	}
	ask.Wait = waitOf(seconds)
	return c.Profiles.Propose(ctx, ask, wish)
}
