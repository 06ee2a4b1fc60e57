package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/federation"
)

func init() {
	register(sectionFederation, inviteCommand, joinCommand, leaveCommand, memberCommand, keeperCommand, pingCommand, relayCommand, directoryCommand)
}

// maxTicketInput leaves room for a ticket in a pasted message.
const maxTicketInput = 64 << 10

func inviteCommand(s *session) *cobra.Command {
	var req federation.InviteRequest
	cmd := s.command("invite", "Make a one-time ticket to your federation", func(ctx context.Context, _ []string) error {
		invitation, err := call(ctx, s, api.Invite, req)
		if err != nil {
			return err
		}
		if invitation.Loopback {
			s.progress.warn("This ticket works on this machine only: every relay has a loopback address.")
			s.hint("  For others, run `moot down` and `moot up --listen HOST:PORT`, or `moot relay add URL`; then invite again.")
		}
		return s.result(invitation, func() {
			s.out.write(invitation.Ticket + "\n")
			s.hint("Send it privately. It admits one node, until %s: `moot up`, then `moot join TICKET`.", minute(invitation.Expires))
		})
	})
	cmd.Flags().StringVar(&req.Replace, "replace", "", "let the holder take over the member `NAME`, whose old key is then banned")
	return cmd
}

func joinCommand(s *session) *cobra.Command {
	var req federation.JoinRequest
	cmd := s.command("join TICKET...", "Join a federation with a ticket", func(ctx context.Context, args []string) error {
		// A ticket that a mail client wrapped arrives as several arguments.
		if req.Ticket = strings.Join(args, " "); req.Ticket == "-" {
			saved, err := s.read(ctx, "-", maxTicketInput)
			if err == nil {
				saved, err = text.Decode(saved)
			}
			if err != nil {
				return err
			}
			req.Ticket = string(saved)
		}
		req.Ticket = strings.ToValidUTF8(req.Ticket, " ") // the words around it may be in any encoding
		return show(ctx, s, api.Join, req, func(status api.Status) {
			s.out.done("Joined as %s, with %s.", status.Name, count(len(status.Peers), "other member"))
			s.hint("Next: see who can help with `moot offer list`, or offer an agent with `moot offer publish`.")
		})
	})
	cmd.Long = "Join a federation with a ticket from a keeper. Your agents and history stay;\nyour offers do not come along. With - the ticket is read from stdin."
	cmd.Example = "  moot join - --name ana < ticket.txt"
	cmd.Flags().StringVar(&req.Name, "name", "", "join under this `NAME` instead of the node's own")
	return cmd
}

func leaveCommand(s *session) *cobra.Command {
	return operation(s, "leave", "Leave the federation; coming back takes a new ticket", api.Leave, nil, func(left federation.Departure) {
		s.out.done("Left the federation. This node is on its own again.")
		if !left.Confirmed {
			s.progress.warn("No member could be told. Ask a keeper to run `moot member revoke` with your name.")
		}
	})
}

func memberCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the members", api.ListMembers, nil, func(all api.Members) {
		var rows table
		for _, m := range all.Members {
			rows.add(memberName(m), m.Path, cmp.Or(m.Version, "-"), day(m.PassportExpires), m.Node)
		}
		s.out.table(rows, "NAME", "PATH", "VERSION", "VALID UNTIL", "NODE")
	})
	revoke := operation(s, "revoke NAME", "Ban a member's key for good (keepers only)", api.RevokeMember, nil, func(revoked federation.Revoked) {
		s.out.done("Revoked %s.", revoked.Name)
		if len(revoked.Unconfirmed) > 0 {
			s.out.warn("Not yet confirmed by %s.", joined(revoked.Unconfirmed))
		}
		for _, url := range revoked.UnconfirmedRelays {
			s.out.warn("Not yet confirmed by the relay %s", url)
		}
	})
	return group("member", "List or revoke the federation's members", list, revoke)
}

func pingCommand(s *session) *cobra.Command {
	return operation(s, "ping NAME", "Time a request to a member", api.Ping, nil, func(pong api.Pong) {
		s.out.line("pong from %s in %.1f ms (path %s, moot %s)", pong.Name, pong.RTTMS, pong.Path, pong.Version)
		if skew := millis(pong.SkewMS).Abs(); skew > 30*time.Second {
			s.progress.warn("Your clocks differ by %s. Set the one that is wrong.", skew.Round(time.Second))
		}
	})
}

func relayCommand(s *session) *cobra.Command {
	change := func(use, short, done string, e api.Endpoint[api.RelayURL, api.Relays]) *cobra.Command {
		return s.command(use, short, func(ctx context.Context, args []string) error {
			return show(ctx, s, e, api.RelayURL{URL: args[0]}, func(all api.Relays) {
				s.out.done("%s the relay.", done)
				s.printRelays(all.Relays)
			})
		})
	}
	add := change("add URL", "Announce a relay to all members (keepers only)", "Announced", api.AddRelay)
	list := operation(s, "list", "List the announced relays", api.ListRelays, nil, func(all api.Relays) { s.printRelays(all.Relays) })
	remove := change("remove URL", "Stop announcing a relay (keepers only)", "Removed", api.RemoveRelay)
	return group("relay", "Run and announce relays, which connect nodes behind NATs", relayServeCommand(s), add, list, remove)
}

func directoryCommand(s *session) *cobra.Command {
	add := s.command("add NAME", "Have a member serve the directory too (keepers only)", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.AddDirectory, api.MemberName{Name: args[0]}, func(all api.Directories) {
			var names []string
			for _, directory := range all.Directories {
				names = append(names, directory.Name)
			}
			s.out.done("The directory is served by %s.", joined(names))
			if !slices.Contains(names, args[0]) {
				s.hint("Adding %s is proposed. Other keepers approve it in their inboxes.", args[0])
			}
		})
	})
	return group("directory", "Keep the directory available while the keepers are away", add)
}
