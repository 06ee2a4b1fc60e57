// Package room decides who may take part in a room and in which relay epoch,
// and carries the room's live messages.
//
// A room has one authority, whose key is in its id. What is durable is a
// numbered log of signed facts, which the authority alone extends and every
// member folds into the same Projection. Facts, keys and attestations travel
// over the peer link, so they arrive whatever becomes of the room's relay:
//
//	member                              authority
//	sync{next fact, offers, relays} ->  numbers an offered join, ready or leave
//	                                <-  update{facts, key, attestation, backlog}
//	                                <-  push update{facts, key}, on every change
//
// What is live is held in memory by one session per room and node, a leader
// on the authority and a follower elsewhere, and travels sealed through the
// relay of the current epoch:
//
//	message                         ->  judged once per ref, by a Hear handler
//	                                <-  verdict; members hear what was accepted
//	                                <-  heartbeat, each second, unless the room rests
//
// A follower that misses anything, be it a fact, a key, a message or the
// heartbeats, has one remedy: it syncs.
package room
