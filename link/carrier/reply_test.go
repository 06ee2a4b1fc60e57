package carrier

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/quic-go/quic-go"

	"moot/attestation"
	"moot/link/mesh"
)

// A stalled writer is a stream that its peer does not read.
type stalled struct {
	http.ResponseWriter
	writing, read chan struct{}
}

func (s stalled) Write(p []byte) (int, error) {
	s.writing <- struct{}{}
	<-s.read
	return len(p), nil
}

func TestAPeerThatDoesNotReadHoldsOnlyItsShare(t *testing.T) {
	c, large := &HTTP3{unsent: tally{}}, Reply{Status: http.StatusOK, Body: make([]byte, 1<<20)}
	want := func(peer attestation.NodeID, status int) {
		t.Helper()
		w := httptest.NewRecorder()
		if c.respond(w, peer, large); w.Code != status {
			t.Errorf("%s got %d, want %d", peer, w.Code, status)
		}
	}
	var replies sync.WaitGroup
	writing, read := make(chan struct{}), make(chan struct{})
	for range maxUnsent / len(large.Body) {
		replies.Go(func() { c.respond(stalled{httptest.NewRecorder(), writing, read}, "eve", large) })
		<-writing
	}
	want("eve", http.StatusTooManyRequests)
	want("ana", http.StatusOK)
	close(read)
	replies.Wait()
	want("eve", http.StatusOK)
}

func TestOnePeerCannotFillProbation(t *testing.T) {
	c := &HTTP3{unproven: tally{}}
	dial := func(peer mesh.Addr) (context.Context, error) {
		return c.startProbation(t.Context(), &quic.ClientInfo{RemoteAddr: peer})
	}
	var held []context.Context
	for range maxOnProbation {
		if conn, err := dial("eve"); err == nil {
			held = append(held, conn)
		}
	}
	if _, err := dial("ana"); err != nil || len(held) != maxOfOnePeer {
		t.Fatalf("eve holds %d connections, and ana got %v", len(held), err)
	}
	held[0].Value(probationKey{}).(func())()
	if _, err := dial("eve"); err != nil {
		t.Fatalf("an admitted connection still counts: %v", err)
	}
}
