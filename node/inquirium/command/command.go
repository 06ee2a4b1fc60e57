// Package command is the runtime that runs its owner's command line with the
// shell: the prompt goes to standard input and nowhere else, and standard
// output is the reply.
package command

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:    "command",
		Needs:   []inquirium.Setting{inquirium.SetCommand},
		Takes:   []inquirium.Setting{inquirium.SetSession, inquirium.SetEnv},
		Tooling: inquirium.MCPTools,
		Check:   check,
		Open:    func(c inquirium.Config, host inquirium.Host) inquirium.Runtime { return runtime{c, host} },
	}
}

// plainSession admits only characters that mean nothing to a shell. Unlike
// quoting, that holds wherever {session} stands, also in a nested `sh -c`.
var plainSession = regexp.MustCompile(`^\w[\w.:@/+-]*$`)

func check(c inquirium.Config) (inquirium.Config, error) {
	if c.Session != "" && !plainSession.MatchString(c.Session) {
		return c, inquirium.ErrConfig.Because("%.64q is not a session id", c.Session).
			Then("use letters, digits and _ . : @ / + -, starting with a letter or digit")
	}
	if complaint, err := exec.Command(process.Shell, "-n", "-c", "--", c.Command).CombinedOutput(); err != nil {
		return c, inquirium.ErrConfig.Because("the shell cannot parse the command: %s", text.Line(string(complaint), 200)).
			Then("check its quotes and brackets")
	}
	var err error
	c.Command, err = anchor(c.Command, c.Dir)
	return c, err
}

var (
	shellWord = regexp.MustCompile(`(?s)(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+`)
	unquote   = strings.NewReplacer(`\ `, " ", `'`, "", `"`, "")
)

// Files returns the words of a checked line that are absolute paths.
func Files(line string) (paths []string) {
	for _, word := range shellWord.FindAllString(line, -1) {
		if path := unquote.Replace(word); filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// anchor makes a line that was typed in dir work from the empty directory that
// it will run in: a word such as ./agent.sh or agent.py that names a file in
// dir gets dir in front of it.
func anchor(line, dir string) (anchored string, err error) {
	first := true
	anchored = shellWord.ReplaceAllStringFunc(line, func(word string) string {
		path, program := unquote.Replace(word), first
		first = false
		// A program without a slash is looked up in PATH.
		if strings.ContainsAny(path, "$`~*?[{=") || !strings.Contains(path, "/") && (program || !strings.Contains(path, ".")) {
			return word
		}
		prefix := ""
		if !filepath.IsAbs(path) {
			path, prefix = filepath.Join(dir, path), process.Quote(dir)+"/"
		}
		if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() && filepath.IsAbs(path) {
			return prefix + word
		}
		if program {
			err = inquirium.ErrConfig.Because("there is no program %q", path).Then("correct the path in --command")
		}
		return word
	})
	return anchored, err
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
}

// Generate runs the command once. A command reports no usage.
func (r runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	unspent := inquirium.Reply{Usage: inquirium.Unspent}
	if call.Session != "" && !plainSession.MatchString(call.Session) {
		return unspent, inquirium.Fail(inquirium.Misconfigured, "%.64q is not a session id", call.Session)
	}
	p, err := process.Start(ctx, process.Spec{
		Argv:    []string{process.Shell, "-c", "--", strings.ReplaceAll(r.config.Command, "{session}", call.Session)},
		Scratch: r.host.Dir,
		Pass:    r.config.Env,
		Set:     variables(call),
	})
	if err != nil {
		return unspent, inquirium.Fail(inquirium.Crashed, "%v", err)
	}
	defer p.Close()
	p.Send([]byte(call.Prompt.String()))
	p.EndInput()

	output, err := io.ReadAll(io.LimitReader(p.Stdout, inquirium.MaxOutput+1))
	if err != nil {
		return inquirium.Reply{}, err
	}
	if len(output) > inquirium.MaxOutput {
		return inquirium.Reply{}, inquirium.Fail(inquirium.Malformed, "the command wrote more than %d bytes", inquirium.MaxOutput)
	}
	if stderr, err := p.Wait(); err != nil {
		return inquirium.Reply{}, inquirium.Fail(classOf(err), "%v: %s", err, stderr)
	}
	if output, err = text.Decode(output); err != nil {
		return inquirium.Reply{}, inquirium.Fail(inquirium.Malformed, "%v", err)
	}
	return inquirium.Reply{Text: string(output)}, nil
}

// variables tell a command about its call. MOOT_MCP is a line for `sh -c` or `eval`.
func variables(call inquirium.Call) []string {
	set := []string{"MOOT_SESSION=" + call.Session, "MOOT_PURPOSE=" + string(call.Purpose.Broadly())}
	if call.MCP == nil {
		return set
	}
	line := process.Quote(call.MCP.Command)
	for _, arg := range call.MCP.Args {
		line += " " + process.Quote(arg)
	}
	return append(set, "MOOT_MCP="+line)
}

func classOf(err error) inquirium.Class {
	const notExecutable, notFound = 126, 127 // the shell's own exit codes
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == notExecutable || exit.ExitCode() == notFound) {
		return inquirium.Misconfigured
	}
	return inquirium.Crashed
}
