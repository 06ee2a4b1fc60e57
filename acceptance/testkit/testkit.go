// Package testkit holds what the tests of several packages share.
package testkit

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
)

// Patience bounds every wait in a test. It is a guard against hanging, not a
// measure of speed.
const Patience = 60 * time.Second

// Context ends with the test, or when Patience runs out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits for a condition that nothing announces, such as the state
// of another process.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, tick := Context(t), time.NewTicker(10*time.Millisecond)
	defer tick.Stop()
	for !holds() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Store opens an empty store that closes with the test.
func Store(t testing.TB) *store.DB {
	t.Helper()
	db, err := store.Open(t.TempDir())
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Missing skips the test with a notice, or fails it under CI=true.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is required under CI=true", what)
	}
	t.Skipf("skipped: %s is not here", what)
}

// Root returns the directory of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns a path in the reference data beside the checkout.
func Shared(t testing.TB, path string) string {
	t.Helper()
	full := filepath.Join(Root(), "..", "shared", path)
	if _, err := os.Stat(full); err != nil {
		Missing(t, "../shared/"+path)
	}
	return full
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Counted returns how often a refusal is among counts.
func Counted(counts refusal.Counts, r *refusal.Refusal) uint64 {
	for _, c := range counts {
		if c.Layer == r.Layer && c.Code == r.Code {
			return c.Count
		}
	}
	return 0
}
