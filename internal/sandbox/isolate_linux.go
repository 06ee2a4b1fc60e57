package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// marker, as its first argument, makes any binary that links this package the confining child.
const marker = "--moot-confine"

// minABI is the first Landlock that also keeps files from being truncated.
const minABI = 3

// architectures are those on which socket(2) is the only way to a socket's address family.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// Available returns the isolation that this system offers.
func Available() Isolation {
	abi, err := ll.LandlockGetABIVersion()
	if _, noSeccomp := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil || noSeccomp != nil || abi < minABI || architectures[runtime.GOARCH] == 0 {
		return None
	}
	return Landlock
}

func wrap(p Policy, command []string) ([]string, error) {
	raw, err := json.Marshal(p)
	// This name holds even after an upgrade has replaced the binary's file.
	return append([]string{"/proc/self/exe", marker, string(raw)}, command...), err
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// An init runs on the main thread, so what is set here per thread holds for the exec.
func init() {
	if len(os.Args) > 3 && os.Args[1] == marker {
		fmt.Fprintf(os.Stderr, "moot: %s was not started: %v\n", os.Args[3], become(os.Args[2], os.Args[3:]))
		os.Exit(126)
	}
}

// become replaces this process with the command, or returns why not.
func become(policy string, command []string) error {
	var p Policy
	if err := json.Unmarshal([]byte(policy), &p); err != nil {
		return err
	}
	if Available() != Landlock { // BestEffort would go on without
		return ErrNoIsolation
	}
	if err := landlock.V9.BestEffort().Restrict(rules(p, command[0])...); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// Without this, a node that runs as root would hand on root's ways around the rest.
	var nothing [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &nothing[0]); err != nil {
		return err
	}
	if err := denySockets(); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

func rules(p Policy, program string) []landlock.Rule {
	rules := []landlock.Rule{
		landlock.RWDirs(p.Write...).WithRefer(), landlock.RODirs(p.Read...),
		landlock.RWFiles("/dev/null", "/dev/tty").WithIoctlDev().IgnoreIfMissing(),
	}
	for _, path := range append(slices.Clone(system), program) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RODirs(path))
		} else if err == nil {
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	return rules
}

// denySockets closes what Landlock leaves open on most kernels: UDP, and local
// sockets such as Docker's. io_uring could make sockets too, and so could the
// calls of another architecture.
func denySockets() error {
	const (
		load, equal, atLeast = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		number, architecture = 0, 4 // offsets in seccomp_data
		firstX32             = 1 << 30
	)
	filter := []unix.SockFilter{ // every jump is to the last line
		{Code: load, K: architecture},
		{Code: equal, K: architectures[runtime.GOARCH], Jf: 5},
		{Code: load, K: number},
		{Code: atLeast, K: firstX32, Jt: 3},
		{Code: equal, K: unix.SYS_SOCKET, Jt: 2},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
