// Package secrets finds keys and passwords in text, by the rule set of gitleaks
// and the few rules of extra.toml.
//
// Only the rules come from gitleaks. Its detector would link some forty more
// modules, for archives and reports, and compile every pattern at once. Here the
// rules are read on first use, and a pattern is compiled when its keyword is met.
package secrets

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
)

// A Finding says where a secret is, and holds nothing of it.
type Finding struct {
	Rule string // such as "private-key"
	Line int    // from 1; 0 if the file's name gives it away
}

// Scan returns the secrets in a file, by line. The path has forward slashes, and
// decides which rules apply: lock files and vendored code have none.
func Scan(path, content string) []Finding {
	set := load()
	if set.Allowlist.skips(path) {
		return nil
	}
	type hit struct {
		rule string
		at   int
	}
	var hits []hit
	var found []Finding
	keywords := set.keywords.find(lowerASCII(content))
	for _, r := range set.Rules {
		switch {
		case r.Regex == nil:
			if r.Path.MatchString(path) {
				found = append(found, Finding{Rule: r.ID})
			}
		case r.Path == nil || r.Path.MatchString(path):
			for start, end := range r.passages(content, keywords) {
				if at, ok := r.find(path, content[start:end], set.Allowlist); ok {
					hits = append(hits, hit{r.ID, start + at})
				}
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.at, b.at) })
	line, counted := 1, 0
	for _, h := range hits {
		line, counted = line+strings.Count(content[counted:h.at], "\n"), h.at
		if len(found) == 0 || found[len(found)-1].Line != line {
			found = append(found, Finding{h.rule, line})
		}
	}
	return found
}

// lowerASCII keeps every offset, which strings.ToLower does not.
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

// passages yields the bounds of each line with one of the rule's keywords, since
// patterns are slow. A rule that spans lines gets the whole text instead.
func (r *rule) passages(content string, keywords map[string][]int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		var seen map[int]bool
		for _, keyword := range r.Keywords {
			end := 0
			for _, at := range keywords[keyword] {
				if at < end {
					continue
				}
				if r.spansLines {
					yield(0, len(content))
					return
				}
				start := strings.LastIndexByte(content[:at], '\n') + 1
				line, _, _ := strings.Cut(content[start:], "\n")
				if end = start + len(line); !seen[start] && !yield(start, end) {
					return
				}
				if seen == nil {
					seen = map[int]bool{}
				}
				seen[start] = true
			}
		}
	}
}

// find returns where the first secret in a passage begins.
func (r *rule) find(path, passage string, global allowlist) (int, bool) {
	for _, m := range r.Regex.compiled().FindAllStringSubmatchIndex(passage, -1) {
		c := candidate{path: path, match: passage[m[0]:m[1]], line: passage}
		c.secret = c.match
		for group := max(r.SecretGroup, 1); 2*group < len(m); group++ {
			if m[2*group] < m[2*group+1] {
				c.secret = passage[m[2*group]:m[2*group+1]]
				break
			}
		}
		if r.spansLines {
			c.line = c.match
		}
		if entropy(c.secret) > r.Entropy && !global.allows(c) &&
			!slices.ContainsFunc(r.Allowlists, func(a allowlist) bool { return a.allows(c) }) {
			return m[0], true
		}
	}
	return 0, false
}

// entropy is Shannon's, in bits for each byte.
func entropy(s string) (bits float64) {
	var counts [256]float64
	for i := range len(s) {
		counts[s[i]]++
	}
	for _, n := range counts {
		if share := n / float64(len(s)); n > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
