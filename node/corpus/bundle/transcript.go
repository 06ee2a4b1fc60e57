package bundle

import (
	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/corpus"
)

// TranscriptSchema names the format of a transcript.
const TranscriptSchema = "moot-transcript.v1"

// ErrTranscript refuses a transcript that is not the one the panel signed for.
var ErrTranscript = refusal.New(refusal.Record, refusal.Denied, "transcript-mismatch",
	"the transcript does not match the bundle", "give the transcript that was saved with this answer, unedited")

// A Transcript is the text of a round's turns. It needs no signature: the
// bundle holds a signed digest of each turn.
type Transcript struct {
	Schema string           `json:"schema" enum:"moot-transcript.v1"` // Encode fills it in
	Query  corpus.QueryID   `json:"query/id"`
	Turns  []TranscriptTurn `json:"turns" maxItems:"128"`
}

// A TranscriptTurn is what one panelist said.
type TranscriptTurn struct {
	Turn    int    `json:"turn/no" minimum:"1"`
	Speaker string `json:"speaker" minLength:"1" maxLength:"257"` // corpus.Panelist.Name
	Text    string `json:"text" minLength:"1" maxLength:"16384"`
}

// Encode returns the transcript as an indented file.
func (t Transcript) Encode() ([]byte, error) {
	t.Schema = TranscriptSchema
	return encode(t)
}

// checkTranscript requires every verified turn, once and word for word.
func checkTranscript(saved []byte, query corpus.QueryID, turns []Turn) error {
	transcript, err := decode[Transcript]("transcript", saved)
	if err != nil {
		return err
	}
	if transcript.Query != query {
		return ErrTranscript.Because("the transcript is of another round")
	}
	if len(transcript.Turns) != len(turns) {
		return ErrTranscript.Because("the transcript has %d turns and the bundle %d", len(transcript.Turns), len(turns))
	}
	written := map[int]TranscriptTurn{}
	for _, turn := range transcript.Turns {
		written[turn.Turn] = turn
	}
	for _, turn := range turns {
		switch said, ok := written[turn.Turn]; {
		case !ok:
			return ErrTranscript.Because("the transcript lacks turn %d", turn.Turn)
		case said.Speaker != turn.Speaker:
			return ErrTranscript.Because("the transcript gives turn %d to %q, but %q spoke it", turn.Turn, said.Speaker, turn.Speaker)
		case attestation.DigestOf(said.Text) != turn.Digest:
			return ErrTranscript.Because("the text of turn %d is not what its speaker's node signed", turn.Turn)
		}
	}
	return nil
}
