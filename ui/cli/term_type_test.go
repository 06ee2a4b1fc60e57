package cli_test

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

func TestTypingAndItsDiagnosis(t *testing.T) {
	t.Parallel()
	both := members(t, "ana", "bob")
	ana, bob := both[0], both[1]
	ana.must("room", "create", "team")
	ana.must("room", "add", "team", "bob")
	ana.must("term", "share", "build", "--room", "team", "--detach", "--", "sh", "-c", `while read -r line; do printf '<%s> %s\n' "$line" "$(stty size)"; done`)

	hidden := bob.refused("interface/not-found", "doctor", "--term", "ana/build")
	absent := bob.refused("interface/not-found", "doctor", "--term", "ana/nones")
	if hidden.Message != strings.Replace(absent.Message, "nones", "build", 1) || hidden.Next != absent.Next {
		t.Errorf("the doctor tells %+v from %+v", hidden, absent)
	}
	ana.refused("no-grant", "doctor", "--term", "build")

	ana.must("term", "grant", "build", "bob")
	bob.refused("interface/invoke-forbidden", "term", "type", "ana/build", "no")
	contains(t, bob.must("doctor", "--term", "ana/build").Stdout, "may see this terminal, but not control it", "--control")
	contains(t, ana.must("doctor", "--term", "build").Stdout, "bob may see build, but not control it")

	const secret = `hunter2 \n żółć`
	ana.must("term", "grant", "build", "bob", "--control")
	contains(t, bob.must("doctor", "--term", "ana/build", "--all").Stdout, "ana/build can be controlled")
	bob.must("term", "resize", "ana/build", "30", "90")
	bob.must("term", "type", "ana/build", secret)
	bob.must("term", "type", "ana/build", "!", "--enter")
	testkit.Eventually(t, "the line", func() bool {
		return strings.Contains(bob.must("term", "read", "ana/build").Stdout, "<"+secret+"!> 30 90")
	})

	ana.must("term", "pause", "build")
	bob.refused("interface/not-published", "doctor", "--term", "ana/build")
	ana.refused("interface/not-published", "doctor", "--term", "build")
	contains(t, ana.must("doctor").Stdout, "moot term resume build")
	ana.must("term", "resume", "build")
	bob.must("term", "signal", "ana/build", "sigkill")
	testkit.Eventually(t, "the end", func() bool { return strings.Contains(ana.must("doctor").Stdout, "the program of build has ended") })

	for _, u := range both {
		u.must("down")
		testkit.Must(t, filepath.WalkDir(string(u.Home), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			raw, err := os.ReadFile(path)
			if bytes.Contains(raw, []byte("hunter2")) || bytes.Contains(raw, base64.StdEncoding.AppendEncode(nil, []byte(secret))) {
				t.Errorf("%s holds keystrokes", path)
			}
			return err
		}))
	}
}
