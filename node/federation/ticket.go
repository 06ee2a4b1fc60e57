package federation

import (
	"crypto/ed25519"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/relay"
)

// ErrTicket refuses text that is not a whole ticket.
var ErrTicket = refusal.New(refusal.Federation, refusal.Invalid, "bad-ticket",
	"that is not a ticket", "copy all of what `moot invite` printed, from moot1 to the end, and put it in quotes")

// The "1" is not in the alphabet, so the prefix cannot occur inside a ticket.
const (
	ticketPrefix   = "moot1"
	maxTicketBytes = 32 << 10
)

var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// A ticket is a pass, which relays see, and the secret that only its keeper does.
type ticket struct {
	pass   attestation.Signed[attestation.Pass]
	secret []byte
}

// packedTicket holds what it takes to rebuild the signed pass. As text it is
// the prefix, then in base32 this array in CBOR and its CRC-32.
type packedTicket struct {
	_               struct{} `cbor:",toarray"`
	Federation      [32]byte
	Keeper          []byte // its node's key, and unless it is the founder its owner's
	Secret          []byte
	Issued, Expires int64 // Unix seconds
	Relays          []packedRelay
	Signature       []byte
}

type packedRelay struct {
	_       struct{} `cbor:",toarray"`
	Address string   // without the scheme
	Key     []byte   // empty for the keeper's
}

func (t ticket) text() (string, error) {
	pass := t.pass.Value
	packed := packedTicket{Secret: t.secret, Issued: pass.Issued.Unix(), Expires: pass.Expires.Unix()}
	// The pass was made here, so its keys and its signature decode.
	federation, _ := attestation.PublicKey(pass.Federation())
	root, _ := attestation.PublicKey(pass.Root)
	if packed.Federation, packed.Keeper = [32]byte(federation), root; pass.For != "" {
		issuer, _ := attestation.PublicKey(pass.Issuer)
		packed.Keeper = append(packed.Keeper, issuer...)
	}
	packed.Signature, _ = base64.RawURLEncoding.DecodeString(pass.Signature.Value)
	for _, url := range pass.Relays {
		address, key, _ := strings.Cut(strings.TrimPrefix(url, "wss://"), "#")
		r := packedRelay{Address: address}
		if key != attestation.Bare(pass.Root) {
			r.Key, _ = attestation.PublicKey(key)
		}
		packed.Relays = append(packed.Relays, r)
	}
	raw, err := cbor.Marshal(packed)
	return ticketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))), err
}

// parseTicket reads a ticket as a chat program or a mail reader left it:
// wrapped, indented, quoted or fenced, and among other words. It verifies the pass.
func parseTicket(text string) (ticket, error) {
	if len(text) > maxTicketBytes {
		return ticket{}, ErrTicket.Because("that is too long to be a ticket")
	}
	candidates := strings.Split(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(text)), ticketPrefix)[1:]
	if len(candidates) == 0 {
		return ticket{}, ErrTicket.Because("a ticket starts with %s", ticketPrefix)
	}
	var found ticket
	var cause error
	for _, digits := range candidates {
		switch t, err := readTicket(digits); {
		case err != nil:
			cause = err
		case !found.pass.IsZero() && !found.equal(t):
			return ticket{}, ErrTicket.Because("that is more than one ticket").Then("give only the one that was made for you")
		default:
			found = t
		}
	}
	if found.pass.IsZero() {
		return ticket{}, cause
	}
	return found, nil
}

// readTicket reads the ticket that digits start with. CBOR says where it ends,
// so the words that follow do no harm.
func readTicket(digits string) (ticket, error) {
	if end := strings.IndexAny(digits, "0189"); end >= 0 {
		digits = digits[:end]
	}
	// Base32 takes only some lengths, and those words may have any.
	raw, _ := ticketEncoding.DecodeString(digits + "aaaaaaa"[:-len(digits)&7])
	raw = raw[:len(digits)*5/8]
	var contents cbor.RawMessage
	rest, err := cbor.UnmarshalFirst(raw, &contents)
	if err != nil || len(rest) < crc32.Size || crc32.ChecksumIEEE(contents) != binary.BigEndian.Uint32(rest) {
		return ticket{}, ErrTicket.Because("the ticket was cut short or changed on its way")
	}
	var packed packedTicket
	if err := cbor.Unmarshal(contents, &packed); err != nil {
		return ticket{}, ErrTicket.Because("the ticket's contents cannot be read").Then("run the same version of moot as its keeper")
	}
	return packed.unpack()
}

func (t ticket) equal(other ticket) bool {
	return t.pass.Digest() == other.pass.Digest() // which covers the secret
}

func (p packedTicket) unpack() (ticket, error) {
	node := p.Keeper[:min(len(p.Keeper), ed25519.PublicKeySize)]
	pass := attestation.Pass{
		Issuer: attestation.ParticipantOf(p.Federation[:]),
		Root:   attestation.NodeOf(node), Secret: attestation.DigestOf(p.Secret),
		Issued: time.Unix(p.Issued, 0).UTC(), Expires: time.Unix(p.Expires, 0).UTC(),
		Signature: attestation.Signature{Alg: attestation.AlgEd25519, Value: base64.RawURLEncoding.EncodeToString(p.Signature)},
	}
	if issuer := p.Keeper[len(node):]; len(issuer) > 0 {
		pass.For, pass.Issuer = pass.Issuer, attestation.ParticipantOf(issuer)
	}
	for _, r := range p.Relays {
		node := pass.Root
		if len(r.Key) > 0 {
			node = attestation.NodeOf(r.Key)
		}
		url, err := relay.MakeURL("wss://"+r.Address, node)
		if err != nil {
			return ticket{}, ErrTicket.Because("the ticket names a relay that cannot exist")
		}
		pass.Relays = append(pass.Relays, string(url))
	}
	t := ticket{secret: p.Secret}
	raw, err := json.Marshal(pass)
	if err == nil {
		t.pass, err = attestation.Parse[attestation.Pass](raw)
	}
	if err != nil || t.pass.Verify() != nil {
		return ticket{}, ErrTicket.Because("the ticket was not signed as it stands by its keeper")
	}
	return t, nil
}

func (t ticket) relays() []relay.URL {
	urls := make([]relay.URL, len(t.pass.Value.Relays))
	for i, url := range t.pass.Value.Relays {
		urls[i] = relay.URL(url)
	}
	return urls
}
