//go:build hardening && linux

package storage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

// churnVariable tells the test that it is the process whose memory is measured.
const churnVariable = "MOOT_TEST_CHURN"

func TestChurnedRecordsLevelOff(t *testing.T) {
	if os.Getenv(churnVariable) == "" {
		t.Parallel()
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), churnVariable+"=1", "GOGC=40") // as a node sets it
		output, err := child.CombinedOutput()
		t.Logf("%s", output)
		testkit.Must(t, err)
		return
	}
	dir := t.TempDir()
	db, err := store.Open(dir)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, db.Close()) }()
	if fresh := clustertest.DiskBytes(t, dir); fresh > 1<<20 {
		t.Errorf("a fresh store takes %d bytes", fresh)
	}
	// Each wave is 40 MiB of records, half of them under keys that are never
	// near a later one's. It expires before the next, so that the outcome does
	// not depend on the machine's speed.
	const waves, batches, batch = 5, 100, 400
	records, value := store.NewTable[string, string]("record"), strings.Repeat("x", 1000)
	var disk []int64
	for wave := range waves {
		for i := range batches {
			testkit.Must(t, db.Update(func(tx *store.Tx) error {
				for j := range batch / 2 {
					testkit.Must(t, records.PutFor(tx, attestation.Nonce(), value, time.Second))
					testkit.Must(t, records.PutFor(tx, fmt.Sprintf("~%d %03d %03d", wave, i, j), value, time.Second))
				}
				return nil
			}))
		}
		testkit.Eventually(t, "the wave to expire", func() bool {
			left, err := store.Read(db, func(tx *store.Tx) (left bool, err error) {
				_, left, err = records.Get(tx, fmt.Sprintf("~%d %03d %03d", wave, batches-1, batch/2-1))
				return left, err
			})
			return err == nil && !left
		})
		testkit.Must(t, db.Collect(t.Context()))
		disk = append(disk, clustertest.DiskBytes(t, dir)>>20)
	}
	peak := clustertest.MemoryKiB(t, os.Getpid(), "VmHWM") >> 10
	t.Logf("%d records; MiB of disk after each wave: %v; peak memory %d MiB", waves*batches*batch, disk, peak)
	if slices.Max(disk) > 16 || peak > 512 {
		t.Error("the store does not level off within 16 MiB of disk and 512 MiB of memory")
	}
}

func TestANodeKilledMidWriteKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	n := clustertest.Nodes(t, "ana")[0]
	clustertest.Call(t, n, api.CreateRoom, mailbox.NewRoom{Name: "notes"})
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged []mailbox.MessageID
	for kill := range 50 {
		ctx, stop := context.WithCancel(testkit.Context(t))
		acks := make(chan mailbox.MessageID)
		var writers sync.WaitGroup
		for range 3 { // so that one is always inside a commit
			writers.Go(func() {
				for ctx.Err() == nil {
					if sent, err := api.Call(ctx, n.Client, api.Say.At("notes"), mailbox.Letter{Text: strings.Repeat("word ", 400)}); err == nil {
						acks <- sent.Message
					}
				}
			})
		}
		go func() { writers.Wait(); close(acks) }()
		left := 1 + random.IntN(10)
		for id := range acks {
			acknowledged = append(acknowledged, id)
			if left--; left == 0 {
				n.Kill()
				stop()
			}
		}
		if stop(); left > 0 {
			t.Fatal("the node takes no writes")
		}
		// As a kill between creating a log and sizing it leaves them.
		for _, name := range []string{"%05d.mem", "%06d.vlog"}[:kill%3] {
			testkit.Must(t, os.WriteFile(n.Home.Path("store", fmt.Sprintf(name, 900+kill)), nil, 0o600))
		}
		testkit.Must(t, n.Restart(testkit.Context(t)))
	}
	stored := map[mailbox.MessageID]int{}
	for page := (mailbox.Page{Entries: make([]mailbox.Entry, 1)}); len(page.Entries) > 0; {
		page = clustertest.Call(t, n, api.ReadLog.At("notes"), api.Reading{Paging: api.Paging{After: api.Count(page.Next)}})
		for _, entry := range page.Entries {
			stored[entry.Message]++
		}
	}
	for _, id := range acknowledged {
		if stored[id] != 1 {
			t.Errorf("%s was acknowledged, and is there %d times", id, stored[id])
		}
	}
	t.Logf("%d messages acknowledged", len(acknowledged))
}
