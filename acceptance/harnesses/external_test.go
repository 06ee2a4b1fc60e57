//go:build harnesses

package harnesses

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// The script and the hooks are taken from the page that documents them.
func TestAnOwnSessionIsConnectedAndWoken(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "tools.md"))
	testkit.Must(t, err)
	_, section, _ := strings.Cut(string(page), "## Waking a session")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1)
	for i, c := range []struct{ hooks, session, input string }{{
		".claude/settings.local.json", "claude -p --verbose --input-format stream-json --output-format stream-json",
		`{"type":"user","message":{"role":"user","content":"good morning"}}` + "\n",
	}, {
		".codex/hooks.json", "codex exec --skip-git-repo-check --dangerously-bypass-hook-trust 'good morning' </dev/null", "",
	}} {
		t.Run(clis[i].runtime, func(t *testing.T) {
			t.Parallel()
			o, node := newOwner(t), clustertest.Nodes(t, "ana")[0]
			clis[i].logIn(o)
			o.env = append(o.env, "MOOT_HOME="+string(node.Home), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1")
			testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(o.spies, "moot")))
			o.write("bin/moot-wake", blocks[0][1])
			o.write(c.hooks, blocks[1+i][1])
			install := "moot mcp config " + clis[i].runtime + " --as helper --install"
			for _, line := range []string{
				"chmod +x bin/moot-wake", "moot agent add helper --runtime external", "moot room create team", "moot room add team helper",
				install, "sh -c '" + install + " --json | grep mcp-name-taken'", clis[i].program + " mcp get own",
			} {
				o.shell(line, "")
			}

			session := exec.Command("/bin/sh", "-c", "exec "+c.session)
			session.Env, session.Dir, session.SysProcAttr = o.env, o.home, &syscall.SysProcAttr{Setpgid: true}
			stdin, err := session.StdinPipe()
			testkit.Must(t, err)
			testkit.Must(t, session.Start())
			t.Cleanup(func() {
				_ = syscall.Kill(-session.Process.Pid, syscall.SIGTERM) // it may have ended
				_ = session.Wait()
			})
			if c.input != "" {
				_, err = stdin.Write([]byte(c.input))
				testkit.Must(t, err)
			}
			told := func(words string) {
				testkit.Eventually(t, "the model is told "+words, func() bool {
					return slices.ContainsFunc(o.model.Requests(), func(r string) bool { return strings.Contains(r, words) })
				})
			}
			told("good morning")
			o.shell("moot room say team '@helper the kettle is on'", "")
			told("the kettle is on")
		})
	}
}
