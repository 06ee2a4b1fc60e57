package cli

import (
	"strings"
	"testing"

	"moot/attestation"
	"moot/node/federation"
	"moot/relay"
)

func TestRelayWarningsAreFewAndNameTheRelay(t *testing.T) {
	type status = federation.RelayStatus
	const public, private = "wss://relay.test:443#key", "wss://192.168.1.2:4433#key"
	serving := status{URL: "wss://other.test:443#key", Connected: true}
	for name, c := range map[string]struct {
		relays []status
		want   string // how the only warning starts
	}{
		"a member is offline":         {[]status{serving, {URL: public, Host: "bo", Error: relay.ErrUnreachable}}, ""},
		"a member's address is local": {[]status{serving, {URL: private, Host: "bo", Error: relay.ErrWrongKey}}, ""},
		"the first dial is under way": {[]status{{URL: public}}, ""},
		"no other relay serves":       {[]status{{URL: public, Host: "hub", Error: relay.ErrUnreachable}}, "wss://relay.test:443, on hub: "},
		"a bad certificate":           {[]status{serving, {URL: public, Host: "hub", Error: relay.ErrWrongKey}}, "wss://relay.test:443, on hub: "},
		"this node is revoked":        {[]status{serving, {URL: private, Host: "bo", Error: attestation.ErrRevoked}}, "wss://192.168.1.2:4433, on bo: "},
		"a standalone relay is down":  {[]status{serving, {URL: public, Error: relay.ErrUnreachable}}, "wss://relay.test:443: "},
	} {
		got := relayWarnings(c.relays)
		if len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
