package asker

import (
	"regexp"
	"slices"
	"strings"

	"moot/node/corpus"
	"moot/node/round"
)

// leadingFlag takes a value bare, in double quotes, or quoted as a refusal prints it.
var leadingFlag = regexp.MustCompile(`^--([a-z-]+)[ =]+(?:'((?:[^']|'\\'')*)'|"([^"]*)"|(\S+))(?:\s+|$)`)

// cutFlags takes flags of those names off the start of a typed line.
func cutFlags(line string, names ...string) (values map[string][]string, rest string) {
	values = map[string][]string{}
	for {
		m := leadingFlag.FindStringSubmatch(line)
		if m == nil || !slices.Contains(names, m[1]) {
			return values, line
		}
		values[m[1]], line = append(values[m[1]], strings.ReplaceAll(m[2], `'\''`, "'")+m[3]+m[4]), line[len(m[0]):]
	}
}

// CutAllowances takes each `--allow-secret NAME` off the start of a typed line.
func CutAllowances(line string) (names []string, rest string) {
	flags, rest := cutFlags(line, "allow-secret")
	return flags["allow-secret"], rest
}

// ReadRequest reads a typed question, before which --method, --choice and --allow-secret may stand.
func ReadRequest(line string) round.Request {
	flags, question := cutFlags(line, "method", "choice", "allow-secret")
	req := round.Request{Question: question, Choices: flags["choice"], AllowSecrets: flags["allow-secret"]}
	for _, name := range flags["method"] { // the last one holds, as for moot ask
		req.Method = corpus.MethodName(name)
	}
	return req
}
