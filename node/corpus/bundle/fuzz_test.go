package bundle_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
)

// FuzzBundles changes one value of a bundle or of its transcript. No change may
// verify, unless the publisher signs the answer again; and even then the report
// must hold only what the others signed.
func FuzzBundles(f *testing.F) {
	r := newRound()
	file := r.publish(f)
	transcript, err := r.transcript.Encode()
	testkit.Must(f, err)
	honest, err := bundle.Verify(file, bundle.Options{Transcript: transcript})
	testkit.Must(f, err)
	canonical, err := attestation.Canonical(file)
	testkit.Must(f, err)

	const byAStranger, byThePublisher, inTheTranscript = 0, 1, 2
	for at := uint16(0); at < testkit.Values(file); at += 32 {
		f.Add(uint8(byThePublisher), at, at+1, []byte{})
		f.Add(uint8(at/32), at, at, []byte([]string{`"x"`, `2`, `[]`, `"2026-03-01T12:00:01Z"`, ``}[at%5]))
	}
	f.Fuzz(func(t *testing.T, how uint8, at, from uint16, scion []byte) {
		changed, options := testkit.Graft(file, at, from, scion), bundle.Options{Transcript: transcript}
		switch how % 3 {
		case byThePublisher:
			changed, options.Transcript = r.signedAgain(t, changed), nil
		case inTheTranscript:
			changed, options.Transcript = file, testkit.Graft(transcript, at, from, scion)
		}
		report, err := bundle.Verify(changed, options)
		if err != nil {
			if !refusal.Final(err) {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		switch how % 3 {
		case byAStranger:
			if got, err := attestation.Canonical(changed); err != nil || !bytes.Equal(got, canonical) {
				t.Fatalf("a changed bundle verifies: %s", changed)
			}
		case byThePublisher:
			if !borneOut(report, honest) {
				t.Fatalf("the publisher turned\n%+v\ninto\n%+v", honest, report)
			}
		case inTheTranscript:
			var got bundle.Transcript
			testkit.Must(t, json.Unmarshal(options.Transcript, &got))
			slices.SortFunc(got.Turns, func(a, b bundle.TranscriptTurn) int { return a.Turn - b.Turn })
			if got.Query != r.transcript.Query || !slices.Equal(got.Turns, r.transcript.Turns) {
				t.Fatalf("a changed transcript verifies: %s", options.Transcript)
			}
		}
	})
}

// signedAgain signs a bundle's answer over the evidence as it is now. It returns
// the file unchanged if that cannot be done.
func (r *round) signedAgain(t *testing.T, file []byte) []byte {
	var b bundle.Bundle
	if json.Unmarshal(file, &b) != nil {
		return file
	}
	answer := b.Answer.Value
	answer.Evidence, answer.Digest = b.Evidence.Refs(), attestation.DigestOf(answer.Text)
	signed, err := attestation.Sign(r.keys[attestation.Bare(r.answer.Node)], answer)
	if err != nil {
		return file
	}
	file, err = bundle.New(signed, b.Evidence).Encode()
	testkit.Must(t, err)
	return file
}

// borneOut reports whether got differs from the honest report only in what is
// the publisher's own word.
func borneOut(got, honest bundle.Report) bool {
	sameSeat := func(a, b corpus.Panelist) bool {
		return a.Name() == b.Name() && a.Node == b.Node && a.Participant == b.Participant
	}
	invented := func(turn bundle.Turn) bool {
		return !slices.ContainsFunc(honest.Turns, func(spoken bundle.Turn) bool { return reflect.DeepEqual(turn, spoken) })
	}
	return got.Query == honest.Query && got.Question == honest.Question && got.Federation == honest.Federation &&
		got.Requester == honest.Requester && slices.EqualFunc(got.Panel, honest.Panel, sameSeat) && !slices.ContainsFunc(got.Turns, invented)
}
