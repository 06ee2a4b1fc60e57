package attachment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/secrets"
	"moot/node/inquirium/process"
)

// ErrSecret keeps a key or a password from another member.
var ErrSecret = refusal.New(refusal.Attachment, refusal.Denied, "holds-secret",
	"an attachment seems to hold a secret", "take it out, or allow it with --allow-secret")

// A Secret is the first thing in a file that looks like a key or a password.
type Secret struct {
	File string `json:"file" doc:"The name to allow it by: its path within a diff, or else the attachment's."`
	Rule string `json:"rule"`
	Line int    `json:"line,omitzero" doc:"Of the attachment."`
}

const (
	maxSecrets = 32 // files that are named; the attachment's own name stands for the rest
	maxTold    = 5  // in one refusal
)

func findSecrets(name string, files []file) (found []Secret) {
	for _, f := range files {
		path := cmp.Or(f.path, name)
		if slices.ContainsFunc(found, func(s Secret) bool { return s.File == path }) {
			continue
		}
		findings := secrets.Scan(path, f.content())
		if len(findings) == 0 {
			continue
		}
		if len(found) == maxSecrets {
			return append(found, Secret{File: name, Rule: "and further files"})
		}
		found = append(found, Secret{path, findings[0].Rule, f.before + findings[0].Line})
	}
	return found
}

// ExamineWords looks for secrets in text that is no file, though a diff may be pasted into it.
func ExamineWords(name, words string) Report {
	return Report{Name: name, Secrets: findSecrets(name, split(strings.ReplaceAll(words, "\r\n", "\n")))}
}

// CheckSecrets refuses to let reports go to others, whom to names, unless each
// file with a secret is allowed by its name.
func CheckSecrets(reports []Report, allowed []string, to string) error {
	var told, flags []string
	for _, r := range reports {
		for _, s := range r.Secrets {
			if !slices.Contains(allowed, s.File) && len(told) < maxTold {
				told, flags = append(told, r.Where(s)), append(flags, "--allow-secret "+process.Pasteable(s.File))
			}
		}
	}
	if len(told) == 0 {
		return nil
	}
	return ErrSecret.Because("what looks like a secret would go to %s: %s", to, strings.Join(told, "; ")).
		Then("take it out; or, if they may have it, allow it by name: %s", strings.Join(flags, " "))
}

// Where says where one of the report's secrets is.
func (r Report) Where(s Secret) string {
	place := s.Rule
	if s.Line > 0 {
		place += fmt.Sprintf(", line %d", s.Line)
	}
	if s.File != r.Name {
		place += " of " + r.Name
	}
	return fmt.Sprintf("%s (%s)", s.File, place)
}
