package bundle

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/corpus"
)

// Refusals of a bundle whose shape is right.
var (
	ErrAltered = refusal.New(refusal.Record, refusal.Denied, "evidence-altered",
		"the evidence is not what the answer was signed over", "get the bundle again from whoever published it")
	ErrUnsupported = refusal.New(refusal.Record, refusal.Denied, "answer-unsupported",
		"the evidence does not bear out the answer", "do not rely on this answer; tell whoever published it")
	ErrOtherCode = refusal.New(refusal.Record, refusal.Denied, "other-code",
		"the bundle verifies, but is about other code", "review this commit with `moot review BASE..COMMIT`")
	ErrOtherFederation = refusal.New(refusal.Record, refusal.Denied, "other-federation",
		"the bundle comes from another federation", "compare --federation with the id that `moot status` prints on a member's node")
)

// Options say what a bundle is checked against, besides itself.
type Options struct {
	// Federation, if given, pins the root. Anyone can found a federation and
	// give its members any names.
	Federation attestation.ParticipantID
	// Transcript, if not nil, is a transcript file to check against the turns.
	Transcript []byte
	// Tree, if given, must be the code that the round was about.
	Tree corpus.GitID
}

// Verify checks every signature in a saved bundle and every binding between
// its records, and reports what they establish. It reads no clock: passports
// are judged at the times their holders signed.
func Verify(raw []byte, options Options) (Report, error) {
	bundle, err := decode[Bundle]("bundle", raw)
	if err != nil {
		return Report{}, err
	}
	if err := corpus.VerifyAnswer(bundle.Answer); err != nil {
		return Report{}, err
	}
	if !slices.Equal(bundle.Answer.Value.Evidence, bundle.Evidence.Refs()) {
		return Report{}, ErrAltered
	}
	parts, err := bundle.Evidence.parts()
	if err != nil {
		return Report{}, err
	}
	c := claim{parts, bundle.Answer.Value}
	if options.Federation != "" && options.Federation != c.Federation() {
		return Report{}, ErrOtherFederation.Because("the bundle comes from federation %.100q", c.Federation())
	}
	for _, check := range []func() error{c.checkRoot, c.checkQuery, c.checkPanel, c.checkTurns, c.checkOrder, c.checkCount, c.checkReview, c.checkFix} {
		if err := check(); err != nil {
			return Report{}, err
		}
	}
	if tree := c.Query.Code().Tree; options.Tree != "" && tree == "" {
		return Report{}, ErrOtherCode.Because("the bundle verifies, but its round had no repository")
	} else if options.Tree != "" && tree != options.Tree {
		return Report{}, ErrOtherCode.Because("the bundle verifies, but is about the tree %s, and this commit has %s", tree.Short(), options.Tree.Short()).
			Then("see how they differ with `git diff %s %s`, where both are at hand", tree.Short(), options.Tree.Short())
	}
	report, err := c.report(options)
	if err == nil && options.Transcript != nil {
		err = checkTranscript(options.Transcript, report.Query, report.Turns)
	}
	if err != nil {
		return Report{}, err
	}
	return report, nil
}

// A claim is an answer with the evidence that its publisher signed. The
// publisher is not trusted, so each check asks what others' signatures show.
type claim struct {
	Parts
	answer corpus.Answer
}

// checkRoot checks that the root records follow from the federation's key, and that
// keepers of the last one signed every passport.
func (c claim) checkRoot() error {
	if err := c.Check(); err != nil {
		return err
	}
	keepers := c.Keepers()
	for _, passport := range c.Passports {
		if err := keepers.Check("passport", passport.Value.Federation(), passport.Value.Issuer); err != nil {
			return ErrUnsupported.Because("%s", refusal.From(refusal.Record, err).Message)
		}
		if err := passport.Verify(); err != nil {
			return err
		}
	}
	return nil
}

// passport returns the scope of a passport that the node held when it signed
// the record called what.
func (c claim) passport(node attestation.NodeID, capability attestation.Capability, what string, at time.Time) (attestation.Scope, error) {
	for _, passport := range c.Passports {
		if p := passport.Value; p.Node == node && p.Capability == capability && p.CheckLifetime(at) == nil {
			return p.Scope, nil
		}
	}
	return attestation.Scope{}, ErrUnsupported.Because("no %s passport covers %.100s when it signed %s", capability, node, what)
}

// checkQuery checks that a member's owner asked, and that their node answers
// that very query.
func (c claim) checkQuery() error {
	query, question := c.Query, c.Query.Question.Value
	if err := query.Verify(); err != nil {
		return err
	}
	switch requester, err := c.passport(query.Node, attestation.CapabilityMember, "the question", question.Created); {
	case err != nil:
		return err
	case requester.Owner != query.Requester:
		return ErrUnsupported.Because("the question was not signed by the owner of the requester's node")
	case question.Federation != "" && question.Federation != c.Federation():
		return ErrUnsupported.Because("the question was asked in another federation")
	case c.answer.Query != query.ID || c.answer.Correlation != query.Correlation:
		return ErrUnsupported.Because("the answer is to another query")
	case c.answer.Node != query.Node:
		return ErrUnsupported.Because("the answer was not published by the requester's node")
	case c.answer.Policy != query.Taxonomy:
		return ErrUnsupported.Because("the answer's policy digest is not the query's taxonomy")
	case c.answer.Extensions.Approval == "":
		return ErrUnsupported.Because("the answer does not say how it was approved")
	}
	return nil
}

// checkPanel checks that panelists and bids pair off exactly.
func (c claim) checkPanel() error {
	panel := c.answer.Extensions.Panel
	if len(panel) == 0 || len(panel) != len(c.Bids) {
		return ErrUnsupported.Because("the answer names %d panelists and the evidence holds %d bids", len(panel), len(c.Bids))
	}
	seated := map[attestation.ParticipantID]bool{}
	for _, bid := range c.Bids {
		panelist, ok := c.panelist(bid.Value.Offer.Participant)
		if !ok || seated[panelist.Participant] {
			return ErrUnsupported.Because("bid %s has no seat of its own on the panel", bid.Value.ID)
		}
		seated[panelist.Participant] = true
		if err := c.checkBid(bid, panelist); err != nil {
			return err
		}
	}
	isSelected := func(bid attestation.Signed[corpus.Bid]) bool { return bid.Value.ID == c.answer.Bid }
	if c.answer.Bid != "" && !slices.ContainsFunc(c.Bids, isSelected) {
		return ErrUnsupported.Because("the answer's selected bid is not in the evidence")
	}
	return nil
}

func (c claim) panelist(id attestation.ParticipantID) (corpus.Panelist, bool) {
	for _, panelist := range c.answer.Extensions.Panel {
		if panelist.Participant == id {
			return panelist, true
		}
	}
	return corpus.Panelist{}, false
}

func (c claim) checkBid(signed attestation.Signed[corpus.Bid], panelist corpus.Panelist) error {
	if err := corpus.VerifyBid(signed); err != nil {
		return err
	}
	bid := signed.Value
	switch member, err := c.passport(bid.Node, attestation.CapabilityMember, "its bid", bid.Created); {
	case err != nil:
		return err
	case bid.Query != c.Query.ID || bid.Correlation != c.Query.Correlation:
		return ErrUnsupported.Because("the bid of %q is for another query", panelist.Name())
	case bid.Node != panelist.Node || member.Name != panelist.Provider:
		return ErrUnsupported.Because("the panel names %q, but the bid is from the node called %.128q", panelist.Name(), member.Name)
	case bid.Extensions.Agent != "" && bid.Extensions.Agent != panelist.Agent:
		return ErrUnsupported.Because("the panel names %q, but the bid is for agent %q", panelist.Name(), bid.Extensions.Agent)
	case bid.Node == c.Query.Node:
		return nil // the requester's own agents serve without an offer
	}
	_, err := c.passport(bid.Node, attestation.CapabilityProvider, "its bid", bid.Created)
	return err
}

// checkTurns checks that each turn was signed for this round, by the node that
// bid its speaker.
func (c claim) checkTurns() error {
	var panel []attestation.ParticipantID
	for _, panelist := range c.answer.Extensions.Panel {
		panel = append(panel, panelist.Participant)
	}
	question := attestation.DigestOf(c.Query.Question.Value.Text)
	for _, signed := range c.Turns {
		if err := signed.Verify(); err != nil {
			return err
		}
		turn := signed.Value
		switch speaker, ok := c.panelist(turn.Participant); {
		case !ok || speaker.Node != turn.Signer:
			return ErrUnsupported.Because("turn %d was not signed by the node that bid its speaker", turn.Turn)
		case turn.Query != c.Query.ID || turn.Question != question || turn.Room != c.answer.Room:
			return ErrUnsupported.Because("turn %d was spoken on another question or in another room", turn.Turn)
		case !slices.Equal(turn.Panel, panel): // in its order, which breaks a tie
			return ErrUnsupported.Because("turn %d was spoken before another panel than the answer names", turn.Turn)
		}
		if _, err := c.passport(turn.Signer, attestation.CapabilityMember, "a turn", turn.Signed); err != nil {
			return err
		}
	}
	return nil
}

// checkOrder checks that no turn was cut out: the numbers run from 1 without a
// gap, and whatever a speaker saw is accounted for.
func (c claim) checkOrder() error {
	var numbers []int
	for _, missing := range c.answer.Extensions.Missing {
		if _, ok := c.panelist(missing.Participant); !ok {
			return ErrUnsupported.Because("missing turn %d belongs to nobody on the panel", missing.Turn)
		}
		numbers = append(numbers, missing.Turn)
	}
	known := map[attestation.Digest]bool{}
	for _, input := range c.answer.Extensions.Inputs {
		known[input] = true
	}
	for _, signed := range c.Turns {
		turn := signed.Value
		if slices.ContainsFunc(turn.Saw, func(digest attestation.Digest) bool { return !known[digest] }) {
			return ErrUnsupported.Because("the speaker of turn %d saw something that is neither an earlier turn nor a declared input", turn.Turn)
		}
		known[turn.Content] = true
		numbers = append(numbers, turn.Turn)
	}
	slices.Sort(numbers)
	for i, number := range numbers {
		if number <= i {
			return ErrUnsupported.Because("turn %d is counted twice", number)
		}
		if number > i+1 {
			return ErrUnsupported.Because("turn %d is neither in the evidence nor named as missing", i+1)
		}
	}
	return nil
}

// checkCount counts a vote again, from the ballots that the panelists' nodes signed.
func (c claim) checkCount() error {
	method := c.Query.Method()
	var chosen []corpus.Letter
	for _, panelist := range c.answer.Extensions.Panel {
		before := len(chosen)
		for _, turn := range c.Turns {
			if ballot := turn.Value.Ballot; method.CheckBallot(ballot) != nil {
				return ErrUnsupported.Because("turn %d does not vote on the question's choices", turn.Value.Turn)
			} else if ballot != nil && turn.Value.Participant == panelist.Participant {
				chosen = append(chosen, ballot.Choice)
			}
		}
		if len(chosen) > before+1 {
			return ErrUnsupported.Because("%q voted twice", panelist.Name())
		}
	}
	switch count := corpus.CountOf(chosen); {
	case count != c.answer.Extensions.Count:
		return ErrUnsupported.Because("the ballots give %d of %d for %q, which is not the count that the answer states", count.Agreement.For, count.Agreement.Of, count.Choice)
	case method.Votes() && (count.Choice == "" || c.answer.Text != method.Tally(chosen)):
		return ErrUnsupported.Because("the answer is not the choice that won, with the tally that the ballots give")
	}
	return nil
}

// checkReview checks that a review names its code, and that its text is its findings.
func (c claim) checkReview() error {
	review := c.answer.Extensions.Review
	switch reviews := c.Query.Method().Reviews(); {
	case !reviews && review == nil:
		return nil
	case !reviews || review == nil || c.Query.Code().Base == "":
		return ErrUnsupported.Because("the question and the answer do not agree on whether this is a review")
	case c.answer.Text != review.Text():
		return ErrUnsupported.Because("the answer's text is not the list of its findings")
	}
	return nil
}

// checkFix checks that a fix's text is its record, and its diff the chosen patch's.
func (c claim) checkFix() error {
	fix := c.answer.Extensions.Fix
	switch fixes := c.Query.Method().Fixes(); {
	case !fixes && fix == nil:
		return nil
	case !fixes || fix == nil || c.Query.Code().Tree == "":
		return ErrUnsupported.Because("the question and the answer do not agree on whether this is a fix")
	case c.answer.Text != fix.Text() || !fix.Consistent():
		return ErrUnsupported.Because("the answer is not the record of its patches")
	}
	return nil
}
