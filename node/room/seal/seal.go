// Package seal signs and encrypts live frames for an audience.
//
// An audience has an owner node. The owner makes its keys, hands the current
// one over the peer link to the current readers and nobody else, and replaces
// it whenever the readers change. Keys live in memory only. The relay carries
//
//	version (1) | key id (12) | nonce (24) | XChaCha20-Poly1305(letter)
//	letter = sender's key (32) | signature (64) | payload
//
// Cipher and signature both cover the room, the audience, the relay epoch and
// the key id. So a frame is worthless in any other place, and a reader, who
// can encrypt, still cannot speak for anyone else.
package seal

import (
	"crypto/cipher"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"moot/attestation"
	"moot/internal/refusal"
)

const (
	version      = 1
	keyIDSize    = 12
	headerSize   = 1 + keyIDSize + chacha20poly1305.NonceSizeX
	envelopeSize = ed25519.PublicKeySize + ed25519.SignatureSize

	// Overhead is how much longer a frame's body is than its payload.
	Overhead = headerSize + envelopeSize + chacha20poly1305.Overhead
)

// Refusals of frames.
var (
	ErrNoKey = refusal.New(refusal.Room, refusal.Unavailable, "no-key",
		"this node has not got the audience's current key", "wait: its owner hands it to every reader")
	ErrOldKey = refusal.New(refusal.Room, refusal.Denied, "old-key",
		"the frame was sealed under a key that has been replaced", "have the sender send it again")
	ErrBroken = refusal.New(refusal.Room, refusal.Denied, "broken-seal",
		"the frame is damaged, forged, or from another room or epoch", "have the sender send it again")
)

// An Audience is those who may open the frames that carry its number.
type Audience struct {
	Room   attestation.RoomID
	Owner  attestation.NodeID
	Number uint32
}

// A Letter is a payload under its sender's signature. It can be passed on over
// the peer link, and checked there, after its key is gone.
type Letter struct {
	Epoch     uint64 `json:"epoch"`
	Key       KeyID  `json:"key"`
	Sender    []byte `json:"sender"`
	Signature []byte `json:"signature"`
	Payload   []byte `json:"payload"`
}

// From returns the sender as a participant.
func (l Letter) From() attestation.ParticipantID {
	return attestation.ParticipantOf(l.Sender)
}

// binding is what ties a frame to its place. Ids hold no NUL.
func (a Audience) binding(epoch uint64, key KeyID) []byte {
	b := fmt.Appendf(nil, "%s\x00%s\x00", a.Room, a.Owner)
	b = binary.BigEndian.AppendUint32(b, a.Number)
	return key.append(binary.BigEndian.AppendUint64(b, epoch))
}

func (a Audience) signed(l Letter) []byte {
	message, _ := attestation.Wrapped("moot-sealed-frame.v1")(slices.Concat(a.binding(l.Epoch, l.Key), l.Sender, l.Payload))
	return message // Wrapped never fails
}

// Verify checks that the letter's sender wrote it to this audience.
func (a Audience) Verify(l Letter) error {
	if len(l.Sender) != ed25519.PublicKeySize || !ed25519.Verify(l.Sender, a.signed(l), l.Signature) {
		return ErrBroken
	}
	return nil
}

// Seal signs payload and encrypts it under the current key.
func (k *Keyring) Seal(epoch uint64, from *attestation.Key, payload []byte) (letter Letter, body []byte, err error) {
	key, ok := k.current()
	if !ok {
		return Letter{}, nil, ErrNoKey
	}
	letter = Letter{Epoch: epoch, Key: key.ID, Sender: from.Public(), Payload: payload}
	letter.Signature = ed25519.Sign(from.Private(), k.signed(letter))

	nonce := attestation.Random(chacha20poly1305.NonceSizeX)
	body = append(make([]byte, 0, Overhead+len(payload)), version)
	body = append(key.ID.append(body), nonce...)
	plain := slices.Concat(letter.Sender, letter.Signature, payload)
	return letter, key.cipher.Seal(body, nonce, plain, k.binding(epoch, key.ID)), nil
}

// Open decrypts a frame's body and checks its signature. Whether the sender
// may speak is for the caller to judge.
func (k *Keyring) Open(epoch uint64, body []byte) (Letter, error) {
	if len(body) < Overhead || body[0] != version {
		return Letter{}, ErrBroken
	}
	id := KeyID{binary.BigEndian.Uint64(body[1:]), binary.BigEndian.Uint32(body[9:])}
	aead, err := k.find(id)
	if err != nil {
		return Letter{}, err
	}
	plain, err := aead.Open(nil, body[1+keyIDSize:headerSize], body[headerSize:], k.binding(epoch, id))
	if err != nil {
		return Letter{}, ErrBroken
	}
	letter := Letter{epoch, id, plain[:ed25519.PublicKeySize], plain[ed25519.PublicKeySize:envelopeSize], plain[envelopeSize:]}
	if err := k.Verify(letter); err != nil {
		return Letter{}, err
	}
	return letter, nil
}

// A usableKey is a key with its cipher set up.
type usableKey struct {
	Key
	cipher cipher.AEAD
}
