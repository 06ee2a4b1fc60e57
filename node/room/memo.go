package room

// rememberedRefs is how many of a room's latest messages a session can
// recognise. A sender has one message in flight, so a resend is never far back.
const rememberedRefs = 1 << 14

// A memo is a map that forgets its oldest entries past rememberedRefs.
type memo[K comparable, V any] struct {
	values map[K]V
	order  []K
}

func (m *memo[K, V]) get(key K) (V, bool) {
	value, ok := m.values[key]
	return value, ok
}

// put adds a key that is not there.
func (m *memo[K, V]) put(key K, value V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	if len(m.order) == rememberedRefs {
		delete(m.values, m.order[0])
		m.order = m.order[1:]
	}
	m.values[key], m.order = value, append(m.order, key)
}

// shift removes the first element of a queue and lets go of it.
func shift[T any](queue *[]T) T {
	var zero T
	first := (*queue)[0]
	(*queue)[0], *queue = zero, (*queue)[1:]
	return first
}
