//go:build !linux

package sandbox

import "syscall"

// Available returns the isolation that this system offers.
func Available() Isolation { return None }

func wrap(Policy, []string) ([]string, error) { return nil, ErrNoIsolation }

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
