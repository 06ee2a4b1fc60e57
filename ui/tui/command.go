package tui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/node/agent/role"
	"moot/node/team"
)

var errCommand = refusal.New(refusal.CLI, refusal.Invalid, "workspace-command",
	"there is no such command", "type / to list the commands; to send this as text, begin it with a space")

// A verb is a built-in command.
type verb string

const (
	verbHelp       verb = "help"
	verbConnect    verb = "connect"
	verbDisconnect verb = "disconnect"
	verbModel      verb = "model"
	verbTeam       verb = "team"
	verbReview     verb = "review"
	verbDiff       verb = "diff"
	verbApply      verb = "apply"
	verbUndo       verb = "undo"
	verbNew        verb = "new"
	verbCost       verb = "cost"
	verbAsk        verb = "ask"
	verbInbox      verb = "inbox"
	verbUnread     verb = "unread"
	verbStop       verb = "stop"
	verbQuit       verb = "quit"
)

type builtIn struct {
	verb        verb
	alias       string
	args, about string
}

var builtIns = []builtIn{
	{verbHelp, "", "", "list the keys"},
	{verbConnect, "", "", "add a model or a coding harness"},
	{verbDisconnect, "", "", "remove one"},
	{verbModel, "", "", "change the controller's model"},
	{verbTeam, "subagent", "", "roles and their models"},
	{verbReview, "", "[instructions]", "review this directory's changes"},
	{verbDiff, "", "", "show what the agents have changed"},
	{verbApply, "", "", "put a patch into your working tree"},
	{verbUndo, "", "", "take the last applied patch back"},
	{verbNew, "", "", "begin a new conversation"},
	{verbCost, "", "", "what this team has spent"},
	{verbAsk, "", "QUESTION", "hold a round in the federation"},
	{verbInbox, "", "", "decide what waits for your approval"},
	{verbUnread, "", "", "read mentions, replies and other news"},
	{verbStop, "", "", "interrupt this pane's agent"},
	{verbQuit, "exit", "", "close the workspace; the team works on"},
}

func findBuiltIn(name string) (builtIn, bool) {
	at := slices.IndexFunc(builtIns, func(b builtIn) bool { return name == string(b.verb) || name == b.alias })
	if at < 0 {
		return builtIn{}, false
	}
	return builtIns[at], true
}

// An order is what a line of input means. At most one of verb, role and handle
// is set; with none, it is text for the pane's own agent.
type order struct {
	verb   verb
	role   role.Name   // start a participant
	handle team.Handle // tell a thread, or without text show it
	text   string
}

// A directory is the names that a command may use.
type directory struct {
	roles   []role.Role
	threads []team.Thread
}

// takesTasks reports whether a role can be started by its name.
func (d directory) takesTasks(name string) bool {
	return slices.ContainsFunc(d.roles, func(r role.Role) bool { return string(r.Name) == name && r.Kind != role.System })
}

func (d directory) thread(handle team.Handle) (team.Thread, bool) {
	at := slices.IndexFunc(d.threads, func(t team.Thread) bool { return t.Handle == handle })
	if at < 0 {
		return team.Thread{}, false
	}
	return d.threads[at], true
}

// commandForm does not match a path such as /etc/hosts, which is therefore text.
var commandForm = regexp.MustCompile(`^/([\w-]{1,64})(\([\w-]{0,64}\))?(?:\s|$)`)

// parse reads a line. Built-ins win over roles, and roles over handles. What
// loses is still reached with brackets: /ROLE() starts, and /ROLE(HANDLE) tells.
func (d directory) parse(line string) (order, error) {
	match := commandForm.FindStringSubmatch(line)
	if match == nil {
		return order{text: line}, nil
	}
	name, brackets := strings.ToLower(match[1]), strings.ToLower(match[2])
	rest := strings.TrimSpace(line[len(match[0]):])
	if b, ok := findBuiltIn(name); ok && brackets == "" {
		switch {
		case b.args == "" && rest != "" && d.takesTasks(name):
			return order{}, errCommand.Because("/%s is built in, and takes no text", name).Then("start the role with /%s() TASK", name)
		case b.args == "" && rest != "":
			return order{}, errCommand.Because("/%s takes no text", name).Then("type it alone")
		case b.verb == verbAsk && rest == "":
			return order{}, errCommand.Because("/ask needs a question").Then("type /ask QUESTION; --method NAME and each --choice TEXT go before it")
		}
		return order{verb: b.verb, text: rest}, nil
	}
	if handle := team.Handle(strings.Trim(brackets, "()")); handle != "" {
		if t, ok := d.thread(handle); !ok || string(t.Role) != name {
			return order{}, errCommand.Because("no participant %s has the role %s", handle, name).Then("Ctrl+G lists the participants")
		}
		return order{handle: handle, text: rest}, nil
	}
	if d.takesTasks(name) {
		if rest == "" {
			return order{}, errCommand.Because("a new %s needs a task", name).Then("type /%s%s TASK", name, brackets)
		}
		return order{role: role.Name(name), text: rest}, nil
	}
	if _, ok := d.thread(team.Handle(name)); ok && brackets == "" {
		return order{handle: team.Handle(name), text: rest}, nil
	}
	return order{}, errCommand.Because("/%s is no command, role or participant", name)
}

// clashes warns of each role whose name a built-in has taken.
func (d directory) clashes() (warnings []string) {
	for _, r := range d.roles {
		if _, ok := findBuiltIn(string(r.Name)); ok && r.Kind != role.System {
			warnings = append(warnings, fmt.Sprintf("/%s is built in, so start the role %[1]s with /%[1]s() TASK.", r.Name))
		}
	}
	return warnings
}

// A completion is a command that begins as the draft does, or a path that its last word may mean.
type completion struct{ command, args, about string }

var partialCommand = regexp.MustCompile(`^/[\w()-]{0,130}$`)

// complete lists what a draft could become, with an exact match first. Each
// entry is spelt so that parse takes it for what it is.
func (d directory) complete(typed string) (found []completion) {
	if !partialCommand.MatchString(typed) {
		return nil
	}
	typed = strings.ToLower(typed)
	offer := func(name, args, about string) {
		if c := (completion{"/" + name, args, about}); c.command == typed {
			found = slices.Insert(found, 0, c)
		} else if strings.HasPrefix(c.command, typed) {
			found = append(found, c)
		}
	}
	for _, b := range builtIns {
		offer(string(b.verb), b.args, b.about)
		if b.alias != "" && typed != "/" {
			offer(b.alias, b.args, b.about)
		}
	}
	for _, r := range d.roles {
		name := string(r.Name)
		if _, taken := findBuiltIn(name); taken {
			name += "()"
		}
		if r.Kind != role.System {
			offer(name, "TASK", r.Description)
		}
	}
	for _, t := range d.threads {
		if t.Handle == team.Parent {
			continue
		}
		name, about := string(t.Handle), fmt.Sprintf("%s, %s", t.Role, t.State)
		_, taken := findBuiltIn(name)
		if taken = taken || d.takesTasks(name); !taken {
			offer(name, "MESSAGE", about)
		}
		if taken || strings.HasPrefix(typed, "/"+string(t.Role)+"(") {
			offer(fmt.Sprintf("%s(%s)", t.Role, name), "MESSAGE", about)
		}
	}
	return found
}
