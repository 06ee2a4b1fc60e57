package lingtai

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fake plays the agent's side on disk. `make test-harnesses` runs the real one.
type fake struct {
	folder
	t       *testing.T
	scratch string
	sent    int
}

func write(t *testing.T, path, content string) {
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

func withAgent(t *testing.T, name string, test func(*testing.T, *fake)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fake{folder: folder(t.TempDir()), t: t, scratch: t.TempDir()}
			write(t, f.path(manifestFile), `{"agent_id":"one","admin":{"karma":true}}`)
			testkit.Must(t, os.MkdirAll(f.path(inboxDir), 0o700))
			f.beatUntil(time.Hour)
			test(t, f)
			if left, _ := os.ReadDir(f.scratch); len(left) > 0 {
				t.Errorf("a return address is left: %v", left)
			}
		})
	})
}

func (f *fake) beatUntil(d time.Duration) {
	write(f.t, f.path(heartbeatFile), "")
	testkit.Must(f.t, os.Chtimes(f.path(heartbeatFile), time.Time{}, time.Now().Add(d)))
}

// ask starts a call. The result waits for its reply, or the class of its failure.
func (f *fake) ask(ctx context.Context, question string) func() string {
	engine, err := inquirium.Drivers{Driver()}.Open(
		inquirium.Config{Runtime: Name, Tools: inquirium.Tools{Folder: string(f.folder)}}, inquirium.Host{Dir: f.scratch})
	testkit.Must(f.t, err)
	done := make(chan string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		reply, err := engine.Run(ctx, engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Question: question}))
		if failure, ok := errors.AsType[*inquirium.Failure](err); ok {
			reply.Text = string(failure.Class)
		}
		done <- reply.Text
	}()
	synctest.Wait()
	return func() string { return <-done }
}

// inbox returns the letters that hold some words.
func (f *fake) inbox(words string) (letters []letter) {
	paths, _ := filepath.Glob(f.path(inboxDir, "*", letterFile))
	for _, path := range paths {
		var l letter
		testkit.Must(f.t, readJSON(path, &l))
		if strings.Contains(l.Message, words) {
			letters = append(letters, l)
		}
	}
	return letters
}

func (f *fake) send(to folder, l letter) {
	raw, err := json.Marshal(l)
	testkit.Must(f.t, err)
	f.sent++
	write(f.t, to.path(inboxDir, fmt.Sprint(f.sent), letterFile), string(raw))
}

func replyTo(l letter, text string) letter {
	return letter{Subject: "Re: " + l.Subject, Message: text, Identity: manifest{Agent: "one"}}
}

func expect[T ~string](t *testing.T, got string, want T) {
	t.Helper()
	if got != string(want) {
		t.Errorf("got %.200q, want %q", got, want)
	}
}

func TestCalls(t *testing.T) {
	withAgent(t, "each takes its own first reply", func(t *testing.T, f *fake) {
		first, second := f.ask(t.Context(), "FIRST"), f.ask(t.Context(), "SECOND")
		a, b := f.inbox("FIRST")[0], f.inbox("SECOND")[0]
		stranger := replyTo(a, "from another agent")
		stranger.Identity.Agent = "two"
		f.send(a.From, stranger)
		f.send(a.From, replyTo(b, "to the wrong address"))
		f.send(a.From, replyTo(letter{Subject: "lunch"}, "unrelated"))
		f.send(b.From, replyTo(b, "two"))
		f.send(a.From, replyTo(a, "one"))
		f.send(a.From, replyTo(a, "an afterthought"))
		expect(t, first()+" "+second(), "one two")
		if a.Identity.Admin == nil || len(f.inbox("")) != 2 {
			t.Errorf("the agent has %d letters, from %+v", len(f.inbox("")), a.Identity)
		}
	})
	withAgent(t, "a late reply answers nothing", func(t *testing.T, f *fake) {
		slow := f.ask(t.Context(), "OLD")
		old := f.inbox("OLD")[0]
		expect(t, slow(), inquirium.Timeout)
		if _, err := os.Stat(string(old.From)); err == nil || len(f.inbox("")) > 0 {
			t.Error("the letter or its return address outlasts the call")
		}
		next := f.ask(t.Context(), "NEW")
		f.send(f.inbox("NEW")[0].From, replyTo(old, "late"))
		expect(t, next(), inquirium.Timeout)
	})
	withAgent(t, "cancelling withdraws the letter", func(t *testing.T, f *fake) {
		ctx, cancel := context.WithCancel(t.Context())
		call := f.ask(ctx, "q")
		before := len(f.inbox(""))
		cancel()
		expect(t, fmt.Sprint(call(), before, len(f.inbox(""))), inquirium.Cancelled+"1 0")
	})
	withAgent(t, "one that is not running gets no letter", func(t *testing.T, f *fake) {
		f.beatUntil(-time.Minute)
		call := f.ask(t.Context(), "q")
		expect(t, fmt.Sprint(len(f.inbox("")), call()), "0"+inquirium.NotRunning)
	})
	withAgent(t, "it may restart, but not stop", func(t *testing.T, f *fake) {
		first, second := f.ask(t.Context(), "FIRST"), f.ask(t.Context(), "SECOND")
		testkit.Must(t, os.Remove(f.path(heartbeatFile)))
		<-time.After(restartGrace / 2)
		l := f.inbox("FIRST")[0]
		f.send(l.From, replyTo(l, "back"))
		expect(t, first()+" "+second(), "back "+inquirium.NotRunning)
	})
	withAgent(t, "nothing is cut or dropped in silence", func(t *testing.T, f *fake) {
		expect(t, f.ask(t.Context(), strings.Repeat("x", maxLetter))(), inquirium.ContextTooLarge)
		wide, huge := f.ask(t.Context(), strings.Repeat("語", maxLetter/2)), f.ask(t.Context(), "HUGE")
		a, b := f.inbox("語")[0], f.inbox("HUGE")[0]
		attached := replyTo(a, "see the file")
		attached.Attachments = []string{"report.html"}
		f.send(a.From, attached)
		f.send(b.From, replyTo(b, strings.Repeat("x", inquirium.MaxOutput)))
		expect(t, wide(), "see the file\n\n[attachments not passed on: 1]")
		expect(t, huge(), inquirium.Malformed)
	})
}

func TestAFolderThatIsNoAgent(t *testing.T) {
	for content, want := range map[string]string{
		"": "has never run", `{"agent_id":"h","admin":null}`: "of a person", "{": "that moot can read",
	} {
		dir := t.TempDir()
		if content != "" {
			write(t, filepath.Join(dir, manifestFile), content)
		}
		if _, err := check(inquirium.Config{Tools: inquirium.Tools{Folder: dir}}); !errors.Is(err, inquirium.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
}
