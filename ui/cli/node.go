package cli

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node"
	"moot/node/api"
)

func init() { register(sectionNode, upCommand, downCommand, statusCommand, versionCommand) }

var errStuck = refusal.New(refusal.CLI, refusal.Unavailable, "not-stopping",
	"the node does not stop", "end its process yourself; nothing that it has acknowledged is lost")

// stopWait bounds the wait for a node to stop.
const stopWait = 20 * time.Second

func upCommand(s *session) *cobra.Command {
	var (
		flags                          node.Flags
		listen, publicURL              string
		noListen, foreground, detached bool
		keepLog                        bool
		cmd                            *cobra.Command
	)
	cmd = s.command("up", "Start your node, creating it the first time", func(ctx context.Context, _ []string) error {
		if noListen || listen != "" {
			flags.Listen = &listen
		}
		if cmd.Flags().Changed("public-url") {
			flags.PublicURL = &publicURL
		}
		switch {
		case detached:
			return s.runDetached(ctx, flags)
		case foreground:
			return s.runForeground(ctx, flags, keepLog)
		}
		return s.up(ctx, flags)
	})
	cmd.Long = "Start your node in the background, and return once it is ready.\nThe flags are remembered. Until you give --listen, only this machine can reach it."
	cmd.Example = "  moot up --name ana\n  moot up --listen 0.0.0.0:4433 --public-url wss://moot.example.org:4433"
	f := cmd.Flags()
	f.StringVar(&flags.Name, "name", "", "the node's `NAME`, the first time")
	f.StringVar(&listen, "listen", "", "listen for peers, and host a relay, at `HOST:PORT`; port 0 picks one and keeps it")
	f.StringVar(&publicURL, "public-url", "", "the `URL` at which others reach that address")
	f.BoolVar(&noListen, "no-listen", false, "listen nowhere, and reach peers through relays")
	f.BoolVar(&foreground, "foreground", false, "stay attached and log to stderr, as under a service manager")
	f.BoolVar(&keepLog, "keep-log", false, "with --foreground: "+keepLogHelp)
	f.BoolVar(&detached, detachedFlag, false, "")
	f.Lookup(detachedFlag).Hidden = true
	exclude(cmd, "listen", "no-listen")
	exclude(cmd, "public-url", "no-listen")
	return cmd
}

func (s *session) up(ctx context.Context, flags node.Flags) error {
	_, err := s.home.Running()
	if errors.Is(err, home.ErrNotRunning) {
		if err = detach(ctx, s.home, flags); err == nil {
			ctx := context.WithoutCancel(ctx) // the node is up, and must not be reported as interrupted
			return show(ctx, s, api.GetStatus, api.None{}, func(status api.Status) {
				s.printStatus(status)
				s.hintAfterUp(ctx)
			})
		}
		if errors.Is(err, home.ErrRunning) { // another `moot up` was quicker
			starting, cancel := context.WithTimeout(ctx, restartWait)
			defer cancel()
			if await(starting, func() bool { return isRunning(s.home) || !s.home.Claimed() }) == nil {
				err = nil
			}
		}
	}
	if err != nil {
		return err
	}
	status, err := call(ctx, s, api.GetStatus, api.None{})
	if err != nil {
		return err
	}
	if err := checkUnchanged(s.home, flags, status); err != nil {
		return err
	}
	return s.result(status, func() { s.printStatus(status) })
}

func isRunning(h home.Home) bool {
	_, err := h.Running()
	return err == nil
}

func (s *session) hintAfterUp(ctx context.Context) {
	if all, err := call(ctx, s, api.ListAgents, api.None{}); err == nil && len(all.Agents) == 0 {
		s.hint("Next: find your models with `moot connect`, add an agent with `moot agent add docs --runtime notes --notes DIR`, or join others with `moot join TICKET`.")
	}
}

// checkUnchanged refuses flags that a running node does not already follow.
func checkUnchanged(h home.Home, flags node.Flags, status api.Status) error {
	if flags.Name != "" && !strings.EqualFold(flags.Name, status.Name) {
		return node.ErrRename.Because("the node in this home is named %s, not %.64s", status.Name, flags.Name)
	}
	if flags.Listen == nil && flags.PublicURL == nil {
		return nil
	}
	saved, err := config.Load(h.Config())
	if err != nil {
		return err
	}
	differs := home.ErrRunning.Then("run `moot down`, then this command again")
	if flags.Listen != nil && !covers(*flags.Listen, saved.Listen) && !covers(*flags.Listen, status.Address) {
		return differs.Because("the node is already running, and listens on %s", cmp.Or(status.Address, "no address"))
	}
	if flags.PublicURL != nil && *flags.PublicURL != saved.PublicURL {
		return differs.Because("the node is already running with another public URL")
	}
	return nil
}

// covers reports whether listening on asked could have given the address.
func covers(asked, address string) bool {
	host, _, err := net.SplitHostPort(address)
	return asked == address || err == nil && asked == net.JoinHostPort(host, "0")
}

// runNode makes this process a node.
func (s *session) runNode(ctx context.Context, flags node.Flags, keepLog bool, ready func()) error {
	log, err := s.logTo(s.home.Log(), keepLog)
	if err != nil {
		return err
	}
	// The store's memtable counts as 20 MiB of live heap even while it is empty,
	// and by default the collector would let as much garbage pile up beside it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	return node.Run(ctx, node.Options{Home: s.home, Flags: flags, Version: s.version, Log: log, Ready: ready})
}

func (s *session) runForeground(ctx context.Context, flags node.Flags, keepLog bool) error {
	return s.runNode(ctx, flags, keepLog, func() {
		if err := show(ctx, s, api.GetStatus, api.None{}, s.printStatus); err != nil && ctx.Err() == nil {
			s.progress.warn("cannot show the status: %v", err)
		}
	})
}

func downCommand(s *session) *cobra.Command {
	return s.command("down", "Stop your node", func(ctx context.Context, _ []string) (err error) {
		if _, err := s.home.Running(); err != nil && !errors.Is(err, home.ErrNotRunning) {
			return err
		}
		result := struct {
			*api.Status      // its last
			Stopped     bool `json:"stopped"` // false if it was not running
		}{Stopped: s.home.Claimed()}
		if result.Status, err = stopNode(ctx, s.home); err != nil {
			return err
		}
		return s.result(result, func() {
			if result.Stopped {
				s.out.done("The node has stopped.")
			} else {
				s.out.line("The node is not running.")
			}
		})
	})
}

// stopNode returns once no node holds the home, which a node gives up after
// its ports. It sends no signal: in a home that is shared with a container,
// the node's pid is some other process's here.
func stopNode(ctx context.Context, h home.Home) (last *api.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	client, told := api.NewClient(h), false
	err = await(ctx, func() bool {
		if !told { // a node that is still starting cannot be told yet
			if status, err := api.Call(ctx, client, api.GetStatus, api.None{}); err == nil {
				last = &status
			}
			_, err := api.Call(ctx, client, api.Shutdown, api.None{})
			told = err == nil
		}
		return !h.Claimed()
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		return last, err
	}
	if run, err := h.Running(); err == nil {
		return nil, errStuck.Because("the node, process %d, has not stopped after %s", run.PID, stopWait)
	}
	return nil, errStuck
}

func versionCommand(s *session) *cobra.Command {
	return s.standalone("version", "Print moot's version", func(context.Context, []string) error {
		v := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{s.version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return s.result(v, func() { s.out.line("moot %s (%s, %s)", v.Version, v.Go, v.Platform) })
	})
}
