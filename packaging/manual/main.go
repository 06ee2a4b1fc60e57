// Manual writes the parts of the manual that follow from the code. It is no
// part of the moot binary.
//
//	manual reference DIR   the generated pages of docs/reference, for `make docs`
//	manual shell DIR       man pages and completions, for `make dist`
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"moot/ui/cli"
)

// files are contents by relative path.
type files map[string]string

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	makers := map[string]func() (files, error){"reference": reference, "shell": shell}
	if len(args) != 2 || makers[args[0]] == nil {
		return errors.New("usage: manual reference|shell DIR")
	}
	made, err := makers[args[0]]()
	if err != nil {
		return err
	}
	for name, content := range made {
		path := filepath.Join(args[1], name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func reference() (files, error) {
	doc, err := servedOpenAPI(context.Background())
	return files{
		"commands.md":  commandsPage(cli.Commands()),
		"config.md":    configPage(),
		"endpoints.md": endpointsPage(doc),
	}, err
}

func shell() (files, error) {
	root := cli.Commands()
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	made := files{"completions/moot.bash": bash.String(), "completions/_moot": zsh.String(), "completions/moot.fish": fish.String()}
	for _, cmd := range family(root) {
		made["man/man1/"+slug(cmd)+".1"] = manPage(cmd)
	}
	return made, err
}

// A page collects lines.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// generated starts a Markdown page, and tells an editor where its words are.
func generated(title, source string) *page {
	p := new(page)
	p.line("<!-- `make docs` writes this page from %s. -->\n\n# %s\n", source, title)
	return p
}

// prose keeps Markdown from reading plain text as markup. Code spans stay as they are.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", `\<`, "*", `\*`, "[", `\[`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

// row writes a row of a table.
func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell) + " ")
	}
	p.line("|")
}

func (p *page) table(headings ...string) {
	p.line("")
	p.row(headings...)
	p.line("%s|", strings.Repeat("|---", len(headings)))
}
