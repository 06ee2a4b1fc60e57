package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

func TestUpNamesAConfigMistakeAndKeepsComments(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	testkit.Must(t, u.Home.Create())
	save := func(config string) {
		testkit.Must(t, os.WriteFile(u.Home.Config(), []byte(testkit.Saved(config)["UTF-16LE"]), 0o600))
	}
	save("# mine\n[ask]\npannel = 2\n")
	contains(t, u.refused("bad-config", "up").Message, "config.toml line 3", `"ask.pannel"`, "did you mean panel?")

	save("# listen = \"0.0.0.0:4433\"\nName = 'ana' # mine\n[ask]\npanel = 2\n")
	contains(t, u.must("up").Stdout, "ana")
	kept, err := os.ReadFile(u.Home.Config())
	testkit.Must(t, err)
	contains(t, string(kept), "listen = '127.0.0.1:", "# listen = \"0.0.0.0:4433\"\r\nName = 'ana' # mine\r\n[ask]\r\npanel = 2\r\n")
}

func TestInputAsPeopleSaveAndPasteIt(t *testing.T) {
	t.Parallel()

	root, ana := members(t, "root")[0], members(t, "ana")[0]

	invited := root.must("invite")
	wrapped := regexp.MustCompile(`.{64}`).ReplaceAllString(invited.Stdout, "${0}\u200b\n> ")
	chat := "ana, here it is:\n```\n> " + wrapped + "```\n" + invited.Stderr
	// The root refuses the name only once it has accepted the ticket, which stays unused.
	for _, saved := range testkit.Saved(chat) {
		ana.piping(saved).refused("name-taken", "join", "-", "--name", "root")
	}
	ana.piping("voil\xe0\xa0"+invited.Stdout).refused("name-taken", "join", "-", "--name", "root")
	contains(t, ana.refused("bad-ticket", "join", invited.Stdout[:100]).Message, "cut short")
	contains(t, ana.must(append([]string{"join"}, strings.Fields("here: "+wrapped+" see you")...)...).Stdout, "Joined as ana")

	root.must("room", "create", "design")
	for how, saved := range testkit.Saved("{\n  \"text\": \"żółw\",\n  \"idempotency_key\": \"once\"\n}\n") {
		// Under one key, the node refuses any message but the first.
		root.must("api", "POST", "/v1/rooms/design/messages", "--input", root.write(how, saved))
	}
	if log := root.must("room", "log", "design").Stdout; strings.Count(log, "żółw") != 1 {
		t.Errorf("the room holds:\n%s", log)
	}

	const content = "żółw\nline two\n"
	root.agent("reader", "cat >"+root.path("prompt")+"; echo read")
	root.must("room", "create", "files")
	root.must("room", "add", "files", "reader")
	args, files := []string{"room", "say", "files", "@reader look"}, testkit.Saved(content)
	for how, saved := range files {
		args = append(args, "--attach", root.write(how+".txt", saved))
	}
	root.must(args...)
	root.must("mail", "drain")
	prompt, err := os.ReadFile(root.path("prompt"))
	if err != nil || strings.Count(string(prompt), "\n"+content) != len(files) {
		t.Errorf("the agent was shown %q, %v", prompt, err)
	}
}
