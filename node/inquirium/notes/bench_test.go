package notes

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

// A writer makes up prose. Two words in five are stop words, and the rest
// follow the Zipf-Mandelbrot law, with the common words the short ones.
type writer struct {
	*rand.Rand
	zipf       *rand.Zipf
	vocabulary []string
}

var stopWords = strings.Fields("the the the of of and to a in is that it for with as on be by this")

func newWriter(words int) *writer {
	w := &writer{Rand: rand.New(rand.NewPCG(3, 4))}
	w.zipf = rand.NewZipf(w.Rand, 1.15, 12, uint64(words-1))
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	for rank := range words {
		var word []byte
		for n := rank + 70; n > 0; n /= 70 {
			word = append(word, consonants[n%14], vowels[n%70/14])
		}
		w.vocabulary = append(w.vocabulary, string(word)+"k")
	}
	return w
}

func (w *writer) phrase(length int) string {
	words := make([]string, length)
	for i := range words {
		if words[i] = w.vocabulary[w.zipf.Uint64()]; w.IntN(5) < 2 {
			words[i] = stopWords[w.IntN(len(stopWords))]
		}
	}
	return strings.Join(words, " ")
}

// page returns Markdown of a little over size bytes.
func (w *writer) page(size int) string {
	var page strings.Builder
	for page.WriteString("# " + w.phrase(4) + "\n\n"); page.Len() < size; page.WriteByte('\n') {
		if w.IntN(4) == 0 {
			page.WriteString("## " + w.phrase(3) + "\n\n")
		}
		for range 1 + w.IntN(6) {
			page.WriteString(w.phrase(6+w.IntN(18)) + ".\n")
		}
	}
	return page.String()
}

// BenchmarkFolder asks a folder of MOOT_NOTES_MB megabytes, by default 100, in
// files of MOOT_NOTES_KB kilobytes, by default 10. Each call includes the check
// for changed files.
func BenchmarkFolder(b *testing.B) {
	setting := func(name, otherwise string) int {
		n, err := strconv.Atoi(cmp.Or(os.Getenv(name), otherwise))
		testkit.Must(b, err)
		return n
	}
	total, size := setting("MOOT_NOTES_MB", "100")*1e6, setting("MOOT_NOTES_KB", "10")*1e3
	w, dir := newWriter(500_000), b.TempDir()
	write := func(b *testing.B, i int) int {
		path, content := filepath.Join(dir, strconv.Itoa(i/50), fmt.Sprint(w.vocabulary[i], ".md")), w.page(size)
		testkit.Must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		testkit.Must(b, os.WriteFile(path, []byte(content), 0o600))
		return len(content)
	}
	files := 0
	for written := 0; written < total; files++ {
		written += write(b, files)
	}
	r := runtime{newIndex(dir)}
	ask := func(b *testing.B, question string) time.Duration {
		began := time.Now()
		_, err := r.Generate(b.Context(), inquirium.Call{Observer: inquirium.Unobserved{}, Request: inquirium.Request{Question: question}})
		testkit.Must(b, err)
		return time.Since(began)
	}
	before := liveHeap()
	indexing := ask(b, "")
	heap := liveHeap() - before

	for _, kind := range []struct {
		name     string
		question func(*testing.B) string
	}{
		{"unchanged", func(*testing.B) string { return "" }},
		{"short", func(*testing.B) string { return w.phrase(10) }},
		{"long", func(*testing.B) string { return w.phrase(150) }},
		{"foreign", func(*testing.B) string {
			return "Wie ist der die das " + strings.Join(slices.DeleteFunc(strings.Fields(w.phrase(10)), isEnglishWrapping), " ")
		}},
		{"commonest", func(*testing.B) string { return strings.Join(w.vocabulary[:3], " ") }},
		{"edited", func(b *testing.B) string { write(b, w.IntN(files)); return w.phrase(10) }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				took = append(took, ask(b, kind.question(b)))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1e3, "median-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1e3, "worst-ms")
			if kind.name == "unchanged" {
				b.ReportMetric(indexing.Seconds(), "indexing-s")
				b.ReportMetric(heap/1e6, "heap-MB")
				b.ReportMetric(float64(files), "files")
				b.ReportMetric(float64(r.index.live), "passages")
			}
		})
	}
}

func liveHeap() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
