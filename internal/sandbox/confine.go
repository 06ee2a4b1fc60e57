// Package sandbox keeps a program, or a read, within folders that the owner chose.
//
//	Prepare → this binary again → Landlock, seccomp → exec the program
//
// The limits are applied in a child, since a process cannot take them off
// again, and everything that the program starts inherits them. Where the system
// offers none, the program runs without, and Available says so.
package sandbox

import (
	"errors"
	"os"
	"slices"

	"moot/internal/home"
	"moot/internal/refusal"
)

// ErrNoIsolation refuses what was asked to be isolated on a system that cannot.
var ErrNoIsolation = refusal.New(refusal.Workbench, refusal.Unavailable, "no-isolation",
	"this system offers no isolation", "use Linux 6.2 or later with Landlock enabled, or go without")

// An Isolation is what holds a program within its Policy.
type Isolation string

// The isolations.
const (
	None     Isolation = "none"
	Landlock Isolation = "landlock"
)

// Explain says what the isolation does and does not prevent.
func (i Isolation) Explain() string {
	if i == Landlock {
		return "Landlock and seccomp: no network, and no files but its folders and the system's programs"
	}
	return "none: it can use every file and network that the node's user can"
}

// A Policy lists the folders that a program may use besides the system's own.
// Use it once it is Resolved.
type Policy struct {
	Write []string `json:"write,omitzero"`
	Read  []string `json:"read,omitzero"`
	// Scratch is where the program's own folder is made: in the node's, which
	// the next start empties of what a kill has left.
	Scratch string `json:"-"`
}

// system is what any program needs in order to start. The rest of /etc and
// /proc is left out, since it has secrets and other processes' command lines.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/terminfo",
	"/etc/inputrc", "/etc/bash.bashrc", "/etc/vim", "/etc/gitconfig", "/etc/ssl/openssl.cnf",
	"/proc/cpuinfo", "/proc/meminfo", "/dev/zero", "/dev/random", "/dev/urandom",
}

// A Launch is what to start in place of a program.
type Launch struct {
	Command   []string
	Env       []string
	Isolation Isolation
	scratch   string
}

// Prepare returns how this process starts a command under a policy. The
// command's first word is an absolute path. It gets an empty folder as HOME
// and TMPDIR, unless env names others. Close the Launch when it has ended.
func Prepare(p Policy, command, env []string) (Launch, error) {
	scratch, err := os.MkdirTemp(p.Scratch, "run-")
	if err != nil {
		return Launch{}, err
	}
	l := Launch{command, append([]string{"HOME=" + scratch, "TMPDIR=" + scratch}, env...), Available(), scratch}
	if l.Isolation != None {
		p.Write = append(slices.Clone(p.Write), scratch)
		if l.Command, err = wrap(p, command); err != nil {
			return Launch{}, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

// Close removes the launch's own folder. The zero Launch has none.
func (l Launch) Close() error { return home.RemoveAll(l.scratch) }
