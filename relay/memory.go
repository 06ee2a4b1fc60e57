package relay

import (
	"bytes"
	"sync"
)

// A buffer is borrowed for one message, so that an idle connection holds none.
type buffer struct{ b []byte }

var buffers = sync.Pool{New: func() any { return &buffer{make([]byte, 0, 4<<10)} }}

func borrow() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.b) <= 2*maxMessageBytes {
		b.b = b.b[:0]
		buffers.Put(b)
	}
}

const slabBytes = 32 << 10

// A slab copies small bodies into shared blocks, to allocate per block rather
// than per frame. One body keeps its whole block alive, so a slab suits only
// bodies that are dropped in about the order they came.
type slab struct{ block []byte }

func (s *slab) clone(body []byte) []byte {
	if len(body) > slabBytes/4 {
		return bytes.Clone(body)
	}
	if len(body) > cap(s.block)-len(s.block) {
		// Blocks start small: most rooms and connections are quiet.
		s.block = make([]byte, 0, min(2*max(cap(s.block), len(body)), slabBytes))
	}
	start := len(s.block)
	s.block = append(s.block, body...)
	return s.block[start:len(s.block):len(s.block)]
}

// A fifo is a circular queue that grows and shrinks with its contents.
type fifo[T any] struct {
	items     []T // its length is zero or a power of two
	head, len int
}

func (q *fifo[T]) at(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

func (q *fifo[T]) push(item T) {
	if q.len == len(q.items) {
		q.resize(max(2*q.len, 4))
	}
	*q.at(q.len) = item
	q.len++
}

func (q *fifo[T]) pop() (item T) {
	item, *q.at(0) = *q.at(0), item
	q.head, q.len = (q.head+1)&(len(q.items)-1), q.len-1
	if len(q.items) > 64 && q.len < len(q.items)/4 {
		q.resize(len(q.items) / 2)
	}
	return item
}

func (q *fifo[T]) resize(size int) {
	items := make([]T, size)
	for i := range q.len {
		items[i] = *q.at(i)
	}
	q.items, q.head = items, 0
}
