package inquirium

import (
	"context"
	"net/http"
)

// A Dialect is one of the APIs that model servers speak, named by its route below /v1.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "chat/completions" // OpenAI's first, which nearly every server speaks
	Responses Dialect = "responses"        // OpenAI's later one
	Messages  Dialect = "messages"         // Anthropic's
)

// Dialects lists them.
var Dialects = []Dialect{Chat, Responses, Messages}

// Lenders reaches the models that members lend.
type Lenders interface {
	// Borrow returns the way to NODE/AGENT, and the dialect that it speaks best.
	Borrow(ctx context.Context, model string) (http.RoundTripper, Dialect, error)
}
