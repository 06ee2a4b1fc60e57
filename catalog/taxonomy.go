package catalog

import (
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
)

// A Term names a topic. Terms are case-sensitive.
type Term string

// General is the root of every taxonomy that moot issues.
const General Term = "general"

// Schema implements huma.SchemaProvider.
func (Term) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^[A-Za-z0-9][A-Za-z0-9:._+/-]*$`, 256)
}

// ErrTaxonomy refuses a taxonomy that contradicts itself.
var ErrTaxonomy = refusal.New(refusal.Catalog, refusal.Invalid, "bad-taxonomy",
	"the taxonomy is not a tree of unique terms", "get it again from a keeper")

// A Taxonomy is a signed tree of topics.
type Taxonomy struct {
	Version      int                `json:"schema/v" enum:"1"`
	ID           string             `json:"taxonomy/id" pattern:"^[A-Za-z0-9][A-Za-z0-9._:-]*$"`
	Federation   string             `json:"federation/id" minLength:"1" maxLength:"256"`
	Revision     string             `json:"version" minLength:"1" maxLength:"64"`
	Scheme       string             `json:"versioning/scheme" enum:"calver,semver,sequence"`
	Digest       attestation.Digest `json:"digest"`
	Issuer       attestation.NymID  `json:"issuer/nym"`
	IssuerKeyRef string             `json:"issuer/public-key-ref,omitzero" minLength:"1" maxLength:"512"`
	From         time.Time          `json:"valid/from"`
	Until        time.Time          `json:"valid/until"`
	Supersedes   attestation.Digest `json:"supersedes,omitzero"`
	Proof        *Signature         `json:"supersession/proof,omitzero"`
	Policy       *ExtensionPolicy   `json:"extension/policy,omitzero"`
	Topics       []Topic            `json:"nodes" minItems:"1" maxItems:"4096"`
	Signature    Signature          `json:"signature"`
	Extensions   Lineage            `json:"extensions,omitzero"`
}

// A Topic is one node of a taxonomy. Labels are the words that point to it.
type Topic struct {
	Term   Term     `json:"term"`
	Parent *Term    `json:"parent" nullable:"true"`
	Labels []string `json:"labels" minItems:"1" maxItems:"64" uniqueItems:"true" minLength:"1" maxLength:"128"`
	Weight float64  `json:"weight,omitzero" minimum:"0"`
}

// An ExtensionPolicy says who may add topics. In moot only keepers do.
type ExtensionPolicy struct {
	Subtrees bool   `json:"allow-federation-subtrees,omitzero"`
	Override string `json:"override,omitzero" enum:"issuer-only,federation-scoped,none"`
}

// Lineage is a taxonomy's extensions. moot's list every earlier digest, so
// that the latest revision alone proves what it supersedes.
type Lineage struct {
	_       struct{}             `additionalProperties:"true"`
	Earlier []attestation.Digest `json:"moot/earlier,omitzero" maxItems:"4096"`
}

// Signature is the signature of a taxonomy or a resolution.
type Signature struct {
	Alg   string `json:"alg" enum:"ed25519"`
	Value string `json:"value" minLength:"1"`
	Key   string `json:"key/public,omitzero" minLength:"1"`
}

// Signing implements attestation.Record.
func (t Taxonomy) Signing() attestation.Signing {
	return attestation.Signing{Schema: "topic-taxonomy.v1", Signer: string(t.Issuer)}
}

// Has reports whether term is a topic.
func (t Taxonomy) Has(term Term) bool {
	return slices.ContainsFunc(t.Topics, func(topic Topic) bool { return topic.Term == term })
}

// A tree maps each term to its parent, and a root to "".
type tree map[Term]Term

func (t Taxonomy) tree() tree {
	parents := make(tree, len(t.Topics))
	for _, topic := range t.Topics {
		if parents[topic.Term] = ""; topic.Parent != nil {
			parents[topic.Term] = *topic.Parent
		}
	}
	return parents
}

// path returns term and its ancestors, nearest first; nothing if it is unknown.
func (t tree) path(term Term) []Term {
	var path []Term
	for parent, ok := t[term]; ok && len(path) <= len(t); parent, ok = t[term] {
		path, term = append(path, term), parent
	}
	return path
}

// CheckTaxonomy checks a taxonomy's digest, tree and signature. Whether its
// issuer is trusted is for the caller to say.
func CheckTaxonomy(taxonomy attestation.Signed[Taxonomy]) error {
	t := taxonomy.Value
	digest, err := attestation.DigestJSON(taxonomy, "digest", "signature")
	if err != nil {
		return err
	}
	if digest != t.Digest {
		return ErrTaxonomy.Because("the taxonomy does not match its digest")
	}
	parents := t.tree()
	if len(parents) != len(t.Topics) {
		return ErrTaxonomy.Because("the taxonomy repeats a term")
	}
	for term := range parents {
		if path := parents.path(term); parents[path[len(path)-1]] != "" {
			return ErrTaxonomy.Because("topic %s does not lead to a root", term)
		}
	}
	return taxonomy.Verify()
}
