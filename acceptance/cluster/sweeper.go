package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A sweeper removes a directory after a parent that had no chance to. It reads
// a pipe that nobody writes to. The parent and each process hold the other end,
// so the read returns when all are dead and none can write to the directory.
type sweeper struct {
	cmd  *exec.Cmd
	hold *os.File
}

func startSweeper(dir string) (*sweeper, error) {
	wait, hold, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer wait.Close()
	cmd := exec.Command("/bin/sh", "-c", `read -r _; command -p rm -rf -- "$1"`, "moot-sweeper", dir)
	// Its own session keeps it from the signals that end the parent's group.
	cmd.Stdin, cmd.SysProcAttr = wait, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		hold.Close()
		return nil, fmt.Errorf("start the sweeper: %w", err)
	}
	return &sweeper{cmd, hold}, nil
}

// dismiss ends a sweeper that is no longer needed. Errors say only that it had ended.
func (s *sweeper) dismiss() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
	s.hold.Close()
}
