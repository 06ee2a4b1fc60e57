package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/configs"
	"moot/internal/config"
	"moot/ui/cli"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// manual returns the README, the changelog and the pages under docs/.
func manual(t *testing.T) files {
	t.Helper()
	checkout, names, pages := os.DirFS(testkit.Root()), []string{"README.md", "CHANGELOG.md"}, files{}
	testkit.Must(t, fs.WalkDir(checkout, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	}))
	for _, name := range names {
		content, err := fs.ReadFile(checkout, name)
		testkit.Must(t, err)
		pages[name] = string(content)
	}
	return pages
}

func TestTheReferenceIsCurrent(t *testing.T) {
	made, err := reference()
	testkit.Must(t, err)
	pages := manual(t)
	for name, want := range made {
		if pages["docs/reference/"+name] != want {
			t.Errorf("docs/reference/%s is out of date: run `make docs`", name)
		}
	}
}

func TestTheTemplateShowsEverySetting(t *testing.T) {
	var check func(table string, settings reflect.Type)
	check = func(table string, settings reflect.Type) {
		_, section, _ := strings.Cut(string(configs.Node), table)
		section, _, _ = strings.Cut(section, "\n[")
		for f := range settings.Fields() {
			key := f.Tag.Get("toml")
			if header := "\n[" + key + "]"; table == "" && strings.Contains(string(configs.Node), header) {
				check(header, f.Type)
			} else if !strings.Contains(section, "\n# "+key+" = ") {
				t.Errorf("configs/node.toml lacks %s.%s", settings.Name(), f.Name)
			}
		}
	}
	check("", reflect.TypeFor[config.Config]())
}

var (
	fence       = regexp.MustCompile("(?ms)^```.*?^```")
	code        = regexp.MustCompile("`[^`]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)|(?m)^\[\w+\]: (\S+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func anchors(page string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhereAndTheReadmeHasEveryPage(t *testing.T) {
	pages, listed := manual(t), map[string]bool{"README.md": true}
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(fence.ReplaceAllString(page, ""), "code"), -1) {
			href := found[1] + found[2]
			if strings.Contains(href, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(href, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(testkit.Root(), target)); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which is not there", name, href)
			}
			listed[target] = listed[target] || name == "README.md"
		}
	}
	for name := range pages {
		if !listed[name] {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

var (
	// A command ends where the shell's next one, a comment or the code span does.
	invocation = regexp.MustCompile("(?m)(?:^|[`(]|[|$] )moot ([a-z][^`|;#)\n]*)")
	quoted     = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	lowerWord  = regexp.MustCompile(`^[a-z-]+$`)
)

// The guides' commands are run by tests of their own. This covers the rest, help included.
func TestTheManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	root, seen := cli.Commands(), 0
	root.InitDefaultCompletionCmd()
	for name, page := range manual(t) {
		snippets := append(fence.FindAllString(page, -1), code.FindAllString(fence.ReplaceAllString(page, ""), -1)...)
		for _, found := range invocation.FindAllStringSubmatch(strings.Join(snippets, "\n"), -1) {
			line, _, _ := strings.Cut(quoted.ReplaceAllString(found[1], "TEXT"), " -- ")
			cmd, rest, err := root.Find(strings.Fields(line))
			testkit.Must(t, err)
			if seen++; cmd.DisableFlagsInUseLine && cmd.HasSubCommands() && len(rest) > 0 && lowerWord.MatchString(rest[0]) && rest[0][0] != '-' {
				t.Errorf("%s: `moot %s`: there is no such command", name, found[1])
			}
			for _, word := range rest {
				flag, isFlag := strings.CutPrefix(word, "--")
				if flag, _, _ = strings.Cut(flag, "="); isFlag && lowerWord.MatchString(flag) && flag != "help" && cmd.Flag(flag) == nil {
					t.Errorf("%s: `moot %s`: there is no --%s", name, found[1], flag)
				}
			}
		}
	}
	if seen == 0 {
		t.Error("no command was found")
	}
}

func TestManPagesKeepHelpAsItIsWritten(t *testing.T) {
	cmd, _, err := cli.Commands().Find([]string{"ask"})
	testkit.Must(t, err)
	cmd.Long = ".env and \\n\n\n  'a'  `b` --c\n  d    ~/e"
	groff := exec.CommandContext(testkit.Context(t), testkit.Program(t, "groff"), "-man", "-Tutf8", "-P-cbou")
	groff.Stdin = strings.NewReader(manPage(cmd))
	shown, err := groff.CombinedOutput()
	testkit.Must(t, err)
	for _, part := range []string{"moot-ask - " + cmd.Short, `.env and \n`, "'a'  `b` --c\n", "d    ~/e\n", "-y, --yes", "--home DIR"} {
		if !strings.Contains(string(shown), part) {
			t.Errorf("no %q in:\n%s", part, shown)
		}
	}
}
