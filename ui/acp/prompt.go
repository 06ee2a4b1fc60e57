package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/asker"
)

var errPrompt = refusal.New(refusal.CLI, refusal.Invalid, "bad-prompt",
	"the prompt cannot be read", "send text, images and files")

// builtIns win over a role of the same name.
var builtIns = []struct{ name, hint, about string }{
	{"review", "what to look for", "Review this directory's changes"},
	{"diff", "", "Show what the agents have changed"},
	{"apply", "a patch's id", "Put a patch into your working tree"},
	{"undo", "", "Take the last applied patch back"},
}

func (s *session) roles(ctx context.Context) ([]role.Role, error) {
	roster, err := api.Call(ctx, s.Client, api.GetRoster, api.None{})
	return slices.DeleteFunc(roster.Roles, func(r role.Role) bool { return r.Kind == role.System }), err
}

func (s *session) listCommands(ctx context.Context) {
	var commands []sdk.AvailableCommand
	add := func(name, hint, about string) {
		c := sdk.AvailableCommand{Name: name, Description: about}
		if hint != "" {
			c.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: hint}}
		}
		if !slices.ContainsFunc(commands, func(other sdk.AvailableCommand) bool { return other.Name == name }) {
			commands = append(commands, c)
		}
	}
	for _, b := range builtIns {
		add(b.name, b.hint, b.about)
	}
	roles, _ := s.roles(ctx) // they can be typed all the same
	for _, r := range roles {
		add(string(r.Name), "a task", r.Description)
	}
	s.send(ctx, sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
}

var command = regexp.MustCompile(`^/([\w-]{1,64})(?:\s+|$)`)

// prompt gives the owner's words to the team, and follows what comes of them.
func (s *session) prompt(ctx context.Context, blocks []sdk.ContentBlock) error {
	t, err := api.Call(ctx, s.Client, api.GetTeam.At(string(s.name)), api.None{})
	if s.inText = false; err != nil {
		return err
	}
	words, err := s.read(ctx, t, blocks)
	if err != nil {
		return err
	}
	roles, err := s.roles(ctx)
	if err != nil {
		return err
	}
	name, rest := "", words.Text
	if match := command.FindStringSubmatch(words.Text); match != nil {
		name, rest = strings.ToLower(match[1]), strings.TrimSpace(words.Text[len(match[0]):])
	}
	start, to := team.Assignment{Dir: s.dir}, team.Parent
	switch {
	case name == "diff":
		return s.showPatches(ctx, t, true)
	case name == "apply":
		return s.apply(ctx, t, rest)
	case name == "undo":
		return s.undo(ctx, t)
	case name == "review":
		start.Role = role.Reviewer
	case slices.ContainsFunc(roles, func(r role.Role) bool { return string(r.Name) == name }):
		start.Role = role.Name(name)
	case slices.ContainsFunc(t.Threads, func(th team.Thread) bool { return string(th.Handle) == name }):
		to = team.Handle(name)
	default:
		rest = words.Text
	}
	words.AllowSecrets, words.Text = asker.CutAllowances(rest)
	// A cancel must not leave it unknown whether the words arrived.
	if start.Words = words; start.Role != "" {
		var started team.Thread
		started, err = api.Call(context.WithoutCancel(ctx), s.Client, api.StartThread.At(string(s.name)), start)
		to = started.Handle
	} else {
		_, err = api.Call(context.WithoutCancel(ctx), s.Client, api.TellThread.At(string(s.name), string(to)), words)
	}
	if err != nil {
		return err
	}
	if s.key, s.ended = words.Key, ""; s.focus != to {
		s.focus, s.live = to, ""
	}
	return s.follow(ctx)
}

// read joins a prompt's text, and uploads what came with it.
func (s *session) read(ctx context.Context, t team.Team, blocks []sdk.ContentBlock) (words team.Words, _ error) {
	words.Key = attestation.Nonce()
	for _, b := range blocks {
		var name, encoded string
		var content []byte
		switch {
		case b.Text != nil:
			words.Text += b.Text.Text
			continue
		case b.ResourceLink != nil:
			words.Text += " " + pathOf(t, b.ResourceLink.Uri) + " "
			continue
		case b.Image != nil:
			name, encoded = fmt.Sprint("image-", len(words.Attachments)+1), b.Image.Data
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			file := b.Resource.Resource.TextResourceContents
			name, content = pathOf(t, file.Uri), []byte(file.Text)
		case b.Resource != nil && b.Resource.Resource.BlobResourceContents != nil:
			file := b.Resource.Resource.BlobResourceContents
			name, encoded = pathOf(t, file.Uri), file.Blob
		default:
			return words, errPrompt.Because("the team reads text, images and files, and the prompt holds something else")
		}
		content, err := base64.StdEncoding.AppendDecode(content, []byte(encoded))
		if err != nil {
			return words, errPrompt.Because("%.200s is not in base64", name)
		}
		if b.Resource != nil {
			words.Text += " " + name + " "
		}
		if len(content) == 0 {
			continue
		}
		uploaded, err := api.Call(ctx, s.Client, api.UploadToRoom.At(string(s.name)), content)
		if err != nil {
			return words, err
		}
		uploaded.Name = path.Base(name)
		words.Attachments = append(words.Attachments, uploaded)
	}
	words.Text = strings.TrimSpace(words.Text)
	return words, nil
}

// pathOf names a file as the agents know it in their copies of the repository.
func pathOf(t team.Team, uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" {
		return uri
	}
	resolved, _ := filepath.EvalSymlinks(u.Path) // it may not have been saved yet
	if rel, err := filepath.Rel(t.Dir, cmp.Or(resolved, u.Path)); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return u.Path
}
