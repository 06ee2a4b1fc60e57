package round

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// A writtenEdit is how a model without tools changes a file: in its reply.
type writtenEdit struct{ Path, Old, New string }

const (
	editsSchema = `{"type":"object","additionalProperties":false,"required":["summary","edits"],"properties":{"summary":{"type":"string"},"edits":{"type":"array","items":` +
		`{"type":"object","additionalProperties":false,"required":["path","old","new"],"properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}}}}}}`
	maxWrittenEdits = 32
	maxWholeFiles   = 96 << 10 // bytes
)

var lineNumber = regexp.MustCompile(`(?m)^\d+\t`)

// repair has the agent change its overlay. Its turn is what it says of that.
func (t *thinking) repair(ctx context.Context) (string, error) {
	brief, err := shape.Decode[corpus.Brief](t.encoded[corpus.InputBrief])
	if err != nil {
		return "", err
	}
	files, req := &reader{link: t.link, e: t.e, turn: ctx}, t.request
	if brief.Finding != "" {
		req.Material = append(req.Material, inquirium.Material{Kind: inquirium.Finding, Label: "of the review", Content: []byte(brief.Finding)})
	}
	tests := fmt.Sprintf("$ %s\n%s\nTests: %s", brief.Command, tail(brief.Baseline.Output, review.RoomFor(req, t.window)/4), brief.Baseline)
	req.Material = append(req.Material, inquirium.Material{Kind: inquirium.Background, Label: "the tests, before any change", Content: []byte(tests)})
	room := review.RoomFor(req, t.window)
	req.UntooledSchema = []byte(editsSchema)
	whole := func() (material []inquirium.Material) {
		left := min(room*3/4, maxWholeFiles)
		for _, path := range brief.Paths {
			if content, ok := files.whole(path, left*2/3); ok && left > 200 {
				content = lineNumber.ReplaceAllString(content, "") // or they would be copied into its edits
				material, left = append(material, inquirium.Material{Kind: inquirium.File, Label: path, Content: []byte(content)}), left-len(content)
			}
		}
		return material
	}
	first := req
	first.Tools, first.Untooled = files.tools(room), sync.OnceValue(whole)
	outcome, err := t.call(ctx, first)
	if err != nil || files.edited.Load() {
		return outcome.Text, err
	}
	complaint, wrote := files.applyWritten(outcome.Text)
	if complaint != "" || !wrote && outcome.WithoutTools {
		req.Untooled = sync.OnceValue(whole) // as they are now
		req.Material = append(slices.Clip(req.Material), inquirium.Material{
			Kind: inquirium.Misshapen, Content: []byte(strings.TrimSpace(text.Cut(outcome.Text, max(room/4, 200)) + "\n\n" + complaint)),
		})
		if outcome, err = t.call(ctx, req); err != nil {
			return "", err
		}
		files.applyWritten(outcome.Text)
	}
	var said struct {
		Summary string `json:"summary"`
	}
	_ = json.Unmarshal([]byte(outcome.Text), &said) // or the reply is prose
	return cmp.Or(strings.TrimSpace(said.Summary), outcome.Text), nil
}

// applyWritten makes the edits that stand in a reply, and says which of them failed.
func (r *reader) applyWritten(reply string) (complaint string, wrote bool) {
	edits, _ := finding.ListIn[writtenEdit](reply, "edits")
	for i, e := range edits[:min(len(edits), maxWrittenEdits)] {
		tool, arguments := repo.EditFile, map[string]string{"path": e.Path, "old": e.Old, "new": e.New}
		if e.Old == "" {
			tool, arguments = repo.WriteFile, map[string]string{"path": e.Path, "text": e.New}
		}
		encoded, err := json.Marshal(arguments)
		if err == nil {
			_, err = r.use(r.turn, tool, string(encoded), 1)
		}
		if err != nil {
			complaint += fmt.Sprintf("Edit %d was not made, though any others were: %s.\n", i+1, reason(err))
		}
	}
	return complaint, len(edits) > 0
}
