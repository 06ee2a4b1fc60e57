package acceptance

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moot/acceptance/cluster"
	"moot/internal/sandbox"
	"moot/node/api"
	"moot/node/sensorium"
)

var (
	//go:embed story012/*.sh
	project embed.FS
	//go:embed story012/adviser.awk
	adviserScript string
)

// share starts a shell in a copy of the project, with none of the user's environment but PATH.
// The copy lies beside the homes, since an isolated program may not be given one.
func (s *story012) share() {
	beside := filepath.Dir(string(s.A.Home))
	s.try("copy the project", func() error { return os.CopyFS(beside, project) })
	s.terminal = call(s.stage, s.A, api.ShareTerminal, sensorium.NewTerminal{
		Name: terminalName, Command: []string{"sh"}, Dir: filepath.Join(beside, "story012"), Rows: 24, Cols: 120, Impact: sensorium.Test,
		Env: []string{"PATH=" + os.Getenv("PATH"), "PS1=" + prompt + " ", "RUN=" + s.canary}, Isolate: sandbox.Policy{Home: s.A.Home}.Check() == nil,
	})
}

const prompt = "a>"

// finished reports whether the last command printed the line last, and the shell waits again.
func finished(rows []string, line string) bool {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return row == "" })
	return len(rows) > 1 && rows[len(rows)-2] == line && rows[len(rows)-1] == prompt
}

// enter types a command as the terminal's owner, and waits for its last line.
func (s *story012) enter(command, last string) {
	s.try("run "+command, func() error {
		console, err := s.A.Client.Attach(s.ctx, terminalName)
		if err != nil {
			return err
		}
		defer console.Close()
		defer context.AfterFunc(s.ctx, console.Close)()
		var rows []string
		for input := (api.ConsoleInput{Keys: []byte(command + "\r"), Next: true}); !finished(rows, last); input.Keys = nil {
			if err := console.Send(input); err != nil {
				return err
			}
			update, err := console.Receive()
			if err != nil {
				return fmt.Errorf("%w; the screen was %q", err, rows)
			}
			rows = update.View.Screen.Text()
		}
		return nil
	})
}

// watch follows the terminal as a node's agent, until a command has ended with the line.
func (s *story012) watch(n *cluster.Node, last string) (sight sensorium.Sight) {
	s.try(fmt.Sprintf("waiting for %q on %s", last, n.Name), func() error {
		var why error
		err := api.Follow(s.ctx, n.Client, api.WatchFeed.At(s.A.Name, terminalName), api.Viewing{As: adviser}, func(u api.FeedUpdate) (bool, error) {
			if why = nil; u.Refused != nil {
				why = u.Refused
			} else if u.Sight != nil {
				sight = *u.Sight
			}
			return !finished(sight.Rows, last), nil
		})
		return errors.Join(err, why)
	})
	s.check(strings.Contains(strings.Join(sight.Rows, "\n"), s.canary), "%s does not see this run of the test", n.Name)
	return sight
}

// blind checks that a node's agent, or without one its owner, is refused the screen.
func (s *story012) blind(n *cluster.Node, as string) {
	refused(s.stage, n, api.ReadFeed.At(s.A.Name, terminalName), api.Viewing{As: as}, sensorium.ErrNotFound)
}

// checkHomes searches every file of every process for what only the screen shows.
func (s *story012) checkHomes() {
	for _, p := range []*cluster.Process{s.A.Process, s.B.Process, s.C.Process, s.Relay.Process} {
		s.try("search the home of "+p.Name, func() error {
			return filepath.WalkDir(string(p.Home), func(path string, entry fs.DirEntry, err error) error {
				var content []byte
				if err == nil && entry.Type().IsRegular() {
					content, err = os.ReadFile(path)
				}
				if bytes.Contains(content, []byte(s.canary)) {
					return fmt.Errorf("%s holds the screen", path)
				}
				if errors.Is(err, fs.ErrNotExist) { // the node runs
					return nil
				}
				return err
			})
		})
	}
}
