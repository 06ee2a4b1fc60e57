//go:build hosts && linux

// Package hosts tests moot across a network: each node and relay is in a network
// namespace of its own, and laptops sit behind NAT routers. Run it with
// `make test-hosts`.
//
//	laptop ── router ──┐
//	laptop ── router ──┼── bridge ── server
//	192.168.1.2        198.51.100.0/24
//
// The tests run in a sandbox with its own mounts, process ids and network. So no
// packet can reach the machine's network, and however the tests end, the kernel
// removes their processes and namespaces.
package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
)

const sandboxVariable = "MOOT_TEST_SANDBOX"

// furnish gives the sandbox its own list of namespaces and its own host names.
const furnish = `set -e
mkdir -p /run/netns
mount -t tmpfs netns /run/netns
mount --bind testdata/hosts /etc/hosts
[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
exec "$@"`

var sandbox = []string{"unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"}

func sandboxed() bool { return os.Getenv(sandboxVariable) != "" }

func TestMain(m *testing.M) {
	if offset := os.Getenv(clockVariable); offset != "" {
		fmt.Fprintln(os.Stderr, "the node ended:", runWithClock(offset))
		os.Exit(1)
	}
	// Without the right to make a sandbox, each test says so.
	if probe := exec.Command(sandbox[0], slices.Concat(sandbox[1:], []string{"true"})...); !sandboxed() && probe.Run() == nil {
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
			name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
			return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "SSL_CERT_") || name == "XDG_STATE_HOME"
		})
		err := syscall.Exec(probe.Path, slices.Concat(sandbox, []string{"sh", "-c", furnish, "sh"}, os.Args), append(env, sandboxVariable+"=1"))
		fmt.Fprintln(os.Stderr, "enter the sandbox:", err)
		os.Exit(1)
	}
	clustertest.Main(m)
}
