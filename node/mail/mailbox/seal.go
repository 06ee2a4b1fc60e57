package mailbox

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// ErrDiverged refuses a record that does not continue this node's copy of a ledger.
var ErrDiverged = refusal.New(refusal.Mail, refusal.Conflict, "ledger-diverged",
	"this node's copy of the room differs from its host's, which went on from a backup without it",
	"create a new room; this one's log stays readable")

// sealed returns what a host signs of the ledger's next record: the record, its
// place, and the seal before it. So a host that has lost records can take them
// back from any member, and a member notices a history that is not its own.
func sealed(tx *store.Tx, rs roomState, r record) ([]byte, error) {
	last, err := ledgers.Head(tx, rs.ID)
	if err != nil {
		return nil, err
	}
	prior, _, err := ledgers.At(tx, rs.ID, last)
	content := r.Message.Raw()
	if err == nil && r.Event != nil {
		content, err = json.Marshal(r.Event, json.Deterministic(true))
	}
	return fmt.Appendf(nil, "moot-ledger.v1\x00%s\x00%s\x00%d\x00%s\x00%s", rs.ID, rs.Name, last+1, prior.Seal, attestation.DigestOf(content)), err
}

// checkSeal refuses a record that the host did not put next in this ledger.
func checkSeal(tx *store.Tx, rs roomState, r record) error {
	message, err := sealed(tx, rs, r)
	if err == nil && attestation.VerifyBytes(rs.Host, message, r.Seal) != nil {
		return ErrDiverged
	}
	return err
}
