package text_test

import (
	"testing"

	"moot/internal/text"
)

func TestDecode(t *testing.T) {
	for _, saved := range []string{"é\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got, err := text.Decode([]byte(saved)); err != nil || string(got) != "é\n" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestControlCodesStayText(t *testing.T) {
	if got, want := text.Inert("a\x1b[2J\u009b\u202eb\r\n\tc\r"), "a\ufffd[2J\ufffd\ufffdb\n\tc\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := text.Line("one\n two\x07 three", 10), "one two\ufffd …"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
