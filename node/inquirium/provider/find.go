package provider

import (
	"regexp"
	"time"
)

// Bounds on looking for local models. A server on loopback answers at once,
// and whatever else has its port must not hold up `moot connect`.
const (
	FindTimeout = 2 * time.Second
	MaxFound    = 64 // models of one server
)

var (
	modelName = regexp.MustCompile(`^[^\pC]{1,256}$`)
	notChat   = regexp.MustCompile(`(?i)embed|rerank|(^|/)(bge|gte|e5|all-minilm)\b`)
)

// Chats reports whether a listed name is fit for a profile and, as far as a
// name tells, that of a model that writes text.
func Chats(model string) bool { return modelName.MatchString(model) && !notChat.MatchString(model) }
