package backup

import (
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/home"
)

// lastFile holds the Summary of a home's latest backup. It is beside the store,
// which a backup of a stopped node only reads.
const lastFile = "last-backup.json"

func remember(h home.Home, s Summary) error {
	raw, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return home.WriteFile(h.Path(lastFile), raw)
}

// Last returns when the node in h was last backed up, or zero if that is not known.
func Last(h home.Home, node attestation.NodeID) time.Time {
	var last Summary
	if raw, err := os.ReadFile(h.Path(lastFile)); err != nil || json.Unmarshal(raw, &last) != nil || last.Node != node {
		return time.Time{}
	}
	return last.Taken
}
