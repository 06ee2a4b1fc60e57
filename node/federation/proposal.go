package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

var errChainBehind = refusal.New(refusal.Federation, refusal.Unavailable, "catching-up",
	"this node has yet to hear of all that the proposer knows", "wait: it is sent again").After(200 * time.Millisecond)

// An Inbox is where a keeper's owner is asked and told.
type Inbox interface {
	// Ask files a proposal, whose outcome comes to DecideProposal under the same subject.
	Ask(tx *store.Tx, subject string, from attestation.NodeID, summary string) error
	Withdraw(tx *store.Tx, subject string) error
	Tell(tx *store.Tx, summary string) error
}

// A proposal is a change of the root with the signatures that it has so far. Each
// keeper builds the new version from the change itself, so it signs nothing that
// its owner was not shown.
type proposal struct {
	After      attestation.Digest          `json:"after"` // the version that it follows
	Change     attestation.Change          `json:"change"`
	Signatures []attestation.RootSignature `json:"signatures" minItems:"1" maxItems:"5"`
	// Knows is how far the sender's directory goes. Whoever completes a removal must hold all that.
	Knows    seeddir.Bookmark `json:"knows,omitzero"`
	Declined bool             `json:"declined,omitzero"` // by the sender
}

const proposalFact link.Fact[proposal] = "federation/proposal"

var (
	proposals = store.NewTable[attestation.Digest, proposal](string(ProposalTopic))
	// reviewed holds the last version of the root that reviewChange has dealt with.
	reviewed = store.NewTable[string, attestation.Digest]("federation-reviewed")
)

func (p proposal) signedBy(owner attestation.ParticipantID) bool {
	return attestation.Root{Signatures: p.Signatures}.SignedBy(owner)
}

func (p *proposal) add(signatures ...attestation.RootSignature) {
	for _, s := range signatures {
		if !slices.ContainsFunc(p.Signatures, func(had attestation.RootSignature) bool { return had.Key == s.Key }) {
			p.Signatures = append(p.Signatures, s)
		}
	}
}

func (p proposal) removes(node attestation.NodeID) bool {
	return p.Change.Kind == attestation.RemoveKeeper && p.Change.Node == node
}

// Propose signs a change about a member. It takes effect at once if this keeper
// suffices, or completes the threshold. Otherwise the others are asked.
func (f *Federation) Propose(ctx context.Context, kind attestation.ChangeKind, name string) (Keeping, error) {
	if f.Directory.Refresh(ctx); kind == attestation.RemoveKeeper && f.IsKeeper() {
		f.Directory.AskAround(ctx)
	}
	p, err := store.Write(f.db, func(tx *store.Tx) (proposal, error) {
		p, err := f.proposalFor(tx, kind, name)
		if err == nil {
			err = f.vouch(tx, p)
		}
		return p, err
	})
	if err == nil && p.After != "" {
		if err = f.inherit(ctx); err == nil {
			err = f.db.Update(func(tx *store.Tx) error { return f.sign(tx, p) })
		}
	}
	if err != nil {
		return Keeping{}, err
	}
	chain, err := store.Read(f.db, f.Directory.Chain)
	if err == nil && p.After != "" && attestation.RootDigest(chain.Value.Head()) != p.After {
		if err = cmp.Or(f.inherit(ctx), f.align()); err == nil {
			_, err = f.tell(ctx, seeddir.PackChain(chain))
		}
	}
	if err != nil {
		return Keeping{}, err
	}
	return f.Keeping()
}

// proposalFor returns nothing if the member is what it is to be made.
func (f *Federation) proposalFor(tx *store.Tx, kind attestation.ChangeKind, name string) (none proposal, _ error) {
	command := map[attestation.ChangeKind]string{attestation.AddKeeper: "keeper add", attestation.RemoveKeeper: "keeper remove", attestation.AddDirectory: "directory add"}[kind]
	chain, err := f.Directory.Chain(tx)
	if err := cmp.Or(err, f.checkKeeper(tx, command)); err != nil {
		return none, err
	}
	if f.Recovering() {
		return none, ErrRecovering.Then("wait until `moot recover` says that it has")
	}
	keepers, change := chain.Value.Keepers(), attestation.Change{Kind: kind}
	if i := slices.IndexFunc(keepers.Present, func(k attestation.Keeper) bool { return f.nameOf(tx, k.Node) == name }); i >= 0 {
		if kind != attestation.RemoveKeeper {
			return none, nil
		}
		change.Node, change.Owner = keepers.Present[i].Node, keepers.Present[i].Owner
	} else if member, err := f.Directory.Named(tx, name); err != nil {
		return none, err
	} else {
		change.Node, change.Owner = member.Node, member.Owner
	}
	for _, source := range chain.Value.Head().Value.Directories {
		revoked, err := f.Directory.Revoked(tx, source.Node)
		if err != nil || kind == attestation.AddDirectory && source.Node == change.Node {
			return none, err
		}
		if revoked {
			change.Retire = append(change.Retire, source.Node)
		}
	}
	if _, err := chain.Value.Draft(change); err != nil {
		return none, refusal.From(refusal.Federation, err).About("name")
	}
	return proposal{After: attestation.RootDigest(chain.Value.Head()), Change: change}, nil
}

func (f *Federation) vouch(tx *store.Tx, p proposal) error {
	if p.Change.Kind != attestation.RemoveKeeper || p.removes(f.self) {
		return nil
	}
	return seeddir.Vouch(tx, p.Change.Owner)
}

var errOvertaken = attestation.ErrChange.Because("the keepers have changed since this was proposed").Then("see `moot keeper list`, and propose it again if it is still wanted")

// draft returns the version that a proposal leads to, and adds the signatures that this node has of it.
func (f *Federation) draft(tx *store.Tx, p *proposal) (draft attestation.Draft, _ error) {
	chain, err := f.Directory.Chain(tx)
	if err != nil {
		return draft, err
	}
	if attestation.RootDigest(chain.Value.Head()) != p.After {
		return draft, errOvertaken
	}
	if draft, err = chain.Value.Draft(p.Change); err != nil {
		return draft, err
	}
	held, _, err := proposals.Get(tx, draft.Digest())
	p.add(held.Signatures...)
	return draft, err
}

// sign adds this keeper's signature, and publishes the version or passes the proposal on.
// A keeper that is being removed never publishes, since whoever does must inherit from it.
func (f *Federation) sign(tx *store.Tx, p proposal) error {
	draft, err := f.draft(tx, &p)
	if err != nil {
		return err
	}
	keepers, errKeepers := f.Directory.Keepers(tx)
	own, err := draft.Sign(f.opts.Identity.Owner)
	if err := cmp.Or(errKeepers, err, f.vouch(tx, p), f.opts.Inbox.Withdraw(tx, string(draft.Digest()))); err != nil {
		return err
	}
	if p.add(own); len(p.Signatures) < keepers.Threshold() || p.removes(f.self) {
		return errors.Join(proposals.Put(tx, draft.Digest(), p), f.circulate(tx, keepers, p))
	}
	chain, err := draft.Append(p.Signatures...)
	if err == nil {
		_, err = f.Directory.Publish(tx, seeddir.PackChain(chain))
	}
	if err != nil || p.Change.Kind != attestation.RemoveKeeper {
		return err
	}
	// What a newcomer needs goes with the removal. The rest may be too much for one transaction.
	return cmp.Or(seeddir.Enacted(tx, draft.Digest()), f.renewOwn(tx), refusal.UnlessFinal(f.Catalog.Inherit(tx)), f.announce(tx))
}

// circulate sends a proposal to the other keepers, in place of what is still queued of it.
func (f *Federation) circulate(tx *store.Tx, keepers attestation.Keepers, p proposal) (err error) {
	// A lane for each version, since a proposal that follows one which lost waits in vain.
	post := link.Post{Key: attestation.Nonce(), Lane: "proposal/" + string(p.After) + string(p.Change.Node) + string(p.Change.Kind)}
	p.Knows, err = seeddir.End(tx)
	err = errors.Join(err, link.Withdraw(tx, f.Link, proposalFact, post.Lane, func(proposal) bool { return true }))
	for _, k := range keepers.Present {
		if k.Node != f.self {
			err = errors.Join(err, link.Send(tx, f.Link, k.Node, proposalFact, p, post))
		}
	}
	return err
}

// circulateAgain is for a keeper that has recovered. What its backup had queued names a feed that is no more.
func (f *Federation) circulateAgain(tx *store.Tx) error {
	keepers, errKeepers := f.Directory.Keepers(tx)
	open, err := proposals.List(tx, "")
	for _, p := range open {
		if p.signedBy(f.owner) {
			err = errors.Join(err, f.circulate(tx, keepers, p))
		}
	}
	return errors.Join(errKeepers, err)
}

func (f *Federation) receiveProposal(tx *store.Tx, from attestation.NodeID, offered proposal) error {
	chain, err := f.Directory.Chain(tx)
	keepers := chain.Value.Keepers()
	switch {
	case err != nil:
		return err
	case !chain.Value.Has(offered.After):
		return errChainBehind
	case attestation.RootDigest(chain.Value.Head()) != offered.After:
		return nil
	case !keepers.HasNode(from) || !keepers.HasNode(f.self):
		return ErrNotRoot.Because("only keepers agree on changes")
	}
	if read, err := seeddir.HasRead(tx, from, offered.Knows); !read && !offered.Declined {
		return cmp.Or[error](err, errChainBehind)
	}
	p := proposal{After: offered.After, Change: offered.Change}
	draft, err := f.draft(tx, &p)
	for _, signature := range offered.Signatures {
		if err == nil {
			err = draft.Check(signature)
		}
	}
	if err := cmp.Or(err, f.checkCandidate(tx, p.Change)); err != nil {
		return err
	}
	own := p.signedBy(f.owner)
	switch p.add(offered.Signatures...); {
	case offered.Declined && own:
		return f.opts.Inbox.Tell(tx, fmt.Sprintf("%s declined to %s", f.nameOf(tx, from), f.describe(tx, p.Change)))
	case offered.Declined:
		return nil
	case len(p.Signatures) >= keepers.Threshold() && !p.removes(f.self):
		return f.sign(tx, p)
	case !own:
		summary := fmt.Sprintf("%s proposes to %s. %s", f.nameOf(tx, from), f.describe(tx, p.Change), consequences[p.Change.Kind])
		if err := f.opts.Inbox.Ask(tx, string(draft.Digest()), from, summary); err != nil {
			return err
		}
	}
	return proposals.Put(tx, draft.Digest(), p)
}

// checkCandidate keeps a member's name from lending itself to another's key, and a
// directory that serves from going unseen.
func (f *Federation) checkCandidate(tx *store.Tx, change attestation.Change) error {
	for _, node := range change.Retire {
		if revoked, err := f.Directory.Revoked(tx, node); !revoked {
			return cmp.Or[error](err, attestation.ErrChange.Because("the change would drop a directory that is a member"))
		}
	}
	if change.Kind == attestation.RemoveKeeper {
		return nil
	}
	member, err := f.Directory.Member(tx, change.Node)
	if err == nil && member.Owner != change.Owner {
		return attestation.ErrChange.Because("the key that is proposed is not that member's")
	}
	return err
}

var consequences = map[attestation.ChangeKind]string{
	attestation.AddKeeper:    "A keeper can admit and revoke members, and has a say in who the keepers are.",
	attestation.RemoveKeeper: "What it signs would count for nothing from then on. The members that it has admitted stay.",
	attestation.AddDirectory: "That gives it no say over members.",
}

func (f *Federation) describe(tx *store.Tx, change attestation.Change) string {
	words := map[attestation.ChangeKind]string{
		attestation.AddKeeper: "make %s a keeper", attestation.RemoveKeeper: "remove %s as a keeper", attestation.AddDirectory: "have %s serve the directory",
	}
	return fmt.Sprintf(words[change.Kind], f.nameOf(tx, change.Node))
}

// DecideProposal applies the owner's word on a proposal that the Inbox asked about.
func (f *Federation) DecideProposal(tx *store.Tx, subject string, approved bool) error {
	p, found, errFound := proposals.Get(tx, attestation.Digest(subject))
	keepers, err := f.Directory.Keepers(tx)
	switch err := cmp.Or(errFound, err); {
	case err != nil || !found:
		return err
	case approved && f.Recovering():
		return ErrRecovering.Then("wait until `moot recover` says that it has")
	case approved:
		return cmp.Or(f.checkCandidate(tx, p.Change), f.sign(tx, p))
	}
	p.Declined = true
	return errors.Join(proposals.Delete(tx, attestation.Digest(subject)), f.circulate(tx, keepers, p))
}

// reviewChange ends the proposals that a new version has overtaken, and tells a keeper's owner of it.
func (f *Federation) reviewChange(tx *store.Tx) error {
	signed, errChain := f.Directory.Chain(tx)
	last, _, err := reviewed.Get(tx, "root")
	if err := cmp.Or(errChain, err); err != nil {
		return err
	}
	chain, head := signed.Value, attestation.RootDigest(signed.Value.Head())
	if head == last || len(chain.Roots) == 1 && last == "" {
		return nil
	}
	var overtaken []attestation.Digest
	err = proposals.Scan(tx, store.Range[attestation.Digest]{}, func(version attestation.Digest, p proposal) (bool, error) {
		if p.After == head {
			return true, nil
		}
		if overtaken = append(overtaken, version); chain.Has(version) || !p.signedBy(f.owner) {
			return true, nil
		}
		return true, f.opts.Inbox.Tell(tx, fmt.Sprintf("The proposal to %s has lapsed, since another change came first", f.describe(tx, p.Change)))
	})
	for _, version := range overtaken {
		err = errors.Join(err, proposals.Delete(tx, version), f.opts.Inbox.Withdraw(tx, string(version)))
	}
	before, now := chain.Before().Keepers(), chain.Keepers()
	if !slices.Equal(before.Present, now.Present) && (before.HasNode(f.self) || now.HasNode(f.self)) {
		err = errors.Join(err, f.opts.Inbox.Tell(tx, "The keepers are now "+f.namesOf(tx, now)))
	}
	// Until both of two keepers have signed a change, either could put a rival in its place.
	if len(before.Present) == 2 && before.HasNode(f.self) && now.HasNode(f.self) && !chain.Head().Value.SignedBy(f.owner) {
		confirmed, errSign := chain.Countersign(f.opts.Identity.Owner)
		if errSign == nil {
			_, errSign = f.Directory.Publish(tx, seeddir.PackChain(confirmed))
		}
		err = errors.Join(err, errSign)
	}
	return errors.Join(err, reviewed.Put(tx, "root", head))
}
