package provider

import (
	"regexp"
	"time"
	"unicode/utf8"
)

// Bounds on looking for local models. A server on loopback answers at once,
// and whatever else has its port must not hold up `moot connect`.
const (
	FindTimeout = 2 * time.Second
	MaxFound    = 64 // models of one server
)

const maxModelChars = 256

var (
	// The length is checked apart: as a repeat count it would have every start
	// of the program compile that many copies of the class, 10 MB in all.
	modelName = regexp.MustCompile(`^[^\pC]+$`)
	notChat   = regexp.MustCompile(`(?i)embed|rerank|(^|/)(bge|gte|e5|all-minilm)\b`)
)

// Chats reports whether a listed name is fit for a profile and, as far as a
// name tells, that of a model that writes text.
func Chats(model string) bool {
	return utf8.RuneCountInString(model) <= maxModelChars && modelName.MatchString(model) && !notChat.MatchString(model)
}
