package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
	"moot/node/inquirium/runtimes"
	"moot/relay"
	"moot/ui/service"
)

func init() { register(sectionTools, serviceCommand) }

// serviceEnv returns what a node's service takes from this shell: how to find
// harnesses, how to get out, and whose account to use. Secrets stay behind, and
// those that choose an account are named, so that no harness goes on without
// them. A proxy's password goes along unless the file is printed.
func serviceEnv(printed bool) map[string]string {
	logins, machine := runtimes.All().Variables(), append(process.Network(), "PATH")
	env, withheld := map[string]string{}, []string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		switch proxied := slices.Contains(machine, name); {
		case value == "" || !proxied && !logins.Has(name):
		case !logins.Secret(name, value) || proxied && !printed:
			env[name] = value
		case proxied || logins.Chooses(name):
			withheld = append(withheld, name)
		}
	}
	if slices.Sort(withheld); len(withheld) > 0 {
		env[inquirium.Withheld] = strings.Join(withheld, ",")
	}
	return env
}

func (s *session) warnOfWithheld(u service.Unit) {
	if names := u.Env[inquirium.Withheld]; names != "" {
		s.progress.warn("These are secret, and left out: %s. A harness that would use one fails until you put it in that harness's own settings.", strings.ReplaceAll(names, ",", ", "))
	}
}

type serviceFlags struct {
	manager     service.Manager
	name, runAs string
	relay       bool
}

// A serviceResult is what `moot service` prints under --json.
type serviceResult struct {
	Unit    string    `json:"unit"`
	Path    string    `json:"path"`
	Text    string    `json:"text,omitzero"`
	URL     relay.URL `json:"url,omitzero"`
	Removed *bool     `json:"removed,omitzero"`
}

func serviceCommand(s *session) *cobra.Command {
	return group("service", "Have systemd or launchd keep your node or a relay running", serviceInstallCommand(s), serviceUninstallCommand(s))
}

func (f *serviceFlags) declare(cmd *cobra.Command) {
	f.manager = service.Native()
	cmd.Flags().BoolVar(&f.relay, "relay", false, "the service is a relay, not your node")
	cmd.Flags().StringVar(&f.name, "unit", "", "the service's `NAME` (default: moot, or moot-relay)")
	cmd.Flags().Var(parsed(func(name string) error {
		if f.manager = service.Manager(name); f.manager != service.Systemd && f.manager != service.Launchd {
			return errors.New("give systemd or launchd")
		}
		return nil
	}), "manager", "the `MANAGER`, systemd or launchd (default: this system's)")
}

func (f *serviceFlags) unit(s *session) (service.Unit, error) {
	program, err := os.Executable()
	u := service.Unit{Name: cmp.Or(f.name, "moot"), Relay: f.relay, User: f.runAs, Program: program, Home: string(s.home)}
	if f.relay {
		u.Name = cmp.Or(f.name, "moot-relay")
	}
	return u, err
}

func serviceInstallCommand(s *session) *cobra.Command {
	var (
		flags     serviceFlags
		serve     relayFlags
		onlyPrint bool
	)
	cmd := s.command("install", "Install a service of your own, and start it", func(ctx context.Context, _ []string) error {
		u, err := flags.unit(s)
		if err == nil && u.Relay {
			u.Flags, err = serve.args()
		} else if u.User == "" {
			u.Env = serviceEnv(onlyPrint)
		}
		switch {
		case err != nil:
			return err
		case onlyPrint:
			return s.printService(flags.manager, u)
		}
		return s.installService(ctx, flags.manager, u, serve)
	})
	cmd.Long = "Install a service of your own that starts your node, or with --relay a relay, and restarts it after a crash.\n" +
		"A node keeps the flags of its last `moot up`, and takes from this shell PATH, the proxy settings\n" +
		"and the variables that choose a harness's account, but no key."
	cmd.Example = "  moot service install\n  moot service install --relay --federation ID --listen 203.0.113.7:4433\n" +
		"  moot service install --print --run-as moot --home /var/lib/moot"
	flags.declare(cmd)
	serve.declare(cmd)
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "only print the service's file")
	cmd.Flags().StringVar(&flags.runAs, "run-as", "", "with --print: a service for the whole machine, run as `USER`")
	rule(cmd, func(given func(string) bool) error {
		for _, flag := range []string{"federation", "listen", "public-url", "tls-cert", "metrics-listen"} {
			if given(flag) && !flags.relay {
				return fmt.Errorf("--%s is for --relay; a node keeps the flags of its last `moot up`", flag)
			}
		}
		switch {
		case flags.relay && (!given("federation") || !given("listen")):
			return errors.New("--relay needs --federation and --listen")
		case given("run-as") && (!onlyPrint || !given("home")):
			return errors.New("--run-as needs --print, and --home with a directory of that user's")
		}
		return nil
	})
	return cmd
}

func (s *session) printService(m service.Manager, u service.Unit) error {
	file, err := m.Render(u)
	if err != nil {
		return err
	}
	path, err := m.Path(u)
	if err != nil {
		return err
	}
	return s.result(serviceResult{Unit: u.Name, Path: path, Text: file}, func() {
		s.out.bare(file)
		s.warnOfWithheld(u)
		s.hint("This belongs in %s.", path)
	})
}

func (s *session) installService(ctx context.Context, m service.Manager, u service.Unit, serve relayFlags) (err error) {
	h, result := home.Home(u.Home), serviceResult{Unit: u.Name}
	logs, ready := "moot logs", func() bool { return isRunning(h) }
	vacate := func() error {
		_, err := stopNode(ctx, h) // one in the background would keep the service out
		return err
	}
	if u.Relay {
		logs = "moot logs --relay"
		vacate = func() error {
			site, err := serve.open(h)
			if err != nil {
				return err
			}
			result.URL, ready = site.url, func() bool { return accepts(ctx, site.listener.Addr()) }
			site.release()
			return nil
		}
	}
	if result.Path, err = m.Install(ctx, u, vacate); err != nil {
		return err
	}
	if m == service.Systemd {
		if err := service.Linger(ctx); err != nil {
			s.progress.warn("The service will run only while you are logged in, until you run `sudo loginctl enable-linger $USER`: %s", refusal.From(refusal.CLI, err).Message)
		}
	}
	starting, cancel := context.WithTimeout(ctx, restartWait)
	defer cancel()
	if await(starting, ready) != nil {
		return cmp.Or[error](ctx.Err(), errNoStart.Because("%s is installed, but has not come up within %s", result.Path, restartWait).Then("see `%s`", logs))
	}
	return s.result(result, func() {
		s.out.done("The service %s is running, from %s.", u.Name, result.Path)
		if u.Relay {
			s.out.line("%s", result.URL)
			s.hint("On a keeper, run `moot relay add` with this URL.")
		} else {
			s.warnOfWithheld(u)
			s.hint("It does not see this shell's API keys; store those with `moot connect`.")
		}
		s.hint("Read its log with `%s`.", logs)
	})
}

func accepts(ctx context.Context, address net.Addr) bool {
	conn, err := new(net.Dialer).DialContext(ctx, address.Network(), address.String())
	return err == nil && conn.Close() == nil
}

func serviceUninstallCommand(s *session) *cobra.Command {
	var flags serviceFlags
	cmd := s.command("uninstall", "Stop the service and remove it; the home stays", func(ctx context.Context, _ []string) error {
		u, err := flags.unit(s)
		if err != nil {
			return err
		}
		path, removed, err := flags.manager.Uninstall(ctx, u)
		if err != nil {
			return err
		}
		return s.result(serviceResult{Unit: u.Name, Path: path, Removed: &removed}, func() {
			if removed {
				s.out.done("The service %s is stopped and removed.", u.Name)
			} else {
				s.out.line("There is no service at %s.", path)
			}
		})
	})
	flags.declare(cmd)
	return cmd
}
