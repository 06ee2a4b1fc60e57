package secrets

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

//go:embed extra.toml
var extra string

// A ruleSet is a gitleaks configuration.
type ruleSet struct {
	Title, MinVersion string
	Allowlist         allowlist
	Rules             []*rule

	keywords keywordTable
}

type rule struct {
	ID, Description string
	Path, Regex     *pattern
	SecretGroup     int
	Entropy         float64
	Keywords        []string
	Allowlists      []allowlist

	spansLines bool
}

// An allowlist says what only looks like a secret.
type allowlist struct {
	Description, Condition, RegexTarget string
	Paths, Regexes                      []*pattern
	Stopwords                           []string
}

var load = sync.OnceValue(func() (set ruleSet) {
	// Strictly, so that the tests fail when a new version has a field that is not obeyed here.
	if err := toml.NewDecoder(strings.NewReader(gitleaks.DefaultConfig + extra)).DisallowUnknownFields().Decode(&set); err != nil {
		panic(err)
	}
	spanning := regexp.MustCompile(`\[\\s\\S|\(\?s|\.\|\\s|\[\\r\\n\]`)
	for _, r := range set.Rules {
		r.spansLines = r.Regex != nil && spanning.MatchString(r.Regex.source)
		for i, keyword := range r.Keywords {
			r.Keywords[i] = lowerASCII(keyword)
			set.keywords.add(r.Keywords[i])
		}
	}
	return set
})

// A pattern is a regular expression that is compiled on first use.
type pattern struct {
	source   string
	compiled func() *regexp.Regexp
}

func (p *pattern) UnmarshalText(source []byte) error {
	p.source = string(source)
	p.compiled = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(p.source) })
	return nil
}

func (p *pattern) MatchString(s string) bool { return p.compiled().MatchString(s) }

func anyMatches(patterns []*pattern, s string) bool {
	return slices.ContainsFunc(patterns, func(p *pattern) bool { return p.MatchString(s) })
}

// A candidate is what a rule's pattern has matched.
type candidate struct{ path, secret, match, line string }

func (a allowlist) skips(path string) bool { return anyMatches(a.Paths, path) }

func (a allowlist) allows(c candidate) bool {
	target := c.secret
	switch a.RegexTarget {
	case "match":
		target = c.match
	case "line":
		target = c.line
	}
	lower := lowerASCII(c.secret)
	inPath, matched := a.skips(c.path), anyMatches(a.Regexes, target)
	stopped := slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
	if a.Condition == "AND" {
		return (inPath || a.Paths == nil) && (matched || a.Regexes == nil) && (stopped || a.Stopwords == nil)
	}
	return inPath || matched || stopped
}
