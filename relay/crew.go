package relay

import (
	"runtime"
	"sync"
)

// A crew writes for many sockets with as few goroutines as their readers
// allow. One goroutine goes from socket to socket, on a stack and a buffer that
// stay in the cache. While sockets wait, a relief is always on its way, so a
// write that blocks delays nobody else, and idle cores join in.
type crew struct {
	mu      sync.Mutex
	waiting fifo[*socket]
	called  bool // a goroutine has been started and has yet to take a socket
}

func (c *crew) add(s *socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.push(s)
	c.call()
}

// call needs mu held.
func (c *crew) call() {
	if c.waiting.len > 0 && !c.called {
		c.called = true
		go c.work()
	}
}

func (c *crew) work() {
	// Readers that are ready go first, so that their frames share writes.
	runtime.Gosched()
	c.mu.Lock()
	for c.called = false; c.waiting.len > 0; c.mu.Lock() {
		s := c.waiting.pop()
		c.call()
		c.mu.Unlock()
		s.flush()
	}
	c.mu.Unlock()
}
