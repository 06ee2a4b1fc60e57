package api

import (
	"moot/node/round/eval"
	"moot/node/round/score"
)

// Measuring a panel, and what has come of that.
var (
	UploadQuestions = Endpoint[Bytes, eval.Upload]{put, "/v1/evals/questions", "Upload questions with known answers, a line of JSON each"}
	PlanEval        = Endpoint[eval.Request, eval.Plan]{post, "/v1/evals/plan", "Say what an evaluation would spend, or why it cannot run"}
	RunEval         = Stream[eval.Request, eval.Progress]{post, "/v1/evals", "Measure a panel against its members; hang up to stop, and repeat the request to go on"}
	ListEvals       = Endpoint[None, Evals]{get, "/v1/evals", "List the finished evaluations"}
	ListScores      = Endpoint[None, Scores]{get, "/v1/scores", "List what this node has seen of each agent"}
)

// Evals is the finished evaluations, oldest first.
type Evals struct {
	Evals []eval.Report `json:"evals"`
}

// Scores is this node's scores, best first.
type Scores struct {
	Scores []score.Score `json:"scores"`
}
