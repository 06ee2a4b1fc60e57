// Package eval measures a panel against its members, on questions whose answers
// are known. Each reply is stored as it is paid for, so a run that stops goes on
// when it is asked for again.
package eval

import (
	"context"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/round"
)

// A Request says what to measure. The same request goes on where it stopped, and
// once finished makes no more calls.
type Request struct {
	Questions attestation.Digest `json:"questions" doc:"As their upload returned it."`
	Name      string             `json:"name,omitzero" maxLength:"256" doc:"For the list of evaluations, such as the file's."`
	With      []string           `json:"with" minItems:"1" maxItems:"64" doc:"The panel by name, as for a round."`
	Method    corpus.MethodName  `json:"method,omitzero" maxLength:"32" doc:"Without it, questions with choices are voted on, and others go as a round would."`
	Chair     string             `json:"chair,omitzero" maxLength:"64"`
	Judge     string             `json:"judge,omitzero" maxLength:"64" doc:"The local agent that grades open answers which do not match exactly."`
	MaxPrice  *int64             `json:"max_price,omitzero" minimum:"0" maximum:"1000000000000" doc:"As for a round. Nothing is published, so nothing is paid."`
	Fresh     bool               `json:"fresh,omitzero" doc:"Forget this panel's earlier answers first."`
}

// An Upload is a file of questions that the node holds in memory.
type Upload struct {
	Digest    attestation.Digest `json:"digest"`
	Questions int                `json:"questions"`
}

// Progress is how far a run has come.
type Progress struct {
	Waiting bool         `json:"waiting,omitzero" doc:"For another run, or the last calls of one that was stopped."`
	Done    int          `json:"done"`
	Of      int          `json:"of"`
	Spent   corpus.Spent `json:"spent" doc:"On the questions that are done."`
	Report  *Report      `json:"report,omitzero" doc:"In the last line."`
}

// ErrNoUpload refuses a request whose questions the node does not hold.
var ErrNoUpload = refusal.New(refusal.Round, refusal.NotFound, "unknown-questions",
	"the node does not hold those questions", "upload them again, as `moot eval` does")

const (
	maxUploads = 4
	// retention is how long answers are kept for a run to go on from. Reports stay.
	retention = 30 * 24 * time.Hour
)

var reports = store.NewTable[attestation.Digest, Report]("eval-report")

// Options are what a Service is built from.
type Options struct {
	DB     *store.DB
	Agents *agent.Service
	Rounds *round.Requester
	Now    attestation.Clock
}

// A Service runs evaluations, one at a time.
type Service struct {
	o    Options
	life context.Context // of calls, which outlast whoever asked for them
	end  context.CancelFunc
	turn chan struct{} // is full while one runs

	mu      sync.Mutex
	uploads []upload // the latest last
}

type upload struct {
	digest    attestation.Digest
	questions []Question
}

// New builds the service.
func New(o Options) *Service {
	s := &Service{o: o, turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Run ends the calls under way when ctx ends, and waits for them.
func (s *Service) Run(ctx context.Context) error {
	<-ctx.Done()
	s.end()
	s.turn <- struct{}{}
	return nil
}

// Upload takes in a file of questions, for the requests that follow.
func (s *Service) Upload(file []byte) (Upload, error) {
	questions, err := Read(file)
	if err != nil {
		return Upload{}, err
	}
	u := upload{attestation.DigestOf(file), questions}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uploads = slices.DeleteFunc(s.uploads, func(old upload) bool { return old.digest == u.digest })
	s.uploads = append(slices.Delete(s.uploads, 0, max(0, len(s.uploads)+1-maxUploads)), u)
	return Upload{u.digest, len(questions)}, nil
}

func (s *Service) uploaded(digest attestation.Digest) ([]Question, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.uploads {
		if u.digest == digest {
			return u.questions, nil
		}
	}
	return nil, ErrNoUpload
}

// List returns the finished evaluations, oldest first.
func (s *Service) List() ([]Report, error) {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]Report, error) { return reports.List(tx, "") })
	slices.SortFunc(all, func(a, b Report) int { return a.Finished.Compare(b.Finished) })
	return all, err
}
