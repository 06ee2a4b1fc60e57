package mesh

import (
	"net/netip"
	"testing"
)

func TestProbeable(t *testing.T) {
	for address, want := range map[string][2]bool{ // from afar, from nearby
		"192.0.2.1:7000":       {true, true},
		"10.0.0.1:7000":        {true, true},
		"[2001:db8::1]:7000":   {true, true},
		"127.0.0.2:7000":       {false, true},
		"[::1]:7000":           {false, true},
		"[::ffff:7f00:1]:7000": {false, true},
		"169.254.0.1:7000":     {false, true},
		"[fe80::1%eth0]:7000":  {false, false},
		"224.0.0.1:7000":       {false, false},
		"255.255.255.255:7000": {false, false},
		"0.0.0.0:7000":         {false, false},
		"192.0.2.1:0":          {false, false},
	} {
		addr := unmap(netip.MustParseAddrPort(address))
		if got := [2]bool{probeable(addr, false), probeable(addr, true)}; got != want {
			t.Errorf("%s: got %v, want %v", address, got, want)
		}
	}
}

func TestProbesAreAuthenticated(t *testing.T) {
	s, sent := newSecret("ours"), newNonce()
	p := s.probe(kindPing, sent)
	if got, ok := s.check(p); !ok || got != sent {
		t.Fatal("a good probe was refused")
	}
	if _, ok := newSecret("theirs").check(p); ok {
		t.Error("another secret's probe passed")
	}
	for i := range shortProbeSize {
		if _, ok := s.check(p[:i]); ok {
			t.Errorf("a probe cut to %d bytes passed", i)
		}
		p[i] ^= 1
		if _, ok := s.check(p); ok {
			t.Errorf("a probe with byte %d changed passed", i)
		}
		p[i] ^= 1
	}
}
