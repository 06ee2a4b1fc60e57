package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node"
)

// `moot up` runs itself again with detachedFlag. The child writes one
// refusal.Body to the pipe at reportFD: an empty one when it is ready, or else
// why it could not start.
const (
	detachedFlag = "detached"
	reportFD     = 3
)

var errNoStart = refusal.New(refusal.CLI, refusal.Internal, "did-not-start",
	"the node did not start", "run `moot up --foreground` to see why")

// detach starts a node that outlives this process, and returns once it is
// ready. On any error, an interrupt included, the child has ended.
func detach(ctx context.Context, h home.Home, flags node.Flags) error {
	report, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	child, err := startChild(h, flags, w)
	_ = w.Close() // the child has its own
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	var body refusal.Body
	unread := json.UnmarshalRead(report, &body)
	if unread == nil && body.Error == nil && ctx.Err() == nil {
		return child.Process.Release()
	}
	_ = child.Process.Signal(syscall.SIGTERM) // it may have ended already
	kill := time.AfterFunc(stopWait, func() { _ = child.Process.Kill() })
	defer kill.Stop()
	ended := child.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case body.Error != nil:
		return body.Error
	}
	return errNoStart.Because("the node ended before it was ready: %v", ended).Then("read %s", h.Log())
}

func startChild(h home.Home, flags node.Flags, report *os.File) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, errNoStart.Because("moot cannot find its own program: %v", err)
	}
	if err := h.Create(); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(h.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, home.ErrUnusable.Because("%v", err)
	}
	defer log.Close()
	child := exec.Command(self, "up", "--foreground", "--"+detachedFlag, "--home", string(h))
	if flags.Name != "" {
		child.Args = append(child.Args, "--name="+flags.Name)
	}
	if flags.Listen != nil && *flags.Listen == "" {
		child.Args = append(child.Args, "--no-listen")
	} else if flags.Listen != nil {
		child.Args = append(child.Args, "--listen="+*flags.Listen)
	}
	if flags.PublicURL != nil {
		child.Args = append(child.Args, "--public-url="+*flags.PublicURL)
	}
	// It keeps nothing of ours: no terminal, no directory, and no pipe whose
	// end `$(moot up)` would wait for.
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	child.Dir, child.Stderr = "/", log
	child.ExtraFiles = []*os.File{report}
	if err := child.Start(); err != nil {
		return nil, errNoStart.Because("the node did not start: %v", err)
	}
	return child, nil
}

// runDetached is the child's side of detach.
func (s *session) runDetached(ctx context.Context, flags node.Flags) error {
	syscall.CloseOnExec(reportFD) // or an agent's command would hold the pipe open
	pipe := os.NewFile(reportFD, "report")
	report := func(r *refusal.Refusal) error {
		return errors.Join(json.MarshalWrite(pipe, refusal.Body{Error: r}), pipe.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := s.runNode(ctx, flags, true, func() {
		if report(nil) != nil {
			stop() // `moot up` was killed, so nobody knows of this node
		}
	})
	if err != nil {
		_ = report(refusal.From(refusal.Node, err)) // closed, if the node had been ready
	}
	return err
}
