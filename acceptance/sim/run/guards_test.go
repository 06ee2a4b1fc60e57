package main

import "testing"

// Breaking the guards takes minutes. That they can still be broken shows here.
func TestEveryGuardIsStillInTheProduct(t *testing.T) {
	for _, g := range guards {
		if err := apply("../../..", []edit{g.edit}, map[string]string{}); err != nil {
			t.Error(err)
		}
	}
}
