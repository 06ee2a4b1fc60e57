package bundle_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
)

func says(sentences []string, words string) bool {
	return strings.Contains(strings.Join(sentences, "\n"), words)
}

func TestReportSaysWhatWasAndWasNotChecked(t *testing.T) {
	r := newRound()
	r.answer.Extensions.Approval = corpus.ApprovalBeforehand
	file := r.publish(t)
	report, err := bundle.Verify(file, bundle.Options{})
	testkit.Must(t, err)
	if report.Question != r.question.Text || report.Answer != r.answer.Text || report.Federation != r.root ||
		report.Requester.Name != "ana" || len(report.Panel) != 3 || len(report.Turns) != 3 || report.Turns[1].Speaker != "bob/reviewer" ||
		!slices.Equal(report.Missing, []bundle.MissingTurn{{Turn: 3, Speaker: "bob/critic", Reason: "timed out"}}) {
		t.Errorf("wrong report: %+v", report)
	}
	if report.Pinned || report.Transcript || !says(report.Unproven, "not pinned") || !says(report.Unproven, "--yes") || !says(report.Unproven, "faithful") {
		t.Errorf("the report claims too much: %+v", report)
	}

	transcript, err := r.transcript.Encode()
	testkit.Must(t, err)
	report, err = bundle.Verify(file, bundle.Options{Federation: r.root, Transcript: transcript})
	testkit.Must(t, err)
	if !report.Pinned || !report.Transcript || says(report.Unproven, "not pinned") || !says(report.Proves, "word for word") {
		t.Errorf("the report claims too little: %+v", report)
	}

	_, err = bundle.Verify(file, bundle.Options{Federation: attestation.NewKey().Participant()})
	if !errors.Is(err, bundle.ErrOtherFederation) {
		t.Errorf("pinned to another root: got %v", err)
	}
}

func TestRecordsInABundleAreValidUpstream(t *testing.T) {
	b, err := bundle.Decode(newRound().publish(t))
	testkit.Must(t, err)
	upstream.Validate(t, "corpus-reasoning-answer.v1", b.Answer.Raw())
	for _, entry := range b.Evidence {
		if !strings.HasPrefix(entry.Schema, "moot-") {
			upstream.Validate(t, entry.Schema, entry.Record)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	r := newRound()
	file := r.publish(t)
	transcript, err := r.transcript.Encode()
	testkit.Must(t, err)
	format := func(options ...jsontext.Options) func([]byte) ([]byte, error) {
		return func(raw []byte) ([]byte, error) { return jsontext.AppendFormat(nil, raw, options...) }
	}
	for name, save := range map[string]func([]byte) ([]byte, error){
		"compact":         format(),
		"tabs":            format(jsontext.WithIndent("\t")),
		"sorted, escaped": format(jsontext.ReorderRawObjects(true), jsontext.EscapeForHTML(true)),
		"CRLF":            func(raw []byte) ([]byte, error) { return bytes.ReplaceAll(raw, []byte("\n"), []byte("\r\n")), nil },
		"BOM":             unicode.UTF8BOM.NewEncoder().Bytes,
		"UTF-16LE":        unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes,
		"UTF-16BE":        unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes,
	} {
		savedFile, err := save(file)
		testkit.Must(t, err)
		savedTranscript, err := save(transcript)
		testkit.Must(t, err)
		if report, err := bundle.Verify(savedFile, bundle.Options{Transcript: savedTranscript}); err != nil || report.Answer != r.answer.Text {
			t.Errorf("%s: got %q, %v", name, report.Answer, err)
		}
	}
}

// edits are the smallest changes to a value, chosen to keep its shape where
// that is possible, so that signatures and digests have to catch them.
func edits(value any) []any {
	changed := []any{upstream.Dropped{}}
	switch v := value.(type) {
	case nil:
		return append(changed, "x")
	case bool:
		return append(changed, !v)
	case float64:
		return append(changed, v+1)
	case string:
		if when, err := time.Parse(time.RFC3339, v); err == nil {
			return append(changed, when.Add(time.Second).Format(time.RFC3339))
		}
		runes := []rune(v)
		if last := &runes[len(runes)-1]; *last == 'A' {
			*last = 'B'
		} else {
			*last = 'A'
		}
		return append(changed, string(runes))
	case []any:
		if len(v) == 0 {
			return changed
		}
		if len(v) > 1 {
			changed = append(changed, slices.Concat(v[1:], v[:1]))
		}
		return append(changed, slices.Concat(v, v[:1]))
	default:
		return append(changed, upstream.WithMember(value.(map[string]any), "note", "added"))
	}
}

func TestEveryChangeToABundleIsRefused(t *testing.T) {
	t.Parallel()
	tried := 0
	for change, mutant := range upstream.Mutants(t, newRound().publish(t), edits) {
		tried++
		if _, err := bundle.Verify(mutant, bundle.Options{}); !refusal.Final(err) {
			t.Errorf("%s: got %v", change, err)
		}
	}
	t.Logf("%d changes", tried)
	if tried < 500 {
		t.Errorf("only %d changes were tried", tried)
	}
}

func TestEveryChangeToATranscriptIsRefused(t *testing.T) {
	t.Parallel()
	r := newRound()
	file := r.publish(t)
	transcript, err := r.transcript.Encode()
	testkit.Must(t, err)
	inOrder := func(value any) []any {
		if turns, ok := value.([]any); ok { // turns carry their numbers, so their order is free
			return []any{slices.Concat(turns, turns[:1]), slices.Concat(turns[1:], turns[1:2])}
		}
		return edits(value)
	}
	for change, mutant := range upstream.Mutants(t, transcript, inOrder) {
		if _, err := bundle.Verify(file, bundle.Options{Transcript: mutant}); !refusal.Final(err) {
			t.Errorf("%s: got %v", change, err)
		}
	}
	if _, err := bundle.Verify(file, bundle.Options{Transcript: []byte{}}); !errors.Is(err, shape.ErrSyntax) {
		t.Errorf("an empty transcript: got %v", err)
	}
}

// edited returns record with one member changed after signing.
func edited[T attestation.Record](t *testing.T, record attestation.Signed[T], member string) attestation.Signed[T] {
	t.Helper()
	raw, err := attestation.With(record.Raw(), member, noon.Add(time.Second))
	testkit.Must(t, err)
	record, err = attestation.Parse[T](raw)
	testkit.Must(t, err)
	return record
}

// In each story the requester signs the answer over the evidence as it is, so
// only the bindings between the records can show the fault.
func TestAPublisherCannotMisrepresentTheRound(t *testing.T) {
	t.Parallel()
	other, longAgo := attestation.DigestOf("other"), noon.Add(-2*time.Hour)
	panel := func(r *round) []corpus.Panelist { return r.answer.Extensions.Panel }
	after := func(change func(*bundle.Parts)) func(*round) { return func(r *round) { r.gathered = change } }
	for _, story := range []struct {
		name   string
		change func(*round)
		want   string
	}{
		{"edited root", after(func(p *bundle.Parts) { p.Roots[0] = edited(t, p.Roots[0], "issued_at") }), "root.v1 was not signed"},
		{"edited passport", after(func(p *bundle.Parts) { p.Passports[1] = edited(t, p.Passports[1], "issued_at") }), "passport.v1 was not signed"},
		{"edited question", after(func(p *bundle.Parts) { p.Query.Question = edited(t, p.Query.Question, "created-at") }), "envelope.v1 was not signed"},
		{"edited bid", after(func(p *bundle.Parts) { p.Bids[1] = edited(t, p.Bids[1], "created-at") }), "bid.v1 was not signed"},
		{"edited turn", after(func(p *bundle.Parts) { p.Turns[1] = edited(t, p.Turns[1], "signed-at") }), "digest.v1 was not signed"},
		{"edited price", after(func(p *bundle.Parts) { p.Query.MaxPrice++ }), "idempotency key"},
		{"foreign passport", func(r *round) { r.passports[1].Issuer = r.key().Participant() }, "another federation"},
		{"requester without passport", func(r *round) { r.passports = r.passports[1:] }, "signed the question"},
		{"bidder without passport", func(r *round) { r.passports = slices.Delete(r.passports, 1, 2) }, "no federation-member passport"},
		{"bidder is no provider", func(r *round) { r.passports = r.passports[:2] }, "no corpus-provider passport"},
		{"bid before its passport", func(r *round) { r.bids[1].Created = longAgo }, "signed its bid"},
		{"turn after its passport", func(r *round) { r.turns[1].Signed = noon.Add(2 * time.Hour) }, "signed a turn"},
		{"answer after its passport", func(r *round) { r.answer.Created = noon.Add(2 * time.Hour) }, "signed the answer"},
		{"asked by someone else", func(r *round) { r.passports[0].Scope.Owner = r.key().Participant() }, "owner"},
		{"asked elsewhere", func(r *round) { r.question.Federation = r.key().Participant() }, "asked in another federation"},
		{"question of another query", func(r *round) { r.question.ID = newQueryID() }, "signed for another query"},
		{"question reworded", func(r *round) { r.question.Text = "Do cats?" }, "another question"},
		{"answer to another query", func(r *round) { r.answer.Query = newQueryID() }, "answer is to another query"},
		{"published by a panelist", func(r *round) { r.answer.Node = r.bids[1].Node }, "requester's node"},
		{"wrong answer digest", func(r *round) { r.answer.Digest = other }, "answer's digest"},
		{"wrong policy digest", func(r *round) { r.answer.Policy = other }, "policy digest"},
		{"approval unstated", func(r *round) { r.answer.Extensions.Approval = "" }, "approved"},
		{"unknown selected bid", func(r *round) { r.answer.Bid = corpus.NewBidID() }, "selected bid"},
		{"provider renamed", func(r *round) { panel(r)[1].Provider = "carol" }, `node called "bob"`},
		{"agent renamed", func(r *round) { panel(r)[1].Agent = "expert" }, `agent "reviewer"`},
		{"panelist without a bid", func(r *round) { r.bids = r.bids[:2] }, "2 bids"},
		{"one bid for two seats", func(r *round) { r.bids[2] = r.bids[1] }, "no seat"},
		{"declined bid", func(r *round) {
			r.bids[2].Decision, r.bids[2].Reason, r.bids[2].Offer = corpus.BidDecline, corpus.DeclineOther, corpus.ProcurementOffer{}
		}, "no seat"},
		{"bid from another round", func(r *round) {
			r.bids[1].Query = newQueryID()
			r.bids[1].Offer.Query = r.bids[1].Query
		}, "is for another query"},
		{"offer of another node", func(r *round) { r.bids[1].Offer.Node = r.query.Node }, "from another node"},
		{"panelist hidden", func(r *round) { r.bids, r.answer.Extensions.Panel = r.bids[:2], panel(r)[:2] }, "another panel"},
		{"turn signed for another's agent", func(r *round) { r.turns[1].Signer = r.query.Node }, "node that bid"},
		{"turn from another round", func(r *round) { r.turns[1].Query = newQueryID() }, "another question"},
		{"turn from another room", func(r *round) { r.turns[1].Room += "0" }, "another room"},
		{"gap not named", func(r *round) { r.answer.Extensions.Missing = nil }, "turn 3 is neither"},
		{"turn repeated", func(r *round) { r.turns = append(r.turns, r.turns[0]) }, "turn 1 is counted twice"},
		{"turn both present and missing", func(r *round) { r.answer.Extensions.Missing[0].Turn = 2 }, "turn 2 is counted twice"},
		{"missing turn of a stranger", func(r *round) { r.answer.Extensions.Missing[0].Participant = r.root }, "nobody on the panel"},
		{"heard turn passed off as missing", func(r *round) {
			r.answer.Extensions.Missing = append(r.answer.Extensions.Missing, corpus.MissingTurn{Turn: 2, Participant: r.turns[1].Participant, Reason: "lost"})
			r.turns = slices.Delete(r.turns, 1, 2)
		}, "turn 4 saw"},
		{"attachment hidden", func(r *round) { r.answer.Extensions.Inputs = nil }, "turn 1 saw"},
		{"saw a later turn", func(r *round) { r.turns[0].Saw = []attestation.Digest{r.turns[1].Content} }, "turn 1 saw"},
	} {
		r := newRound()
		story.change(r)
		if _, err := bundle.Verify(r.publish(t), bundle.Options{}); !refusal.Final(err) || !strings.Contains(err.Error(), story.want) {
			t.Errorf("%s: got %v, want a refusal with %q", story.name, err, story.want)
		}
	}
}

func TestEvidenceNeedsARootAndOneQuery(t *testing.T) {
	r := newRound()
	evidence, err := bundle.Gather(r.parts(t))
	testkit.Must(t, err)
	for _, changed := range []bundle.Evidence{nil, evidence[1:], evidence[:4]} {
		if _, err := bundle.Verify(r.publishWith(t, changed), bundle.Options{}); !errors.Is(err, bundle.ErrUnsupported) {
			t.Errorf("with %d entries: got %v", len(changed), err)
		}
	}
}

func TestOnlyPresentKeepersVouchInABundle(t *testing.T) {
	r := newRound()
	founder, bo := r.keys[attestation.Bare(r.root)], r.key()
	change := func(chain attestation.Chain, kind attestation.ChangeKind, who attestation.Keeper, signer *attestation.Key) attestation.Chain {
		draft, err := chain.Draft(attestation.Change{Kind: kind, Node: who.Node, Owner: who.Owner})
		testkit.Must(t, err)
		signature, err := draft.Sign(signer)
		testkit.Must(t, err)
		next, err := draft.Append(signature)
		testkit.Must(t, err)
		return next.Value
	}
	verify := func(adder *attestation.Key) error {
		r.gathered = func(p *bundle.Parts) {
			p.Chain = change(p.Chain, attestation.AddKeeper, attestation.Keeper{Owner: bo.Participant(), Node: bo.Node()}, adder)
			p.Chain = change(p.Chain, attestation.RemoveKeeper, p.Keepers().Present[0], bo)
		}
		_, err := bundle.Verify(r.publish(t), bundle.Options{Federation: r.root})
		return err
	}
	if err := verify(founder); !errors.Is(err, bundle.ErrUnsupported) {
		t.Errorf("the removed founder's passports: %v", err)
	}
	for i := range r.passports {
		r.passports[i].Issuer, r.passports[i].Scope.For = bo.Participant(), r.root
	}
	testkit.Must(t, verify(founder))
	if err := verify(bo); !errors.Is(err, attestation.ErrChain) {
		t.Errorf("a keeper that made itself one: %v", err)
	}
}

func TestAPassportRenewedMidRound(t *testing.T) {
	r := newRound()
	renewed := r.passports[1]
	renewed.Issued, renewed.Expires = noon.Add(time.Hour), new(noon.Add(9*time.Hour))
	r.passports = append(r.passports, renewed)
	r.turns[1].Signed = noon.Add(2 * time.Hour)
	_, err := bundle.Verify(r.publish(t), bundle.Options{})
	testkit.Must(t, err)
}

func TestGatherIsIndifferentToRepeatsAndTurnOrder(t *testing.T) {
	parts := newRound().parts(t)
	want, err := bundle.Gather(parts)
	testkit.Must(t, err)
	parts.Passports = append(parts.Passports, parts.Passports[1], attestation.Signed[attestation.Passport]{})
	slices.Reverse(parts.Turns)
	got, err := bundle.Gather(parts)
	testkit.Must(t, err)

	// The requester stores the evidence between accepting and publishing.
	stored, err := json.Marshal(got)
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(stored, &got))
	if !slices.Equal(got.Refs(), want.Refs()) {
		t.Errorf("got refs %v, want %v", got.Refs(), want.Refs())
	}

	parts.Turns = slices.Repeat(parts.Turns, 43)
	if _, err := bundle.Gather(parts); !errors.Is(err, bundle.ErrTooLarge) {
		t.Errorf("more entries than an answer can cite: got %v", err)
	}
}

func TestWhatIsNoBundle(t *testing.T) {
	file := newRound().publish(t)
	for name, c := range map[string]struct {
		raw  []byte
		want error
	}{
		"empty":         {nil, shape.ErrSyntax},
		"cut short":     {file[:len(file)/2], shape.ErrSyntax},
		"twice":         {slices.Concat(file, file), shape.ErrSyntax},
		"duplicate key": {bytes.Replace(file, []byte(`"answer/text"`), []byte(`"answer/text":"No.","answer/text"`), 1), shape.ErrSyntax},
		"other JSON":    {[]byte(`{"answer":"yes"}`), shape.ErrShape},
		"null":          {[]byte(`null`), shape.ErrShape},
		"too large":     {make([]byte, bundle.MaxBytes+1), bundle.ErrTooLarge},
	} {
		if _, err := bundle.Verify(c.raw, bundle.Options{}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
