package backup_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

// In this home the agent one got "old question" and, by Bcc, "old secret". It was
// removed and added again, and the released binary showed the new one all five messages.
func TestInAReleasedHomeAnAgentLosesItsPredecessorsMail(t *testing.T) {
	t.Parallel()
	ana := nodetest.New(t, "ana", "")
	testkit.Must(t, errors.Join(os.Remove(ana.Home.Config()), os.CopyFS(string(ana.Home), unzipped(t, released+"successor.zip"))))
	ana.Flags.Listen = new("127.0.0.1:0")
	ana.SetClock(time.Until(time.Date(2026, time.December, 31, 19, 0, 0, 0, time.UTC))) // soon after it was stored
	ana.Start()
	holds := func(got api.Mail, want ...string) {
		t.Helper()
		var texts []string
		for _, item := range got.Mail {
			texts = append(texts, item.Text)
		}
		if !slices.Equal(texts, want) {
			t.Errorf("got %q, want %q", texts, want)
		}
	}
	holds(nodetest.Must(ana, api.ListMail, api.MailQuery{As: "one"}), "own secret", "first question", "second question")
	holds(nodetest.Must(ana, api.WaitForMail, api.MailWait{As: "one"}), "first question", "second question")
}
