package round

import (
	"testing"

	"moot/link"
	"moot/node/corpus"
)

func TestMissingBidsStayDistinct(t *testing.T) {
	for err, want := range map[error]corpus.CandidateState{
		link.ErrUnreachable: corpus.CandidateUnreachable,
		link.ErrTimeout:     corpus.CandidateTimedOut,
		link.ErrTransport:   corpus.CandidateDeliveryFailed,
		ErrQuota:            corpus.CandidateDeliveryFailed,
	} {
		if got := missing(err); got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}
