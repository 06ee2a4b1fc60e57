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
	"this node's copy of the room differs from its host's, which went on from a backup or an old copy of its home",
	"create a new room; this one's log stays readable until `moot room delete`")

// sealed returns what a host signs of the ledger's next record: the record, its
// place, and the seal before it. So a host that has lost records can take them
// back from any member, and a member notices a history that is not its own.
func sealed(tx *store.Tx, rs roomState, r record) ([]byte, error) {
	last, err := ledgers.Head(tx, rs.ID)
	if err != nil {
		return nil, err
	}
	prior, _, err := ledgers.At(tx, rs.ID, last)
	if err != nil {
		return nil, err
	}
	return sealedAfter(rs, uint64(last), prior.Seal, r)
}

func sealedAfter(rs roomState, last uint64, priorSeal string, r record) ([]byte, error) {
	st, err := stubAfter(rs, last, priorSeal, r)
	return st.sealed(rs.ID), err
}

// A stub is all that it takes to check a record's seal.
type stub struct {
	Name    roomName           `json:"name"`
	Seq     uint64             `json:"seq" minimum:"1"`
	Prior   string             `json:"prior,omitzero" pattern:"^[A-Za-z0-9_-]{86}$"`
	Content attestation.Digest `json:"content"`
	Era     int64              `json:"era,omitzero"`
	Message MessageID          `json:"message,omitzero" pattern:"^m-[0-9a-f]{32}$"`
	Seal    string             `json:"seal" maxLength:"86"`
}

func stubAfter(rs roomState, last uint64, priorSeal string, r record) (stub, error) {
	st := stub{Name: rs.Name, Seq: last + 1, Prior: priorSeal, Era: r.Era, Seal: r.Seal}
	if r.Event != nil {
		content, err := json.Marshal(r.Event, json.Deterministic(true))
		st.Content = attestation.DigestOf(content)
		return st, err
	}
	if st.Content = contentOf(r.Message); r.Bound {
		st.Message = r.Message.Value.id()
	}
	return st, nil
}

func (st stub) sealed(id attestation.RoomID) []byte {
	message := fmt.Appendf(nil, "moot-ledger.v1\x00%s\x00%s\x00%d\x00%s\x00%s", id, st.Name, st.Seq, st.Prior, st.Content)
	if st.Era != 0 {
		message = fmt.Appendf(message, "\x00%d", st.Era)
	}
	if st.Message != "" {
		message = fmt.Appendf(message, "\x00%s", st.Message)
	}
	return message
}

// verifyAhead checks the signatures of what a page has past the record last, so that
// storing it does not hold the write lock for that.
func verifyAhead(tx *store.Tx, rs roomState, last uint64, p page) error {
	prior, _, err := ledgers.At(tx, rs.ID, store.Cursor(last))
	if err != nil || last-p.After >= uint64(len(p.Records)) {
		return err
	}
	fresh := p.Records[last-p.After:]
	verifySeals(rs, last, prior.Seal, fresh)
	for i := 0; i < len(fresh) && fresh[i].sealedOver != nil; i++ {
		attestation.VerifyAhead(&fresh[i].Message)
	}
	return nil
}

// verifySeals marks the records that follow last, each under the seal of the host of its time.
// It stops at a bad seal, as storing will. Whether a successor may be one is for fold to say.
func verifySeals(rs roomState, last uint64, priorSeal string, records []record) {
	host := rs.sealer()
	for i := range records {
		r := &records[i]
		if r.Event != nil && r.Event.Kind == EventSucceeded {
			host = r.Event.By
		}
		message, err := sealedAfter(rs, last+uint64(i), priorSeal, *r)
		if err != nil || attestation.VerifyBytes(host, message, r.Seal) != nil {
			return
		}
		if r.sealedOver, priorSeal = message, r.Seal; r.Event != nil && r.Event.Kind == EventHanded {
			host = r.Event.Member.node()
		}
	}
}
