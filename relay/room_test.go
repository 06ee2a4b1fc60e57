package relay

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
)

const attestedFor = 5 * time.Minute

// A stage is a room as its authority sees it.
type stage struct {
	*world
	id        attestation.RoomID
	authority *attestation.Key
	host      *peer
}

func newStage(w *world, host *peer) *stage {
	authority := attestation.NewKey()
	return &stage{w, attestation.NewRoomID(authority.Participant()), authority, host}
}

func (s *stage) attest(subject *attestation.Key, p *peer, highWater uint64) attestation.Signed[attestation.Membership] {
	return sign(s.t, s.authority, attestation.Membership{
		Version: 1, Room: s.id, Subject: subject.Participant().Subject(), Member: true, HighWater: highWater,
		Attested: s.now(), Expires: s.now().Add(attestedFor), Signer: string(s.authority.Participant()),
		Extensions: attestation.MembershipSeat{Node: p.id},
	})
}

func (s *stage) request(p *peer, epoch, highWater uint64) JoinRequest {
	return JoinRequest{Room: s.id, Epoch: epoch, Attestation: s.attest(p.key, p, highWater)}
}

func (s *stage) enter(p *peer, request JoinRequest) *Channel {
	s.t.Helper()
	channel, err := p.conn().Join(testkit.Context(s.t), request)
	testkit.Must(s.t, err)
	return channel
}

func (s *stage) open(epoch uint64) *Channel {
	s.t.Helper()
	return s.enter(s.host, JoinRequest{Room: s.id, Epoch: epoch, Attestation: s.attest(s.authority, s.host, 1)})
}

func (s *stage) join(p *peer, epoch, highWater uint64) *Channel {
	s.t.Helper()
	return s.enter(p, s.request(p, epoch, highWater))
}

func (s *stage) refused(p *peer, epoch, highWater uint64) error {
	_, err := p.conn().Join(testkit.Context(s.t), s.request(p, epoch, highWater))
	return err
}

func publish(t testing.TB, channel *Channel, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		testkit.Must(t, channel.Publish(Frame{Body: []byte(body)}))
	}
}

func next(t testing.TB, channel *Channel) Delivery {
	t.Helper()
	d, err := channel.Next(testkit.Context(t))
	testkit.Must(t, err)
	return d
}

func wantNext(t testing.TB, channel *Channel, seq uint64, body string) {
	t.Helper()
	if d := next(t, channel); d.Seq != seq || string(d.Body) != body || d.Gap {
		t.Fatalf("got frame %d %.40q (gap %t), want %d %.40q", d.Seq, d.Body, d.Gap, seq, body)
	}
}

func wantEnded(t testing.TB, channel *Channel, want error) {
	t.Helper()
	_, err := channel.Next(testkit.Context(t))
	wantError(t, err, want)
}

func TestEveryMemberSeesOneOrder(t *testing.T) {
	const each = 300
	w := newWorld(t, ServerOptions{})
	room := newStage(w, w.member())
	channels := []*Channel{room.open(1), room.join(room.host, 1, 1), room.join(w.member(), 1, 1), room.join(w.member(), 1, 1)}
	var senders sync.WaitGroup
	defer senders.Wait()
	for sender, channel := range channels {
		senders.Go(func() {
			for i := range each {
				if err := channel.Publish(Frame{Audience: uint32(sender), Body: fmt.Appendf(nil, "%d %0500d", sender, i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sent := make([]int, len(channels))
	for seq := range uint64(each * len(channels)) {
		sender := next(t, channels[0]).Audience
		for _, channel := range channels[1:] {
			wantNext(t, channel, seq+1, fmt.Sprintf("%d %0500d", sender, sent[sender]))
		}
		sent[sender]++
	}
}

func TestResumeAfterReconnect(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	authority, channel := room.open(1), room.join(bob, 1, 1)
	publish(t, authority, "one")
	wantNext(t, channel, 1, "one")
	bob.conn().fail(ErrDisconnected)
	wantEnded(t, channel, ErrDisconnected)
	wantError(t, channel.Publish(Frame{}), ErrDisconnected)
	publish(t, authority, "two")

	request := room.request(bob, 1, 1)
	request.Ring, request.After = channel.Ring(), 1
	wantNext(t, room.enter(bob, request), 2, "two")
	request.Ring = RingID{1}
	channel = room.enter(bob, request)
	wantNext(t, channel, 1, "one")
	channel.Close()
	wantEnded(t, channel, ErrChannelClosed)
}

func TestOnlyTheAuthorityMovesTheEpoch(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	wantRetry := func(err, want error) {
		t.Helper()
		wantError(t, err, want)
		wantEqual(t, refusal.Final(err), false)
	}
	wantRetry(room.refused(bob, 99, 1), ErrRoomUnknown)
	first, old := room.open(1), room.join(bob, 1, 1)
	wantRetry(room.refused(bob, 2, 1), ErrEpochAhead)
	publish(t, first, "old")
	wantNext(t, old, 1, "old")

	second := room.open(2)
	wantEnded(t, old, ErrStaleEpoch)
	wantError(t, room.refused(bob, 1, 1), ErrStaleEpoch)
	publish(t, second, "new")
	wantNext(t, room.join(bob, 2, 1), 1, "new")
	w.wantRefusals(ErrStaleEpoch, 1)

	testkit.Must(t, w.server.Close())
	wantEnd(t, second.conn, ErrDisconnected)
	wantEnd(t, old.conn, ErrDisconnected)
	w.start(ServerOptions{})
	wantRetry(room.refused(bob.connect(w.url), 2, 1), ErrRoomUnknown)
	room.host.connect(w.url)
	if third := room.open(2); third.Ring() == second.Ring() || second.Ring() == first.Ring() {
		t.Fatal("a new ring has an old ring's id")
	}
}

func TestAttestationMustBeTheAuthoritysAndTheNodes(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	room.open(1)
	_, err := bob.conn().Join(testkit.Context(t), room.request(room.host, 1, 1))
	wantError(t, err, attestation.ErrNotAttested)
	forged := *room
	forged.authority = bob.key
	wantError(t, forged.refused(bob, 1, 1), attestation.ErrNotAttested)

	channel := room.join(bob, 1, 1)
	testkit.Must(t, channel.Refresh(newStage(w, bob).attest(bob.key, bob, 1)))
	wantEnded(t, channel, attestation.ErrNotAttested)
}

func TestEviction(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	authority, stale, fresh := room.open(1), room.join(bob, 1, 4), room.join(bob, 1, 5)
	testkit.Must(t, authority.Evict(bob.id, 5))
	testkit.Must(t, authority.Evict(room.host.id, 5))
	publish(t, authority, "secret")
	wantEnded(t, stale, ErrEvicted)
	wantNext(t, fresh, 1, "secret")
	wantNext(t, authority, 1, "secret")

	wantError(t, fresh.Evict(room.host.id, 9), ErrNotAuthority)
	fresh.authority = true // as a client that skips its own check
	testkit.Must(t, fresh.Evict(room.host.id, 9))
	wantEnded(t, fresh, ErrNotAuthority)

	room.open(2)
	wantError(t, room.refused(bob, 2, 4), ErrEvicted)
	room.join(bob, 2, 6)
}

func TestChannelLapsesWithoutRefresh(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob, eve := newStage(w, w.member()), w.member(), w.member()
	authority, busy, quiet := room.open(1), room.join(bob, 1, 1), room.join(eve, 1, 1)
	w.advance(attestedFor + attestation.Skew)
	eve.settle()
	testkit.Must(t, authority.Refresh(room.attest(room.authority, room.host, 2)))
	room.host.settle()
	wantEqual(t, w.server.Stats().Channels, 3)

	w.advance(time.Second)
	eve.settle()
	wantEnded(t, quiet, ErrLapsed)
	publish(t, authority, "later")
	wantEnded(t, busy, ErrLapsed)
	wantNext(t, authority, 1, "later")
}

func TestSlowChannelFallsBehindAlone(t *testing.T) {
	const frames = 12
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	authority, slow, quick := room.open(1), room.join(bob, 1, 1), room.join(bob, 1, 1)
	body := string(bytes.Repeat([]byte{'x'}, MaxFrameBytes))
	wantError(t, authority.Publish(Frame{Body: []byte(body + "x")}), ErrTooLarge)
	for seq := range uint64(frames) {
		publish(t, authority, body)
		wantNext(t, quick, seq+1, body)
	}
	room.host.wantReach(bob)

	wantNext(t, slow, 1, body) // this one had filled its window
	d := next(t, slow)
	wantEqual(t, d.Gap, true)
	wantEqual(t, d.Seq, frames-maxReplayBytes/(MaxFrameBytes+entryBytes)+1)
	for seq := d.Seq + 1; seq <= frames; seq++ {
		wantNext(t, slow, seq, body)
	}
}

func TestBatchLargerThanAMessage(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	authority := newStage(w, w.member()).open(1)
	f := Frame{Body: bytes.Repeat([]byte{'x'}, MaxFrameBytes)}
	testkit.Must(t, authority.Publish(f, f, f))
	for seq := range uint64(3) {
		wantNext(t, authority, seq+1, string(f.Body))
	}
}

func TestLatestFramesReplaceEachOther(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	room, bob := newStage(w, w.member()), w.member()
	authority := room.open(1)
	testkit.Must(t, authority.Publish(
		Frame{Latest, 1, []byte("old screen")}, Frame{Latest, 2, []byte("other audience")},
		Frame{Ordered, 1, []byte("turn")}, Frame{Latest, 1, []byte("new screen")}))
	room.host.settle()
	testkit.Must(t, room.join(bob, 1, 1).Publish(Frame{Latest, 1, []byte("other sender")}))
	bob.settle()
	late := room.join(w.member(), 1, 1)
	for i, body := range []string{"other audience", "turn", "new screen", "other sender"} {
		wantNext(t, late, uint64(i+2), body)
	}
}

func TestRoomsAreBounded(t *testing.T) {
	const budget = 1 << 20
	w := newWorld(t, ServerOptions{MaxReplayBytes: budget, emptyRoomTime: time.Millisecond})
	ana, bob := w.member(), w.member()
	quiet, loud := newStage(w, ana), newStage(w, ana)
	publish(t, quiet.open(1), "kept")
	flood := loud.open(1)
	for range 24 {
		publish(t, flood, string(make([]byte, 64<<10)))
	}
	ana.settle()
	if held := w.server.Stats().ReplayBytes; held > budget {
		t.Fatalf("the rings hold %d bytes", held)
	}
	for range maxChannelsPerSubject {
		wantNext(t, quiet.join(bob, 1, 1), 1, "kept")
	}
	wantError(t, quiet.refused(bob, 1, 1), ErrFull)

	ana.Close()
	bob.Close()
	testkit.Eventually(t, "empty rooms to go", func() bool {
		s := w.server.Stats()
		return s.Rooms == 0 && s.Channels == 0 && s.ReplayBytes == 0 && s.Connections == 0
	})
}

// BenchmarkFanOut measures a relay and its clients together, per window published.
func BenchmarkFanOut(b *testing.B) {
	for _, c := range []struct{ members, window, size int }{{5, 1, 1024}, {100, 32, 256}} {
		b.Run(fmt.Sprintf("members=%d/window=%d", c.members, c.window), func(b *testing.B) {
			w := newWorld(b, ServerOptions{})
			room := newStage(w, w.member())
			channels := []*Channel{room.open(1)}
			for len(channels) < c.members {
				channels = append(channels, room.join(w.member(), 1, 1))
			}
			frames := make([]Frame, c.window)
			for i := range frames {
				frames[i].Body = make([]byte, c.size)
			}
			b.ReportAllocs()
			for b.Loop() {
				testkit.Must(b, channels[0].Publish(frames...))
				for i := range c.members * c.window {
					if _, err := channels[i/c.window].Next(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.N*c.members*c.window)/b.Elapsed().Seconds(), "deliveries/s")
		})
	}
}
