package agent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitForTheOwnerStopsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := &Work{patient: true}, time.Now()
		ctx, cancel := w.limit(t.Context(), time.Minute)
		defer cancel()
		time.Sleep(20 * time.Second)
		first, second := w.Pause(), w.Pause()
		time.Sleep(time.Hour)
		first()
		time.Sleep(time.Hour)
		if _, limited := ctx.Deadline(); limited || ctx.Err() != nil {
			t.Fatalf("while it waits: %v", ctx.Err())
		}
		second()
		<-ctx.Done()
		if worked := time.Since(began) - w.Waited(); worked != time.Minute || w.Waited() != 2*time.Hour || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("it worked for %v and waited for %v: %v", worked, w.Waited(), ctx.Err())
		}
	})
}

func TestAllowedReadsEndWithAnyoneElsesWords(t *testing.T) {
	var w Work
	bo := FromOwner().With(FromPeer("bo"))
	if w.MayRead(FromOwner()) {
		t.Error("reads were allowed from the start")
	}
	if w.AllowReads(bo); !w.MayRead(bo) || w.MayRead(bo.With(FromPeer("cy"))) || w.MayRead(bo.With(Origin{})) {
		t.Error("the allowance does not follow the origin")
	}
}
