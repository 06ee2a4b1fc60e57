package seeddir

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// Refusals of records.
var (
	ErrKind = refusal.New(refusal.Directory, refusal.Invalid, "unknown-kind",
		"the directory does not carry this kind of record", "upgrade moot on this node")
	ErrQuota = refusal.New(refusal.Directory, refusal.TooLarge, "over-quota",
		"the member stores too much in the directory", "withdraw what is no longer needed, and let it expire")
	ErrRate = refusal.New(refusal.Directory, refusal.Limited, "publishing-too-fast",
		"the member changes its records too often", "wait: what is queued is delivered at that pace")
	ErrStale = refusal.New(refusal.Directory, refusal.Conflict, "stale-sequence",
		"the directory holds a later version of the record", "publish it again with a higher sequence number")
)

// A Record is a signed record of any kind, as it travels and is stored. Its
// body is a string so that it keeps its bytes, and so that no member can nest
// one deeply enough to spoil the page that carries it.
type Record struct {
	Schema string `json:"schema" maxLength:"128"`
	Body   string `json:"body"`
}

// Pack returns a signed record as a Record.
func Pack[T attestation.Record](signed attestation.Signed[T]) Record {
	return Record{signed.Value.Signing().Schema, string(signed.Raw())}
}

type entry struct {
	Record
	Needs []Ref `json:"needs,omitzero"`
}

// A slot points to the entry that holds it, and lists what must go with it.
type slot struct {
	Ref     Ref                `json:"ref"`
	Schema  string             `json:"schema"`
	Cursor  store.Cursor       `json:"cursor"`
	Version uint64             `json:"version"`
	Digest  attestation.Digest `json:"digest"`
	Forget  time.Time          `json:"forget,omitzero"`
	Index   []string           `json:"index,omitzero"`
}

func (s slot) spent(now time.Time) bool {
	return !s.Forget.IsZero() && now.Sub(s.Forget) > attestation.Skew
}

var (
	entries = store.NewLog[logID, entry]("directory")
	slots   = store.NewTable[string, slot]("directory-slot")
	index   = store.NewTable[string, store.Cursor]("directory-index")
)

func (l logID) key(ref Ref) string { return string(l) + "/" + string(ref) }

func (l logID) indexKey(schema, name string) string { return string(l) + "/" + schema + "/" + name }

func (l logID) indexRow(s slot, name string) string {
	return fmt.Sprintf("%s %012x", l.indexKey(s.Schema, name), uint64(s.Cursor))
}

func slotAt(tx *store.Tx, ref Ref) (logID, slot, bool, error) {
	r, err := current(tx)
	if err != nil {
		return "", slot{}, false, err
	}
	held, found, err := slots.Get(tx, r.Log.key(ref))
	return r.Log, held, found, err
}

// verify checks all that needs no transaction.
func (d *Directory) verify(record Record, from origin) (v verified) {
	switch k, ok := d.kinds[record.Schema]; {
	case !ok:
		v.refused = ErrKind.Because("the directory does not carry %q records", record.Schema)
	case len(record.Body) > k.maxBytes:
		v.refused = ErrQuota.Because("a %s may take %d bytes, not %d", record.Schema, k.maxBytes, len(record.Body)).Then("make it smaller")
	default:
		v = k.verify(record)
	}
	v.Record, v.origin = record, from
	return v
}

func (d *Directory) verifyAll(records []Record, from origin) (all []verified) {
	for _, record := range records {
		all = append(all, d.verify(record, from))
	}
	return all
}

// Putting verifies a record now, so that the write lock need not wait for that.
// What it returns stores it in this copy alone. The same record twice is no refusal.
func (d *Directory) Putting(record Record) func(*store.Tx) error {
	v := d.verify(record, settled)
	return func(tx *store.Tx) error {
		_, err := d.admit(tx, v)
		return err
	}
}

// admit judges a record and gives it its slot. It writes nothing before its
// last final refusal, so the transaction can go on after one.
func (d *Directory) admit(tx *store.Tx, v verified) (Claim, error) {
	if v.refused != nil {
		return Claim{}, v.refused
	}
	if err := d.checkKeeper(tx, v); err != nil {
		return Claim{}, err
	}
	claim, err := v.judge(tx)
	if err != nil {
		return Claim{}, err
	}
	s := slot{
		Ref: refOf(claim.Node, v.Schema, claim.Key), Schema: v.Schema, Version: claim.Version,
		Digest: attestation.DigestOf(v.Body), Forget: claim.Forget, Index: claim.Index,
	}
	log, held, found, err := slotAt(tx, s.Ref)
	if found && v.keeper != "" && !claim.Wins && held.Version >= s.Version && held.Digest != s.Digest {
		// Keepers share these slots. No version of a removed one stands, and a tie needs a rule.
		var custody Custody
		custody, err = d.Custody(tx, s.Ref)
		claim.Wins = custody.Orphan || held.Version == s.Version && s.Digest < held.Digest
	}
	switch {
	case err != nil:
		return Claim{}, err
	case found && held.Digest == s.Digest:
		return claim, nil
	case found && held.Version >= s.Version && !claim.Wins:
		return Claim{}, ErrStale.Because("the directory holds version %d of this %s", held.Version, v.Schema)
	case found:
		err = d.drop(tx, log, held)
	default:
		err = d.makeRoom(tx, log, claim.Node, v.Schema)
	}
	if err == nil && claim.Clears {
		err = d.clear(tx, log, claim)
	}
	if err == nil {
		err = d.append(tx, log, s, entry{v.Record, claim.Needs})
	}
	if err == nil && v.origin == offered && d.kinds[v.Schema].quota > 0 {
		err = d.charge(tx, claim.Node)
	}
	if err == nil && v.stored != nil {
		err = v.stored(tx)
	}
	return claim, err
}

// checkKeeper's refusal is final. A record whose signer this copy comes to know
// as a keeper is fetched again then.
func (d *Directory) checkKeeper(tx *store.Tx, v verified) error {
	if v.keeper == "" {
		return nil
	}
	keepers, err := d.Keepers(tx)
	if err != nil || keepers.Counts(v.keeper) {
		return err
	}
	if slices.Contains(keepers.Former, attestation.ParticipantID(v.keeper)) {
		return attestation.ErrFormerKeeper.Because("the %s was signed by a keeper that has since been removed", v.Schema)
	}
	return attestation.ErrStranger.Because("the %s was signed by no keeper of this federation", v.Schema)
}

// Each new record travels to every node, so a member may offer only so many.
// The burst replaces a full quota of offers four times over.
const recordsPerDay, recordBurst = 2880, 512

var recordMeter = link.NewMeter("directory-meter", recordsPerDay, recordBurst)

// charge bills a record to its author, whoever passed it on. Its refusal is not
// final, so it undoes the transaction, and the author's outbox keeps the record.
func (d *Directory) charge(tx *store.Tx, author attestation.NodeID) error {
	wait, err := recordMeter.Spend(tx, author, 1, d.now())
	if wait > 0 {
		return ErrRate.Because("a member may publish %d records at once, then %d a day", recordBurst, recordsPerDay).After(wait)
	}
	return err
}

// makeRoom enforces a member's quota, at the cost of a spent record if need be.
func (d *Directory) makeRoom(tx *store.Tx, log logID, node attestation.NodeID, schema string) error {
	quota := d.kinds[schema].quota
	if quota == 0 {
		return nil
	}
	held, err := slots.List(tx, log.key(refOf(node, schema, "")))
	if err != nil || len(held) < quota {
		return err
	}
	if i := slices.IndexFunc(held, func(s slot) bool { return s.spent(d.now()) }); i >= 0 {
		return d.drop(tx, log, held[i])
	}
	return ErrQuota.Because("a member may keep %d %s records", quota, schema)
}

func (d *Directory) clear(tx *store.Tx, log logID, claim Claim) error {
	held, err := slots.List(tx, log.key(Ref(claim.Node+"/")))
	for i := 0; err == nil && i < len(held); i++ {
		if !slices.Contains(claim.Needs, held[i].Ref) {
			err = d.drop(tx, log, held[i])
		}
	}
	return err
}

func (d *Directory) append(tx *store.Tx, log logID, s slot, e entry) (err error) {
	if s.Cursor, err = entries.Append(tx, log, e); err != nil {
		return err
	}
	for _, name := range s.Index {
		if err := index.Put(tx, log.indexRow(s, name), s.Cursor); err != nil {
			return err
		}
	}
	tx.Announce(d.kinds[s.Schema].topic)
	return slots.Put(tx, log.key(s.Ref), s)
}

func (d *Directory) drop(tx *store.Tx, log logID, s slot) error {
	for _, name := range s.Index {
		if err := index.Delete(tx, log.indexRow(s, name)); err != nil {
			return err
		}
	}
	if err := entries.Drop(tx, log, s.Cursor); err != nil {
		return err
	}
	tx.Announce(d.kinds[s.Schema].topic)
	return slots.Delete(tx, log.key(s.Ref))
}

// recordsPerWrite keeps a transaction within the store's limit, whatever the
// records' index entries.
const recordsPerWrite = 32

// accept stores records from a peer, checking signatures outside the write
// lock. One bad record does not hold up the rest: it returns each one's refusal.
func (d *Directory) accept(records []Record, from origin) (refused []error, err error) {
	checked, refused := d.verifyAll(records, from), make([]error, len(records))
	for next := 0; err == nil && next < len(records); {
		err = d.db.Update(func(tx *store.Tx) error {
			// A record that clears a member's others fills a transaction by itself.
			for claim, end := (Claim{}), min(next+recordsPerWrite, len(records)); next < end && !claim.Clears; next++ {
				claim, refused[next] = d.admit(tx, checked[next])
				if checked[next].refused == nil && refused[next] != nil && !refusal.Final(refused[next]) {
					return refused[next]
				}
			}
			return nil
		})
	}
	if errors.Is(err, store.ErrFull) {
		d.acceptRevocations(records)
	}
	return refused, err
}

// needed returns the records in the slots that follow a cursor in the log.
func needed(tx *store.Tx, refs []Ref, after store.Cursor) ([]Record, error) {
	var records []Record
	for _, ref := range refs {
		log, held, found, err := slotAt(tx, ref)
		if err != nil {
			return nil, err
		}
		if !found || held.Cursor <= after {
			continue
		}
		e, _, err := entries.At(tx, log, held.Cursor)
		if err != nil {
			return nil, err
		}
		records = append(records, e.Record)
	}
	return records, nil
}
