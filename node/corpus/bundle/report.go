package bundle

import (
	"time"

	"moot/attestation"
	"moot/node/corpus"
)

// A Report is what a verified bundle establishes. Its texts and names are
// other people's: make them inert before showing them.
type Report struct {
	Query    corpus.QueryID    `json:"query"`
	Question string            `json:"question"`
	Answer   string            `json:"answer"`
	Method   corpus.MethodName `json:"method"`
	corpus.Count
	Base        corpus.GitID              `json:"base,omitzero"`
	Tree        corpus.GitID              `json:"tree,omitzero"`
	SameCode    bool                      `json:"commit_checked,omitzero"`
	Review      *corpus.Reviewed          `json:"review,omitzero"`
	Fix         *corpus.Fixed             `json:"fix,omitzero"`
	Published   time.Time                 `json:"published"`
	Federation  attestation.ParticipantID `json:"federation"`
	RootChanges int                       `json:"root_changes"` // that the bundle knows of
	Pinned      bool                      `json:"pinned"`
	Requester   Requester                 `json:"requester"`
	Chair       string                    `json:"chair,omitzero"`
	Panel       []corpus.Panelist         `json:"panel"`
	Turns       []Turn                    `json:"turns"`
	Missing     []MissingTurn             `json:"missing_turns"`
	Approval    corpus.Approval           `json:"approval"`
	Transcript  bool                      `json:"transcript_checked"`
	Proves      []string                  `json:"proves"`
	Unproven    []string                  `json:"does_not_prove"`
}

// Requester is who asked and published.
type Requester struct {
	Name        string                    `json:"name"`
	Node        attestation.NodeID        `json:"node"`
	Participant attestation.ParticipantID `json:"participant"`
}

// A Turn is one signed turn.
type Turn struct {
	Turn        int                       `json:"turn"`
	Speaker     string                    `json:"speaker"`
	Participant attestation.ParticipantID `json:"participant"`
	Digest      attestation.Digest        `json:"digest"`
	Saw         []attestation.Digest      `json:"saw"`
}

// A MissingTurn is a turn that, by the requester's word, never came.
type MissingTurn struct {
	Turn    int    `json:"turn"`
	Speaker string `json:"speaker"`
	Reason  string `json:"reason"`
}

// report describes a claim that passed its checks. It refuses a requester who
// was no longer a member on publishing.
func (c claim) report(options Options) (Report, error) {
	requester, err := c.passport(c.answer.Node, attestation.CapabilityMember, "the answer", c.answer.Created)
	if err != nil {
		return Report{}, err
	}
	extensions := c.answer.Extensions
	r := Report{
		Query: c.Query.ID, Question: c.Query.Question.Value.Text, Answer: c.answer.Text, Published: c.answer.Created,
		Federation: c.Federation(), RootChanges: len(c.Roots) - 1, Pinned: options.Federation != "",
		Requester: Requester{requester.Name, c.Query.Node, c.Query.Requester},
		Chair:     extensions.Chair, Panel: extensions.Panel, Approval: extensions.Approval,
		Transcript: options.Transcript != nil, Method: c.Query.Method().Name, Count: extensions.Count,
		Base: c.Query.Code().Base, Tree: c.Query.Code().Tree, SameCode: options.Tree != "", Review: extensions.Review, Fix: extensions.Fix,
	}
	for _, signed := range c.Turns {
		turn := signed.Value
		speaker, _ := c.panelist(turn.Participant)
		r.Turns = append(r.Turns, Turn{turn.Turn, speaker.Name(), turn.Participant, turn.Content, turn.Saw})
	}
	for _, missing := range extensions.Missing {
		speaker, _ := c.panelist(missing.Participant)
		r.Missing = append(r.Missing, MissingTurn{missing.Turn, speaker.Name(), missing.Reason})
	}
	r.Proves, r.Unproven = r.proves(), r.unproven()
	return r, nil
}

func (r Report) proves() []string {
	sentences := []string{
		"The requester signed this question, and their node signed this answer and all of its evidence.",
		"Each panelist's node bid for this query and signed a digest of each of its turns, with the question, the panel and what its speaker saw.",
		"Every node held a passport from a keeper of the federation at the time it gives for signing.",
	}
	if r.Choice != "" {
		sentences = append(sentences, "Each panelist's node signed its choice, and counting them again gives this result.")
	}
	if r.SameCode {
		sentences = append(sentences, "The commit that you named has exactly the tree that the requester signed with the question.")
	}
	if r.Pinned {
		sentences = append(sentences, "That federation is the one you named.")
	}
	if r.Transcript {
		sentences = append(sentences, "The transcript holds every signed turn, word for word.")
	}
	return sentences
}

func (r Report) unproven() []string {
	sentences := []string{
		"That the answer is true, or a faithful summary of the turns.",
		"That a turn which nobody else read was not left out or called missing.",
		"That the signers' clocks were right, that no member had been revoked, or that no keeper had been removed by a later root record than it holds.",
	}
	if r.Tree != "" {
		sentences = append(sentences, "That the panel was shown this tree faithfully: that is the requester's word.")
	}
	if r.Fix != nil {
		sentences = append(sentences, "Who wrote each patch, or what the tests gave: the requester's node held the one, and ran the other.")
	}
	if r.Tree != "" && !r.SameCode {
		sentences = append(sentences, "That this is the code you have. Pass --commit REV to compare.")
	}
	if !r.Pinned {
		sentences = append(sentences, "Whose federation this is: the root is not pinned, and anyone can found one with these names. Pass --federation ID to pin it.")
	}
	if r.Approval == corpus.ApprovalBeforehand {
		sentences = append(sentences, "That anyone read the answer: it was approved beforehand, with --yes.")
	}
	if !r.Transcript {
		sentences = append(sentences, "What the turns said: the bundle holds only their digests. Pass --transcript FILE if one was kept.")
	}
	return sentences
}
