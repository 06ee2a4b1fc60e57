package bundle_test

import (
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/catalog"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A round is a finished deliberation before anything is signed, so a test can
// have honest keys sign a dishonest story. Ana asks; her own agent and two of
// Bob's are the panel; turn 3 never comes.
type round struct {
	keys      map[string]*attestation.Key // by bare public key
	root      attestation.ParticipantID
	passports []attestation.Passport // Ana's, Bob's, and Bob's as a provider
	question  corpus.Question
	query     corpus.Query
	bids      []corpus.Bid
	turns     []corpus.TurnDigest
	answer    corpus.Answer

	transcript bundle.Transcript
	// gathered, if set, may change the records after they are signed.
	gathered func(*bundle.Parts)
}

func (r *round) key() *attestation.Key {
	key := attestation.NewKey()
	r.keys[key.String()] = key
	return key
}

func (r *round) passport(name string, node, owner *attestation.Key, capability attestation.Capability) attestation.Passport {
	return attestation.Passport{
		Schema: "capability-passport.v1", ID: attestation.PassportID("passport:capability:" + attestation.Nonce()),
		Node: node.Node(), Capability: capability, Scope: attestation.Scope{Name: name, Owner: owner.Participant()},
		Issued: noon.Add(-time.Hour), Expires: new(noon.Add(time.Hour)), Issuer: r.root, IssuerNode: node.Node(),
	}
}

func newRound() *round {
	r := &round{keys: map[string]*attestation.Key{}}
	r.root = r.key().Participant()
	anaNode, ana, bobNode, bob := r.key(), r.key(), r.key(), r.key()
	r.passports = []attestation.Passport{
		r.passport("ana", anaNode, ana, attestation.CapabilityMember),
		r.passport("bob", bobNode, bob, attestation.CapabilityMember),
		r.passport("bob", bobNode, bob, attestation.CapabilityProvider),
	}
	id, taxonomy := newQueryID(), attestation.DigestOf("taxonomy")
	r.question = corpus.Question{
		Version: 1, ID: id, Created: noon, Node: anaNode.Node(), Sender: ana.Participant(), Federation: r.root,
		Text: "Do fish <drink> water?\nŻółw too?", Tags: []string{"general"}, TTLSeconds: 60,
		Scope: "federation-local", Channel: "channel", Exposure: "federation-local", Reward: "none",
	}
	r.query = corpus.Query{
		Version: 1, ID: id, Correlation: "correlation", Node: anaNode.Node(), Requester: ana.Participant(),
		Topic: catalog.General, Taxonomy: taxonomy, Keywords: []string{"fish"}, Currency: "ORC", MaxCandidates: 3,
		Created: noon, Deadline: noon.Add(time.Minute), Reply: corpus.ReplyTarget{Kind: "node", Node: anaNode.Node()},
	}
	attachment := attestation.DigestOf("attachment")
	r.answer = corpus.Answer{
		Version: 1, ID: corpus.NewAnswerID(), Query: id, Correlation: "correlation", Node: anaNode.Node(),
		Room: attestation.NewRoomID(ana.Participant()), HighWater: 9, Created: noon.Add(time.Minute),
		Text: "Sea fish do. 🐟", Digest: attestation.DigestOf("Sea fish do. 🐟"), Policy: taxonomy,
		Weights:    []corpus.Weight{{Contributor: "bob/reviewer", Weight: 0.5}},
		Extensions: corpus.AnswerExtensions{Approval: corpus.ApprovalShown, Chair: "chair", Inputs: []attestation.Digest{attachment}},
	}
	r.seat("ana", "notes", anaNode)
	r.seat("bob", "reviewer", bobNode)
	r.seat("bob", "critic", bobNode)

	panel := r.answer.Extensions.Panel
	r.transcript.Query = id
	r.speak(1, panel[0], "They do not.", attachment)
	r.speak(2, panel[1], "In the sea\nthey do.", attachment)
	r.answer.Extensions.Missing = []corpus.MissingTurn{{Turn: 3, Participant: panel[2].Participant, Reason: "timed out"}}
	r.speak(4, panel[0], "I stand corrected.", attachment, r.turns[0].Content, r.turns[1].Content)
	return r
}

func (r *round) seat(provider, agent string, node *attestation.Key) {
	participant := r.key().Participant()
	r.answer.Extensions.Panel = append(r.answer.Extensions.Panel,
		corpus.Panelist{Provider: provider, Agent: agent, Node: node.Node(), Participant: participant, Outcome: "spoke"})
	r.bids = append(r.bids, corpus.Bid{
		Version: 1, ID: corpus.NewBidID(), Query: r.query.ID, Correlation: r.query.Correlation, Node: node.Node(),
		Decision: corpus.BidAccept, Created: noon, ValidUntil: r.query.Deadline, Policy: r.query.Taxonomy,
		Extensions: corpus.BidExtensions{Agent: agent},
		Offer: corpus.ProcurementOffer{
			Version: 1, ID: corpus.NewOfferID(), Query: r.query.ID, Created: noon, Node: node.Node(), Participant: participant,
			Currency: "ORC", Deadline: r.query.Deadline, MinLength: 1, MaxLength: 100, Execution: "room-collaboration",
			Tags: []string{"general"}, Reputation: []corpus.Reputation{{Kind: "passport", Ref: "passport"}},
		},
	})
}

func (r *round) speak(number int, speaker corpus.Panelist, text string, saw ...attestation.Digest) {
	turn := corpus.TurnDigest{
		Version: 1, Query: r.query.ID, Question: attestation.DigestOf(r.question.Text), Room: r.answer.Room,
		Participant: speaker.Participant, Turn: number, Content: attestation.DigestOf(text), Saw: saw,
		Signed: noon.Add(30 * time.Second), Signer: speaker.Node,
	}
	for _, panelist := range r.answer.Extensions.Panel {
		turn.Panel = append(turn.Panel, panelist.Participant)
	}
	r.turns = append(r.turns, turn)
	r.transcript.Turns = append(r.transcript.Turns, bundle.TranscriptTurn{Turn: number, Speaker: speaker.Name(), Text: text})
}

// vote makes the round a vote of the first two panelists, who both choose B.
func (r *round) vote() {
	r.question.Method, _ = corpus.NewMethod(corpus.MethodVote, []string{"no", "yes"})
	r.turns = r.turns[:2]
	for i := range r.turns {
		r.turns[i].Ballot = r.question.Method.Ballot("B")
	}
	r.answer.Extensions.Count = corpus.Count{Choice: "B", Agreement: corpus.Agreement{For: 2, Of: 2}}
	r.say("B. yes\n\n2 of 2 chose B.")
}

func (r *round) say(answer string) {
	r.answer.Text, r.answer.Digest = answer, attestation.DigestOf(answer)
}

func sign[T attestation.Record](t testing.TB, r *round, records ...T) []attestation.Signed[T] {
	t.Helper()
	var all []attestation.Signed[T]
	for _, record := range records {
		signed, err := attestation.Sign(r.keys[attestation.Bare(record.Signing().Signer)], record)
		testkit.Must(t, err)
		all = append(all, signed)
	}
	return all
}

func (r *round) parts(t testing.TB) bundle.Parts {
	t.Helper()
	root, err := attestation.SignRoot(r.keys[attestation.Bare(r.root)], r.key().Nym(), 1, []attestation.Source{attestation.Endorse(r.key().Node())}, noon)
	testkit.Must(t, err)
	query := r.query
	query.Question = sign(t, r, r.question)[0]
	query.Key, err = query.DeriveKey()
	testkit.Must(t, err)
	parts := bundle.Parts{
		Chain: attestation.Chain{Roots: []attestation.Signed[attestation.Root]{root}}, Passports: sign(t, r, r.passports...), Query: query, Bids: sign(t, r, r.bids...), Turns: sign(t, r, r.turns...),
	}
	if r.gathered != nil {
		r.gathered(&parts)
	}
	return parts
}

// publish signs everything and returns the bundle file.
func (r *round) publish(t testing.TB) []byte {
	t.Helper()
	evidence, err := bundle.Gather(r.parts(t))
	testkit.Must(t, err)
	return r.publishWith(t, evidence)
}

func (r *round) publishWith(t testing.TB, evidence bundle.Evidence) []byte {
	t.Helper()
	answer := r.answer
	answer.Evidence = evidence.Refs()
	file, err := bundle.New(sign(t, r, answer)[0], evidence).Encode()
	testkit.Must(t, err)
	return file
}

func newQueryID() corpus.QueryID { return corpus.QueryID("query:" + attestation.Nonce()) }
