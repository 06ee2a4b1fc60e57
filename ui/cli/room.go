package cli

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/mail/mailbox"
)

func init() { register(sectionRooms, roomCommand, mailCommand) }

func roomCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the rooms that you or your agents are in", api.ListRooms, nil, func(all api.Rooms) {
		var rows table
		for _, r := range all.Rooms {
			rows.add(r.Name, roomHost(r), len(r.Members), r.Last, r.Unread)
		}
		s.list(rows, "No rooms yet. Make one with `moot room create ROOM`.", "ROOM", "HOST", "MEMBERS", "ENTRIES", "UNREAD")
		var out []string
		for _, r := range all.Left {
			switch name := r.Host + "/" + r.Name; {
			case !r.Adoptable:
				out = append(out, name)
			case r.MovingTo != "":
				s.hint("%s has lost its host, and is moving to %s. See `moot inbox`.", name, r.MovingTo)
			default:
				s.hint("%s has lost its host. To go on with it, run `moot room adopt %[1]s`.", name)
			}
		}
		if len(out) > 0 {
			s.hint("You are out of %s. `moot room log` still reads such a room, and `moot room delete` frees its space.", joined(out))
		}
	})
	showOne := operation(s, "show ROOM", "Show a room's members and settings", api.GetRoom, nil, s.printRoom)
	add := s.command("add ROOM MEMBER", "Add a person or an agent; another node's owner is asked first", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.AddToRoom.At(args[0]), api.MemberName{Name: args[1]}, func(r mailbox.Room) {
			s.printAdded(r, args[1])
			s.warnIfIndependent(ctx, args[1])
		})
	})
	remove := s.command("remove ROOM MEMBER", "Remove a member; an agent keeps its harness session", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RemoveFromRoom.At(args[0]), api.MemberName{Name: args[1]}, func(r mailbox.Room) {
			s.out.done("Removed %s from %s.", args[1], r.Name)
		})
	})
	move := operation(s, "move ROOM", "Start a new epoch on another relay", api.MoveRoom, nil, func(r mailbox.Room) {
		s.out.done("%s is in epoch %d, on %s.", r.Name, r.Epoch, r.Relay)
	})
	retract := operation(s, "retract MESSAGE", "Remove a message of yours, with its attachments, from every member's copy", api.Retract, nil, s.printRetraction)
	cmd := group("room", "Talk with people and agents in a room that lasts",
		roomCreateCommand(s), list, showOne, add, remove, roomSetCommand(s), move,
		roomTransferCommand(s), roomStandbyCommand(s), roomAdoptCommand(s), roomSayCommand(s), roomLogCommand(s), roomOpenCommand(s), retract, roomSaveCommand(s), roomDeleteCommand(s))
	cmd.Long = `Talk with people and agents in a room that lasts.

A MEMBER is a person (ana) or an agent (ana/reviewer, or just reviewer where
that is unambiguous). A ROOM is its name, or HOST/name where two share one.`
	cmd.Example = `  moot room create design
  moot room add design reviewer
  moot room say design "@reviewer what is wrong with this?" --attach plan.md
  moot room open design`
	return cmd
}

func roomCreateCommand(s *session) *cobra.Command {
	var room mailbox.NewRoom
	cmd := s.command("create ROOM", "Create a room, with you in it", func(ctx context.Context, args []string) error {
		room.Name = args[0]
		return show(ctx, s, api.CreateRoom, room, func(r mailbox.Room) {
			if r.Waiting {
				s.out.done("Asked %s to host %s.", r.Host, r.Name)
				s.hint("It opens once they approve it in their `moot inbox`.")
				return
			}
			s.out.done("Created %s.", r.Name)
			s.hint("Next: add people and agents with `moot room add %s MEMBER`.", pasteable(r.Name))
		})
	})
	cmd.Flags().StringVar(&room.On, "on", "", "keep the room on this always-on `NODE`, whose owner is asked (default: yours)")
	settingsFlags(cmd, &room.Settings)
	return cmd
}

func roomSetCommand(s *session) *cobra.Command {
	var settings mailbox.Settings
	cmd := operation(s, "set ROOM", "Change the hop limit or the default responder", api.ConfigureRoom, &settings, s.printRoom)
	settingsFlags(cmd, &settings)
	rule(cmd, func(given func(string) bool) error {
		if !given("hops") && !given("responder") {
			return errors.New("give --hops or --responder")
		}
		return nil
	})
	return cmd
}

// settingsFlags leave a setting nil unless it is given: 0 and "" are values.
func settingsFlags(cmd *cobra.Command, settings *mailbox.Settings) {
	cmd.Flags().Var(parsed(func(s string) error {
		settings.Hops = new(int)
		return atLeast(settings.Hops, 0).Set(s)
	}), "hops", "allow `N` hops from agent to agent after a person's message (a new room allows "+strconv.Itoa(mailbox.DefaultHops)+")")
	cmd.Flags().Var(parsed(func(s string) error {
		settings.Responder = &s
		return nil
	}), "responder", "the `AGENT` that gets a person's unaddressed messages; \"\" for none")
}

func roomHost(r mailbox.Room) string {
	if r.Waiting {
		return r.Host + " (yet to approve)"
	}
	return r.Host
}

func roomStandby(r mailbox.Room) string {
	if r.StandbyAsked != "" {
		return cmp.Or(r.Standby, "none") + " (" + r.StandbyAsked + " has yet to approve)"
	}
	return cmp.Or(r.Standby, "none")
}

func (s *session) printRoom(r mailbox.Room) {
	var about, members table
	about.add("id", r.ID)
	about.add("host", roomHost(r))
	about.addIf("moving to", r.MovingTo)
	about.addIf("yet to follow", joined(r.YetToFollow))
	about.add("standby", roomStandby(r))
	about.add("relay", cmp.Or(r.Relay, "none"))
	about.add("epoch", r.Epoch)
	about.add("hop limit", r.Hops)
	about.add("responder", cmp.Or(r.Responder, "none"))
	about.addIf("trouble", r.Trouble)
	for _, m := range r.Roster {
		kind, state := "person", "in"
		if m.Agent {
			kind = "agent"
		}
		switch {
		case m.Invited:
			state = "invited"
		case m.Agent && !m.Enabled:
			state = "disabled"
		}
		members.add(m.Name, kind, state, m.Display, joined(m.Tags))
	}
	s.warnOfRoom(r)
	s.out.heading("Room %s", r.Name)
	s.out.fields(about)
	s.out.blank()
	s.list(members, "It has no members.", "MEMBER", "KIND", "STATE", "DISPLAY NAME", "TAGS")
}

func (s *session) printAdded(r mailbox.Room, typed string) {
	invited := slices.ContainsFunc(r.Roster, func(m mailbox.Member) bool {
		return m.Invited && (m.Name == typed || path.Base(m.Name) == typed)
	})
	if invited {
		s.out.done("Invited %s to %s.", typed, r.Name)
		s.hint("That waits in their `moot inbox`; `moot room show %s` tells when it is approved.", pasteable(r.Name))
		return
	}
	s.out.done("Added %s to %s.", typed, r.Name)
}

func (s *session) printRetraction(r mailbox.Retraction) {
	s.out.done("Retracted %s.", r.Message)
	s.progress.warn("%s", r.Beyond)
}
