package acp

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/round/patch"
	"moot/node/round/repo"
	"moot/node/team"
)

func withPatches(t team.Team) []team.Thread {
	return slices.DeleteFunc(slices.Clone(t.Threads), func(th team.Thread) bool { return th.Patch == "" })
}

// showPatches shows those that wait: all of them, or else the new ones.
func (s *session) showPatches(ctx context.Context, t team.Team, all bool) error {
	waiting := withPatches(t)
	if all && len(waiting) == 0 {
		s.say(ctx, "No patch waits.")
	}
	for _, th := range waiting {
		if s.patches[th.Patch] && !all {
			continue
		}
		shown, err := api.Call(ctx, s.Client, api.GetPatch.At(string(th.Patch)), api.None{})
		if err != nil {
			return err
		}
		s.patches[th.Patch] = true
		s.did(ctx, fmt.Sprintf("Patch %s, by %s, not yet applied", th.Patch, th.Handle), sdk.ToolKindEdit, diffs(t.Dir, shown.Change)...)
		s.say(ctx, fmt.Sprintf("Your files are unchanged. `/apply %s` puts it in.", th.Patch))
	}
	return nil
}

// diffs has one for each run of changed lines.
func diffs(dir string, change repo.Change) (content []sdk.ToolCallContent) {
	for _, file := range change.Files {
		if file.Note != "" || len(file.Hunks) == 0 {
			content = append(content, sdk.ToolContent(sdk.TextBlock(text.Line(file.Path+", "+file.Status+" "+file.Note, 1000))))
		}
		for _, h := range file.Hunks {
			var before, after strings.Builder
			for _, line := range h.Lines {
				if line[0] != '+' {
					before.WriteString(line[1:] + "\n")
				}
				if line[0] != '-' {
					after.WriteString(line[1:] + "\n")
				}
			}
			content = append(content, sdk.ToolDiffContent(filepath.Join(dir, file.Path), text.Inert(after.String()), text.Inert(before.String())))
		}
	}
	return content
}

func (s *session) apply(ctx context.Context, t team.Team, id string) error {
	switch waiting := withPatches(t); {
	case id != "":
	case len(waiting) == 1:
		id = string(waiting[0].Patch)
	default:
		return s.showPatches(ctx, t, true)
	}
	return s.change(ctx, api.ApplyPatch.At(id), "Applied")
}

func (s *session) undo(ctx context.Context, t team.Team) error {
	all, err := api.Call(ctx, s.Client, api.ListPatches, api.None{})
	if err != nil {
		return err
	}
	last, found := patch.LastApplied(all.Patches, t.Dir)
	if !found {
		s.say(ctx, "No patch has been applied here.")
		return nil
	}
	return s.change(ctx, api.UndoPatch.At(string(last.ID)), "Took it back")
}

func (s *session) change(ctx context.Context, e api.Endpoint[api.None, patch.Applied], did string) error {
	applied, err := api.Call(ctx, s.Client, e, api.None{})
	if err == nil {
		s.say(ctx, applied.Told(did))
	}
	return err
}
