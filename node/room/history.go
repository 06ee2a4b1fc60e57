package room

// A history is the latest accepted messages, for members who missed them.
type history struct {
	latest   position
	messages []accepted // the last one is at latest
	bytes    int
}

func (h *history) add(m accepted) position {
	h.latest.Count++
	h.messages, h.bytes = append(h.messages, m), h.bytes+weight(m.Letter)
	for h.bytes > bufferBytes {
		h.bytes -= weight(shift(&h.messages).Letter)
	}
	return h.latest
}

// after returns a page of what follows heard, for a node that became a reader
// after message since.
func (h *history) after(heard position, since uint64, withMessages bool) *backlog {
	if heard.Run == h.latest.Run {
		since = max(since, min(heard.Count, h.latest.Count))
	}
	b := &backlog{After: position{h.latest.Run, since}, Total: h.latest.Count}
	if !withMessages {
		return b
	}
	dropped := h.latest.Count - uint64(len(h.messages))
	b.After.Count = max(since, dropped)
	b.Lost = b.After.Count - since
	size := 0
	for _, m := range h.messages[b.After.Count-dropped:] {
		if size += weight(m.Letter); size > pageMessageBytes {
			break
		}
		b.Messages = append(b.Messages, m)
	}
	return b
}
