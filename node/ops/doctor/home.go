package doctor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/text"
)

// logTailBytes is how much of the log's end is read, enough to reach the first
// line of most panics.
const logTailBytes = 256 << 10

var (
	errNoNode  = cause(refusal.Node, "no-node", "create one with `moot up`, or name its home with --home or MOOT_HOME")
	errExposed = cause(refusal.Node, "home-exposed", "")
	errMute    = cause(refusal.Node, "not-answering", "")
)

type homeFacts struct {
	home    home.Home
	stat    error
	mode    fs.FileMode
	founded bool  // a node has run here
	config  error // from loading it
	claimed bool
	answer  error // from calling the node
	logTail string
}

// Home examines a home from outside, and changes nothing in it. answer is the
// error from calling its node, if there was one.
func Home(h home.Home, answer error) []Finding {
	f := homeFacts{home: h, claimed: h.Claimed(), answer: answer, logTail: tail(h.Log())}
	if info, err := os.Stat(string(h)); err != nil {
		f.stat = err
	} else {
		f.mode = info.Mode()
		_, f.stat = os.Stat(h.Path("identity.json"))
	}
	f.founded = f.stat == nil
	_, f.config = config.Load(h.Config())
	return apply(f, homeChecks)
}

// tail returns the end of a file, or "" if it cannot be read.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-logTailBytes, io.SeekEnd) // a shorter file is read from its start
	content, _ := io.ReadAll(io.LimitReader(file, logTailBytes))
	return string(content)
}

var homeChecks = []Check[homeFacts]{
	{"home", refusal.Node, checkHome},
	{"config", refusal.Config, checkConfig},
	{"process", refusal.Node, checkProcess},
}

func checkHome(f homeFacts) []Finding {
	switch {
	case errors.Is(f.stat, fs.ErrNotExist):
		return one(Fail, errNoNode.Because("there is no node in %s", f.home))
	case f.stat != nil:
		return one(Fail, home.ErrUnusable.Because("%v", f.stat))
	case f.mode.Perm()&0o077 != 0:
		return one(Note, errExposed.Because("other users may look into %s", f.home).Then("set its mode to 700; `moot up` does so at each start"))
	}
	return fine("%s", f.home)
}

func checkConfig(f homeFacts) []Finding {
	if f.config != nil && f.mode.IsDir() {
		return one(Fail, refusal.From(refusal.Config, f.config))
	}
	return nil
}

func checkProcess(f homeFacts) []Finding {
	switch {
	case f.answer == nil:
		return fine("running")
	case !f.founded && !f.claimed:
		return fine("not started yet")
	case f.claimed:
		return one(Fail, errMute.Because("a process holds the home's lock, but the node does not answer%s", lastWords(f.logTail)).
			Then("give it a moment if it is starting; else run `moot down`, then `moot up`"))
	}
	return one(Fail, home.ErrNotRunning.Because("the node is not running%s", lastWords(f.logTail)))
}

// lastWords returns a clause with the log's last entry, or with the error or
// panic that a node printed after it.
func lastWords(log string) string {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		var entry struct {
			Time time.Time `json:"time"`
			Msg  string    `json:"msg"`
		}
		switch {
		case strings.HasPrefix(line, "✗ "), strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "fatal error: "):
			return "; its log ends with: " + text.Line(strings.TrimPrefix(line, "✗ "), 300)
		case json.Unmarshal([]byte(line), &entry) == nil && entry.Msg != "":
			return "; its log last said “" + text.Line(entry.Msg, 200) + "” at " + entry.Time.Local().Format(time.DateTime)
		}
	}
	return ""
}
