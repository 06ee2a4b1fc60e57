//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"strings"
)

func processes() (all []usage) {
	listed, _ := exec.Command("/bin/ps", "-axo", "pid=,ppid=,rss=").Output() // the next look may do better
	for line := range strings.Lines(string(listed)) {
		var p usage
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &p.memory); err == nil {
			p.memory *= 1024
			all = append(all, p)
		}
	}
	return all
}

// unlinked is not known here.
func unlinked([]usage) int64 { return 0 }
