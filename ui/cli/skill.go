package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"moot/internal/home"
	"moot/node/tools/skill"
)

func skillCommand(s *session) *cobra.Command {
	cmd := s.standalone("skill", "Show the manual for agents", func(context.Context, []string) error {
		return s.result(struct {
			Manual string `json:"manual"`
		}{skill.Manual}, func() { s.out.bare(skill.Manual) })
	})
	cmd.AddCommand(s.command("path", "Write the manual to a file in the home, and print its path", func(context.Context, []string) error {
		// A directory of its own, which a harness's skills directory can link to.
		dir, path := s.home.Path("skill"), s.home.Path("skill", "SKILL.md")
		if err := s.home.Create(); err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), home.WriteFile(path, []byte(skill.Manual))); err != nil {
			return home.ErrUnusable.Because("%v", err)
		}
		return s.result(struct {
			Path string `json:"path"`
		}{path}, func() { s.out.bare(path) })
	}))
	return cmd
}
