package review

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
	"moot/node/round/repo"
)

// pieceBytes is about where a long hunk may be cut.
const pieceBytes = 600

// Review reports what the model finds in a change.
func (p *Panelist) Review(change repo.Change) (report finding.Report, err error) {
	t := task{schema: finding.ClaimsSchema, background: backgroundOf(change)}
	for i, file := range change.Files {
		t.pieces = append(t.pieces, piecesOf(i, file)...)
	}
	t.show = func(part []piece) []inquirium.Material {
		label := "the diff"
		if len(part) < len(t.pieces) {
			label = "one part of the diff; the rest is reviewed apart"
		}
		return []inquirium.Material{{Kind: inquirium.Change, Label: label, Content: []byte(joined(part))}}
	}
	t.take = func(reply string) bool {
		claims, ok := finding.ReadClaims(reply)
		if ok {
			report.Claims = append(report.Claims, claims...)
		}
		return ok
	}
	report.Gaps, err = p.work(t)
	return report, err
}

// Check reports the model's verdicts on others' findings. Those that it gives none for stay unchecked.
func (p *Panelist) Check(change repo.Change, disputes []corpus.Dispute) (report finding.Report, err error) {
	t := task{schema: finding.VerdictsSchema}
	for i, d := range disputes {
		t.pieces = append(t.pieces, piece{index: i, path: d.File, text: disputeText(d, change)})
	}
	var shown []piece
	t.show = func(part []piece) (material []inquirium.Material) {
		shown = part
		for _, one := range part {
			material = append(material, inquirium.Material{Kind: inquirium.Finding, Label: strconv.Itoa(one.index + 1), Content: []byte(one.text)})
		}
		return material
	}
	t.take = func(reply string) bool {
		verdicts, ok := finding.ReadVerdicts(reply)
		for _, v := range verdicts {
			// A model may count from 1 in each part, and so name a finding that it has not seen.
			if ok && slices.ContainsFunc(shown, func(one piece) bool { return one.index+1 == v.Number }) {
				report.Verdicts = append(report.Verdicts, v)
			}
		}
		return ok
	}
	if _, err = p.work(t); errors.Is(err, corpus.ErrUnreadable) {
		err = nil
	}
	return report, err
}

func backgroundOf(change repo.Change) (material []inquirium.Material) {
	if g := change.Guide; g.Text != "" {
		material = append(material, inquirium.Material{Kind: inquirium.Background, Label: g.Name, Content: []byte(g.Text)})
	}
	if change.Messages != "" {
		material = append(material, inquirium.Material{Kind: inquirium.Background, Label: "the commit messages", Content: []byte(change.Messages)})
	}
	return material
}

func joined(part []piece) string {
	var b strings.Builder
	b.WriteString(part[0].opening)
	for _, one := range part {
		b.WriteString(one.text)
	}
	return b.String()
}

// Diff writes a change as git would.
func Diff(change repo.Change) string {
	var b strings.Builder
	for i, file := range change.Files {
		b.WriteString(joined(piecesOf(i, file)))
	}
	return b.String()
}

// piecesOf writes a file's change as git would, cut so that any piece can begin a part.
func piecesOf(index int, file repo.ChangedFile) []piece {
	header := headerOf(file)
	current := piece{index: index, text: header}
	if file.Status != "added" && file.Status != "deleted" { // or the diff has all of it
		current.path = file.Path
	}
	var pieces []piece
	cut := func(opening string) {
		if len(current.text) > len(header)+pieceBytes {
			pieces = append(pieces, current)
			current.opening, current.text = opening, ""
		}
	}
	for _, h := range file.Hunks {
		cut(header)
		oldLines, newLines := 0, 0
		for _, line := range h.Lines {
			oldLines, newLines = oldLines+isNot('+', line), newLines+isNot('-', line)
		}
		heading := func() string { return fmt.Sprintf("@@ -%d,%d +%d,%d @@\n", h.Old, oldLines, h.New, newLines) }
		current.text += heading()
		for i, line := range h.Lines {
			if i > 0 && len(current.text) > pieceBytes {
				cut(header + heading())
			}
			current.text += line + "\n"
			h.Old, oldLines = h.Old+isNot('+', line), oldLines-isNot('+', line)
			h.New, newLines = h.New+isNot('-', line), newLines-isNot('-', line)
		}
	}
	return append(pieces, current)
}

// isNot counts a line of a hunk unless it has that sign.
func isNot(sign byte, line string) int {
	if line != "" && line[0] == sign {
		return 0
	}
	return 1
}

func headerOf(file repo.ChangedFile) string {
	before, after := repo.Quoted("a/"+cmp.Or(file.From, file.Path)), repo.Quoted("b/"+file.Path)
	header := "diff --git " + before + " " + after + "\n"
	switch file.Status {
	case "added":
		header, before = header+"new file\n", "/dev/null"
	case "deleted":
		header, after = header+"deleted file\n", "/dev/null"
	case "renamed":
		header += "rename from " + repo.Quoted(file.From) + "\nrename to " + repo.Quoted(file.Path) + "\n"
	}
	if file.Note != "" {
		header += file.Note + "\n"
	}
	if len(file.Hunks) == 0 {
		return header
	}
	return header + "--- " + before + "\n+++ " + after + "\n"
}

// disputeText is a finding with its code, and the piece of the change that is nearest to it.
func disputeText(d corpus.Dispute, change repo.Change) string {
	words := fmt.Sprintf("%s, line %d\n%s\n\nIt is about:\n%s\n", repo.Quoted(d.File), d.Line, strings.Join(d.Words, "\n\nAlso: "), strings.Join(d.Code.Lines, "\n"))
	if at := slices.IndexFunc(change.Files, func(f repo.ChangedFile) bool { return f.Path == d.File }); at >= 0 && len(d.Code.Lines) > 0 {
		for _, one := range piecesOf(at, change.Files[at]) {
			if strings.Contains(one.text, d.Code.Lines[0]) {
				return words + "\nThe change there:\n" + joined([]piece{one})
			}
		}
	}
	return words + "\nAround it:\n" + strings.Join(slices.Concat(d.Code.Before, d.Code.Lines, d.Code.After), "\n")
}
