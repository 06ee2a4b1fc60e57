package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/corpus"
)

func init() { register(sectionTools, apiCommand) }

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func apiCommand(s *session) *cobra.Command {
	var input string
	cmd := s.command("api METHOD PATH", "Make one authenticated call to the local API", func(ctx context.Context, args []string) error {
		method := strings.ToUpper(args[0])
		if !slices.Contains(methods, method) {
			return errUsage.Because("%.40q is not one of %s", args[0], joined(methods))
		}
		body, err := s.requestBody(ctx, method, input)
		if err != nil {
			return err
		}
		response, err := s.client.Raw(ctx, method, args[1], body)
		if err != nil {
			return err
		}
		for line, err := range response.Lines() { // so that a stream shows as it comes
			if err != nil || s.out.err != nil {
				return cmp.Or(s.out.err, err)
			}
			if s.out.terminal {
				s.out.write(inertJSON(line))
			} else {
				s.out.write(string(line))
			}
		}
		return s.out.err
	})
	cmd.Example = "  moot api GET /v1/openapi.json\n  moot api POST /v1/corpus/queries --input query.json"
	cmd.Flags().StringVar(&input, "input", "", "send `FILE` as the body; - is stdin")
	return cmd
}

func (s *session) requestBody(ctx context.Context, method, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	body, err := s.read(ctx, path, corpus.MaxAttachmentBytes)
	if err != nil || method == http.MethodPut { // an upload is named by the digest of its very bytes
		return body, err
	}
	return text.Decode(body)
}
