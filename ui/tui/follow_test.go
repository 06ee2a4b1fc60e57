package tui

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	tea "charm.land/bubbletea/v2"

	"moot/internal/home"
	"moot/node/api"
	"moot/node/team"
	"moot/node/tools/toolbox"
)

func TestANodeThatFailsIsNotCalledAbsent(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, `{"error":{"layer":"api","code":"internal","message":"bad row","next":"read the log"}}`)
	}))
	defer node.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m := newModel(ctx, api.NewAgentClient(toolbox.Pass{API: node.URL}), Options{Home: home.Home(t.TempDir())}, team.Team{})
	messages := make(chan tea.Msg, 2)
	for _, cmd := range m.followNode()().(tea.BatchMsg) {
		go func() { messages <- cmd() }()
	}
	if m.update(<-messages); m.away || m.notice == nil || m.notice.text != "bad row" {
		t.Errorf("the node counts as away: %t, and the notice is %+v", m.away, m.notice)
	}
	stop()
	<-messages
}
