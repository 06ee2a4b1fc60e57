package report

import (
	"net/url"
	"strings"

	"moot/internal/text"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// comment is a finding as Markdown, to be posted at its line.
func comment(f round.FindingView) string { return plain(f.Title) + "\n\n" + explanation(f) }

// literal escapes the links and placeholders that SARIF has even in plain text.
var literal = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func textOf(words string) sarifText {
	return sarifText{Text: unaddressed(literal.Replace(text.Inert(words)))}
}

// message leaves the braces of its Markdown single, since reviewdog posts that as it stands.
func message(f round.FindingView) sarifText {
	words := f.Title + "\n\n" + f.Body
	for _, also := range f.Also {
		words += "\n\n" + also.By + " adds: " + also.Title + ". " + also.Body
	}
	return sarifText{textOf(words + "\n\n(" + string(f.ID) + ": " + Standing(f) + ")").Text, comment(f)}
}

// A SARIFLog is a review in SARIF 2.1.0.
type SARIFLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifText struct {
	Text     string `json:"text"`
	Markdown string `json:"markdown,omitzero"`
}

type sarifRule struct {
	ID          string    `json:"id"`
	Description sarifText `json:"shortDescription"`
}

type sarifInvocation struct {
	Complete bool        `json:"executionSuccessful"`
	Notes    []sarifNote `json:"toolExecutionNotifications"`
}

type sarifNote struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	Rule         string          `json:"ruleId"`
	Level        string          `json:"level"`
	Message      sarifText       `json:"message"`
	Locations    []sarifLocation `json:"locations"`
	Fingerprints struct {
		ID finding.ID `json:"mootFinding/v1"`
	} `json:"partialFingerprints"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			Start int `json:"startLine"`
			End   int `json:"endLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

var sarifLevels = map[finding.Severity]string{finding.Low: "note", finding.Medium: "warning", finding.High: "error"}

// SARIF returns the findings that stand. version is moot's.
func SARIF(r *round.ReviewView, version string) SARIFLog {
	var run sarifRun
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "moot", version
	for _, severity := range finding.Severities {
		driver.Rules = append(driver.Rules, sarifRule{"review/" + string(severity), textOf("A reviewer's finding of " + string(severity) + " severity")})
	}
	invocation := sarifInvocation{Complete: len(r.Incomplete) == 0}
	for _, why := range r.Incomplete {
		invocation.Notes = append(invocation.Notes, sarifNote{"error", textOf(why)})
	}
	run.Invocations = []sarifInvocation{invocation}
	for _, f := range r.Findings {
		var at sarifLocation
		at.Physical.Artifact.URI = (&url.URL{Path: f.File}).String()
		at.Physical.Region.Start, at.Physical.Region.End = f.Line, f.EndLine
		result := sarifResult{Rule: "review/" + string(f.Severity), Level: sarifLevels[f.Severity], Message: message(f), Locations: []sarifLocation{at}}
		result.Fingerprints.ID = f.ID
		run.Results = append(run.Results, result)
	}
	return SARIFLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}

// Diagnostics are a review in reviewdog's format, rdjson.
type Diagnostics struct {
	Source struct {
		Name string `json:"name"`
	} `json:"source"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type diagnostic struct {
	Message  string `json:"message"`
	Location struct {
		Path  string `json:"path"`
		Range struct {
			Start position `json:"start"`
			End   position `json:"end"`
		} `json:"range"`
	} `json:"location"`
	Severity string `json:"severity"`
	Code     struct {
		Value finding.ID `json:"value"`
	} `json:"code"`
}

type position struct {
	Line int `json:"line"`
}

var rdSeverities = map[finding.Severity]string{finding.Low: "INFO", finding.Medium: "WARNING", finding.High: "ERROR"}

// RDJSON returns the findings that stand.
func RDJSON(r *round.ReviewView) (all Diagnostics) {
	all.Source.Name = "moot"
	for _, f := range r.Findings {
		d := diagnostic{Message: comment(f), Severity: rdSeverities[f.Severity]}
		d.Location.Path, d.Location.Range.Start.Line, d.Location.Range.End.Line, d.Code.Value = f.File, f.Line, f.EndLine, f.ID
		all.Diagnostics = append(all.Diagnostics, d)
	}
	return all
}
