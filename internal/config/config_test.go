package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"moot/configs"
	"moot/internal/config"
	"moot/internal/testkit"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestTheTemplateShowsTheRealDefaults(t *testing.T) {
	uncommented := regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(string(configs.Node), "$1")
	got, err := config.Load(saved(t, uncommented))
	if err != nil || !reflect.DeepEqual(got, config.Default()) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestExamplesLoad(t *testing.T) {
	for file, name := range map[string]string{"server.toml": "hub", "laptop.toml": "laptop"} {
		if got, err := config.Load(filepath.Join(testkit.Root(), "configs", file)); err != nil || got.Name != name {
			t.Errorf("%s: got %q, %v", file, got.Name, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"name = 'a'\n\n[ask]\npannel = 2\n": `line 4: there is no setting "ask.pannel"`,
		"[ask]\ntimeout = 'soon'\n":         "line 2",
		"name = \n":                         "line 1",
		"[api]\nlisten = '0.0.0.0:1'\n":     "loopback",
		"[provider]\nroles = ['judge']\n":   `"judge" is not one of`,
	} {
		if _, err := config.Load(saved(t, content)); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestRememberKeepsTheOwnersFile(t *testing.T) {
	path := saved(t, "\xef\xbb\xbf# mine\r\nlisten = \"\" # offline\r\n[api]\r\nlisten = \"127.0.0.1:9\"\r\n")
	testkit.Must(t, config.Remember(path, map[string]string{"listen": "127.0.0.1:7", "name": "a'\"b"}))
	got, err := config.Load(path)
	if err != nil || got.Listen != "127.0.0.1:7" || got.Name != "a'\"b" || got.API.Listen.Port() != 9 {
		t.Fatalf("got %+v, %v", got, err)
	}
	content, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(content), "# mine") || !strings.Contains(string(content), "# offline") {
		t.Fatalf("comments were lost: %s, %v", content, err)
	}
}
