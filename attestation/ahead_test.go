package attestation

import (
	"errors"
	"testing"
)

// A counted record counts how often its signature is checked, and only "good" has a good one.
type counted struct {
	Signer string
	Inner  *Signed[counted]
	checks *int
}

func (c counted) Signing() Signing {
	return Signing{Signer: c.Signer, Verify: func([]byte) error {
		if *c.checks++; c.Signer != "good" {
			return ErrSignature
		}
		return nil
	}}
}

func TestVerifyAheadLeavesNoWorkAndChangesNoOutcome(t *testing.T) {
	checks := 0
	record := func(signer string, inner *Signed[counted]) Signed[counted] {
		return Signed[counted]{Value: counted{signer, inner, &checks}, raw: []byte("{}")}
	}
	message := struct {
		Records []Signed[counted]
		Absent  Signed[counted]
	}{Records: []Signed[counted]{record("good", new(record("forger", nil)))}}
	VerifyAhead(&message)
	ahead, outer := checks, message.Records[0]
	if outer.Verify() != nil || !errors.Is(outer.Value.Inner.Verify(), ErrSignature) || ahead != 2 || checks != 2 {
		t.Fatalf("%d checks ahead and %d in all, or a wrong outcome", ahead, checks)
	}
	if outer.Value.Signer = "forger"; outer.Verify() == nil {
		t.Fatal("the outcome for one signer was recalled for another")
	}
}
