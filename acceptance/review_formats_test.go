package acceptance_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// testTool returns the path of something that `make test-tools` installs.
func testTool(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(testkit.Root(), ".tools", name)
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(t, name+", which `make test-tools` installs,")
	}
	return path
}

// annotations returns what reviewdog makes of a report, keeping only what is at the branch's changed files.
func annotations(t *testing.T, dir, format, report string) (read []string) {
	t.Helper()
	cmd := exec.CommandContext(testkit.Context(t), testTool(t, "reviewdog"), "-f="+format, "-reporter=rdjson", "-filter-mode=file", "-diff=git diff main")
	var complaint strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, append([]string{"PATH=" + os.Getenv("PATH")}, gitAlone...), strings.NewReader(report), &complaint
	output, err := cmd.Output()
	if err != nil || complaint.Len() > 0 {
		t.Fatalf("reviewdog: %v: %s\n%s", err, &complaint, report)
	}
	var got struct {
		Diagnostics []struct {
			Message, Severity string
			Location          struct {
				Path  string
				Range struct{ Start, End struct{ Line int } }
			}
		}
	}
	if len(output) > 0 {
		testkit.Must(t, json.Unmarshal(output, &got, json.MatchCaseInsensitiveNames(true)))
	}
	for _, d := range got.Diagnostics {
		title, _, _ := strings.Cut(d.Message, "\n")
		at := d.Location.Range // which for one line may have no end
		read = append(read, fmt.Sprintf("%s %s:%d-%d %s", d.Severity, d.Location.Path, at.Start.Line, max(at.End.Line, at.Start.Line), title))
	}
	return read
}

func TestAReviewsFormatsSuitTheirReaders(t *testing.T) {
	t.Parallel()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(testTool(t, "sarif-schema-2.1.0.json"))
	testkit.Must(t, err)
	validate := func(report string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(report))
		testkit.Must(t, err)
		return schema.Validate(value)
	}
	moot := clustertest.CLI{Home: clustertest.Nodes(t, "ana")[0].Home, Dir: unguarded(t)}
	typeIn(t, moot, 0, `mkdir 'my code'; printf 'one()\ntwo()\nthree()\n' >'my code/zażółć.py'; echo 'four()' >'100% #1.py'; git add .; git commit -qm More`)
	for name, reply := range map[string]string{"content": `{"findings":[]}`, "unreadable": "Looks good.", "critic": `{"findings":[
		{"file":"calc.py","line":1,"quote":"return b and a / b","severity":"high","title":"Check removed","body":"Ask @bo about a[0]."},
		{"file":"my code/zażółć.py","line":2,"quote":"two()\nthree()","severity":"medium","title":"Zła kolejność","body":""},
		{"file":"100% #1.py","line":1,"quote":"four()","severity":"low","title":"Unused","body":"Nobody calls it."}]}`,
	} {
		moot.Must(t, "agent", "add", name, "--runtime", "command", "--command", "printf %s '"+reply+"'")
	}
	for _, c := range []struct {
		flags []string
		exit  int
		want  []string
	}{
		{[]string{"--with", "critic", "--fail-on", "high"}, 3, []string{"ERROR calc.py:2-2 Check removed", "WARNING my code/zażółć.py:2-3 Zła kolejność", "INFO 100% #1.py:1-1 Unused"}},
		{[]string{"--with", "content"}, 0, nil},
		{[]string{"--with", "content,content,unreadable", "--fail-on", "high", "--quorum", "1"}, 1, nil},
		{[]string{"HEAD..HEAD", "--allow-empty"}, 0, nil},
	} {
		for _, format := range []string{"sarif", "rdjson"} {
			result := moot.Run(t, append([]string{"review", "--yes", "--format", format, "--bid-window", testkit.Patience.String()}, c.flags...)...)
			if result.Code != c.exit || result.Stdout == "" {
				t.Fatalf("%v: %+v", c.flags, result)
			}
			if got := annotations(t, moot.Dir, format, result.Stdout); !slices.Equal(got, c.want) {
				t.Errorf("%v: reviewdog reads %q in\n%s", c.flags, got, result.Stdout)
			}
			if format != "sarif" {
				continue
			}
			if err := validate(result.Stdout); err != nil {
				t.Errorf("%v: %v\n%s", c.flags, err, result.Stdout)
			}
			if validate(strings.Replace(result.Stdout, `"executionSuccessful"`, `"successful"`, 1)) == nil {
				t.Error("control: the schema takes a misnamed member")
			}
		}
	}
}
