package relay

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

// Version is the version of the protocol. The start of the hello and the close
// frame are the same in every version, so a mismatch can always be explained.
const Version = 2

const helloBytes = 2 + keyBytes + nonceBytes + 8

// The two ends sign the same transcript under different labels.
const (
	relayLabel = "moot-relay-v1 relay\x00"
	nodeLabel  = "moot-relay-v1 node\x00"
)

// transcript holds the relay's key, so that one relay cannot pass a node's
// proof on to another.
func transcript(label string, relay nodeKey, hello, challenge []byte) []byte {
	return slices.Concat([]byte(label), relay[:], hello, challenge)
}

// freshness returns a nonce and the time, which each end contributes.
func freshness(now time.Time) []byte {
	return binary.BigEndian.AppendUint64(attestation.Random(nonceBytes), uint64(now.UnixMilli()))
}

func timeIn(fresh []byte) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(fresh[nonceBytes:])))
}

// expect reads a message that starts with a frame of the wanted kind, and
// returns that frame's payload and the frames after it.
func (s *socket) expect(want kind) (fields, []byte, error) {
	m, err := s.read()
	if err != nil {
		return nil, nil, err
	}
	defer m.release()
	k, payload, rest, err := cutFrame(bytes.Clone(m.b))
	switch {
	case err != nil:
		return nil, nil, err
	case k == kindClose && (want == kindChallenge || want == kindWelcome):
		return nil, nil, decodeRefusal(payload)
	case k != want:
		return nil, nil, ErrProtocol.Because("the handshake needs a frame of kind %#x, not %#x", want, k)
	}
	return payload, rest, nil
}

// challenge is the relay's half of the handshake, up to the welcome. It returns
// the key that the node proved and the credential that it showed.
func (s *socket) challenge(key *attestation.Key, now attestation.Clock) (node nodeKey, shown attestation.Credential, err error) {
	hello, _, err := s.expect(kindHello)
	if err != nil {
		return node, shown, err
	}
	rest := hello
	if err := checkVersion(rest.u16()); err != nil {
		return node, shown, err
	}
	if len(hello) != helloBytes {
		return node, shown, ErrProtocol.Because("the hello has the wrong length")
	}
	node = rest.key()

	self, ours := nodeKey(key.Public()), freshness(now())
	s.send(kindChallenge, ours, ed25519.Sign(key.Private(), transcript(relayLabel, self, hello, ours)))
	proof, _, err := s.expect(kindProof)
	if err != nil {
		return node, shown, err
	}
	if !ed25519.Verify(node[:], transcript(nodeLabel, self, hello, ours), proof.take(ed25519.SignatureSize)) {
		return node, shown, ErrUnproven
	}
	if err := attestation.CheckClock("the node", timeIn(rest), timeIn(ours)); err != nil {
		return node, shown, err
	}
	shown, err = shape.Decode[attestation.Credential](proof)
	return node, shown, err
}

func checkVersion(node uint16) error {
	if node == Version {
		return nil
	}
	older := "the relay"
	if node < Version {
		older = "the node"
	}
	return ErrVersion.Because("the relay speaks protocol %d and the node %d, so %s must be upgraded", Version, node, older).
		Then("upgrade moot on %s", older)
}

// prove is the node's half of the handshake. It returns the frames that came
// in the same message as the welcome, and the relay's time.
func (s *socket) prove(relay nodeKey, p *Pool) ([]byte, reading, error) {
	key, now := p.options.Key, p.options.Now
	shown, err := encodeCredential(p.options.Credential())
	if err != nil {
		return nil, reading{}, err
	}
	ours := freshness(now())
	hello := slices.Concat(binary.BigEndian.AppendUint16(nil, Version), key.Public(), ours)
	s.send(kindHello, hello)
	challenge, _, err := s.expect(kindChallenge)
	if err != nil {
		return nil, reading{}, err
	}
	theirs := challenge.take(len(ours))
	if !ed25519.Verify(relay[:], transcript(relayLabel, relay, hello, theirs), challenge) {
		return nil, reading{}, ErrWrongKey
	}
	s.send(kindProof, ed25519.Sign(key.Private(), transcript(nodeLabel, relay, hello, theirs)), shown)
	early, err := s.awaitWelcome(p)
	if errors.Is(err, attestation.ErrClock) {
		// The relay's wording is from where it stands; our user stands here.
		if skew := attestation.CheckClock("the relay", timeIn(theirs), timeIn(ours)); skew != nil {
			return nil, reading{}, skew
		}
	}
	return early, reading{timeIn(theirs), time.Now()}, err
}

// awaitWelcome exchanges root records meanwhile, and returns the frames after the welcome.
func (s *socket) awaitWelcome(p *Pool) (rest []byte, err error) {
	for err == nil {
		if len(rest) == 0 {
			m, err := s.read()
			if err != nil {
				return nil, err
			}
			rest = bytes.Clone(m.b)
			m.release()
		}
		var k kind
		var payload fields
		switch k, payload, rest, err = cutFrame(rest); {
		case err != nil:
		case k == kindWelcome:
			return rest, nil
		case k == kindClose:
			err = decodeRefusal(payload)
		case k != kindChain:
			err = ErrProtocol.Because("the handshake needs a frame of kind %#x, not %#x", kindWelcome, k)
		case len(payload) == 0:
			s.send(kindChain, p.ownChain())
		default:
			err = p.hearChain(payload)
		}
	}
	return nil, err
}

func encodeCredential(credential attestation.Credential) ([]byte, error) {
	raw, err := json.Marshal(credential)
	if err != nil {
		return nil, err
	}
	return raw, checkRecord(raw)
}
