//go:build !linux

package cluster

import "syscall"

// tethered leaves a child in its parent's process group, where at least the
// terminal's signals reach it.
func tethered() *syscall.SysProcAttr { return nil }
