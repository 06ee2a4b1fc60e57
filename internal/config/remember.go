package config

import (
	"bytes"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"moot/configs"
	"moot/internal/home"
)

// Remember sets top-level string settings in the file at path, creating it
// from the commented template. The owner's comments, layout and line endings
// stay, and so does a link to a file that is kept elsewhere.
func Remember(path string, settings map[string]string) error {
	source, err := read(path)
	if err != nil {
		return err
	}
	if _, err := parse(path, source); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if source, err = set(source, key, settings[key]); err != nil {
			return err
		}
	}
	if _, err := parse(path, source); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return home.WriteFile(path, source)
}

// set replaces the key's value, else the template's comment that shows its
// default, else adds a line at the top.
func set(source []byte, key, value string) ([]byte, error) {
	line, err := toml.Marshal(map[string]string{key: value})
	if err != nil {
		return nil, err
	}
	line = bytes.TrimSpace(line)
	all, err := statements(source)
	if err != nil {
		return nil, err
	}
	top := source
	for _, s := range all {
		if s.header {
			top = source[:s.end]
			break
		}
		if s.key == key {
			var now map[string]string
			if toml.Unmarshal(slices.Concat([]byte("was = "), source[s.start:s.end]), &now) == nil && now["was"] == value {
				return source, nil
			}
			return slices.Concat(source[:s.start], line[len(key+" = "):], source[s.end:]), nil
		}
	}
	if shown := regexp.MustCompile(`(?m)^# ` + key + ` = .*`).Find(configs.Node); shown != nil {
		if at := regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(string(shown)) + `)\r?$`).FindSubmatchIndex(top); at != nil {
			return slices.Concat(source[:at[2]], line, source[at[3]:]), nil
		}
	}
	if bytes.Contains(source, []byte("\r\n")) {
		line = append(line, '\r')
	}
	return slices.Concat(line, []byte("\n"), source), nil
}
