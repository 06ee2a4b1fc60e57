package node

import (
	"moot/attestation"
	"moot/internal/store"
	"moot/node/permit/approval"
)

// kindKeepers is the inbox's kind for a change of keepers.
const kindKeepers approval.Kind = "keepers"

// keeperInbox is the owner's inbox as the federation, which lies below it, sees it.
type keeperInbox struct{ inbox *approval.Inbox }

func (k keeperInbox) Ask(tx *store.Tx, subject string, from attestation.NodeID, summary string) error {
	return k.inbox.File(tx, approval.Item{Kind: kindKeepers, Subject: subject, Peer: from, Summary: summary})
}

func (k keeperInbox) Withdraw(tx *store.Tx, subject string) error {
	return k.inbox.Withdraw(tx, kindKeepers, subject)
}

func (k keeperInbox) Tell(tx *store.Tx, summary string) error {
	return k.inbox.Tell(tx, approval.Notice{Kind: approval.Keepers, Summary: summary, Place: approval.Federation})
}
