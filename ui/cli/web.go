package cli

import (
	"context"
	"html"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"moot/internal/home"
	"moot/node/api"
)

func init() { register(sectionNode, webCommand) }

func webCommand(s *session) *cobra.Command {
	var noOpen bool
	cmd := s.command("web", "Open the web console", func(ctx context.Context, _ []string) error {
		login, err := call(ctx, s, api.NewLogin, api.None{})
		if err != nil {
			return err
		}
		return s.result(login, func() {
			s.out.line("%s", login.URL)
			if !noOpen && s.out.terminal && s.openInBrowser(login.URL) {
				s.hint("Opening your browser. If no console appears, open this link. It works once, within two minutes.")
			} else {
				s.hint("Open this link in a browser on this machine. It works once, within two minutes.")
			}
		})
	})
	cmd.Long = `Print a link that signs one browser in to your node's console, and open it when run
at a terminal with a desktop. The link works once, within two minutes. The browser
stays signed in until you sign out, it closes, or the node stops.`
	cmd.Example = "  moot web\n  moot web --no-open"
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}

// openInBrowser reports whether a browser was asked to open the address. Every user
// of the machine can read a command line, and could sign in first. So the browser is
// given a file in the home, which leads there.
func (s *session) openInBrowser(address string) bool {
	opener := "xdg-open"
	switch {
	case runtime.GOOS == "darwin" && os.Getenv("SSH_CONNECTION") == "":
		opener = "open"
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return false
	}
	path := s.home.Path("console.html")
	page := `<!doctype html><title>moot</title><meta http-equiv="refresh" content="0;url=` + html.EscapeString(address) + `">`
	if home.WriteFile(path, []byte(page)) != nil {
		return false
	}
	// The opener may become the browser, which is to outlive this terminal.
	cmd := exec.Command(opener, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start() == nil && cmd.Process.Release() == nil
}
