package seal

import (
	"crypto/cipher"
	"encoding/binary"
	"slices"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"

	"moot/attestation"
)

// keptKeys is how many keys still open frames, so that those in flight when
// the readers change need not be sent again.
const keptKeys = 8

// A KeyID names a key and orders it among those that one owner's process made.
type KeyID struct {
	Series uint64 `json:"series"` // random, and new whenever the owner restarts
	Serial uint32 `json:"serial"`
}

func (id KeyID) append(b []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, id.Series), id.Serial)
}

// Replaces reports whether id may be a later key than other. Series have no
// order, so each is taken to replace the rest.
func (id KeyID) Replaces(other KeyID) bool {
	return id.Series != other.Series || id.Serial > other.Serial
}

// A Key is an audience's secret. It belongs in a link.Call and nowhere else.
type Key struct {
	ID     KeyID  `json:"id"`
	Secret []byte `json:"secret"`
}

// A Keyring holds the latest keys of one audience. It is safe for concurrent use.
type Keyring struct {
	Audience

	mu      sync.Mutex
	keys    []usableKey          // newest first
	readers []attestation.NodeID // sorted; on the owner only
}

// Own returns the owner's keyring, with a first key and no other readers.
func Own(audience Audience) *Keyring {
	k := &Keyring{Audience: audience}
	// 48 bits, so that the series survives any JSON reader.
	k.generate(KeyID{Series: binary.BigEndian.Uint64(attestation.Random(8))>>16 + 1})
	return k
}

// Follow returns a reader's keyring, empty until Install.
func Follow(audience Audience) *Keyring { return &Keyring{Audience: audience} }

// SetReaders tells the owner's keyring who may read. If that is a change,
// frames sealed from now on are under a key that nobody has been handed yet.
func (k *Keyring) SetReaders(readers []attestation.NodeID) {
	readers = slices.Sorted(slices.Values(readers))
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Equal(readers, k.readers) {
		k.readers = readers
		k.generate(k.keys[0].ID)
	}
}

// Hand returns the current key for a current reader, and for nobody else.
func (k *Keyring) Hand(reader attestation.NodeID) (Key, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, ok := slices.BinarySearch(k.readers, reader); !ok {
		return Key{}, false
	}
	return k.keys[0].Key, true
}

// Install takes a key that came from the owner. One that was overtaken on the
// way by its successor is ignored.
func (k *Keyring) Install(key Key) error {
	aead, err := chacha20poly1305.NewX(key.Secret)
	if err != nil {
		return ErrBroken.Because("the audience's key has the wrong length")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.keys) == 0 || key.ID.Replaces(k.keys[0].ID) {
		k.add(usableKey{key, aead})
	}
	return nil
}

// Current returns the id of the key that Seal uses; zero if there is none.
func (k *Keyring) Current() KeyID {
	key, _ := k.current()
	return key.ID
}

func (k *Keyring) generate(previous KeyID) {
	key := Key{KeyID{previous.Series, previous.Serial + 1}, attestation.Random(chacha20poly1305.KeySize)}
	aead, _ := chacha20poly1305.NewX(key.Secret) // fails only on a wrong length
	k.add(usableKey{key, aead})
}

func (k *Keyring) add(key usableKey) {
	k.keys = append([]usableKey{key}, k.keys[:min(len(k.keys), keptKeys-1)]...)
}

func (k *Keyring) current() (usableKey, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.keys) == 0 {
		return usableKey{}, false
	}
	return k.keys[0], true
}

func (k *Keyring) find(id KeyID) (cipher.AEAD, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.keys {
		if key.ID == id {
			return key.cipher, nil
		}
	}
	if len(k.keys) == 0 || id.Replaces(k.keys[0].ID) {
		return nil, ErrNoKey
	}
	return nil, ErrOldKey
}
