package service_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/testkit"
	"moot/ui/service"
)

var update = flag.Bool("update", false, "write the examples in configs/")

func TestTheExamplesComeFromTheTemplates(t *testing.T) {
	relay := []string{"--federation=FEDERATION-ID", "--listen=0.0.0.0:4433", "--public-url=wss://relay.example.org:4433", "--metrics-listen=127.0.0.1:9433"}
	for _, u := range []service.Unit{{Name: "moot"}, {Name: "moot-relay", Relay: true, Flags: relay}} {
		for _, on := range []struct {
			manager            service.Manager
			ext, program, home string
		}{
			{service.Systemd, ".service", "/usr/bin/moot", "/var/lib/moot"},
			{service.Launchd, ".plist", "/usr/local/bin/moot", "/usr/local/var/moot"},
		} {
			u.User, u.Program, u.Home = "moot", on.program, on.home
			want, err := on.manager.Render(u)
			testkit.Must(t, err)
			path := filepath.Join(testkit.Root(), "configs", u.Name+on.ext)
			if *update {
				testkit.Must(t, os.WriteFile(path, []byte(want), 0o644))
			}
			if got, _ := os.ReadFile(path); string(got) != want {
				t.Errorf("%s is out of date; run `go test ./ui/service -update`", path)
			}
		}
	}
}
