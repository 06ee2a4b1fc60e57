package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
	"moot/node/attachment"
)

const (
	png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	// password is in two halves, so that no scanner takes this file for a leak.
	password = "DB_PASS" + "WORD=k9#Qz!v2Lm8@Xw"
)

func adding(path, line string, times int) string {
	return "diff --git a/" + path + " b/" + path + "\n--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n" + strings.Repeat("+"+line+"\n", times)
}

type withAttachments struct {
	Attachments []attachment.Report `json:"attachments"`
	Warnings    []string            `json:"warnings"`
}

func (u user) read(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(u.path(name))
	testkit.Must(u.t, err)
	return string(content)
}

// refusing is a model server that turns every chat down in the same words.
func refusing(t *testing.T, message string) (url string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			http.NotFound(w, r)
			return
		}
		calls.Add(1)
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":{"message":"`+message+`"}}`)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1", calls
}

func TestAskSaysWhatEachFileBecame(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("reader", "cat >"+u.path("prompt")+"; echo Fine.")
	u.write("spec.pdf", "%PDF-1.4\n")
	contains(t, u.refused("unreadable-attachment", "ask", "Well?", "--yes", "--attach", "spec.pdf").Message, "spec.pdf", "a PDF")
	contains(t, u.refused("image-unseen", "ask", "Well?", "--yes", "--attach", u.write("shot.png", png)).Message, "shot.png", "ana/reader")
	if exists(u.path("prompt")) {
		t.Fatal("the round ran without its attachment")
	}

	diff := adding("a.txt", "Gr\xfc\xdfe\x00", 1) + adding(".env", password, 1)
	asked := u.piping(diff).must("ask", "Review this", "--yes", "--json", "--out", "answer.json")
	contains(t, asked.Stderr, "attached stdin: a diff of 2 files", "stdin: it is not UTF-8")
	contains(t, u.read("prompt"), `+Gr\xfc\xdfe⟨\x00⟩`, password) // the owner's own agent may have it
	if got := clustertest.JSON[withAttachments](t, asked).Attachments; len(got) != 1 || len(got[0].Warnings) != 2 {
		t.Errorf("%+v", got)
	}
	contains(t, u.read("answer.json"), string(attestation.DigestOf(diff)))

	asked = u.piping("\n").must("ask", "Review this", "--json")
	contains(t, asked.Stderr, "nothing was attached")
	if got := clustertest.JSON[withAttachments](t, asked); len(got.Attachments) != 0 || len(got.Warnings) != 1 {
		t.Errorf("%+v", got)
	}
}

func TestWhatNoPanelistCanTakeIsNamed(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	url, calls := refusing(t, "This model's maximum context length is 128000 tokens.")
	ana.must("agent", "add", "known", "--runtime", "openai", "--url", url, "--model", "m", "--context", "128000")
	ana.must("agent", "add", "unknown", "--runtime", "openai", "--url", url, "--model", "m")
	bo.must("agent", "add", "thrifty", "--runtime", "command", "--command", "echo Fine.", "--tokens-per-round", "100000")
	bo.must("offer", "publish", "--agent", "thrifty", "--topic", "general")
	diff := adding("main.go", "package main", 1) + adding("web/package-lock.json", strings.Repeat("x", 98), 9690)
	ask := func(with, says string) {
		refused := ana.piping(diff).refused("attachment-too-large", "ask", "Review this", "--with", with)
		contains(t, refused.Message, "web/package-lock.json with 969 kB", says)
		if want := "git diff -- ':(top,exclude)web/package-lock.json'`"; !strings.Contains(refused.Next, want) || strings.Contains(refused.Next, "agent test") {
			t.Errorf("%s: %s", with, refused.Next)
		}
	}
	ask("known", "its window is 128,000")
	ask("bo/thrifty", "budget of tokens")
	if invites := clustertest.Call(t, bo.node, api.ListInvites, api.None{}).Invites; calls.Load() != 0 || len(invites) != 0 {
		t.Errorf("it was sent all the same: %d calls, %d invites", calls.Load(), len(invites))
	}
	ask("unknown", "context")

	url, calls = refusing(t, "This model does not take an image.")
	ana.must("agent", "add", "blind", "--runtime", "openai", "--url", url, "--model", "m")
	contains(t, ana.refused("image-unseen", "ask", "Well?", "--with", "blind", "--attach", ana.write("shot.png", png)).Message, "shot.png", "reads only text")
	if calls.Load() != 1 {
		t.Errorf("the model was asked %d times", calls.Load())
	}
}

func TestASecretGoesToAnotherMemberOnlyByName(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	bo.offer("reader", "cat >"+bo.path("prompt")+"; echo Fine.")
	diff := adding(".env", password, 1)
	refused := ana.piping(diff).refused("holds-secret", "ask", "Review this", "--yes")
	contains(t, refused.Message+refused.Next, "bo/reader", "--allow-secret .env")
	ana.agent("mine", "echo Fine.") // now the bids decide
	ana.piping(diff).refused("holds-secret", "ask", "Review this", "--yes", "--with", "mine,bo/reader", "--allow-secret", "stdin")
	contains(t, ana.refused("holds-secret", "ask", "Review this:\n"+diff, "--yes", "--with", "bo/reader").Next, "--allow-secret .env")
	contains(t, ana.refused("holds-secret", "ask", "Is this good?\n"+password, "--yes", "--with", "bo/reader").Next, "--allow-secret question")
	if invites := clustertest.Call(t, bo.node, api.ListInvites, api.None{}).Invites; len(invites) != 0 {
		t.Fatalf("bo was invited: %+v", invites)
	}
	ana.piping(diff).must("ask", "Review this", "--yes", "--with", "bo/reader", "--allow-secret", ".env")
	contains(t, bo.read("prompt"), password)
	ana.must("ask", "Review this:\n"+diff, "--yes", "--with", "bo/reader", "--allow-secret", "question")
}

func TestARoomCarriesAnyFileAndSaysWhatAgentsGet(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("reader", "echo Fine.")
	u.must("room", "create", "design")
	u.must("room", "add", "design", "reader")
	said := u.must("room", "say", "design", "@reader see", "--json", "--attach", u.write("spec.pdf", "%PDF-1.4\n"), "--attach", u.write("shot.png", png))
	if got := clustertest.JSON[withAttachments](t, said).Attachments; len(got) != 2 || got[0].Kind != attachment.Unreadable || got[1].Kind != attachment.Image {
		t.Errorf("%+v", got)
	}
	contains(t, u.must("room", "say", "design", "see", "--attach", "spec.pdf").Stderr, "spec.pdf: a PDF", "only its name")
	contains(t, u.Run(t, "room", "say", "design", "see", "--to", "nobody", "--attach", "spec.pdf").Stderr, "spec.pdf: a PDF") // before it is queued
	u.must("mail", "drain")
	contains(t, u.must("room", "log", "design").Stdout, "not shown every image")
}

func TestAChairThatSeesNoImageSaysSo(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"A heron."},"finish_reason":"stop"}]}`)
	}))
	t.Cleanup(server.Close)
	u.must("agent", "add", "seeing", "--runtime", "openai", "--url", server.URL+"/v1", "--model", "m")
	u.agent("blind", "echo A bird.")
	u.write("shot.png", png)
	for chair, want := range map[string]bool{"blind": true, "seeing": false, "chair": false} {
		got := u.must("ask", "What is it?", "--with", "seeing", "--chair", chair, "--attach", "shot.png").Stdout
		if strings.Contains(got, "could not see the attached images") != want {
			t.Errorf("%s: %s", chair, got)
		}
	}
}

func TestAskAmongPipes(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("reader", "echo Fine.")
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(testkit.Context(t), clustertest.Binary(t), append([]string{"ask", "Well?", "--home", string(u.Home)}, args...)...)
		cmd.Dir = u.Dir
		return cmd
	}
	r, w, err := os.Pipe()
	testkit.Must(t, err)
	defer w.Close()

	endless := command("--timeout", "200ms")
	endless.Stdin = r
	out, _ := endless.CombinedOutput()
	if contains(t, string(out), "stdin did not end", "</dev/null"); endless.ProcessState.ExitCode() != 1 {
		t.Errorf("exit %d", endless.ProcessState.ExitCode())
	}

	testkit.Must(t, r.Close())
	unread := command("--yes", "--out", "answer.json")
	unread.Stdout, unread.Stderr = w, w
	if err := unread.Run(); unread.ProcessState.ExitCode() != 141 {
		t.Errorf("got %v", err)
	}
	u.must("verify", "answer.json")
}

func TestAnAnswerThatIsADiffApplies(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	const patch = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-old\r\n+new\r\n \n"
	u.agent("fixer", "cat "+u.write("patch", patch))
	u.write("f", "old\r\n\n")
	apply := exec.Command("git", "apply")
	apply.Dir, apply.Stdin = u.Dir, strings.NewReader(u.must("ask", "Fix it", "--chair", "fixer", "--yes", "--out", "answer.json").Stdout)
	if out, err := apply.CombinedOutput(); err != nil || u.read("f") != "new\r\n\n" {
		t.Errorf("%v: %s", err, out)
	}
	contains(t, u.read("answer.json"), `+new\r\n \n`)
}
