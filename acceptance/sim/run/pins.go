package main

// pins are the edits that make the Go runtime a function of a seed, inside a
// synctest bubble on one processor with the collector off. They move no line,
// or the whole module would be compiled again.
var pins = []edit{
	// The tests set simulation. Whatever a process initialises lazily makes
	// maps and so calls rand, which therefore goes by the time instead of
	// drawing: else a seed would depend on those that ran before it.
	{"rand.go", "\tmp := getg().m\n\tc := &mp.chacha8\n",
		"\tif b := getg().bubble; b != nil { return simmix(simulation.seed + uint64(b.now)) }\n\tmp := getg().m; c := &mp.chacha8\n"},
	// Badger's skip list draws until it gets another number.
	{"rand.go", "func legacy_fastrand() uint32 {\n\treturn uint32(rand())", "func legacy_fastrand() uint32 {\n\treturn cheaprand()"},
	// Maps hash alike in every process.
	{"rand.go", "globalRand.state.Init(*seed)", "globalRand.state.Init([32]byte{})"},
	// Addresses are not fixed, so all of the heap's hash alike: a map of pointers or
	// channels, such as a context's children, is then ordered by what was done to it.
	// That takes the hash functions that are written in Go.
	{"alg.go", "\tuseAeshash = true\n", "\tfor i := range hashkey { hashkey[i] = uintptr(bootstrapRand()) }\n"},
	{"hash64.go", "seed uintptr) uintptr {\n\ta := r8(p)\n", "seed uintptr) uintptr {\n\ta := simkey(r8(p))\n"},
	// The seed chooses among ready cases, among timers of one instant, and
	// whether a goroutine that wakes goes first or last.
	{"select.go", "cheaprandn(uint32(norder + 1))", "simdraw(gp) % uint32(norder+1)"},
	{"time.go", "t.rand = cheaprand()", "t.rand = simdraw(getg())"},
	{"proc.go", "if randomizeScheduler && next && randn(2) == 0 {", "if next && simdraw(gp)%2 == 0 {"},
	// The machine's speed decides nothing: no time slices, no hand-over during
	// a system call, no turn for the global queue, no mutex that starves.
	{"proc.go", "if retake(now) != 0 {", "if false {"},
	{"proc.go", "if pp.schedtick%61 == 0 && !sched.runq.empty() {", "if false {"},
	{"sema.go", "func internal_sync_nanotime() int64 {\n\treturn nanotime()", "func internal_sync_nanotime() int64 {\n\treturn 1"},
}

// The file that the pins call into. It sorts last and its functions are
// linknamed, so that it renumbers none of the runtime's symbols either.
const (
	pinFile   = "zz_simulation.go"
	pinSource = `package runtime

import "unsafe"

//go:linkname simulation
var simulation struct{ seed, draws uint64 }

//go:linkname simmix
//go:nosplit
func simmix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// The heap lies within 64 GiB of the first thing that was put on it.
//
//go:linkname simkey
//go:nosplit
func simkey(word uintptr) uintptr {
	if word-uintptr(unsafe.Pointer(allp[0]))+1<<36 < 1<<37 {
		return 0
	}
	return word
}

//go:linkname simdraw
//go:nosplit
func simdraw(gp *g) uint32 {
	if gp.bubble == nil {
		return 0
	}
	simulation.draws++
	return uint32(simmix(simulation.seed + simulation.draws*0x9e3779b97f4a7c15))
}
`
)
