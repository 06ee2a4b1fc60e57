package testkit

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Graft returns a JSON document with one of its values replaced: by scion, or,
// if that is empty, by another of its values. Values count from 0, the whole
// document, and the numbers wrap. A fuzzer that changes bytes mostly breaks the
// syntax; with this it reaches the checks behind.
func Graft(document []byte, at, from uint16, scion []byte) []byte {
	values := spans(document)
	if len(values) == 0 {
		return document
	}
	to, source := values[int(at)%len(values)], values[int(from)%len(values)]
	if len(scion) == 0 {
		scion = document[source.start:source.end]
	}
	return slices.Concat(document[:to.start], scion, document[to.end:])
}

// Values returns how many values Graft finds in a document.
func Values(document []byte) uint16 { return uint16(len(spans(document))) }

type span struct{ start, end int64 }

// spans locates the values of a document as they begin, or none if it is not JSON.
func spans(document []byte) (values []span) {
	var open []int
	for dec := jsontext.NewDecoder(bytes.NewBuffer(document)); len(values) == 0 || len(open) > 0; {
		within, count := dec.StackIndex(dec.StackDepth())
		var raw jsontext.Value
		var err error
		kind := dec.PeekKind()
		if bytes.IndexByte([]byte("{}[]"), byte(kind)) >= 0 {
			_, err = dec.ReadToken()
		} else {
			raw, err = dec.ReadValue()
		}
		switch end := dec.InputOffset(); {
		case err != nil:
			return nil
		case kind == '{' || kind == '[':
			open, values = append(open, len(values)), append(values, span{start: end - 1})
		case kind == '}' || kind == ']':
			values[open[len(open)-1]].end, open = end, open[:len(open)-1]
		case within != '{' || count%2 == 1: // not a member's name
			values = append(values, span{end - int64(len(raw)), end})
		}
	}
	return values
}
