package config_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/configs"
	"moot/internal/config"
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

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := config.Default()
	want.Name, want.LogLevel, want.Ask.Panel, want.Ask.Chair = "ana", slog.LevelDebug, 2, "żółw"
	for _, typed := range []string{
		"name = 'ana'\nlog_level = 'debug'\n[ask]\npanel = 2\nchair = 'żółw'\n",
		"\n\n  Name=\"ana\"  \n\tLOG_LEVEL\t=\t'DEBUG' # loud\n\n[ Ask ] # rounds\n'panel' = +2\nChair = '''żółw'''",
		"name = 'ana'\nask.panel = 2\nask . chair = 'żółw'\nlog_level = 'Debug'\n",
		"name = 'ana'\nask = { panel = 2, chair = 'żółw' }\nlog_level = 'debug'\n[mail]",
	} {
		for how, content := range testkit.Saved(typed) {
			if got, err := config.Load(saved(t, content)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q, %s: got %+v, %v", typed, how, got, err)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"name = 'a'\n\n[ask]\npannel = 2\n", `line 4: there is no setting "ask.pannel"; did you mean panel?`},
		{"public-url = ''\n", `line 1: there is no setting "public-url"; did you mean public_url?`},
		{"naem = ''\n", "did you mean name?"},
		{"[api]\nlisen = ''\n", `line 2: there is no setting "api.lisen"; did you mean listen?`},
		{"ask = { timout = '1s' }\n", `line 1: there is no setting "ask.timout"; did you mean timeout?`},
		{"[mail]\nlog_level = 'debug'\n", "did you mean log_level, above the first [table]?"},
		{"panel = 2\n", "did you mean panel, under [ask]?"},
		{"\n[providers]\n", `line 2: there is no table "providers"; did you mean provider?`},
		{"colour = 'red'\n", `line 1: there is no setting "colour" (`},
		{"name = 'a'\nName = 'b'\n", "line 2: name is already on line 1"},
		{"[ask]\n[ask]\n", "line 2: ask is already on line 1"},
		{"[ask]\ntimeout = '10 min'\n", "line 2: ask.timeout must be a length of time"},
		{"[ask]\ntimeout = 600\n", "line 2: ask.timeout must be a length of time"},
		{"[ask]\npanel = '2'\n", "line 2: ask.panel must be a whole number"},
		{"[ask]\nchair = ''\npanel = 0\n", "line 3: ask.panel"},
		{"log_level = 'warning'\n", `line 1: log_level must be "debug"`},
		{"listen = 4433\n", "line 1: listen must be text in quotes"},
		{"[api]\nlisten = '0.0.0.0:1'\n", "line 2: api.listen must be a loopback"},
		{"[provider]\nroles = [\n'judge',\n]\n", `line 2: provider.roles: "judge" is not one of`},
		{"\nname = \n", "line 2: "},
		{"\nname = 'a", "line 2: "},
		{"\n[ask", "line 2: "},
		{"\nname = “ana”\n", "line 2: the character U+201C"},
		{"\nname\u00a0= 'ana'\n", "line 2: the character U+00A0"},
	} {
		for how, content := range testkit.Saved(c[0]) {
			if _, err := config.Load(saved(t, content)); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), c[1]) {
				t.Errorf("%q, %s: got %v, want %s", c[0], how, err, c[1])
			}
		}
	}
	for _, content := range []string{"#\x00\n\x00", "\x00#\x00\n", "# caf\xe9\n"} {
		if _, err := config.Load(saved(t, content)); err == nil || !strings.Contains(err.Error(), "line 1: the file is not in UTF-8") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

// Whatever slips into a full config, it loads or is refused with a line.
func TestEverySlipHasItsLine(t *testing.T) {
	const slips = "\"'[]{}=.,#\\ \r\nx9é"
	random, path := rand.New(rand.NewPCG(1, 2)), saved(t, "")
	full := regexp.MustCompile(`(?m)^# (\w+ = .*)|^#.*`).ReplaceAllString(string(configs.Node), "$1")
	for range 300 {
		at := random.IntN(len(full))
		content := full[:at] + slips[random.IntN(len(slips)):][:random.IntN(2)] + full[[]int{at, at + 1, len(full)}[random.IntN(3)]:]
		testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := config.Load(path); err != nil && (!errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), path+" line ")) {
			t.Fatalf("%q: got %v", content, err)
		}
	}
}

func TestRememberKeepsTheOwnersFile(t *testing.T) {
	for _, c := range []struct{ before, after string }{
		{"# mine\nlisten = \"\" # offline\n[api]\nlisten = \"127.0.0.1:9\"\n", "name = 'ana'\n# mine\nlisten = ':7' # offline\n[api]\nlisten = \"127.0.0.1:9\"\n"},
		{"\"Name\" = \"ana\"\n  LISTEN\t=\"\"\"\n[::]:0\"\"\"#all\n", "\"Name\" = \"ana\"\n  LISTEN\t=':7'#all\n"},
		{"# name = \"\"\n# listen = \"0.0.0.0:4433\"\n", "listen = ':7'\nname = 'ana'\n# listen = \"0.0.0.0:4433\"\n"},
		{"name = ''\n[api]\n# listen = \"127.0.0.1:0\"\n", "listen = ':7'\nname = 'ana'\n[api]\n# listen = \"127.0.0.1:0\"\n"},
	} {
		for how, content := range testkit.Saved(c.before) {
			path, link := saved(t, content), filepath.Join(t.TempDir(), "config.toml")
			testkit.Must(t, os.Symlink(path, link))
			testkit.Must(t, config.Remember(link, map[string]string{"listen": ":7", "name": "ana"}))
			want := c.after
			if strings.Contains(content, "\r") {
				want = strings.ReplaceAll(want, "\n", "\r\n")
			}
			if got, err := os.ReadFile(path); err != nil || string(got) != want {
				t.Errorf("%s: got %q, %v; want %q", how, got, err, want)
			}
		}
	}
}

func TestARememberedValueStaysAValue(t *testing.T) {
	const value = "a'\"\nlisten = '0.0.0.0:1' # \\"
	path := filepath.Join(t.TempDir(), "config.toml")
	testkit.Must(t, config.Remember(path, map[string]string{"name": value}))
	if got, err := config.Load(path); err != nil || got.Name != value || got.Listen != config.Default().Listen {
		t.Errorf("got %+v, %v", got, err)
	}
}
