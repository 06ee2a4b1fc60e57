package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"moot/attestation"
)

// A server is one of the programs compared, with its client.
type server struct {
	name    string
	command func(o options, dir string, c *cast) ([]string, error)
	join    func(ctx context.Context, address string, m member) (client, error)
}

var servers = []server{
	{"moot", mootCommand, joinMoot},
	{"nats", natsCommand, joinNATS},
	{"floor", floorCommand, joinFloor},
}

// Each server prints its address once it listens.
var announcement = regexp.MustCompile(`(wss|tls)://127\.0\.0\.1:\S+`)

// A process is a running server.
type process struct {
	cmd     *exec.Cmd
	address string
	dir     string
	output  sync.WaitGroup
}

func (o options) start(ctx context.Context, s server, c *cast) (_ *process, err error) {
	p := &process{}
	if p.dir, err = os.MkdirTemp("", "moot-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.stop())
		}
	}()
	command, err := s.command(o, p.dir, c)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("taskset", append([]string{"-c", strconv.Itoa(o.core)}, command...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.cmd = cmd
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if p.address = announcement.FindString(lines.Text()); p.address != "" {
			p.output.Go(func() { _, _ = io.Copy(io.Discard, output) })
			return p, nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return nil, fmt.Errorf("the server did not start: %s", &said)
}

// stop lets the server end by itself, which is when a profile is written.
func (p *process) stop() (err error) {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(os.Interrupt) // Wait tells of one that has ended
		defer time.AfterFunc(patience, func() { _ = p.cmd.Process.Kill() }).Stop()
		p.output.Wait()
		err = p.cmd.Wait()
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

// cpuTime is what all of the server's threads have spent, in the kernel too.
func (p *process) cpuTime() (time.Duration, error) {
	clock := int32(^p.cmd.Process.Pid<<3 | 2) // as clock_getcpuclockid(3) makes it
	var spent unix.Timespec
	err := unix.ClockGettime(clock, &spent)
	return time.Duration(spent.Nano()), err
}

func (p *process) residentKiB() (int, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	return resident * os.Getpagesize() >> 10, err
}

// writeCertificate makes one like the relay's own: self-signed, with Ed25519.
func writeCertificate(dir string) (certificatePath, keyPath string, err error) {
	key := attestation.NewKey()
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key.Private())
	if err != nil {
		return "", "", err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key.Private())
	if err != nil {
		return "", "", err
	}
	certificatePath, keyPath = filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem")
	return certificatePath, keyPath, errors.Join(
		os.WriteFile(certificatePath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600),
	)
}
