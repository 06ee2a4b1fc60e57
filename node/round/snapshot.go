package round

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/link"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round/repo"
)

// A toolUse is a panelist's use of a tool on the requester's snapshot.
type toolUse struct {
	Query       corpus.QueryID            `json:"query"`
	Participant attestation.ParticipantID `json:"participant"`
	Tool        string                    `json:"tool" maxLength:"64"`
	Arguments   string                    `json:"arguments"`
	Key         string                    `json:"key" minLength:"1" maxLength:"16"` // the same when it is sent again
	Most        int                       `json:"most" minimum:"1"`                 // bytes of the result
}

type toolResult struct {
	Text string `json:"text" maxLength:"65536"`
}

// files returns a round's snapshot with a panelist's edits, listed once for each.
func (s *Requester) files(ctx context.Context, r *corpus.Round, reader attestation.ParticipantID) (*repo.Files, error) {
	snapshot := r.SnapshotOf(reader)
	if snapshot.Tree == r.Terms.Snapshot.Tree {
		reader = ""
	}
	if files := s.memory.snapshot(r.Query.ID, reader, nil); files != nil && files.Tree == snapshot.Tree {
		return files, nil
	}
	files, err := repo.Open(ctx, snapshot)
	if err == nil {
		s.memory.snapshot(r.Query.ID, reader, files)
	}
	return files, err
}

// toolsOf returns the tools of a round's panel.
func toolsOf(q corpus.Query) []repo.Tool {
	if !q.Method().Fixes() {
		return repo.Tools
	}
	return slices.Concat(repo.Tools, repo.Edits, []repo.Tool{{
		Name: corpus.RunTests, Description: "Run the tests on your own copy, as it is now.", Schema: inquirium.SchemaOf[struct{}](),
	}})
}

// serveTool answers a panelist. Nothing leaves before it is on the round's list of reads.
func (s *Requester) serveTool(ctx context.Context, from attestation.NodeID, m toolUse) (result toolResult, _ error) {
	r, err := s.round(m.Query)
	if err != nil {
		return result, err
	}
	seat, err := r.MayRead(from, m.Participant)
	if err != nil {
		return result, err
	}
	tools := toolsOf(r.Query)
	at := slices.IndexFunc(tools, func(t repo.Tool) bool { return t.Name == m.Tool })
	if at < 0 {
		return result, corpus.ErrUnknown.Because("the round has no tool %.64q", m.Tool).Then("use one that is listed")
	}
	out := repo.Result{Most: min(m.Most, repo.MaxResult), Read: corpus.Read{Agent: seat.Label(), Tool: m.Tool, Key: m.Key}}
	again := slices.ContainsFunc(r.Used(seat, m.Tool), func(read corpus.Read) bool { return read.Key == m.Key && !read.Refused })
	var failure error
	switch {
	case again && isEdit(m.Tool):
		return toolResult{"[done]"}, nil
	case again && m.Tool == corpus.RunTests:
		result.Text, err = s.testFor(ctx, r, seat, m.Key, out.Most)
		return result, err
	case m.Tool != corpus.RunTests:
		var files *repo.Files
		if files, failure = s.files(ctx, r, m.Participant); failure == nil {
			failure = tools[at].Run(ctx, files, jsontext.Value(m.Arguments), &out)
		}
	}
	if err := s.recordUse(r, from, m, &out, failure); err != nil {
		return result, err
	} else if failure != nil {
		return result, repo.ForPanelist(failure)
	}
	if result.Text = out.String(); m.Tool == corpus.RunTests {
		result.Text, err = s.testFor(ctx, r, seat, m.Key, out.Most)
	}
	return result, err
}

func isEdit(tool string) bool { return tool == repo.EditFile || tool == repo.WriteFile }

// recordUse lists a use of a tool, and takes in an edit that was made on the round as it stood.
func (s *Requester) recordUse(stood *corpus.Round, from attestation.NodeID, m toolUse, out *repo.Result, failure error) error {
	read := out.Read
	if read.Path, read.Bytes = text.Cut(read.Path, 300), len(out.String())+len(m.Arguments); failure != nil {
		read.Refused, read.Found = true, nil
	}
	var refused error // and listed all the same, so that it counts
	err := s.update(m.Query, func(_ *store.Tx, r *corpus.Round) error {
		seat, err := r.MayRead(from, m.Participant)
		switch {
		case err != nil:
			return err
		case m.Tool == corpus.RunTests && len(r.Used(seat, m.Tool)) >= corpus.MaxTestRuns:
			refused = corpus.ErrLimit.Because("a panelist runs the tests at most %d times", corpus.MaxTestRuns).Then("finish; they are run once more on what you leave")
		case failure == nil && out.Tree != "":
			refused = r.Edited(m.Participant, out.Read.Path, stood.SnapshotOf(m.Participant).Tree, out.Tree)
		}
		read.Refused = read.Refused || refused != nil
		r.Reads = append(r.Reads, read)
		return nil
	})
	return cmp.Or(err, refused)
}

// A reader reaches the requester's snapshot for one of this node's panelists.
type reader struct {
	link *link.Link
	e    *corpus.Engagement
	turn context.Context // a tool is called with its harness's, which outlasts the turn

	edited atomic.Bool
}

// toolPatience is how long a tool waits for a requester who is out of reach.
const toolPatience = 30 * time.Second

func (r *reader) use(ctx context.Context, tool, arguments string, most int) (result toolResult, err error) {
	patience, key := toolPatience, attestation.Nonce()[:12]
	if tool == corpus.RunTests {
		patience = corpus.MaxDuration
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(r.turn, cancel)()
	err = wake.Retry{First: 100 * time.Millisecond, Limit: heartbeat, GiveUp: wake.IfFinal}.Run(ctx, func() (err error) {
		result, err = link.Call(ctx, r.link, r.e.Query.Node, toolRoute, toolUse{r.e.Query.ID, r.e.Participant, tool, arguments, key, max(most, 1)})
		return err
	})
	if err == nil && isEdit(tool) {
		r.edited.Store(true)
	}
	return result, err
}

var errNoRoom = refusal.New(refusal.Round, refusal.TooLarge, "window-full",
	"there is no room to read more", "answer from what you have read")

// tools returns those whose results take at most so many bytes in all. An agent whose
// owner approves each turn has none: their arguments would be words that left unseen.
func (r *reader) tools(room int) (tools []inquirium.Tool) {
	if r.e.Review {
		return nil
	}
	var mu sync.Mutex // one at a time, so that each knows what room is left
	for _, t := range toolsOf(r.e.Query) {
		tools = append(tools, inquirium.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema,
			Call: func(ctx context.Context, arguments jsontext.Value) (string, error) {
				mu.Lock()
				defer mu.Unlock()
				if room <= 0 && !isEdit(t.Name) {
					return "", errNoRoom
				}
				result, err := r.use(ctx, t.Name, string(arguments), room*2/3)
				if err != nil {
					refused := refusal.From(refusal.Round, err)
					return "", refused.Because("%s; %s", refused.Message, refused.Next)
				} else if isEdit(t.Name) {
					return "Done.", nil
				}
				quoted := repo.Fenced(result.Text)
				room -= len(quoted)
				return quoted, nil
			}})
	}
	return tools
}

// whole reads a file for a model that has no tools.
func (r *reader) whole(path string, most int) (string, bool) {
	name, err := jsontext.AppendQuote(nil, path)
	if err != nil {
		return "", false
	}
	result, err := r.use(r.turn, repo.ReadFile, `{"path":`+string(name)+`}`, most)
	return result.Text, err == nil
}
