package provider

import (
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"moot/node/inquirium"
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
	notChat   = regexp.MustCompile(`(?i)embed|rerank|(^|/)(bge|gte|e5|all-minilm)\b|` +
		`whisper|transcri|moderation|(^|[^a-z])(tts|asr|speech|realtime|orpheus|kokoro|lyria)([^a-z]|$)|(gpt|gemini|nova).*-(audio|live)\b|` +
		`dall-e|stable-diffusion|(^|[^a-z])(imagen?|flux|sdxl|sora|veo|video)([^a-z]|$)|` +
		`prompt-guard|(^|/)(babbage-|davinci-|gpt-3.5-turbo-instruct|aqa$)`) // these last take no messages
)

// Chats reports whether a listed name is fit for a profile and, as far as a
// name tells, that of a model that chats.
func Chats(model string) bool {
	return utf8.RuneCountInString(model) <= maxModelChars && modelName.MatchString(model) && !notChat.MatchString(model)
}

// OwnFirst returns a config's model, as the server lists it if it does, followed
// by the others that write text.
func OwnFirst(own inquirium.Model, listed []inquirium.Model) []inquirium.Model {
	models := []inquirium.Model{own}
	for _, m := range listed {
		seen := slices.ContainsFunc(models, func(other inquirium.Model) bool { return other.Name == m.Name })
		if m.Name == own.Name {
			models[0] = m
		} else if !seen && Chats(m.Name) && len(models) < MaxFound {
			models = append(models, m)
		}
	}
	return models
}
