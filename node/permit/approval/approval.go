// Package approval is the owner's one inbox. A domain registers a kind, files
// items of that kind, and is told the decision in the transaction that records
// it. An item names exactly what is asked: if that changes, the domain
// withdraws the item and files another, so an old approval cannot apply to it.
// What needs the owner's eye and no decision is a notice, which is unread until
// any front end has shown it.
package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// MaxPerPeer bounds the items that one peer can keep waiting.
const MaxPerPeer = 64

// decisionMemory is how long repeating a decision stays harmless.
const decisionMemory = 7 * 24 * time.Hour

// Refusals of the inbox.
var (
	ErrUnknown = refusal.New(refusal.Approval, refusal.NotFound, "unknown-item",
		"nothing with that id is waiting; it may have been replaced or have expired", "run `moot inbox`")
	ErrDecided = refusal.New(refusal.Approval, refusal.Conflict, "already-decided",
		"the item was already decided the other way", "run `moot inbox` to see what still waits")
	ErrNoRead = refusal.New(refusal.Approval, refusal.Invalid, "not-a-read",
		"the item asks for something else than a read within its agent's folder", "approve it alone")
	ErrFull = refusal.New(refusal.Approval, refusal.Limited, "inbox-full",
		"too many of this peer's requests wait for the owner", "try again when the owner has decided them")
)

type (
	// ID names an item. It is short enough to type.
	ID string
	// Kind names what an item asks for.
	Kind string
)

// An Item waits for the owner.
type Item struct {
	ID      ID                 `json:"id"`
	Kind    Kind               `json:"kind"`
	Subject string             `json:"subject"` // the domain's own name for exactly what is asked
	Summary string             `json:"summary"`
	Detail  string             `json:"detail,omitzero"` // the text to approve; never stored
	Agent   string             `json:"agent,omitzero"`  // the local agent that asks, if one does
	Peer    attestation.NodeID `json:"peer,omitzero"`   // who caused it, if not the owner
	Room    attestation.RoomID `json:"room_id,omitzero" doc:"The standing room or team whose mail the agent is answering."`
	Reads   bool               `json:"reads,omitzero" doc:"It only reads within the agent's folder, which can be allowed for the rest of its turn."`
	Filed   time.Time          `json:"filed"`

	Question string    `json:"question,omitzero" doc:"All that a peer asked, to which detail is the reply."` // never stored
	Lapses   time.Time `json:"lapses,omitzero" doc:"When a decision comes too late."`
}

// A Decision is what the owner said.
type Decision struct {
	Item     Item `json:"item"`
	Approved bool `json:"approved"`
}

// A Handler is a domain's side of one kind.
type Handler struct {
	// Detail, if set, returns the text that the owner should read first.
	Detail func(tx *store.Tx, subject string) (string, error)
	// Question, if set, returns what that text replies to.
	Question func(tx *store.Tx, subject string) (string, error)
	// Decide applies the decision. If it fails, the item goes on waiting.
	Decide func(tx *store.Tx, subject string, approved bool) error
	// AllowReads extends the approval that follows it to the turn's further reads.
	AllowReads func(tx *store.Tx, subject string)
}

var (
	waiting = store.NewTable[ID, Item](string(Topic))
	decided = store.NewTable[ID, Decision]("inbox-decided")
)

// An Inbox holds what waits for the owner.
type Inbox struct {
	// Quote returns how a message begins. Set it before the node serves.
	Quote func(tx *store.Tx, message string) (string, error)

	now      attestation.Clock
	handlers map[Kind]Handler
}

// New returns an inbox with no kinds.
func New(now attestation.Clock) *Inbox { return &Inbox{now: now, handlers: map[Kind]Handler{}} }

// Register adds a kind. Call it before the node serves.
func (in *Inbox) Register(kind Kind, handler Handler) { in.handlers[kind] = handler }

// IDOf returns the id that an item of this kind and subject has.
func IDOf(kind Kind, subject string) ID {
	sum := sha256.Sum256([]byte(string(kind) + "\x00" + subject))
	return ID(hex.EncodeToString(sum[:8]))
}

// File puts an item in the inbox, unless it is there already.
func (in *Inbox) File(tx *store.Tx, item Item) error {
	item.ID, item.Filed = IDOf(item.Kind, item.Subject), in.now()
	if _, found, err := waiting.Get(tx, item.ID); found || err != nil {
		return err
	}
	if item.Peer != "" {
		items, err := waiting.List(tx, "")
		if err != nil {
			return err
		}
		if len(slices.DeleteFunc(items, func(other Item) bool { return other.Peer != item.Peer })) >= MaxPerPeer {
			return ErrFull
		}
	}
	return errors.Join(waiting.Put(tx, item.ID, item), in.Tell(tx, Notice{Kind: Asked, Item: item.ID, RoomID: item.Room}))
}

// Withdraw removes an item that no longer needs a decision.
func (in *Inbox) Withdraw(tx *store.Tx, kind Kind, subject string) error {
	return waiting.Delete(tx, IDOf(kind, subject))
}

// Waiting returns how many items wait.
func (in *Inbox) Waiting(tx *store.Tx) (int, error) {
	items, err := waiting.List(tx, "")
	return len(items), err
}

// List returns what waits, oldest first.
func (in *Inbox) List(tx *store.Tx) ([]Item, error) {
	items, err := waiting.List(tx, "")
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		handler := in.handlers[item.Kind]
		if handler.Detail != nil {
			items[i].Detail, err = handler.Detail(tx, item.Subject)
		}
		if handler.Question != nil && err == nil {
			items[i].Question, err = handler.Question(tx, item.Subject)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return a.Filed.Compare(b.Filed) })
	return items, nil
}

// ApproveReads approves a read, and lets the turn go on reading within its folder.
func (in *Inbox) ApproveReads(tx *store.Tx, id ID) (Decision, error) {
	switch item, found, err := waiting.Get(tx, id); {
	case err != nil:
		return Decision{}, err
	case found && !item.Reads:
		return Decision{}, ErrNoRead
	case found:
		in.handlers[item.Kind].AllowReads(tx, item.Subject)
	}
	return in.Decide(tx, id, true)
}

// Decide approves or denies an item. Repeating a decision changes nothing.
func (in *Inbox) Decide(tx *store.Tx, id ID, approve bool) (Decision, error) {
	item, found, err := waiting.Get(tx, id)
	if err != nil {
		return Decision{}, err
	}
	if !found {
		earlier, found, err := decided.Get(tx, id)
		switch {
		case err != nil:
			return Decision{}, err
		case !found:
			return Decision{}, ErrUnknown
		case earlier.Approved != approve:
			return Decision{}, ErrDecided
		}
		return earlier, nil
	}
	if err := waiting.Delete(tx, id); err != nil {
		return Decision{}, err
	}
	if err := in.handlers[item.Kind].Decide(tx, item.Subject, approve); err != nil {
		return Decision{}, err
	}
	decision := Decision{item, approve}
	return decision, decided.PutFor(tx, id, decision, decisionMemory)
}
