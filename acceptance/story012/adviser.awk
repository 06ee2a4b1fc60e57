# An agent that knows only the screen in its prompt: it compares what a failed
# test got with what it wanted.
mark != "" && $0 == mark { mark = ""; inside = 0; next }
inside && $1 == "got:" { gots = split($0, got) }
inside && $1 == "want:" { wants = split($0, want) }
inside && /^(PASS|FAIL) / { verdict = $1 }
mark == "" && /^"""/ { mark = $0; if (inside = heading ~ /^Screen /) seen = 1 }
{ heading = $0 }

END {
	if (!seen) { print "I cannot see the terminal."; exit }
	if (verdict == "") { print "No test has finished."; exit }
	if (verdict == "PASS") { print "The test passes."; exit }
	for (i = 2; i <= wants; i++) wanted[want[i]] = 1
	for (i = 2; i <= gots; i++) if (!(got[i] in wanted)) { print "The test did not want " got[i] "."; exit }
	for (i = 2; i <= wants; i++) if (got[i] != want[i]) break
	if (gots != wants) print "The test misses a path."
	else print "The paths are right, but " got[i] " stands where " want[i] " belongs. Pipe them through `LC_ALL=C sort`."
}
