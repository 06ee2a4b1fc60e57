package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const native = Landlock

// minABI is the first Landlock that also keeps files from being truncated.
const minABI = 3

// supervisor returns how to start this binary in namespaces of its own, as the same user.
func supervisor(p Policy, _ view) ([]string, *syscall.SysProcAttr, error) {
	attr := &syscall.SysProcAttr{Setsid: true}
	if !p.Unconfined {
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
		if !p.Network {
			attr.Cloneflags |= unix.CLONE_NEWNET
		}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	// This name holds even after an upgrade has replaced the binary's file.
	return []string{"/proc/self/exe"}, attr, nil
}

// buildWalls confines this thread, and all that it starts.
func buildWalls(o orders) error {
	if abi, err := ll.LandlockGetABIVersion(); err != nil || abi < minABI { // BestEffort would go on without
		return errors.New("the kernel has no Landlock, or too old a one")
	}
	if !o.Network {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("loopback: %w", err)
		}
	}
	if err := enterView(o.View, filepath.Join(filepath.Dir(o.Temp), "root"), o.Temp); err != nil {
		return err
	}
	// The mounts decide what is there. Landlock keeps them as they are, and where
	// the kernel is new enough, shuts out every local socket that was made outside.
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWDirs("/tmp", "/dev").WithRefer().WithIoctlDev()}
	for path, a := range o.View.Paths {
		if a == writable && isDir(path) {
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		} else if a == writable { // a login wants its lock beside it, in a folder that is the sandbox's own
			rules = append(rules, landlock.RWDirs(filepath.Dir(path)))
		}
	}
	var nothing [2]unix.CapUserData
	return errors.Join(
		landlock.V9.BestEffort().RestrictPaths(rules...), landlock.V9.BestEffort().RestrictScoped(),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), // the supervisor's other threads keep their capabilities
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &nothing[0]),
		denyCalls())
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// architectures are those on which socket(2) is the only way to a socket's address family.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// denyCalls closes what namespaces leave open: the session's keyring, and
// sockets to a virtual machine's host. io_uring could make those too, and so
// could the calls of another architecture.
func denyCalls() error {
	const (
		load, equal, atLeast        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		number, architecture, first = 0, 4, 16 // offsets in seccomp_data
		firstX32                    = 1 << 30
	)
	if architectures[runtime.GOARCH] == 0 {
		return errors.New("there is no filter of system calls for " + runtime.GOARCH)
	}
	filter := []unix.SockFilter{ // every jump is to one of the last two lines
		{Code: load, K: architecture},
		{Code: equal, K: architectures[runtime.GOARCH], Jf: 10},
		{Code: load, K: number},
		{Code: atLeast, K: firstX32, Jt: 8},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 7},
		{Code: equal, K: unix.SYS_KEYCTL, Jt: 6},
		{Code: equal, K: unix.SYS_ADD_KEY, Jt: 5},
		{Code: equal, K: unix.SYS_REQUEST_KEY, Jt: 4},
		{Code: equal, K: unix.SYS_SOCKET, Jf: 2},
		{Code: load, K: first},
		{Code: equal, K: unix.AF_VSOCK, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
