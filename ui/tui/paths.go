package tui

import (
	"path"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"moot/node/api"
	"moot/ui/tui/async"
)

const maxPathChoices = 50

// paths are the repository's files, for as long as a word that begins with @ is being typed.
type paths struct {
	asked bool
	all   []string
	// The last word's completions, since the screen is arranged after every message.
	word  string
	found []completion
}

func (c completion) isPath() bool { return strings.HasPrefix(c.command, "@") }

func lastWord(typed string) string { return typed[strings.LastIndexAny(typed, " \t\n")+1:] }

// listPaths asks for the files once for each such word.
func (m *model) listPaths() tea.Cmd {
	if m.team.Dir == "" || !strings.HasPrefix(lastWord(m.menu.typed), "@") {
		m.paths = paths{}
		return nil
	} else if m.paths.asked {
		return nil
	}
	m.paths.asked = true
	return async.Do(m.teamRunner, async.Call(m.client, api.ListTeamFiles.At(string(m.team.Name)), api.None{}), func(files api.TeamFiles, err error) tea.Cmd {
		m.paths = paths{asked: true, all: files.Paths}
		return m.fail(err)
	})
}

// complete lists the files that the last word may mean: those whose path or name begins so, and then those that hold it.
func (p *paths) complete(typed string) []completion {
	word := lastWord(typed)
	if word == p.word {
		return p.found
	}
	p.word, p.found = word, nil
	part, named := strings.CutPrefix(strings.ToLower(word), "@")
	if !named {
		return nil
	}
	var ranks [3][]completion
	for _, name := range p.all {
		lower, rank := strings.ToLower(name), 2
		if lower == part {
			rank = 0
		} else if strings.HasPrefix(lower, part) || strings.HasPrefix(path.Base(lower), part) {
			rank = 1
		}
		if len(ranks[rank]) < maxPathChoices && strings.Contains(lower, part) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			ranks[rank] = append(ranks[rank], completion{command: "@" + name})
		}
	}
	p.found = slices.Concat(ranks[:]...)
	return p.found
}
