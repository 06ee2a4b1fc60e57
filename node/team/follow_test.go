package team_test

import (
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/team"
)

// BenchmarkFollow reads a transcript of 10,000 lines whole, and from its last change.
func BenchmarkFollow(b *testing.B) {
	const total = 10_000
	k := teamtest.Start(b, teamtest.Echo)
	for range total {
		nodetest.Must(k.Node, api.Say.At(string(k.Team)), mailbox.Letter{As: string(k.Controller), Text: strings.Repeat("word ", 60)})
	}
	for _, after := range []int{0, total - 1} {
		b.Run(fmt.Sprint("after=", after), func(b *testing.B) {
			for b.Loop() {
				read := after
				testkit.Must(b, api.Follow(b.Context(), k.Node.Client, api.FollowThread.At(string(k.Team), "parent"), api.ThreadCursor{After: api.Count(after)},
					func(u team.Update) (bool, error) {
						read += len(u.Lines)
						return u.More, nil
					}))
				if read != total {
					b.Fatalf("read up to line %d", read)
				}
			}
		})
	}
}
