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
	} {
		if got := provider.Chats(name); got != want {
			t.Errorf("%.20q: got %v, want %v", name, got, want)
		}
	}
}
