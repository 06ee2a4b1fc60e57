package tui

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/team"
)

const memoryFile = "workspace.json"

var errMemory = refusal.New(refusal.CLI, refusal.Unavailable, "workspace-unsaved",
	"the workspace cannot save its drafts and layout", "check the home's free space and permissions")

// remembered is the content of the memory file.
type remembered struct {
	Arrangement arrangement               `json:"arrangement"`
	Panes       map[team.Name]team.Handle `json:"panes"`  // the participant that was on show
	Drafts      map[draftID]draft         `json:"drafts"` // never an empty one
}

// A draftID is TEAM/HANDLE. What was typed before there was a team has no TEAM.
type draftID string

func draftOf(name team.Name, handle team.Handle) draftID {
	return draftID(string(name) + "/" + string(handle))
}

// A draft is what a composer holds.
type draft struct {
	Text    string  `json:"text"`
	Unknown attempt `json:"unconfirmed,omitzero"`
}

// An attempt is input that the node may or may not have taken. The same text
// goes under the same key again, so it cannot arrive twice.
type attempt struct {
	Key  string `json:"key"`
	Text string `json:"text"`
}

// A memory is the private file that outlasts a workspace. Several may be open
// on one home, so each writes only what has changed in it.
type memory struct {
	path string

	writing sync.Mutex // held for a whole save, so that saves do not overtake each other
	saved   remembered // this workspace's state, as of its last save
	version int
}

func blank() remembered {
	return remembered{defaultArrangement, map[team.Name]team.Handle{}, map[draftID]draft{}}
}

func (r remembered) clone() remembered {
	return remembered{r.Arrangement, maps.Clone(r.Panes), maps.Clone(r.Drafts)}
}

// recall opens a home's memory. What it returns is usable in spite of an error.
func recall(h home.Home) (*memory, remembered, error) {
	m := &memory{path: h.Path(memoryFile)}
	var err error
	m.saved, err = m.read()
	return m, m.saved.clone(), err
}

// read sets a damaged file aside, since drafts may be rescued from it.
func (m *memory) read() (remembered, error) {
	raw, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return blank(), nil
	} else if err != nil {
		return blank(), errMemory.Because("cannot read the saved drafts and layout: %v", err)
	}
	r := blank()
	if raw, err = text.Decode(raw); err == nil {
		err = json.Unmarshal(raw, &r)
	}
	if err != nil {
		if err := os.Rename(m.path, m.path+".damaged"); err != nil {
			return blank(), errMemory.Because("cannot set the damaged %s aside: %v", memoryFile, err)
		}
		return blank(), errMemory.Because("the saved drafts and layout cannot be read").Then("the file is kept as %s.damaged", m.path)
	}
	whole := blank() // the file may hold nulls
	whole.Arrangement = r.Arrangement.mended()
	maps.Copy(whole.Panes, r.Panes)
	maps.Copy(whole.Drafts, r.Drafts)
	return whole, nil
}

// save writes the workspace's state, unless a later version has been written.
func (m *memory) save(version int, now remembered) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	if version < m.version || now.Arrangement == m.saved.Arrangement && maps.Equal(now.Panes, m.saved.Panes) && maps.Equal(now.Drafts, m.saved.Drafts) {
		m.version = max(m.version, version)
		return nil
	}
	file, err := m.read()
	if err != nil {
		return err
	}
	if now.Arrangement != m.saved.Arrangement {
		file.Arrangement = now.Arrangement
	}
	merge(file.Panes, m.saved.Panes, now.Panes)
	merge(file.Drafts, m.saved.Drafts, now.Drafts)
	raw, err := json.Marshal(file, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = home.WriteFile(m.path, raw)
	}
	if err != nil {
		return errMemory.Because("cannot save the drafts and layout: %v", err)
	}
	m.saved, m.version = now, version
	return nil
}

// merge makes in file the changes that lead from before to now.
func merge[K, V comparable](file, before, now map[K]V) {
	for key := range before {
		if _, kept := now[key]; !kept {
			delete(file, key)
		}
	}
	for key, value := range now {
		if before[key] != value {
			file[key] = value
		}
	}
}

// put sets an entry, or removes it if the value is zero.
func put[K, V comparable](entries map[K]V, key K, value V) {
	var zero V
	if entries[key] = value; value == zero {
		delete(entries, key)
	}
}
