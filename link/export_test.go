package link

import "moot/attestation"

// Wake retries now whatever waits in the outbox for a peer.
func (l *Link) Wake(peer attestation.NodeID) {
	l.outbox.wake(peer, func(ln *lane) { ln.retry.Raise() })
}
