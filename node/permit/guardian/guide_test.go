package guardian_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/guide"
)

func TestTheGuideToLending(t *testing.T) {
	bin, dir := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	testkit.Must(t, os.Symlink(harness, filepath.Join(bin, filepath.Base(harness))))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	nodes := nodetest.Federation(t, "ana", "bo")
	machines := map[string]*nodetest.Node{"ana": nodes[0], "bo": nodes[1]}

	pasted := map[string]string{"URL": sureClassifier(t), "MODEL": "m"}
	var asking *exec.Cmd
	var shown, answer strings.Builder
	for _, step := range guide.Read(t, "docs/guides/lending-an-agent.md") {
		cmd := exec.CommandContext(testkit.Context(t), "sh", "-c", "exec "+step.Fill(pasted))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "MOOT_HOME="+string(machines[step.On].Home))
		if strings.HasPrefix(step.Command, "moot ask") {
			asking, cmd.Stdout = cmd, &answer
			testkit.Must(t, cmd.Start())
			pasted["ID"] = string(awaitRequest(machines["ana"]).ID)
			continue
		}
		output, err := cmd.CombinedOutput()
		if shown.Write(output); err != nil {
			t.Fatalf("line %d: %v\n%s", step.Line, err, output)
		}
		if strings.HasPrefix(step.Command, "moot approve") {
			testkit.Must(t, asking.Wait())
		}
	}
	all := shown.String() + answer.String()
	for _, part := range []string{`{"command":"go test"}`, "its work for bo", "I was told", "model       careful\nclassifier  quick", "allowed by owner"} {
		if !strings.Contains(all, part) {
			t.Errorf("no %q in:\n%s", part, all)
		}
	}
}
