package corpus

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// A GitID names a commit or a tree.
type GitID string

// Schema implements huma.SchemaProvider.
func (GitID) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^[0-9a-f]{40}([0-9a-f]{24})?$`, 64)
}

// Short returns as much of the id as people read.
func (id GitID) Short() string { return string(id[:min(len(id), 10)]) }

// Code is the code that a round is about. The requester signs it with the question.
type Code struct {
	Base GitID `json:"base,omitzero" doc:"The commit that a reviewed change starts from."`
	Tree GitID `json:"tree"`
}

// A Snapshot is a repository as a round froze it. Only its Code leaves the requester's node.
type Snapshot struct {
	Code
	Dir     string     `json:"dir"`
	Under   string     `json:"under,omitzero" doc:"Only this directory of it is served."`
	Allowed []string   `json:"allowed,omitzero" doc:"Files that are served although they look like secrets."`
	LeftOut []Omission `json:"left_out,omitzero" doc:"Changed files that the panel is not given."`

	// Of a review.
	Since  string               `json:"since,omitzero" doc:"What the base was named by."`
	Head   GitID                `json:"head,omitzero" doc:"The last commit of the change."`
	Branch string               `json:"branch,omitzero"`
	Names  []attestation.Digest `json:"names,omitzero" doc:"What its dismissals are kept under."`
}

// Name is what people call it.
func (s Snapshot) Name() string { return path.Join(filepath.Base(s.Dir), s.Under) }

// An Omission is a changed file that the panel is not given.
type Omission struct {
	Path   string `json:"path"`
	Why    string `json:"why"`
	Secret bool   `json:"secret,omitzero"`
	// Unreviewed is set if it is part of the change and may be code.
	Unreviewed bool `json:"unreviewed,omitzero" doc:"A gate does not pass without it."`
}

func (o Omission) String() string { return o.Path + " (" + o.Why + ")" }

// Bounds on what one panelist reads of a snapshot in a round.
const (
	MaxReads     = 200
	MaxReadBytes = 4 << 20
)

// A Read is one use of a tool on the snapshot.
type Read struct {
	Agent   string   `json:"agent" doc:"The panelist, as NODE/AGENT."`
	Tool    string   `json:"tool"`
	Path    string   `json:"path"`
	Pattern string   `json:"pattern,omitzero"`
	Found   []string `json:"found,omitzero" doc:"The files whose lines a search showed."`
	Bytes   int      `json:"bytes"`
	Refused bool     `json:"refused,omitzero"`
	Key     string   `json:"key,omitzero" doc:"By which a request that comes again is known."`
}

// RunTests is the name of the tool that runs a fix's tests.
const RunTests = "RunTests"

// Used returns a panelist's uses of a tool.
func (r *Round) Used(seat *Seat, tool string) []Read {
	return slices.DeleteFunc(slices.Clone(r.Reads), func(read Read) bool { return read.Agent != seat.Label() || read.Tool != tool })
}

// MayRead returns the panelist who may read the snapshot now, which is only while it owes a turn.
func (r *Round) MayRead(from attestation.NodeID, participant attestation.ParticipantID) (*Seat, error) {
	seat, err := r.SeatFrom(from, participant)
	if err != nil {
		return nil, err
	}
	if r.Terms.Snapshot == nil || r.State() != StateDeliberating || seat.Out != nil || r.Pending(seat) == nil {
		return nil, ErrClosed.Because("the repository is open only to a panelist whose turn it is")
	}
	reads, bytes := 0, 0
	for _, read := range r.Reads {
		if read.Agent == seat.Label() {
			reads, bytes = reads+1, bytes+read.Bytes
		}
	}
	if reads >= MaxReads || bytes >= MaxReadBytes {
		return nil, ErrLimit.Because("a panelist uses tools at most %d times, for %d MiB in all", MaxReads, MaxReadBytes>>20).Then("answer from what you have read")
	}
	return seat, nil
}
