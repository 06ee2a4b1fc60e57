package home_test

import (
	"os"
	"strings"
	"testing"

	"moot/internal/home"
	"moot/internal/testkit"
)

func TestALongLogStartsAnewUnderItsWriter(t *testing.T) {
	h := home.Home(t.TempDir())
	testkit.Must(t, h.TrimLog())
	log, err := os.OpenFile(h.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	defer log.Close()
	for _, text := range []string{strings.Repeat("x", 9<<20) + "old", "new"} {
		_, err := log.WriteString(text)
		testkit.Must(t, err)
		testkit.Must(t, h.TrimLog())
	}
	now, _ := os.ReadFile(h.Log())
	before, _ := os.ReadFile(h.Log() + ".1")
	if string(now) != "new" || len(before) != 8<<20 || !strings.HasSuffix(string(before), "old") {
		t.Errorf("the log has %d bytes, and the one before it %d", len(now), len(before))
	}
}
