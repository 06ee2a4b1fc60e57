package seeddir

import (
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
)

// A Ref names a slot: "node/schema/key". The federation's own records have no node.
type Ref string

func refOf(node attestation.NodeID, schema, key string) Ref {
	return Ref(string(node) + "/" + schema + "/" + key)
}

func (r Ref) node() attestation.NodeID {
	node, _, _ := strings.Cut(string(r), "/")
	return attestation.NodeID(node)
}

// A Claim is where a good record belongs.
type Claim struct {
	Node    attestation.NodeID // the member it is about
	Key     string             // among that member's records of this kind
	Version uint64             // the highest holds the slot
	Wins    bool               // it takes the slot whatever the versions
	Forget  time.Time          // when the record may be dropped; zero for never
	Needs   []Ref              // the records it was judged by, in the order they must arrive
	Index   []string           // the names under which Find reaches it; local to this copy
	Clears  bool               // it ends all the member's records but those it needs
}

// A Kind describes one schema that the directory carries.
type Kind[T attestation.Record] struct {
	Topic    wake.Topic // announced when a record comes or goes
	MaxBytes int        // of one record; at most 256 KiB
	Quota    int        // slots per member, of a kind that members write at will; it is then paced too
	// Judge decides whether the signer may say this. Shape and signature are
	// checked before. It leaves lifetimes to readers: a record refused for a
	// clock that is set right later would never be sent again.
	Judge func(*store.Tx, attestation.Signed[T]) (Claim, error)
	// Stored, if set, runs in the transaction that stores a new record.
	Stored func(*store.Tx, attestation.Signed[T]) error
	// ByKeeper, if set, picks the records that only a present keeper may sign.
	ByKeeper func(T) bool
}

// Always is the ByKeeper of a kind that only keepers sign.
func Always[T any](T) bool { return true }

// kind is a Kind without its type.
type kind struct {
	topic    wake.Topic
	maxBytes int
	quota    int
	verify   func(Record) verified
	keeperOf func(Record) string // its signer, if that must be a keeper
}

// An origin says whether a record may still be turned away for its author's pace.
type origin int

const (
	settled origin = iota // our own, or from a directory's feed, which does not repeat it
	offered               // by a peer, who tries again
)

// verified is a record whose shape and signature were checked: refused, or ready to be judged.
type verified struct {
	Record
	origin  origin
	keeper  string
	refused error
	judge   func(*store.Tx) (Claim, error)
	stored  func(*store.Tx) error
}

// A Reader reads the records of one kind.
type Reader[T attestation.Record] struct{ schema string }

// Carry adds a kind of record to the directory. Call it before the link runs.
func Carry[T attestation.Record](d *Directory, k Kind[T]) Reader[T] {
	var zero T
	schema := zero.Signing().Schema
	keeperOf := func(value T) string {
		if k.ByKeeper == nil || !k.ByKeeper(value) {
			return ""
		}
		return value.Signing().Signer
	}
	d.kinds[schema] = kind{k.Topic, k.MaxBytes, k.Quota, func(record Record) verified {
		signed, err := attestation.Parse[T]([]byte(record.Body))
		if err != nil {
			return verified{refused: err}
		}
		attestation.VerifyAhead(&signed) // a Judge may verify it again
		v := verified{refused: signed.Verify(), keeper: keeperOf(signed.Value), judge: func(tx *store.Tx) (Claim, error) { return k.Judge(tx, signed) }}
		if k.Stored != nil {
			v.stored = func(tx *store.Tx) error { return k.Stored(tx, signed) }
		}
		return v
	}, func(record Record) string {
		var signed attestation.Signed[T]
		_ = signed.UnmarshalJSON([]byte(record.Body)) // it was parsed before it was stored
		return keeperOf(signed.Value)
	}}
	return Reader[T]{schema}
}

// Ref names a slot of this kind.
func (s Reader[T]) Ref(node attestation.NodeID, key string) Ref { return refOf(node, s.schema, key) }

// Digest returns the digest of the bytes in a slot, or "" if it is empty,
// without decoding them.
func (s Reader[T]) Digest(tx *store.Tx, node attestation.NodeID, key string) (attestation.Digest, error) {
	_, held, _, err := slotAt(tx, s.Ref(node, key))
	return held.Digest, err
}

// Get returns the record in a slot, and whether there is one.
func (s Reader[T]) Get(tx *store.Tx, node attestation.NodeID, key string) (attestation.Signed[T], bool, error) {
	log, held, found, err := slotAt(tx, s.Ref(node, key))
	if !found {
		return attestation.Signed[T]{}, false, err
	}
	signed, err := s.at(tx, log, held.Cursor)
	return signed, err == nil, err
}

// Of returns all of one member's records.
func (s Reader[T]) Of(tx *store.Tx, node attestation.NodeID) ([]attestation.Signed[T], error) {
	r, err := current(tx)
	if err != nil {
		return nil, err
	}
	held, err := slots.List(tx, r.Log.key(s.Ref(node, "")))
	records := make([]attestation.Signed[T], len(held))
	for i := 0; err == nil && i < len(held); i++ {
		records[i], err = s.at(tx, r.Log, held[i].Cursor)
	}
	return records, err
}

// Find visits the records indexed under a name that starts with prefix, in the
// order of the names, until visit returns false or fails.
func (s Reader[T]) Find(tx *store.Tx, prefix string, visit func(attestation.Signed[T]) (more bool, err error)) error {
	return s.findFrom(tx, prefix, prefix, visit)
}

func (s Reader[T]) findFrom(tx *store.Tx, prefix, from string, visit func(attestation.Signed[T]) (bool, error)) error {
	r, err := current(tx)
	if err != nil {
		return err
	}
	names := store.Range[string]{Prefix: r.Log.indexKey(s.schema, prefix), From: r.Log.indexKey(s.schema, from)}
	return index.Scan(tx, names, func(_ string, at store.Cursor) (bool, error) {
		signed, err := s.at(tx, r.Log, at)
		if err != nil {
			return false, err
		}
		return visit(signed)
	})
}

func (s Reader[T]) at(tx *store.Tx, log logID, at store.Cursor) (signed attestation.Signed[T], err error) {
	e, _, err := entries.At(tx, log, at)
	if err != nil {
		return signed, err
	}
	err = signed.UnmarshalJSON([]byte(e.Body))
	return signed, err
}
