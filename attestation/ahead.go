package attestation

import "reflect"

// VerifyAhead checks now the signature of every record in the value that v
// points to, those inside records included, so that a later Verify only recalls
// the outcome. Call it on what a peer sent before taking the store's write lock.
// It refuses nothing: a rule that needs a signature still calls Verify.
func VerifyAhead[T any](v *T) { verifyWithin(reflect.ValueOf(v)) }

func verifyWithin(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		verifyWithin(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			verifyWithin(v.Index(i))
		}
	case kind == reflect.Struct && v.CanInterface():
		if record, ok := v.Addr().Interface().(interface{ verifyAhead() }); ok {
			record.verifyAhead()
		}
		for i := range v.NumField() {
			verifyWithin(v.Field(i))
		}
	}
}

// An outcome is that of verifying a record's bytes, which never change, for the
// signer that its Value named then.
type outcome struct {
	signer string
	err    error
}

func (s *Signed[T]) verifyAhead() {
	if !s.IsZero() {
		s.verified = &outcome{s.Value.Signing().Signer, s.Verify()}
	}
}
