// Package sim runs a federation of real nodes and relays in virtual time, on a
// network and disks that a seed makes fail, and checks what happened.
//
//	seed ─▶ workload and faults ─▶ nodes, relays ─▶ history ─▶ invariants
//
// Its tests need the Go runtime that command run prepares, so they are behind
// the build tag simulation: use `make simulate`. On that runtime one goroutine
// runs until it blocks, which is why nothing here takes a lock.
// docs/testing.md has the method.
package sim
