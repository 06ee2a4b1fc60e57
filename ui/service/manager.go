package service

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/text"
)

// Refusals to change a service.
var (
	ErrManager = refusal.New(refusal.CLI, refusal.Unavailable, "service-manager",
		"the service manager refused",
		"run this from a login of your own, not under su or sudo; or print a service for the whole machine with `moot service install --print --run-as USER`")
	ErrTaken = refusal.New(refusal.CLI, refusal.Conflict, "service-taken",
		"a service of this name runs something else", "give this one its own name with --unit NAME")
	ErrFile = refusal.New(refusal.CLI, refusal.Invalid, "service-file",
		"the service's file cannot be used", "check HOME, and that you may write there")
)

// A Manager is a program that keeps services running.
type Manager string

// The managers.
const (
	Systemd Manager = "systemd"
	Launchd Manager = "launchd"
)

// Native returns this system's manager.
func Native() Manager {
	if runtime.GOOS == "darwin" {
		return Launchd
	}
	return Systemd
}

// Path returns where the manager looks for the unit's file.
func (m Manager) Path(u Unit) (string, error) {
	if err := u.check(); err != nil {
		return "", err
	}
	switch {
	case u.User != "" && m == Systemd:
		return "/etc/systemd/system/" + u.Name + ".service", nil
	case u.User != "":
		return "/Library/LaunchDaemons/" + u.Name + ".plist", nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", ErrFile.Because("%v", err)
	}
	if m == Launchd {
		return filepath.Join(user, "Library", "LaunchAgents", u.Name+".plist"), nil
	}
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join(user, ".config")
	}
	return filepath.Join(config, "systemd", "user", u.Name+".service"), nil
}

// find returns the unit's path and whether it is installed. It refuses a file
// that is there for something else, and a manager that does not answer.
func (m Manager) find(ctx context.Context, u Unit) (path string, installed bool, err error) {
	if path, err = m.Path(u); err != nil {
		return "", false, err
	}
	file, err := os.ReadFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", false, ErrFile.Because("%v", err)
	case err == nil && !m.runs(string(file), u):
		return "", false, ErrTaken.Because("%s is for another home or program", path)
	case m == Systemd:
		return path, err == nil, systemctl(ctx, "daemon-reload")
	}
	return path, err == nil, run(ctx, "launchctl", "print", domain())
}

// Install writes the user's own service and starts it. In between stopping an
// earlier one and that, it calls vacate to free what the service needs; if that
// fails, the earlier one runs again.
func (m Manager) Install(ctx context.Context, u Unit, vacate func() error) (path string, err error) {
	file, err := m.Render(u)
	if err != nil {
		return "", err
	}
	path, installed, err := m.find(ctx, u)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", ErrFile.Because("%v", err)
	}
	if installed {
		if err := m.stop(ctx, u); err != nil {
			return "", err
		}
	}
	if err = vacate(); err == nil {
		if installed { // a new file keeps the old one's mode, and may hold a proxy's password
			err = os.Chmod(path, 0o600)
		}
		if err == nil {
			err = home.WriteFile(path, []byte(file))
		}
		if err == nil {
			return path, m.start(ctx, u, path)
		}
		err = ErrFile.Because("%v", err)
	}
	if installed {
		err = errors.Join(err, m.start(context.WithoutCancel(ctx), u, path))
	}
	return "", err
}

// Uninstall stops the user's own service and removes its file, if there is one.
func (m Manager) Uninstall(ctx context.Context, u Unit) (path string, removed bool, err error) {
	path, installed, err := m.find(ctx, u)
	if !installed || err != nil {
		return path, false, err
	}
	if err = m.stop(ctx, u); err == nil && m == Systemd {
		err = systemctl(ctx, "disable", u.Name+".service")
	}
	if err != nil {
		return path, false, err
	}
	if err := os.Remove(path); err != nil {
		return path, false, ErrFile.Because("%v", err)
	}
	if m == Systemd {
		err = systemctl(ctx, "daemon-reload")
	}
	return path, true, err
}

func (m Manager) start(ctx context.Context, u Unit, path string) error {
	if m == Launchd {
		return run(ctx, "launchctl", "bootstrap", domain(), path)
	}
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	return systemctl(ctx, "enable", "--now", u.Name+".service")
}

func (m Manager) stop(ctx context.Context, u Unit) error {
	if m == Systemd {
		return systemctl(ctx, "stop", u.Name+".service")
	}
	_ = run(ctx, "launchctl", "bootout", domain()+"/"+u.Name) // it fails for one that is not loaded
	return ctx.Err()
}

// Linger has systemd run the user's services from boot, and not only during a login.
func Linger(ctx context.Context) error {
	return run(ctx, "loginctl", "--no-ask-password", "enable-linger", strconv.Itoa(os.Getuid()))
}

func domain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func systemctl(ctx context.Context, args ...string) error {
	return run(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

func run(ctx context.Context, program string, args ...string) error {
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return ErrManager.Because("`%s %s` failed: %s", program, strings.Join(args, " "), cmp.Or(text.Line(string(output), 300), err.Error()))
}
