package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/federation"
	"moot/relay"
)

func statusCommand(s *session) *cobra.Command {
	return operation(s, "status", "Show your node, its relays and its peers", api.GetStatus, nil, s.printStatus)
}

func (s *session) printStatus(status api.Status) {
	role := "a member of its federation"
	if status.Root {
		role = "a keeper of its federation"
	}
	s.out.marked(green, "●", "%s is up, %s", status.Name, role)
	var about table
	about.add("node", status.Node)
	about.add("federation", status.Federation)
	about.add("listening", cmp.Or(status.Address, "no"))
	about.add("api", status.API)
	about.add("process", fmt.Sprintf("%d, moot %s", status.PID, status.Version))
	about.add("passport", "valid until "+day(status.PassportExpires))
	about.add("inbox", fmt.Sprintf("%d to decide, %d unread", status.Waiting, status.Unread))
	about.add("outbox", fmt.Sprintf("%d waiting", status.Outbox))
	about.add("store", fmt.Sprintf("%d MiB, with %d MiB free", status.Disk.Used>>20, status.Disk.Free>>20))
	s.out.fields(about)
	if err := status.Disk.Err(); err != nil {
		full := refusal.From(refusal.Store, err)
		s.progress.warn("Writes are refused, since %s; %s.", full.Message, full.Next)
	}
	if len(status.Relays) > 0 {
		s.out.blank()
		s.printRelays(status.Relays)
	}
	if len(status.Peers) > 0 {
		var peers table
		for _, peer := range status.Peers {
			peers.add(memberName(peer), peer.Path, cmp.Or(peer.Version, "-"))
		}
		s.out.blank()
		s.out.table(peers, "PEER", "PATH", "VERSION")
		for _, peer := range status.Peers {
			if r := peer.Mismatch; r != nil {
				s.progress.warn("%s: %s; %s", peer.Name, r.Message, r.Next)
			}
		}
	}
	if status.Recovery != nil {
		s.out.blank()
		s.printRecovery(*status.Recovery)
	}
	for _, directory := range status.Directories {
		if directory.Error != nil {
			s.progress.warn("The directory on %s does not answer: %s", directory.Name, directory.Error.Message)
		}
	}
}

func memberName(member federation.Peer) string {
	if member.Root {
		return member.Name + " (keeper)"
	}
	return member.Name
}

func (s *session) printRelays(relays []federation.RelayStatus) {
	var rows table
	for _, r := range relays {
		state := "connecting"
		if r.Connected {
			state = "connected"
		} else if r.Error != nil && r.Error.Is(relay.ErrVersion) {
			state = "mismatched"
		} else if r.Error != nil {
			state = "unreachable"
		}
		rows.add(r.URL, state, cmp.Or(r.Host, "-"))
	}
	s.list(rows, "No relays. Start one with `moot relay serve`, then `moot relay add URL`.", "RELAY", "STATE", "HOST")
	for _, warning := range relayWarnings(relays) {
		s.progress.warn("%s", warning)
	}
}

// relayWarnings says which relays need attention, and why. One inside a node
// comes and goes with that node, and may be on a network that is not ours, so
// while another relay serves, its row in the table is enough.
func relayWarnings(relays []federation.RelayStatus) (warnings []string) {
	served := slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.Connected })
	for _, r := range relays {
		if r.Connected || r.Error == nil {
			continue
		}
		which := r.URL.Address()
		if r.Host != "" {
			away := r.Error.Is(relay.ErrUnreachable) || r.Error.Is(relay.ErrDisconnected)
			ours := r.Error.Is(relay.ErrVersion) || r.Error.Is(attestation.ErrRevoked) // to mend, wherever the relay is
			if served && !ours && (away || r.URL.Loopback() || r.URL.Private()) {
				continue
			}
			which += ", on " + r.Host
		}
		warnings = append(warnings, fmt.Sprintf("%s: %s; %s", which, r.Error.Message, r.Error.Next))
	}
	return warnings
}
