package round

import (
	"reflect"
	"testing"

	"moot/node/corpus"
)

func TestSmallFilesShareAChunk(t *testing.T) {
	got := cut([]corpus.Input{{Digest: "a", Size: 10}, {Digest: "empty"}, {Digest: "b", Size: 2 * chunkBytes}, {Digest: "c", Size: 5}})
	want := [][]piece{
		{{"a", 0, 10}, {"b", 0, chunkBytes - 10}},
		{{"b", chunkBytes - 10, chunkBytes}},
		{{"b", 2*chunkBytes - 10, 10}, {"c", 0, 5}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the chunks are %v", got)
	}
}
