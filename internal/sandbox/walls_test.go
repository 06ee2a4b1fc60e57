package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestTheSeatbeltProfile(t *testing.T) {
	const odd = `/Users/a/"))(allow default)`
	v := view{Paths: map[string]access{"/opt": readable, "/opt/node": hidden, "/opt/node/scratch/run": writable, odd: writable}}
	taken := listening("tcp4  0  0  127.0.0.1.7420   *.*    LISTEN\ntcp4  0  0  10.0.0.2.50000   10.0.0.3.443   ESTABLISHED\nudp6  0  0  *.5353   *.*\n")
	argv := seatbelt(v, false, taken)
	profile := argv[len(argv)-1]
	if !slices.Equal(taken, []string{"7420", "5353"}) || !slices.Contains(argv, "P0="+odd) || argv[6] != "P2=/opt/node" {
		t.Errorf("%q, with the ports %q", argv, taken)
	}
	rest := profile
	for _, rule := range []string{
		"(deny default)", `file-map-executable (subpath (param "P1"))`, `(deny file-read-data file-write* (subpath (param "P2")))`,
		`file-write* (subpath (param "P3"))`, `(allow network-outbound (remote ip "localhost:*"))`, `(deny network-outbound (remote ip "localhost:7420"))`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule); !found {
			t.Fatalf("%s is missing or out of order in\n%s", rule, profile)
		}
	}
	const anywhere = `(remote ip "*:*")`
	if strings.Contains(profile, "allow default") || strings.Contains(profile, anywhere) || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Error(profile)
	}
	if argv = seatbelt(v, true, nil); !strings.Contains(argv[len(argv)-1], anywhere) {
		t.Errorf("a harness has no network in %q", argv)
	}
}
