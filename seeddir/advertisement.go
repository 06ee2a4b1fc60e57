package seeddir

import (
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

const advertisementSchema = "node-advertisement.v1"

// An Advertisement is a node's own statement of where it listens. It shows
// reachability and grants nothing. The highest Sequence wins.
type Advertisement struct {
	_           struct{}                  `additionalProperties:"true"`
	Version     int                       `json:"schema/v" enum:"1"`
	ID          string                    `json:"advertisement/id" minLength:"1"`
	Node        attestation.NodeID        `json:"node/id"`
	Sequence    uint64                    `json:"sequence/no"`
	Advertised  time.Time                 `json:"advertised-at"`
	Expires     time.Time                 `json:"expires-at"`
	KeyAlg      string                    `json:"key/alg" enum:"ed25519"`
	Key         string                    `json:"key/public" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
	Federation  string                    `json:"federation/id,omitzero" minLength:"1"`
	Succession  *Succession               `json:"succession,omitzero"`
	Endpoints   []Endpoint                `json:"endpoints" minItems:"1"`
	Transports  []string                  `json:"transports/supported" minItems:"1" uniqueItems:"true" enum:"wss"`
	Annotations shape.Object              `json:"policy_annotations,omitzero"`
	Signature   attestation.OpenSignature `json:"signature"`
}

// An Endpoint is one address in an advertisement.
type Endpoint struct {
	_         struct{} `additionalProperties:"true"`
	URL       string   `json:"endpoint/url" format:"uri"`
	Transport string   `json:"endpoint/transport" enum:"wss"`
	Role      string   `json:"endpoint/role" enum:"listener,relay"`
	Priority  int      `json:"endpoint/priority" minimum:"0"`
}

// A Succession names a node's next key. moot does not act on it.
type Succession struct {
	_              struct{}           `additionalProperties:"true"`
	Successor      attestation.NodeID `json:"successor/node-id"`
	ProofCurrent   string             `json:"proof/current,omitzero" minLength:"1"`
	ProofSuccessor string             `json:"proof/successor,omitzero" minLength:"1"`
}

// Signing implements attestation.Record.
func (a Advertisement) Signing() attestation.Signing {
	return attestation.Signing{Schema: advertisementSchema, Signer: string(a.Node), Input: a.input}
}

// deterministic encodes as RFC 8949 §4.2.1 asks. The options are the
// library's own preset, so they cannot be refused.
var deterministic, _ = cbor.CoreDetEncOptions().EncMode()

func (a Advertisement) input(payload []byte) ([]byte, error) {
	if a.Key != attestation.Bare(a.Node) {
		return nil, attestation.ErrSignature.Because("the key in the %s is not its node's", advertisementSchema)
	}
	var tree any
	if err := json.Unmarshal(payload, &tree); err != nil {
		return nil, err
	}
	encoded, err := deterministic.Marshal(withIntegers(tree))
	return append([]byte(advertisementSchema+"\x00"), encoded...), err
}

// withIntegers retypes whole numbers: JSON has one kind of number, CBOR two.
func withIntegers(tree any) any {
	switch value := tree.(type) {
	case float64:
		if value == math.Trunc(value) && math.Abs(value) <= 1<<53 {
			return int64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = withIntegers(item)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = withIntegers(member)
		}
	}
	return tree
}
