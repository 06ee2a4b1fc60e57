package round

import (
	"bytes"
	"compress/flate"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/link"
	"moot/node/corpus"
)

// Content travels in chunks, several at once. Small files share a chunk.
const (
	chunkBytes = 64 << 10
	// The chunks under way are those that came within the last queueTime, within these
	// bounds. That fills any link, and keeps other traffic from waiting longer behind them.
	queueTime            = time.Second
	minChunks, maxChunks = 4, 64
	// perConnection chunks within queueTime earn a transfer one more connection.
	perConnection = 6
)

// A fetch asks for a chunk. The reply is its pieces, joined and deflated.
type fetch struct {
	Query  corpus.QueryID `json:"query"`
	Pieces []piece        `json:"pieces" minItems:"1" maxItems:"128"`
}

type piece struct {
	Digest attestation.Digest `json:"digest"`
	Offset int                `json:"offset" minimum:"0" maximum:"16777216"`
	Size   int                `json:"size" minimum:"0" maximum:"65536"`
}

var errWrongContent = corpus.ErrInconsistent.Because("the content received does not match its digest")

// cut divides the inputs into chunks.
func cut(inputs []corpus.Input) (chunks [][]piece) {
	room := 0
	for _, input := range inputs {
		for offset := 0; offset < input.Size; {
			if room == 0 {
				chunks, room = append(chunks, nil), chunkBytes
			}
			size := min(room, input.Size-offset)
			chunks[len(chunks)-1] = append(chunks[len(chunks)-1], piece{input.Digest, offset, size})
			offset, room = offset+size, room-size
		}
	}
	return chunks
}

// download fetches content from a peer and keeps it. If it is patient, it outlasts
// the peer's absence, and keeps what has come.
func (s *common) download(ctx context.Context, from attestation.NodeID, query corpus.QueryID, inputs []corpus.Input, patient bool) error {
	chunks, flow := cut(inputs), flow{changed: wake.NewSignal()}
	received := make([][]byte, len(chunks))
	retry := wake.Retry{First: 100 * time.Millisecond, Limit: heartbeat, GiveUp: func(err error, _ time.Duration) bool {
		return !patient || refusal.Final(err)
	}}
	wait := recoveryWait
	if patient {
		wait = corpus.MaxDuration // so the link's own limit holds
	}
	calls, calling := errgroup.WithContext(ctx)
	for i := range chunks {
		connection, ok := flow.admit(calling)
		if !ok {
			break
		}
		calls.Go(func() error {
			defer flow.arrived(connection)
			return retry.Run(calling, func() error {
				ctx, cancel := context.WithTimeout(calling, wait)
				defer cancel()
				packed, err := link.CallOver(ctx, s.link, from, connection, fetchRoute, fetch{query, chunks[i]})
				if err == nil {
					// What is cut short or damaged fails its digest.
					received[i], _ = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), chunkBytes))
				}
				return err
			})
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	all := slices.Concat(received...)
	for _, input := range inputs {
		if len(all) < input.Size || attestation.DigestOf(all[:input.Size]) != input.Digest {
			return errWrongContent
		}
		if err := s.memory.put(query, all[:input.Size:input.Size]); err != nil {
			return err
		}
		all = all[input.Size:]
	}
	return nil
}

// A flow sets how many chunks are under way.
type flow struct {
	changed wake.Signal

	mu       sync.Mutex
	underWay [link.Connections]int
	total    int
	lately   []time.Time // when chunks came
}

// admit waits until another chunk may be asked for, or ctx ends. It returns the
// connection that has the fewest under way.
func (f *flow) admit(ctx context.Context) (connection int, ok bool) {
	for {
		f.mu.Lock()
		f.lately = slices.DeleteFunc(f.lately, func(at time.Time) bool { return time.Since(at) > queueTime })
		free := f.total < min(minChunks+len(f.lately), maxChunks)
		if free {
			usable := f.underWay[:min(1+len(f.lately)/perConnection, link.Connections)]
			connection = slices.Index(usable, slices.Min(usable))
			f.underWay[connection]++
			f.total++
		}
		f.mu.Unlock()
		if free || !wake.Await(ctx, f.changed) {
			return connection, free && ctx.Err() == nil
		}
	}
}

func (f *flow) arrived(connection int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.underWay[connection]--
	f.total, f.lately = f.total-1, append(f.lately, time.Now())
	f.changed.Raise()
}

func (s *Service) serveContent(ctx context.Context, from attestation.NodeID, req fetch) (link.Bytes, error) {
	contentOf, err := s.contents(ctx, from, req.Query)
	if err != nil {
		return nil, err
	}
	var chunk []byte
	for _, p := range req.Pieces {
		content, err := contentOf(p.Digest)
		if err != nil {
			return nil, err
		}
		if p.Offset+p.Size > len(content) || len(chunk)+p.Size > chunkBytes {
			return nil, corpus.ErrLimit.Because("the request is for more than the content or a chunk holds")
		}
		chunk = append(chunk, content[p.Offset:p.Offset+p.Size]...)
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // fails only for an unknown level
	_, _ = w.Write(chunk)                             // Close repeats its error
	err = w.Close()
	return packed.Bytes(), err
}
