package api

import "moot/internal/store"

// GetUsage reads every key of the store, so it takes longer than GetStatus.
var GetUsage = Endpoint[None, Usage]{get, "/v1/usage", "Count what the node holds, on disk and in memory"}

// Usage is what a node holds.
type Usage struct {
	Disk       store.Space   `json:"disk"`
	Tables     []store.Tally `json:"tables"`
	HeapBytes  uint64        `json:"heap_bytes" doc:"In use at the last garbage collection."`
	Goroutines int           `json:"goroutines"`
}
