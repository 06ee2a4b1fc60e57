package inquirium

import "context"

// A Choice is a closed question for a classifier.
type Choice struct {
	Prompt  Prompt
	Options []string // the answers that the prompt allows: single capital letters
}

// A Distribution holds a probability for each option of a Choice, in order.
// They sum to less than 1 by what the model gave to any other answer.
type Distribution []float64

// A Classifier is a Runtime whose model can weigh options instead of writing.
type Classifier interface {
	Classify(ctx context.Context, choice Choice) (Distribution, Usage, error)
}
