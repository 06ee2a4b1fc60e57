package toolbox

import (
	"cmp"
	"context"
	"slices"

	"moot/internal/refusal"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/report"
	"moot/node/round/review"
)

// ErrNoProject refuses files to a caller that works in no repository.
var ErrNoProject = refusal.New(refusal.Agent, refusal.Invalid, "no-project",
	"files and changes come only from a git repository that you work in", "put what the panel needs into the question")

// project returns the directory whose files the caller may send: the repository of a
// session or a team, or else the agent's own folder.
func (c caller) project() (string, error) {
	dir := repo.Project(c.dir)
	if c.turn != nil {
		if folder := c.agent.Profile.Runtime.Tools.Folder; repo.Project(folder) != "" {
			dir = folder
		}
		if len(c.seats) == 1 && c.seats[0].team != nil {
			dir = cmp.Or(c.seats[0].team.Dir(), dir)
		}
	}
	if dir == "" {
		return "", ErrNoProject
	}
	return dir, nil
}

// gather reads a question's files and change, by the rules of a snapshot.
func (c caller) gather(ctx context.Context, project string, q Asked) (files []round.File, notes string, _ error) {
	if len(q.Files) > 0 {
		snapshot, err := repo.Freeze(ctx, repo.Source{Dir: project, Home: c.Home})
		if err != nil {
			return nil, "", err
		}
		served, err := repo.Open(ctx, snapshot)
		for i := 0; err == nil && i < len(q.Files); i++ {
			var name, content string
			name, content, err = served.Pick(ctx, cmp.Or(c.dir, project), q.Files[i])
			if !slices.ContainsFunc(files, func(f round.File) bool { return f.Name == name }) {
				files = append(files, round.File{Name: name, Content: []byte(content)})
			}
		}
		if err != nil {
			return nil, "", err
		}
	}
	if q.Diff == "" {
		return files, "", nil
	}
	if _, under, err := repo.Top(project); err != nil || under != "" {
		return nil, "", cmp.Or[error](err, ErrNoProject.Because("a change is of a whole repository, and your folder is only a part of one").Then("name files instead"))
	}
	snapshot, err := repo.Freeze(ctx, repo.Source{Dir: project, Scope: &repo.Scope{Range: q.Diff, Unborn: true}, Home: c.Home})
	if err != nil {
		return nil, "", err
	}
	change, err := repo.ChangeOf(ctx, snapshot, c.Home.Scratch())
	if err == nil {
		err = change.CheckAny(ctx, snapshot)
	}
	if snapshot.LeftOut = append(snapshot.LeftOut, change.LeftOut...); len(snapshot.LeftOut) > 0 {
		notes = "Left out of the diff: " + report.LeftOut(&snapshot) + "."
	}
	return append(files, round.File{Name: "change.diff", Content: []byte(review.Diff(change))}), notes, err
}
