package console_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// openAPI is as much of the API's description as these tests read.
type openAPI struct {
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas map[string]*schema `json:"schemas"`
	} `json:"components"`
}

type operation struct {
	Parameters []struct {
		Name     string `json:"name"`
		In       string `json:"in"`
		Required bool   `json:"required"`
	} `json:"parameters"`
	RequestBody *body           `json:"requestBody"`
	Responses   map[string]body `json:"responses"`
}

type body struct {
	Content map[string]struct {
		Schema *schema `json:"schema"`
	} `json:"content"`
}

func describe(t *testing.T, n *nodetest.Node) (doc openAPI) {
	t.Helper()
	testkit.Must(t, json.Unmarshal(nodetest.Must(n, api.GetOpenAPI, api.None{}), &doc))
	return doc
}
