package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/permit/approval"
	"moot/node/sensorium"
)

func init() { register(sectionRooms, termCommand) }

func termCommand(s *session) *cobra.Command {
	pause := operation(s, "pause NAME", "Hide the screen from everyone; the program runs on", api.PauseTerminal, nil, func(t sensorium.Terminal) {
		s.out.done("%s is hidden.", t.Name)
		s.hint("Clear the screen of what should stay private, then `moot term resume %s`.", t.Name)
	})
	resume := operation(s, "resume NAME", "Show a paused terminal again", api.ResumeTerminal, nil, func(t sensorium.Terminal) {
		s.out.done("%s is shown again, under %s.", t.Name, count(len(t.Viewers), "grant"))
	})
	stop := operation(s, "stop NAME", "End a terminal's program and every grant", api.StopTerminal, nil, func(t sensorium.Terminal) { s.out.done("Stopped %s.", t.Name) })
	cmd := group("term", "Share a terminal with people and agents in a room",
		termListCommand(s), termGrantCommand(s), termRevokeCommand(s), termWhoCommand(s),
		pause, resume, termImpactCommand(s), stop, termReadCommand(s),
		termShareCommand(s), termAttachCommand(s), termTypeCommand(s), termSignalCommand(s), termResizeCommand(s), termWatchCommand(s))
	cmd.Long = `Share a terminal with people and agents in a room.

Nobody sees it without a grant, and nobody but you types without a second one.
Your own terminals go by NAME, those that others granted you by OWNER/NAME.`
	cmd.Example = `  moot term share build --room design -- bash
  moot term grant build bob --for 30m
  moot term watch ana/build            # on bob's node
  moot term revoke build bob`
	return cmd
}

func splitTerminal(typed string) (owner, name string, err error) {
	if owner, name, _ = strings.Cut(typed, "/"); owner == "" || name == "" {
		err = errUsage.Because("%.80q is not of the form OWNER/NAME, such as ana/build", typed)
	}
	return owner, name, err
}

func termListCommand(s *session) *cobra.Command {
	var granted bool
	cmd := s.command("list", "List the terminals that you share, or those that you may see", func(ctx context.Context, _ []string) error {
		if granted {
			s.markRead(ctx, approval.Terminals, 0)
			return show(ctx, s, api.ListFeeds, api.None{}, s.printFeeds)
		}
		return show(ctx, s, api.ListTerminals, api.None{}, func(all api.Terminals) {
			var rows table
			for _, t := range all.Terminals {
				rows.add(t.Name, cmp.Or(t.Room, "none"), t.Impact, terminalState(t), len(t.Viewers))
			}
			s.list(rows, "You share no terminal. Start one with `moot term share NAME --room ROOM`; --granted lists those that you may see.",
				"TERMINAL", "ROOM", "IMPACT", "STATE", "GRANTS")
		})
	})
	cmd.Flags().BoolVar(&granted, "granted", false, "ask the members of your rooms which terminals you may see")
	return cmd
}

func (s *session) printFeeds(feeds sensorium.Feeds) {
	var rows table
	for _, t := range feeds.Terminals {
		rows.add(t.Terminal, t.Impact, t.State, t.Summary)
	}
	s.list(rows, "You may see no terminal. Its owner runs `moot term grant NAME MEMBER`.", "TERMINAL", "IMPACT", "STATE", "SUMMARY")
	if len(feeds.Unanswered) > 0 {
		s.progress.warn("No answer from %s.", joined(feeds.Unanswered))
	}
}

func terminalState(t sensorium.Terminal) string {
	state := "running"
	if t.Exit != nil {
		state = fmt.Sprintf("exited with %d", *t.Exit)
	}
	if t.Paused {
		state += ", hidden"
	}
	return state
}

func termGrantCommand(s *session) *cobra.Command {
	var grant sensorium.NewGrant
	cmd := s.command("grant NAME MEMBER", "Let a member of the terminal's room see it, for a time", func(ctx context.Context, args []string) error {
		grant.Member = args[1]
		return show(ctx, s, api.GrantTerminal.At(args[0]), grant, func(t sensorium.Terminal) {
			may := "see"
			if grant.Control {
				may = "see and type into"
			}
			s.out.done("%s may %s %s for %s.", args[1], may, t.Name, cmp.Or(millis(grant.ForMS), sensorium.DefaultGrant))
			if grant.Scrollback {
				s.hint("They can also read what scrolls by under this grant, except while it is paused.")
			}
			s.hint("End it sooner with `moot term revoke %s %s`.", t.Name, pasteable(args[1]))
		})
	})
	cmd.Flags().BoolVar(&grant.Control, "control", false, "also let them type, under a lease that your next keystroke ends")
	cmd.Flags().BoolVar(&grant.Scrollback, "scrollback", false, "also let them read the lines that scroll by from now on")
	cmd.Flags().Var(durationUpTo(&grant.ForMS, sensorium.MaxGrant), "for", "end the grant after `D`, at most 24h (default 1h)")
	return cmd
}

func termRevokeCommand(s *session) *cobra.Command {
	return s.command("revoke NAME MEMBER", "End a grant; returns once the member can see no more", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RevokeTerminal.At(args[0]), api.MemberName{Name: args[1]}, func(t sensorium.Terminal) {
			var left []string
			for _, v := range t.Viewers {
				left = append(left, v.Member)
			}
			s.out.done("%s no longer sees %s. Still granted: %s.", args[1], t.Name, cmp.Or(strings.Join(left, ", "), "nobody"))
		})
	})
}

func termWhoCommand(s *session) *cobra.Command {
	return operation(s, "who NAME", "Show who may see a terminal, and who is looking", api.GetTerminal, nil, func(t sensorium.Terminal) {
		var rows table
		for _, v := range t.Viewers {
			may, now := "see", "away"
			if v.Control {
				may += ", control"
			}
			if v.Scrollback {
				may += ", scrollback"
			}
			if v.Member == t.Holder {
				now = "in control"
			} else if v.Watching {
				now = "watching"
			}
			rows.add(v.Member, may, now, v.Expires.Local().Format(time.DateTime))
		}
		s.out.heading("Terminal %s: %s, impact %s", t.Name, terminalState(t), t.Impact)
		s.list(rows, "Nobody holds a grant. Give one with `moot term grant "+t.Name+" MEMBER`.", "MEMBER", "MAY", "NOW", "UNTIL")
	})
}

func termImpactCommand(s *session) *cobra.Command {
	var change api.NewImpact
	cmd := s.command("impact NAME CLASS", "Change how much harm a mistake there can do; ends every grant", func(ctx context.Context, args []string) error {
		change.Impact = sensorium.Impact(args[1])
		return show(ctx, s, api.SetImpact.At(args[0]), change, func(t sensorium.Terminal) {
			s.out.done("%s is published as %s, under %s.", t.Name, t.Impact, count(len(t.Viewers), "grant"))
		})
	})
	cmd.Long = `Change how much harm a mistake at a terminal can do. Agents that see it are
cautioned to match. A change ends every grant.

CLASS is research, experimental, test, production or critical.`
	cmd.Flags().StringVar(&change.Reason, "reason", "", "the `TEXT` that says why")
	return cmd
}

func termReadCommand(s *session) *cobra.Command {
	var (
		viewing    api.Viewing
		scrollback bool
	)
	cmd := s.command("read OWNER/NAME", "Print the current screen of a terminal that you were granted", func(ctx context.Context, args []string) error {
		owner, name, err := splitTerminal(args[0])
		if err != nil {
			return err
		}
		printSight := func(sight sensorium.Sight) {
			s.out.bare(strings.TrimRight(strings.Join(slices.Concat(sight.Scrolled, sight.Rows), "\n"), "\n"))
			if sight.Ended {
				s.hint("The program has ended; this was its last screen.")
			}
		}
		if scrollback {
			return show(ctx, s, api.ReadScrollback.At(owner, name), api.None{}, printSight)
		}
		return show(ctx, s, api.ReadFeed.At(owner, name), viewing, printSight)
	})
	cmd.Flags().StringVar(&viewing.As, "as", "", "use the grant of your `AGENT`")
	cmd.Flags().BoolVar(&scrollback, "scrollback", false, "first print the lines that have scrolled by, if you were granted them")
	exclude(cmd, "as", "scrollback")
	return cmd
}
