// Package acceptance holds the drills: stories that real processes act out
// through the local API, checking every step. `moot drill` runs them for a
// user. This package's tests run them too, with the other promises that only
// real processes can show.
//
// A story has a file that registers it.
package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"moot/acceptance/cluster"
	"moot/internal/refusal"
	"moot/node/sensorium/workbench"
)

// patience bounds one step. It guards against hanging and measures nothing.
const patience = time.Minute

// A Story is a drill.
type Story struct {
	Name    string // as `moot drill` takes it
	Summary string

	programs []string // that it runs
	terminal bool     // it opens a pseudo-terminal
	steps    func(*stage) []step
}

// A step states what it shows, and does it.
type step struct {
	name string
	do   func()
}

var stories []Story

// Stories returns every story, by name.
func Stories() []Story {
	return slices.SortedFunc(slices.Values(stories), func(a, b Story) int { return cmp.Compare(a.Name, b.Name) })
}

// A Report is how a drill went.
type Report struct {
	Story   string          `json:"story"`
	Network cluster.Profile `json:"network"`
	OK      bool            `json:"ok"`
	Steps   []Outcome       `json:"steps"`
}

// An Outcome is how one step went. Steps build on each other, so those after a
// failure are skipped.
type Outcome struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Error   string `json:"error,omitzero"`
	Skipped bool   `json:"skipped,omitzero"`
}

// Run acts the story out on a fresh trio, and shows each outcome as it comes. A
// step that fails is in the report; the error is only ever that of ctx.
func (story Story) Run(ctx context.Context, trio cluster.Trio, show func(Outcome)) (Report, error) {
	s := &stage{Trio: trio}
	report := Report{Story: story.Name, Network: trio.Profile, OK: true}
	for _, step := range story.steps(s) {
		outcome := Outcome{Name: step.name, Skipped: !report.OK}
		if report.OK {
			if err := s.take(ctx, step); ctx.Err() != nil {
				return report, ctx.Err()
			} else if err != nil {
				outcome.Error, report.OK = explain(err), false
			}
		}
		outcome.OK = report.OK
		report.Steps = append(report.Steps, outcome)
		show(outcome)
	}
	return report, nil
}

func explain(err error) string {
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		return fmt.Sprintf("%v; %s", err, refused.Next)
	}
	return err.Error()
}

// ErrPreflight refuses a story that this machine cannot act out.
var ErrPreflight = refusal.New(refusal.CLI, refusal.Unavailable, "drill-preflight",
	"this machine lacks something that the drill needs", "install what is missing, or add its directory to PATH")

// Preflight says what the story needs and this machine lacks, before anything is started.
func (story Story) Preflight() error {
	var missing []string
	for _, program := range story.programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		return ErrPreflight.Because("%s needs programs that are not on PATH: %s", story.Name, strings.Join(missing, ", "))
	}
	if !story.terminal {
		return nil
	}
	terminal, err := workbench.Start(workbench.Spec{Command: []string{"sh", "-c", ":"}, Dir: "/", Rows: 24, Cols: 80}, func() {})
	if err != nil {
		return ErrPreflight.Because("%s needs a pseudo-terminal: %v", story.Name, err).Then("in a container, mount /dev/pts")
	}
	terminal.Close()
	return nil
}
