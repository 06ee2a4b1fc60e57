package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"moot/node/corpus/finding"
	"moot/node/round/repo"
)

// A Locator finds quotations in a snapshot, and in the lines that its change removes.
type Locator struct {
	files   *repo.Files
	change  repo.Change
	sources map[string]*finding.Source // nil for a file that is not served
}

// NewLocator returns one for a single goroutine.
func NewLocator(files *repo.Files, change repo.Change) *Locator {
	return &Locator{files, change, map[string]*finding.Source{}}
}

func (l *Locator) changed(path string) *repo.ChangedFile {
	if at := slices.IndexFunc(l.change.Files, func(f repo.ChangedFile) bool { return f.Path == path }); at >= 0 {
		return &l.change.Files[at]
	}
	return nil
}

// resolve returns the path that a model means. It may give a changed file's old name,
// only its last, or its path under directories that it has made up.
func (l *Locator) resolve(written string) string {
	if path, ok := l.files.Find(written); ok {
		return path
	}
	var endings []string
	for _, file := range l.change.Files {
		for _, name := range repo.Spellings(written) {
			if file.Path == name || file.From == name && name != "" {
				return file.Path
			} else if strings.HasSuffix(file.Path, "/"+name) || strings.HasSuffix(name, "/"+file.Path) {
				endings = append(endings, file.Path)
			}
		}
	}
	if endings = slices.Compact(endings); len(endings) == 1 {
		return endings[0]
	}
	return ""
}

func (l *Locator) source(ctx context.Context, path string) (*finding.Source, error) {
	source, known := l.sources[path]
	if known {
		return source, nil
	}
	lines, err := l.files.Lines(ctx, path)
	if err == nil {
		source = finding.NewSource(path, lines)
	} else if !errors.Is(err, repo.ErrNoFile) {
		return nil, err
	}
	l.sources[path] = source
	return source, nil
}

// Anchor returns where a quotation stands in a file, nearest to a line, or nil.
func (l *Locator) Anchor(ctx context.Context, file, quote string, line int) (*finding.Place, error) {
	place, err := l.standing(ctx, file, quote, line)
	return nearer(line, place, l.removed(l.resolve(file), quote, line)), err
}

// standing is Anchor without the lines that are gone.
func (l *Locator) standing(ctx context.Context, file, quote string, line int) (*finding.Place, error) {
	source, err := l.source(ctx, l.resolve(file))
	if source == nil {
		return nil, err
	}
	return source.Anchor(quote, line), nil
}

func nearer(line int, a, b *finding.Place) *finding.Place {
	off := func(p *finding.Place) int { return max(p.Line-line, line-p.EndLine, 0) }
	if a == nil || b != nil && off(b) < off(a) {
		return b
	}
	return a
}

// removed anchors a quotation that is of lines which are gone, as the finding of a missing check is.
func (l *Locator) removed(path, quote string, line int) (best *finding.Place) {
	file := l.changed(path)
	if file == nil {
		return nil
	}
	for _, h := range file.Hunks {
		var old, added []string
		var stood []int // each old line's number now, negative if it is gone
		now := h.New
		for _, text := range h.Lines {
			if text[0] == '-' {
				old, stood = append(old, text[1:]), append(stood, -now)
				continue
			} else if text[0] == ' ' {
				old, stood = append(old, text[1:]), append(stood, now)
			} else {
				added = append(added, text[1:])
			}
			now++
		}
		place := finding.NewSource(path, old).Anchor(quote, line-h.Old+1)
		if place == nil || finding.NewSource(path, added).Anchor(quote, 0) != nil { // it has only moved, or been edited elsewhere
			continue
		}
		gone := slices.IndexFunc(stood[place.Line-1:place.EndLine], func(n int) bool { return n < 0 })
		if gone < 0 {
			continue
		}
		if file.Status != "deleted" {
			place.Line = max(min(-stood[place.Line-1+gone], now-1), 1)
			place.EndLine = place.Line
		}
		place.Removed, best = true, nearer(line, best, place)
	}
	return best
}

// gone reports whether it is known that an earlier finding, whose code was not found, no longer holds.
func (l *Locator) gone(ctx context.Context, was finding.Place) (bool, error) {
	if was.Removed { // a later change lacks the removal too
		back, err := l.standing(ctx, was.File, strings.Join(was.Code.Lines, "\n"), was.Line)
		return back != nil, err
	}
	path := l.resolve(was.File)
	return path == "" || l.sources[path] != nil || l.changed(path) != nil, nil // or the file is withheld
}

// follow returns where the code of an earlier review's finding stands now, or nil.
// If its file is gone, it may be in any of those that have been read, with all its neighbours.
func (l *Locator) follow(ctx context.Context, was finding.Place) (*finding.Place, error) {
	if was.Removed {
		return l.removed(was.File, strings.Join(was.Code.Lines, "\n"), was.Line), nil
	}
	if source, err := l.source(ctx, l.resolve(was.File)); err != nil {
		return nil, err
	} else if source != nil {
		return source.Follow(was), nil
	}
	for _, file := range l.change.Files {
		if source := l.sources[file.Path]; source != nil {
			if place := source.Follow(was); place != nil && place.Code.Equal(was.Code) {
				return place, nil
			}
		}
	}
	return nil, nil
}
