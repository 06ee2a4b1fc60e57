package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestProgressReachesAWatcherAndNoReply(t *testing.T) {
	n, dir := start(t, testkit.Store(t)), t.TempDir()
	fill := func(prefix string) {
		for i := range 3 {
			content := "Otters swim.\n" + strings.Repeat(" ", 750_000)
			testkit.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(prefix, i, ".md")), []byte(content), 0o600))
		}
	}
	n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: "notes", Notes: dir}})
	n.bindRoom("r", "a", bob)
	pieces := make(chan agent.Live, 16)
	background(t, func(ctx context.Context) error {
		return n.Watch(ctx, "a", func(piece agent.Live) error { pieces <- piece; return nil })
	})
	equal(t, <-pieces, agent.Live{})
	watched := func() (progress, text string) {
		for piece := (agent.Live{}); !piece.Ended; progress, text = progress+piece.Progress, text+piece.Text {
			piece = <-pieces
		}
		return progress, text
	}
	const line = "indexing notes: 0%, 0 of 3 files"

	fill("first")
	_, err := n.Test(t.Context(), "a")
	testkit.Must(t, err)
	progress, _ := watched()
	equal(t, progress, line)

	fill("second")
	outcome, err := n.invoke(t.Context(), "r", "1", inquirium.Request{Question: "Do otters swim?"})
	testkit.Must(t, err)
	progress, text := watched()
	equal(t, progress, line)
	equal(t, text, outcome.Text)
	equal(t, strings.HasPrefix(text, "> Otters swim.") && !strings.Contains(text, "indexing"), true)
}
