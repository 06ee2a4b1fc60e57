package wake_test

import (
	"testing"

	"moot/internal/wake"
)

func TestATapHearsBeforeASleeperWakes(t *testing.T) {
	var hub wake.Hub
	changed, cancel := hub.Subscribe("a")
	defer cancel()
	taps := 0
	hub.Tap(func(wake.Topic) {
		if taps++; len(changed) > 0 {
			t.Error("the sleeper would find nothing recorded")
		}
	})
	if hub.Announce("a/b"); taps != 1 || len(changed) != 1 {
		t.Errorf("%d taps and %d wake-ups", taps, len(changed))
	}
}
