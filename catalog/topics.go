package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2"

	"moot/attestation"
	"moot/configs"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Refusals of topics.
var (
	ErrTopic = refusal.New(refusal.Catalog, refusal.NotFound, "unknown-topic",
		"the federation has no such topic", "see `moot topic list`; a keeper adds one with `moot topic add`")
	ErrTerm = refusal.New(refusal.Catalog, refusal.Invalid, "bad-topic",
		"that cannot name a topic", "use up to 64 letters, digits and : . _ + / -, starting with a letter or digit")
	ErrTopicExists = refusal.New(refusal.Catalog, refusal.Conflict, "topic-exists",
		"the federation has that topic already", "see `moot topic list`")
	ErrNotCurator = refusal.New(refusal.Catalog, refusal.Denied, "not-root",
		"only a keeper changes the federation's topics", "run `moot topic add` on one that `moot keeper list` names")
)

// A taxonomy stands until a keeper supersedes it; the format wants an end.
const taxonomyYears = 100

// maxTopics is the format's limit.
const maxTopics = 4096

var newTerm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:._+/-]{0,63}$`)

type decodedTaxonomy struct {
	attestation.Signed[Taxonomy]
	stored  attestation.Digest
	parents tree
}

func (t *decodedTaxonomy) covers(digest attestation.Digest) bool {
	return digest == t.Value.Digest || slices.Contains(t.Value.Extensions.Earlier, digest)
}

func (t *decodedTaxonomy) check(terms ...Term) error {
	for _, term := range terms {
		if _, ok := t.parents[term]; !ok {
			return ErrTopic.Because("the federation has no topic %.64q", term)
		}
	}
	return nil
}

func (c *Catalog) taxonomy(tx *store.Tx) (*decodedTaxonomy, error) {
	stored, err := c.taxonomies.Digest(tx, "", "")
	if err != nil {
		return nil, err
	}
	if t := c.decoded.Load(); t != nil && t.stored == stored {
		return t, nil
	}
	signed, found, err := c.taxonomies.Get(tx, "", "")
	if !found {
		return nil, cmp.Or[error](err, ErrTaxonomy.Because("this node has not received the federation's topics yet").Then("check `moot status`, then try again"))
	}
	t := &decodedTaxonomy{signed, stored, signed.Value.tree()}
	c.decoded.Store(t)
	return t, nil
}

// Taxonomy returns the federation's current taxonomy. The caller must not change it.
func (c *Catalog) Taxonomy(tx *store.Tx) (attestation.Signed[Taxonomy], error) {
	t, err := c.taxonomy(tx)
	if err != nil {
		return attestation.Signed[Taxonomy]{}, err
	}
	return t.Signed, nil
}

// Trusts reports whether digest is the current taxonomy's, or that of one it supersedes.
func (c *Catalog) Trusts(tx *store.Tx, digest attestation.Digest) (bool, error) {
	t, err := c.taxonomy(tx)
	return err == nil && t.covers(digest) && c.now().Before(t.Value.Until), err
}

func (c *Catalog) judgeTaxonomy(tx *store.Tx, taxonomy attestation.Signed[Taxonomy]) (seeddir.Claim, error) {
	t := taxonomy.Value
	federation, err := c.directory.Federation(tx)
	if err != nil {
		return seeddir.Claim{}, err
	}
	if t.Federation != string(federation) {
		return seeddir.Claim{}, ErrNotCurator.Because("the taxonomy is another federation's")
	}
	version, err := strconv.ParseUint(t.Revision, 10, 64)
	if err != nil {
		return seeddir.Claim{}, ErrTaxonomy.Because("the taxonomy's version is not a sequence number")
	}
	return seeddir.Claim{Version: version}, CheckTaxonomy(taxonomy)
}

// DefaultTopics returns the topics that a new federation starts with.
func DefaultTopics() ([]Topic, error) {
	var file struct{ Topic []Topic }
	err := toml.Unmarshal(configs.Taxonomy, &file)
	return file.Topic, err
}

// Found issues the default taxonomy of the federation that this node is founding.
func (c *Catalog) Found(tx *store.Tx) error {
	topics, err := DefaultTopics()
	if err != nil {
		return err
	}
	_, err = c.issue(tx, Taxonomy{}, topics)
	return err
}

// A NewTopic is a topic to add. Parent defaults to General. The term is always a label.
type NewTopic struct {
	Term   Term     `json:"term"`
	Parent Term     `json:"parent,omitzero"`
	Labels []string `json:"labels,omitzero" maxItems:"48"`
}

// AddTopic supersedes the taxonomy with one that has another topic. Offers
// made under the earlier one stand.
func (c *Catalog) AddTopic(ctx context.Context, add NewTopic) error {
	if !newTerm.MatchString(string(add.Term)) {
		return ErrTerm.Because("%.80q cannot name a topic", add.Term)
	}
	topic := Topic{Term: add.Term, Parent: new(cmp.Or(add.Parent, General)), Labels: []string{string(add.Term)}}
	// Questions are matched word by word, so labels are split the same way.
	for _, label := range append([]string{string(add.Term)}, add.Labels...) {
		for _, word := range Keywords(label) {
			if !slices.Contains(topic.Labels, word) {
				topic.Labels = append(topic.Labels, word)
			}
		}
	}
	c.directory.Refresh(ctx) // another keeper may have added one
	batch, err := store.Write(c.db, func(tx *store.Tx) (seeddir.Batch, error) {
		last, err := c.editable(tx)
		switch {
		case err != nil:
			return seeddir.Batch{}, err
		case last.Value.Has(topic.Term):
			return seeddir.Batch{}, ErrTopicExists.Because("%s is a topic already", topic.Term)
		}
		if err := last.check(*topic.Parent); err != nil {
			return seeddir.Batch{}, err
		}
		batch, err := c.issue(tx, last.Value, append(slices.Clone(last.Value.Topics), topic))
		if err != nil {
			return batch, err
		}
		return batch, c.noteAdded(tx, topic)
	})
	if err != nil {
		return err
	}
	_, err = c.directory.Deliver(ctx, batch)
	return err
}

// An addition is a topic that this node added, and the taxonomy that first had it.
type addition struct {
	Topic Topic              `json:"topic"`
	In    attestation.Digest `json:"in"`
}

// additions holds them by federation, in order.
var additions = store.NewLog[string, addition]("catalog-addition")

func (c *Catalog) noteAdded(tx *store.Tx, topic Topic) error {
	now, err := c.taxonomy(tx)
	if err == nil {
		_, err = additions.Append(tx, now.Value.Federation, addition{topic, now.Value.Digest})
	}
	return err
}

// KeepAdded adds again the topics that this keeper added in a taxonomy which lost to another
// keeper's. One whose parent was lost too waits for the keeper that added that.
func (c *Catalog) KeepAdded(tx *store.Tx) error {
	held, err := c.editable(tx)
	if err != nil {
		return err
	}
	added, err := additions.After(tx, held.Value.Federation, 0, maxTopics)
	next := held.Value
	next.Topics, next.Extensions.Earlier = slices.Clone(next.Topics), slices.Clone(next.Extensions.Earlier)
	for _, entry := range added {
		if a := entry.Value; !next.Has(a.Topic.Term) && next.Has(*a.Topic.Parent) {
			next.Topics = append(next.Topics, a.Topic)
			if !held.covers(a.In) {
				next.Extensions.Earlier = append(next.Extensions.Earlier, a.In) // so that offers made under it stand
			}
		}
	}
	if err == nil && len(next.Topics) > len(held.Value.Topics) {
		_, err = c.issue(tx, next, next.Topics)
	}
	return err
}

// Inherit issues the same topics again, if their issuer is a keeper no more.
func (c *Catalog) Inherit(tx *store.Tx) error {
	custody, err := c.directory.Custody(tx, c.taxonomies.Ref("", ""))
	if err != nil || !custody.Orphan {
		return err
	}
	last, err := c.taxonomy(tx)
	if err == nil {
		_, err = c.issue(tx, last.Value, last.Value.Topics)
	}
	return err
}

// editable returns the taxonomy, on a keeper.
func (c *Catalog) editable(tx *store.Tx) (*decodedTaxonomy, error) {
	t, errTaxonomy := c.taxonomy(tx)
	_, err := c.curator(tx)
	return t, cmp.Or(errTaxonomy, err)
}

// curator returns the key that this node issues a taxonomy with: a founder's pseudonym, or a keeper's own.
func (c *Catalog) curator(tx *store.Tx) (*attestation.Key, error) {
	keepers, err := c.directory.Keepers(tx)
	for _, key := range []*attestation.Key{c.identity.Nym, c.identity.Owner} {
		if keepers.Counts(string(key.Nym())) {
			return key, nil
		}
	}
	return nil, cmp.Or[error](err, ErrNotCurator)
}

// issue signs and publishes the taxonomy that follows last, which may be zero.
func (c *Catalog) issue(tx *store.Tx, last Taxonomy, topics []Topic) (seeddir.Batch, error) {
	now := c.now()
	federation, errFederation := c.directory.Federation(tx)
	nym, err := c.curator(tx)
	if err := cmp.Or(errFederation, err); err != nil {
		return seeddir.Batch{}, err
	}
	t := Taxonomy{
		Version: 1, ID: "moot.topics", Federation: string(federation), Scheme: "sequence",
		Issuer: nym.Nym(), From: now, Until: now.AddDate(taxonomyYears, 0, 0), Topics: topics,
	}
	if last.Digest != "" {
		proof, err := attestation.Wrapped("topic-taxonomy-supersession.v1")([]byte(last.Digest))
		if err != nil {
			return seeddir.Batch{}, err
		}
		t.Supersedes, t.Proof = last.Digest, &Signature{Alg: attestation.AlgEd25519, Value: nym.SignBytes(proof)}
		t.Extensions.Earlier = append(slices.Clone(last.Extensions.Earlier), last.Digest)
	}
	t.Revision = strconv.Itoa(len(t.Extensions.Earlier) + 1)
	if t.Digest, err = attestation.DigestJSON(t, "digest", "signature"); err != nil {
		return seeddir.Batch{}, err
	}
	signed, err := attestation.Sign(nym, t)
	if err != nil {
		return seeddir.Batch{}, err
	}
	return c.directory.Publish(tx, seeddir.Pack(signed))
}
