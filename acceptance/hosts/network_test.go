//go:build hosts && linux

package hosts

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"moot/acceptance/testkit"
)

// The addresses that testdata/hosts has names for.
const (
	mootAddress  = "198.51.100.10"
	relayAddress = "198.51.100.11"
	proxyAddress = "198.51.100.12"
)

// lanAddress is every laptop's, as in real homes.
const lanAddress = "192.168.1.2"

// routerRules let out everything, and let in only replies and forwarded ports.
const routerRules = `table inet router {
	counter probes {}
	chain input { type filter hook input priority filter; policy drop; }
	chain blocked {}
	chain forward {
		type filter hook forward priority filter; policy drop;
		jump blocked
		ct state established,related accept
		ct status dnat accept
		iifname "lan" accept
	}
	chain ports { type nat hook prerouting priority dstnat; }
	chain out { type nat hook postrouting priority srcnat; oifname "wan" masquerade; }
}`

var namespaces atomic.Int64

// A network is one test's internet.
type network struct {
	t       testing.TB
	bridge  *host
	plugged int
}

// A host is a network namespace, with a directory for its user.
type host struct {
	t         testing.TB
	name      string
	namespace string
	dir       string
	env       []string // for every command on it
	router    *host    // nil unless it is behind one
	address   string   // a router's public one
}

func newNetwork(t testing.TB) *network {
	if !sandboxed() {
		testkit.Missing(t, "root, with the right to make namespaces,")
	}
	testkit.Program(t, "ip")
	testkit.Program(t, "nft")
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	n := &network{t: t, bridge: newHost(t, "internet")}
	n.bridge.sh("ip link add internet up type bridge")
	return n
}

func newHost(t testing.TB, name string) *host {
	h := &host{t: t, name: name, namespace: fmt.Sprintf("moot-%d-%s", namespaces.Add(1), name), dir: t.TempDir()}
	h.must(exec.Command("ip", "netns", "add", h.namespace))
	t.Cleanup(h.remove)
	h.sh("ip link set lo up")
	return h
}

// remove ends the host's processes, among them nodes that `moot up` left running.
func (h *host) remove() {
	for {
		pids := slices.DeleteFunc(strings.Fields(h.must(exec.Command("ip", "netns", "pids", h.namespace))),
			func(pid string) bool { return pid == strconv.Itoa(os.Getpid()) })
		if len(pids) == 0 {
			break
		}
		for _, text := range pids {
			if pid, err := strconv.Atoi(text); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
			}
		}
	}
	h.must(exec.Command("ip", "netns", "delete", h.namespace))
	if log := h.log(); h.t.Failed() && log != "" {
		h.t.Logf("log of %s:\n%s", h.name, log)
	}
}

// server returns a host with a public address.
func (n *network) server(name, address string) *host {
	h := newHost(n.t, name)
	n.plugged++
	n.bridge.sh("ip link add port%d master internet up type veth peer name wan netns %s", n.plugged, h.namespace)
	h.sh("ip address add %s/24 dev wan; ip link set wan up", address)
	return h
}

// laptop returns a host behind a NAT router of its own.
func (n *network) laptop(name string) *host {
	return n.behindNAT(name, fmt.Sprintf("198.51.100.%d", 100+n.plugged))
}

func (n *network) behindNAT(name, public string) *host {
	router := n.server(name+"-router", public)
	router.address = public
	router.sh(`ip link add lan up type bridge
		ip address add 192.168.1.1/24 dev lan
		echo 1 >/proc/sys/net/ipv4/ip_forward
		nft '%s'`, routerRules)
	return router.plug(name, lanAddress)
}

// plug returns a new host on a router's LAN.
func (h *host) plug(name, address string) *host {
	plugged := newHost(h.t, name)
	plugged.router = h
	h.sh("ip link add to-%s master lan up type veth peer name eth0 netns %s", name, plugged.namespace)
	plugged.sh("ip address add %s/24 dev eth0; ip link set eth0 up; ip route add default via 192.168.1.1", address)
	return plugged
}

// forward has the router pass a port on from outside. Like many, it does not do so from inside.
func (h *host) forward(port int) {
	h.router.sh("nft add rule inet router ports iifname wan meta l4proto '{ tcp, udp }' th dport %d dnat ip to %s", port, lanAddress)
}

// block has the router silently drop what matches, in flows under way too.
func (h *host) block(match string) { h.router.sh("nft add rule inet router blocked '%s' drop", match) }

func (h *host) blockUDP() *host {
	h.block("ip daddr " + mootAddress + " udp dport 4433 counter name probes")
	h.block("meta l4proto udp")
	return h
}

func (h *host) unblock() { h.router.sh("nft flush chain inet router blocked") }

var packets = regexp.MustCompile(`packets (\d+)`)

// probes reads the router's counter, such as of the datagrams for the server that blockUDP has dropped.
func (h *host) probes() int {
	count, err := strconv.Atoi(packets.FindStringSubmatch(h.router.sh("nft list counter inet router probes"))[1])
	testkit.Must(h.t, err)
	return count
}

func (h *host) prefix() []string { return []string{"ip", "netns", "exec", h.namespace} }

func (h *host) command(argv ...string) *exec.Cmd {
	argv = append(h.prefix(), argv...)
	cmd := exec.CommandContext(h.t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = h.dir, slices.Concat(os.Environ(), []string{"HOME=" + h.dir, "MOOT_HOME=" + string(h.home())}, h.env)
	return cmd
}

func (h *host) must(cmd *exec.Cmd) string {
	h.t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("on %s, %q: %v\n%s%s", h.name, cmd.Args, err, &stderr, stdout)
	}
	return string(stdout)
}

// sh runs a script that must succeed, and returns its output.
func (h *host) sh(format string, args ...any) string {
	h.t.Helper()
	return h.must(h.command("sh", "-ec", fmt.Sprintf(format, args...)))
}

// daemon starts a command that stays in the foreground, with its stderr in the host's log.
func (h *host) daemon(argv ...string) (stdout *bufio.Reader) {
	h.t.Helper()
	log, err := os.OpenFile(filepath.Join(h.dir, "daemon.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(h.t, err)
	defer log.Close()
	cmd := h.command(argv...)
	cmd.Stderr = log
	pipe, err := cmd.StdoutPipe()
	testkit.Must(h.t, err)
	testkit.Must(h.t, cmd.Start())
	h.t.Cleanup(func() { _ = cmd.Wait() }) // killed as the test's context ends
	return bufio.NewReader(pipe)
}

// log returns all that the host's node and daemons have logged.
func (h *host) log() string {
	node, _ := os.ReadFile(h.home().Log()) // not every host has both
	daemons, _ := os.ReadFile(filepath.Join(h.dir, "daemon.log"))
	return string(node) + string(daemons)
}

func (h *host) write(name, content string) string {
	path := filepath.Join(h.dir, name)
	testkit.Must(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(h.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// inside runs do on the host: the sockets and processes that it makes stay there.
func (h *host) inside(do func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		panic(err)
	}
	defer enter(outside)
	there, err := os.Open("/run/netns/" + h.namespace)
	if err != nil {
		panic(err)
	}
	enter(there)
	do()
}

func enter(namespace *os.File) {
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(err)
	}
}

// dial connects from the host to IP:PORT.
func (h *host) dial(network, address string) (conn net.Conn, err error) {
	h.inside(func() { conn, err = net.DialTimeout(network, address, testkit.Patience) })
	return conn, err
}

// eventually is testkit.Eventually at a pace that suits starting a process for each look.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pace := time.NewTicker(150 * time.Millisecond)
	defer pace.Stop()
	testkit.Eventually(t, what, func() bool {
		if holds() {
			return true
		}
		<-pace.C
		return false
	})
}
