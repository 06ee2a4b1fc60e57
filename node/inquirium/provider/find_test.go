package provider_test

import (
	"strings"
	"testing"

	"moot/node/inquirium/provider"
)

func TestWhichListedNamesChat(t *testing.T) {
	for name, want := range map[string]bool{
		"llama3:8b": true, strings.Repeat("é", 256): true,
		"": false, strings.Repeat("a", 257): false, "llama\n": false, "nomic-embed-text": false,
		"gpt-5.5": true, "qwen2.5vl:7b": true, "Qwen/Qwen2-Audio-7B-Instruct": true, "llama-3.2-11b-vision": true, "olive-7b": true, "mistral-7b-instruct": true,
		"whisper-1": false, "tts-1-hd": false, "gpt-4o-mini-tts": false, "gpt-4o-transcribe": false, "gpt-realtime": false, "gpt-audio": false,
		"dall-e-3": false, "gpt-image-1": false, "models/imagen-4.0": false, "black-forest-labs/FLUX.1-dev": false, "sora-2": false,
		"omni-moderation-latest": false, "davinci-002": false, "gpt-3.5-turbo-instruct": false,
	} {
		if got := provider.Chats(name); got != want {
			t.Errorf("%.20q: got %v, want %v", name, got, want)
		}
	}
}
