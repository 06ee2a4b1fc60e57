package api

import (
	"moot/node/api/console"
	"moot/node/corpus/bundle"
)

// The web console's login, and the work that its page leaves to the node.
var (
	NewLogin       = Endpoint[None, console.Login]{post, "/v1/console/logins", "Make a one-time URL that signs a browser in to the console"}
	LayOutMarkdown = Endpoint[Texts, Layouts]{post, "/v1/console/markdown", "Turn Markdown into elements that are safe to show"}
	VerifyBundle   = Endpoint[Bytes, bundle.Report]{post, "/v1/corpus/verify", "Verify an answer bundle"}
	VerifyBundleOf = Endpoint[Bytes, bundle.Report]{post, "/v1/corpus/verify/{federation}", "Verify an answer bundle, and require its federation"}
)

// Texts is pieces of Markdown.
type Texts struct {
	Texts []string `json:"texts" maxItems:"256"`
}

// Layouts has an element for each text, in order.
type Layouts struct {
	Layouts []console.Element `json:"layouts"`
}
