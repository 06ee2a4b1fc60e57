package cluster

import "syscall"

// tethered has the kernel kill a child when the thread that started it ends.
func tethered() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
