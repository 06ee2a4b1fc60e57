//go:build hosts && linux

package hosts

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/guide"
	"moot/link"
)

func TestTheGuideForATeamAndOneServer(t *testing.T) {
	n, p := newNetwork(t), newPKI(t)
	server, ana, bo, cy := n.server("server", mootAddress), n.laptop("ana"), n.laptop("bo"), n.laptop("cy").blockUDP()
	machines := map[string]*host{"server": server, "standby": n.server("standby", relayAddress), "ana": ana, "bo": bo, "cy": cy}
	bin := t.TempDir()
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	for _, h := range machines {
		h.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
		h.trust(p)
	}
	bo.write("notes/release.md", "To roll back a release, redeploy the previous tag. The release owner approves a rollback.\n")
	cy.write("notes/database.md", "Before you roll back a release, undo its migrations. Whoever is on call approves that rollback.\n")
	server.nginx(site(t, p))

	var tickets []string
	pasted := map[string]string{}
	for _, step := range guide.Read(t, "docs/guides/team-and-one-server.md") {
		h, is := machines[step.On], func(command string) bool { return strings.HasPrefix(step.Command, command) }
		if h == nil {
			t.Fatalf("line %d: there is no machine %s", step.Line, step.On)
		}
		switch {
		case is("moot join"):
			pasted["TICKET"], tickets = tickets[0], tickets[1:]
		case is("moot relay serve"):
			pasted["URL"] = h.ready("sh", "-c", "exec "+step.Fill(pasted))
			continue
		}
		output := h.sh("%s", step.Fill(pasted))
		switch {
		case is("moot invite"):
			tickets = append(tickets, strings.TrimSpace(output))
		case is("moot status"):
			pasted["ID"] = regexp.MustCompile(`federation +(participant:\S+)`).FindStringSubmatch(output)[1]
		case is("moot ask") && (!strings.Contains(output, "previous tag") || !strings.Contains(output, "migrations")):
			t.Fatalf("line %d: the answer does not quote both colleagues:\n%s", step.Line, output)
		case is("moot relay list"):
			for _, member := range []*host{ana, bo, cy} {
				member.awaitRelay("wss://moot.example.org:443/moot#")
			}
			ana.awaitPath(&host{name: "hub"}, link.PathDirect)
		case is("moot member list") && strings.Contains(output, "\ncy "):
			t.Fatalf("line %d: the revoked member is listed:\n%s", step.Line, output)
		}
	}

	eventually(t, "every relay to drop the revoked member", func() bool {
		return !strings.Contains(strings.ReplaceAll(cy.moot("status", "--json").Stdout, " ", ""), `"connected":true`)
	})
	if offers := ana.moot("offer", "list", "--json").Stdout; strings.Contains(offers, `"cy"`) {
		t.Errorf("the revoked member's offer stands: %s", offers)
	}
	ana.ask("How do we roll back?", []*host{bo})()
}
