//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
)

const native = Seatbelt

// supervisor returns how to start this binary under sandbox-exec.
func supervisor(p Policy, v view) ([]string, *syscall.SysProcAttr, error) {
	self, err := os.Executable()
	attr := &syscall.SysProcAttr{Setsid: true}
	if err != nil || p.Unconfined {
		return []string{self}, attr, err
	}
	v.show(self, readable)
	var taken []string
	if !p.Network {
		listing, err := exec.Command("/usr/sbin/netstat", "-an").Output()
		if err != nil {
			return nil, nil, ErrNoIsolation.Because("netstat does not say which ports to keep a command from: %v", err)
		}
		taken = listening(string(listing))
		if run, err := p.Home.Running(); err == nil { // netstat may not list everything
			taken = append(taken, run.API[strings.LastIndex(run.API, ":")+1:])
		}
	}
	return append(seatbelt(v, p.Network, taken), self), attr, nil
}

// buildWalls has nothing to do, since sandbox-exec has built them around the supervisor.
func buildWalls(orders) error { return nil }
