package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"
)

// marker, as its first argument, makes any binary that links this package a supervisor.
const marker = "--moot-confine"

// A supervisor reports one of these, or else why there are no walls.
const (
	started    = "started"
	notStarted = "not started: "
)

// orders are what a supervisor is told.
type orders struct {
	View      view   `json:"view"`
	Dir       string `json:"dir"`
	Temp      string `json:"temp"`
	Forbidden string `json:"forbidden"` // a file outside the view; without one, no walls are built
	Network   bool   `json:"network"`
	Terminal  bool   `json:"terminal"`
	MaxFile   int64  `json:"max_file"` // bytes, or zero; one call could otherwise fill the disk between two looks
}

// An init runs on the main thread, so the program inherits what is set here per thread.
func init() {
	if len(os.Args) < 4 || os.Args[1] != marker {
		return
	}
	const lifelineFD, reportFD = 3, 4
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(reportFD)
	report := os.NewFile(reportFD, "report")
	pid, err := launch(os.Args[2], os.Args[3:])
	if err != nil {
		fmt.Fprint(report, err)
		os.Exit(1)
	}
	fmt.Fprint(report, started)
	for _, f := range []*os.File{report, os.Stdin, os.Stdout, os.Stderr} {
		_ = f.Close() // a stream ends when the program closes it
	}
	os.Exit(supervise(pid, os.NewFile(lifelineFD, "lifeline")))
}

func launch(encoded string, command []string) (pid int, err error) {
	var o orders
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return 0, err
	}
	if o.Forbidden != "" {
		if err := buildWalls(o); err != nil {
			return 0, err
		}
		if _, err := os.ReadFile(o.Forbidden); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return 0, errors.New("a forbidden file can be read")
		}
	}
	if limit := uint64(o.MaxFile); limit > 0 {
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}) // fails if it is lower already
	}
	// In a session of its own, it cannot type into the terminal that the node runs in.
	pid, err = syscall.ForkExec(command[0], command, &syscall.ProcAttr{
		Dir: o.Dir, Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: o.Terminal},
	})
	if err != nil {
		return 0, fmt.Errorf("%s%w", notStarted, err)
	}
	return pid, nil
}

// supervise returns the program's status, and kills its process group. On Linux
// the supervisor is the first process of a namespace: it inherits orphans, and
// its exit kills those that left the group.
func supervise(pid int, lifeline io.Reader) int {
	kill := func() { _ = syscall.Kill(-pid, syscall.SIGKILL) }
	defer kill()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		kill()
	}()
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 1
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal())
		case ended == pid:
			return status.ExitStatus()
		}
	}
}
