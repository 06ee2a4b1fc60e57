package cli

import (
	"strings"
	"testing"
)

func TestAPatchIsPrintedAsItIs(t *testing.T) {
	const hunk = "@@ -1,2 +1,2 @@\n-old\r\n+new \r\n"
	for answer, want := range map[string]string{
		hunk + " ": hunk + " \n", hunk + " \n": hunk + " \n", hunk + "\n": hunk + "\n", "a\rb\x1b": "a\ufffdb\ufffd\n",
	} {
		var out strings.Builder
		if newPrinter(&out).document(answer); out.String() != want {
			t.Errorf("%q is printed as %q", answer, out.String())
		}
	}
}
