package role_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/permit/guardian"
)

// modelServer lists models as OpenAI, Anthropic and Ollama each do.
func modelServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/v1/models":
			_, _ = io.WriteString(w, `{"data":[{"id":"large","capabilities":{"effort":{"low":{"supported":true},"high":{"supported":true},"max":{"supported":false}}}},{"id":"text-embedding"},{"id":"small"}]}`)
		case r.URL.Path == "/api/tags":
			_, _ = io.WriteString(w, `{"models":[{"name":"large"},{"name":"small:latest"},{"name":"cloud","remote_host":"example.com"}]}`)
		case r.URL.Path == "/api/show" && strings.Contains(string(body), "large"):
			_, _ = io.WriteString(w, `{"thinking":{"values":[false,"low","high"],"default":"low"}}`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRoles(t *testing.T) {
	nodes := nodetest.Federation(t, "ana", "bob")
	ana, bob := nodes[0], nodes[1]
	url := modelServer(t)
	add := func(name agent.Name, c inquirium.Config) {
		nodetest.Must(ana, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: c, Classifier: name == "quick"}})
	}
	add("claude", inquirium.Config{Runtime: "anthropic", URL: url, Model: "small"})
	add("gemini", inquirium.Config{Runtime: "gemini", Command: "/bin/sh", Effort: "low"})
	add("local", inquirium.Config{Runtime: "ollama", URL: url, Model: "small"})
	add("notes", inquirium.Config{Runtime: "notes", Notes: t.TempDir()})
	add("quick", inquirium.Config{Runtime: "openai", URL: url, Model: "small"})
	offer := api.NewOffer{Agent: "critic", Topics: []string{"general"}, Price: new(int64(2))}
	bob.Lend(offer, "echo fine")

	find := func(name role.Name) role.Role {
		roles := nodetest.Must(ana, api.GetRoster, api.None{}).Roles
		return roles[slices.IndexFunc(roles, func(r role.Role) bool { return r.Name == name })]
	}
	trouble := func(t *testing.T, name role.Name, want string) {
		t.Helper()
		if got := find(name).Trouble; !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s has trouble %q, want %q", name, got, want)
		}
	}
	bind := func(name role.Name, to role.Binding) { nodetest.Must(ana, api.BindRole.At(string(name)), to) }

	t.Run("the list of models", func(t *testing.T) {
		got := nodetest.Await(ana, api.ListModels, "bob's offer", func(m api.Models) bool { return m.Models[len(m.Models)-1].Price > 0 }).Models
		got[len(got)-1].Binding.Node = ""
		none := []string{}
		want := []role.Choice{
			{Binding: role.Binding{Agent: "claude", Model: "small"}, Runtime: "anthropic", Efforts: none},
			{Binding: role.Binding{Agent: "claude", Model: "large"}, Runtime: "anthropic", Efforts: []string{"low", "high"}},
			{Binding: role.Binding{Agent: "gemini", Effort: "low"}, Runtime: "gemini", Efforts: []string{"minimal", "low", "medium", "high"}},
			{Binding: role.Binding{Agent: "local", Model: "small"}, Runtime: "ollama", Efforts: none},
			{Binding: role.Binding{Agent: "local", Model: "large"}, Runtime: "ollama", Efforts: []string{"off", "low", "high"}},
			{Binding: role.Binding{Agent: "quick", Model: "small"}, Runtime: "openai", Efforts: none, Classifier: true},
			{Binding: role.Binding{Agent: "quick", Model: "large"}, Runtime: "openai", Efforts: none, Classifier: true},
			{Binding: role.Binding{Offer: "bob/critic", MaxPrice: 2}, Efforts: none, Price: 2},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
	t.Run("a profile is its namesake or its binding, and nothing else", func(t *testing.T) {
		trouble(t, role.Breeze, "not bound")
		ana.AddCommand("breeze", "cat")
		trouble(t, role.Breeze, "")
		ana.AddCommand("other", "cat")
		bind(role.Breeze, role.Binding{Agent: "other"})
		nodetest.Must(ana, api.DisableAgent.At("other"), api.None{})
		trouble(t, role.Breeze, "disabled")
		nodetest.Must(ana, api.RemoveAgent.At("other"), api.None{})
		trouble(t, role.Breeze, `no agent "other"`)
		bind(role.Breeze, role.Binding{})
		trouble(t, role.Breeze, "")
	})
	t.Run("bad bindings", func(t *testing.T) {
		for _, c := range []struct {
			name role.Name
			to   role.Binding
			want error
		}{
			{"nobody", role.Binding{Agent: "claude"}, role.ErrUnknown},
			{role.Self, role.Binding{Agent: "claude"}, role.ErrBinding},
			{role.Orbit, role.Binding{Model: "large"}, role.ErrBinding},
			{role.Orbit, role.Binding{Agent: "claude", Offer: "bob/critic"}, role.ErrBinding},
			{role.Orbit, role.Binding{Agent: "gemini", Fast: true}, inquirium.ErrConfig},
			{role.Orbit, role.Binding{Agent: "gemini", Effort: "max"}, inquirium.ErrConfig},
			{role.Orbit, role.Binding{Agent: "quick"}, agent.ErrClassifier},
			{role.Orbit, role.Binding{Offer: "bob/nobody"}, role.ErrNoOffer},
			{role.Orbit, role.Binding{Offer: "bob/critic", MaxPrice: 1}, role.ErrPrice},
			{role.Reviewer, role.Binding{Agent: "notes"}, agent.ErrNoModel},
			{role.Guardian, role.Binding{Offer: "bob/critic", MaxPrice: 2}, role.ErrBinding},
			{role.ToolSearchClassifier, role.Binding{Agent: "claude"}, agent.ErrNoModel},
		} {
			nodetest.Refused(ana, api.BindRole.At(string(c.name)), c.to, c.want)
		}
	})
	t.Run("an offer that gets dearer", func(t *testing.T) {
		bind(role.Orbit, role.Binding{Offer: "bob/critic", MaxPrice: 2})
		trouble(t, role.Orbit, "")
		offer.Price = new(int64(3))
		nodetest.Must(bob, api.PublishOffer, offer)
		nodetest.Await(ana, api.ListModels, "the new price", func(m api.Models) bool { return m.Models[len(m.Models)-1].Price == 3 })
		trouble(t, role.Orbit, "asks 3 credits")
	})
	t.Run("Guardian is stored once", func(t *testing.T) {
		bind(role.Guardian, role.Binding{Agent: "claude", Model: "large"})
		got := nodetest.Must(ana, api.BindGuardian, guardian.Change{Classifier: new(agent.Name("quick"))})
		if got != (guardian.Models{Model: "claude", Classifier: "quick"}) || find(role.GuardianClassifier).Binding.Agent != "quick" || find(role.Guardian).Binding.Model != "large" {
			t.Errorf("Guardian has %+v, and the roles %+v", got, nodetest.Must(ana, api.GetRoster, api.None{}))
		}
	})
	t.Run("custom roles and sets", func(t *testing.T) {
		nodetest.Refused(ana, api.DefineRole, role.Definition{Name: "reviewer", Description: "Mine."}, role.ErrBuiltIn)
		nodetest.Refused(ana, api.DefineRole, role.Definition{Name: "A b", Description: "Mine."}, role.ErrDefinition)
		nodetest.Refused(ana, api.DefineRole, role.Definition{Name: "quit", Description: " "}, role.ErrDefinition)
		nodetest.Refused(ana, api.RemoveRole.At("zenith"), api.None{}, role.ErrBuiltIn)
		nodetest.Must(ana, api.DefineRole, role.Definition{Name: "quit", Description: "Shares a command's name."})
		large := role.Binding{Agent: "claude", Model: "large", Effort: "high"}
		bind("quit", large)
		nodetest.Must(ana, api.SaveSet.At("deep"), api.None{})
		bind("quit", role.Binding{})
		bind(role.Zenith, large)
		ana.Restart()
		if sets := nodetest.Must(ana, api.GetRoster, api.None{}).Sets; !slices.Equal(sets, []role.Set{{Name: "deep"}}) {
			t.Errorf("sets: %v", sets)
		}
		nodetest.Must(ana, api.ApplySet.At("deep"), api.None{})
		if find("quit").Binding != large || find(role.Zenith).Binding != (role.Binding{}) {
			t.Error("the set did not replace the bindings")
		}
		if sets := nodetest.Must(ana, api.RemoveRole.At("quit"), api.None{}).Sets; !sets[0].Current {
			t.Error("the set keeps a removed role")
		}
		nodetest.Must(ana, api.RemoveSet.At("deep"), api.None{})
		nodetest.Refused(ana, api.ApplySet.At("deep"), api.None{}, role.ErrUnknownSet)
	})
	t.Run("the controller's model", func(t *testing.T) { testSetModel(t, ana, bob) })
	t.Run("a participant on another node", func(t *testing.T) { testRemote(t, ana, bob) })
}
