package acceptance_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/inquirium/provider/providertest"
)

// largeRepository has 20,000 packed files of 1 to 7 kB in 1,000 directories. Their
// names follow a Zipf law. Its branch changes ten of them, and ten more are edited.
func largeRepository(b *testing.B) gittest.Repo {
	random := rand.New(rand.NewPCG(1, 2))
	syllables := strings.Fields("get set load save user item list node path file read size cache queue index state event batch limit order count value field table")
	names := rand.NewZipf(random, 1.1, 4, 300_000)
	name := func() (word string) {
		for n := int(names.Uint64()) + len(syllables); n > 0; n /= len(syllables) {
			word += syllables[n%len(syllables)]
		}
		return word
	}
	pathOf := func(i int) string { return fmt.Sprintf("area%02d/part%02d/file%02d.go", i/500, i/20%25, i%20) }
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter Ana <ana@example.com> 1700000000 +0000\ndata 5\nBegin\n")
	for i := range 20_000 {
		var file strings.Builder
		for size := 1000 + random.IntN(6000); file.Len() < size; {
			fmt.Fprintf(&file, "// %s makes the %s of a %s.\nfunc %[1]s(%[3]s *%[4]s) (int, error) {\n\t%[2]s, err := %[5]s(%[3]s.%[6]s, %[7]d)\n\tif err != nil {\n\t\treturn 0, err\n\t}\n\treturn %[2]s.%[8]s(), nil\n}\n\n",
				name(), name(), name(), name(), name(), name(), random.IntN(1000), name())
		}
		if i == 19_990 {
			file.WriteString("func RetryUpload42() {}\n")
		}
		fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", pathOf(i), file.Len(), &file)
	}
	b.Logf("%d MB of files", stream.Len()/1e6)
	r := gittest.New(b, nil)
	load := r.Command("fast-import", "--quiet", "--depth=0")
	load.Stdin = &stream
	testkit.Must(b, load.Run())
	r.Git("reset", "--quiet", "--hard")
	r.Git("switch", "--quiet", "--create", "topic")
	for i := range 20 {
		if r.Write(gittest.Files{pathOf(i * 997): fmt.Sprintf("func %s() {}\n", name())}); i == 9 {
			r.Commit("Change ten files", nil)
		}
	}
	return r
}

// BenchmarkLargeRepository times, at a lent agent's model server, a review's first request and each of its searches.
func BenchmarkLargeRepository(b *testing.B) {
	r, p := largeRepository(b), newReviewPanel(b)
	searches := []struct{ name, pattern, finds string }{
		{"rare", "RetryUpload42", "RetryUpload42()"},
		{"common", "return", "there are more"},
		{"regexp", `func \w+Upload\d+\(`, "RetryUpload42()"},
		{"wordless", `[A-Z][a-z]+[0-9]{2}\b`, "RetryUpload42()"},
	}
	took := map[string][]time.Duration{}
	for b.Loop() {
		requests := make(chan time.Time, len(searches)+1)
		p.model.play(func(c chat) providertest.Response {
			requests <- time.Now()
			if done := len(c.results()); done < len(searches) {
				return using(`SearchFiles {"pattern":` + asJSON(searches[done].pattern) + `}`)
			}
			return raising()
		})
		last := time.Now()
		clustertest.CLI{Home: p.ana.Home, Dir: r.Dir}.Must(b, "review", "--with", "bo/lent", "--yes")
		note := func(name string) {
			at := <-requests
			took[name], last = append(took[name], at.Sub(last)), at
		}
		note("first-call")
		results := p.model.callsOf("lent")[len(searches)].results()
		for i, s := range searches {
			if note(s.name); !strings.Contains(results[i], s.finds) {
				b.Fatalf("the search for %s gave %s", s.pattern, results[i])
			}
		}
	}
	for name, times := range took {
		reportTimes(b, name, times)
	}
}
