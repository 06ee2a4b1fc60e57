package sandbox

import (
	"fmt"
	"regexp"
	"strings"
)

// Of two rules that match, the later counts. Left out are the services through
// which a program has another started outside, such as launchd and Apple events.
const (
	seatbeltBase = `(version 1)
(deny default)
(allow process-fork process-exec pseudo-tty ipc-posix-sem ipc-posix-shm sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl (literal "/dev/null") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
`
	seatbeltLoopback = `(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`
	seatbeltNetwork = `(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`
)

var seatbeltRules = map[access]string{
	hidden:   "deny file-read-data file-write*",
	readable: "allow file-read* file-read-data file-map-executable",
	writable: "allow file-read* file-read-data file-map-executable file-write*",
}

// seatbelt returns the command line that confines what follows it on macOS. Paths
// are parameters, so none is read as part of the profile. macOS has one loopback
// for all, so a command is kept from the ports that are taken.
func seatbelt(v view, network bool, taken []string) []string {
	argv := []string{"/usr/bin/sandbox-exec"}
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	for i, path := range v.sorted() {
		argv = append(argv, "-D", fmt.Sprintf("P%d=%s", i, path))
		fmt.Fprintf(&profile, "(%s (subpath (param \"P%d\")))\n", seatbeltRules[v.Paths[path]], i)
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal (param \"P%d\")))\n", i) // a link in its place would move the next grant
	}
	if network {
		profile.WriteString(seatbeltNetwork)
	} else {
		profile.WriteString(seatbeltLoopback)
	}
	for _, port := range taken {
		fmt.Fprintf(&profile, "(deny network-outbound (remote ip \"localhost:%s\"))\n", port)
	}
	return append(argv, "-p", profile.String())
}

var unconnected = regexp.MustCompile(`\.(\d+) +\*\.\*`)

// listening returns the ports that are waited on, by the output of macOS's netstat.
func listening(netstat string) (ports []string) {
	for _, found := range unconnected.FindAllStringSubmatch(netstat, -1) {
		ports = append(ports, found[1])
	}
	return ports
}
