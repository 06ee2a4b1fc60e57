package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent/role"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/team"
)

const startThread = "StartThread"

func init() {
	register(startThread, "Start a participant in your team, in the background, and get its handle. It knows only the task that you give it. "+
		"Its result comes by WaitThread, or else as new mail. To follow up with one that exists, use SendMessage.", caller.mayControl, caller.startThread)
	register("WaitThread", "Wait until participants have finished, or one writes to you, and take their results. Each result is handed over once.",
		caller.mayControl, caller.waitThread)
	register("ReadThread", "Read what one participant has sent you so far, without waiting. You never see its work or its other conversations.",
		caller.mayControl, caller.readThread)
}

// Refusals of tools by an agent's part in a team.
var (
	ErrNotController = refusal.New(refusal.Agent, refusal.Denied, "not-controller",
		"only a team's controller has this tool, and only in its team's room", "do the work yourself, or ask for it with SendMessage")
	ErrParticipant = refusal.New(refusal.Agent, refusal.Denied, "not-for-participants",
		"a team's participant has this tool only if its owner grants it", "say what you need in your result, or to `parent` with SendMessage")
)

// controlled returns the caller's seat as a controller, or nil. A session that its owner
// runs may have several, and gets the team that was last opened.
func (c caller) controlled() (last *team.Membership) {
	for _, s := range c.seats {
		if s.team != nil && s.team.Handle == team.Parent && (last == nil || s.team.Opened > last.Opened) {
			last = s.team
		}
	}
	return last
}

func (c caller) mayControl() error {
	if c.controlled() == nil {
		return ErrNotController
	}
	return nil
}

// noParticipant keeps a tool from teams' participants.
func (c caller) noParticipant() error {
	if slices.ContainsFunc(c.seats, func(s membership) bool { return s.team != nil && s.team.Handle != team.Parent }) {
		return ErrParticipant
	}
	return nil
}

// roleList completes the description of StartThread.
func (c caller) roleList() (string, error) {
	roles, err := store.Read(c.DB, c.controlled().Roles)
	list := "\nThe roles:"
	for _, r := range roles {
		list += fmt.Sprintf("\n- %s: %s", r.Name, strings.Join(strings.Fields(r.Description), " "))
	}
	return list, err
}

type starting struct {
	Role role.Name `json:"role" minLength:"1" maxLength:"32"`
	Task string    `json:"task" minLength:"1" doc:"With all that the participant needs to know, and what to return."`
}

func (c caller) startThread(_ context.Context, in starting) (string, error) {
	var started team.Thread
	err := c.spend(starts, func() error {
		return c.DB.Update(func(tx *store.Tx) (err error) {
			var cause *mailbox.Item
			if c.turn != nil {
				cause = &c.turn.Item
			}
			started, err = c.controlled().Start(tx, in.Role, in.Task, cause)
			return err
		})
	})
	switch {
	case err != nil:
		return "", err
	case started.State == team.Failed:
		return fmt.Sprintf("%s was not handed the task: %s.", started.Handle, started.Reason), nil
	}
	return fmt.Sprintf("Started %s, in the role %s. Take its result with WaitThread.", started.Handle, started.Role), nil
}

type awaiting struct {
	Handles []team.Handle `json:"handles,omitzero" maxItems:"64" doc:"Without them, all participants."`
	Seconds int           `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait. The default is 50."`
}

func (c caller) waitThread(ctx context.Context, in awaiting) (string, error) {
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	var last time.Time
	if c.turn != nil {
		// A call that times out loses its reply, so part of its time is kept for that.
		last = c.turn.Began.Add(time.Duration(c.agent.Profile.Budget.TimeoutMS)*time.Millisecond*2/3 + c.turn.Work.Waited())
		waiting, cancel = context.WithDeadline(waiting, last)
		defer cancel()
	}
	got, err := c.controlled().Wait(ctx, in.Handles, waiting.Done())
	if err != nil {
		return "", err
	}
	next := "None of them is at work for you now."
	if len(got.Running) > 0 {
		next = fmt.Sprintf("Still at work: %s.", got.Running)
	}
	switch {
	case got.Owner:
		next += " Your owner has written to you: unless the message follows, end this turn to get it. Results that come later will wake you."
	case got.More:
		next += " There is more mail: call again."
	case len(got.Running) == 0:
	case c.turn != nil && !time.Now().Before(last):
		next += " This turn's time is nearly up: end it, and their results will wake you."
	default:
		next += " Call again to go on waiting."
	}
	return presentLines(got.Lines, "Nothing new has come.") + next, nil
}

type threadRead struct {
	Handle team.Handle `json:"handle" minLength:"1" maxLength:"32"`
}

func (c caller) readThread(_ context.Context, in threadRead) (string, error) {
	lines, err := c.controlled().Read(in.Handle, defaultPage)
	return presentLines(lines, "It has sent you nothing. ListThreads shows whether it is at work."), err
}

func presentLines(lines []team.Line, otherwise string) string {
	if len(lines) == 0 {
		return otherwise + "\n"
	}
	fence := inquirium.NewFence()
	for _, l := range lines {
		fence.Block(fmt.Sprintf("peer text: message %q", text.Line(l.About(), maxName)), text.Inert(l.Text))
	}
	return fence.Then(peerText)
}
