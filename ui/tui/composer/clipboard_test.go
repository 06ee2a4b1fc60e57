package composer_test

import (
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/testkit"
)

const (
	png       = "\x89PNG\r\n\x1a\n"
	printsPNG = `printf '\211PNG\r\n\032\n'`
)

// onPath makes the given programs the only ones. Each is the arms of a shell's
// case over its arguments.
func onPath(t *testing.T, programs map[string]string) {
	dir := t.TempDir()
	for name, arms := range programs {
		script := "#!/bin/sh\ncase \"$*\" in\n" + arms + "\n*) exit 1;;\nesac\n"
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	t.Setenv("PATH", dir)
}

func TestCtrlVAttachesAnImage(t *testing.T) {
	for name, programs := range map[string]map[string]string{
		"Wayland": {"wl-paste": `--list-types) printf 'text/plain\nimage/png\n';; "--no-newline --type image/png") ` + printsPNG + ";;"},
		"X11":     {"wl-paste": "", "xclip": `*"-t TARGETS") echo image/png;; "-selection clipboard -o -t image/png") ` + printsPNG + ";;"},
		"macOS":   {"osascript": `*info) echo 'TIFF picture, 9, «class PNGf», 8';; *"as «class PNGf»") echo '«data PNGf89504E470D0A1A0A»';;`},
	} {
		t.Run(name, func(t *testing.T) {
			onPath(t, programs)
			m, other := focused(60), focused(60)
			send(m, ctrl('v'))
			other.Update(m.Update(ctrl('v'))()) // the focus has moved meanwhile
			_, images := m.Take()
			if len(images) != 2 || images[0].Name != "image.png" || images[1].Name != "image-2.png" || string(images[1].Data) != png {
				t.Errorf("attached %v", images)
			}
			shows(t, other, "›")
		})
	}
}

func TestCtrlVWithoutAnImage(t *testing.T) {
	for want, programs := range map[string]map[string]string{
		"› a\n  b": {"xclip": `*TARGETS) echo UTF8_STRING;; *UTF8_STRING) printf 'a\r\nb';;`},
		"› mac":    {"osascript": `*info) echo '«class utf8», 3, string, 3';; *utf8») echo mac;;`},

		"No program to read the clipboard: install wl-clipboard or xclip.\n›":     {},
		"No image or text: wl-paste found the clipboard empty, or no display.\n›": {"wl-paste": ""},
		"The clipboard holds no image or text.\n›":                                {"xclip": `*TARGETS) echo image/png;; *png) echo nonsense;;`},
		"Could not read the clipboard with xclip: exit status 1.\n›":              {"xclip": `*TARGETS) echo image/png;;`},
		"Could not read the clipboard with xclip: it holds more than 16 MiB.\n›":  {"xclip": `*TARGETS) echo image/png;; *png) exec /bin/cat /dev/zero;;`},
	} {
		onPath(t, programs)
		m := focused(80)
		send(m, ctrl('v'))
		shows(t, m, want)
	}
}
