package acceptance

import (
	"os/exec"
	"strings"

	"moot/internal/refusal"
	"moot/node/sensorium/workbench"
)

// ErrPreflight refuses a story that this machine cannot act out.
var ErrPreflight = refusal.New(refusal.CLI, refusal.Unavailable, "drill-preflight",
	"this machine lacks something that the drill needs", "install what is missing, or add its directory to PATH")

// Preflight says what the story needs and this machine lacks, before anything is started.
func (story Story) Preflight() error {
	var missing []string
	for _, program := range story.programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		return ErrPreflight.Because("%s needs programs that are not on PATH: %s", story.Name, strings.Join(missing, ", "))
	}
	if !story.terminal {
		return nil
	}
	terminal, err := workbench.Start(workbench.Spec{Command: []string{"sh", "-c", ":"}, Dir: "/", Rows: 24, Cols: 80}, func() {})
	if err != nil {
		return ErrPreflight.Because("%s needs a pseudo-terminal: %v", story.Name, err).Then("in a container, mount /dev/pts")
	}
	terminal.Close()
	return nil
}
