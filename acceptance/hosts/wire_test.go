//go:build hosts && linux

package hosts

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"moot/acceptance/testkit"
)

// A line is the quality of a laptop's way to the internet, the same in both directions.
type line struct {
	roundTrip time.Duration
	megabits  int
	loss      float64
}

// bufferTime is how much a line queues before it drops, besides what is on its way.
const bufferTime = 200 * time.Millisecond

// A wire carries packets between two TUN devices as a line would, and counts their bytes.
type wire struct {
	line     atomic.Pointer[line]
	up, down atomic.Int64
}

// far returns a laptop with such a line to its router. It has no UDP,
// so everything goes through the relay.
func (n *network) far(name string, l line) (*host, *wire) {
	h, w := newHost(n.t, name), new(wire)
	w.line.Store(&l)
	h.router = n.server(name+"-router", fmt.Sprintf("198.51.100.%d", 100+n.plugged))
	near, far := h.tun("eth0"), h.router.tun("lan")
	h.router.sh(`ip address add 192.168.1.1/24 dev lan; ip link set lan up
		echo 1 >/proc/sys/net/ipv4/ip_forward
		nft '%s'`, routerRules)
	h.sh("ip address add %s/24 dev eth0; ip link set eth0 up; ip route add default via 192.168.1.1 congctl cubic", lanAddress)
	go w.carry(near, far, &w.up, 1)
	go w.carry(far, near, &w.down, 2)
	return h.blockUDP(), w
}

func (h *host) tun(name string) *os.File {
	var fd int
	var err error
	h.inside(func() { fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) })
	testkit.Must(h.t, err)
	request, err := unix.NewIfreq(name)
	testkit.Must(h.t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	testkit.Must(h.t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	h.sh("ip link set %s txqueuelen 10000", name)
	device := os.NewFile(uintptr(fd), name)
	h.t.Cleanup(func() { _ = device.Close() })
	return device
}

// carry runs until from is closed.
func (w *wire) carry(from, to *os.File, count *atomic.Int64, seed uint64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	onTheWay := make(chan packet, 1<<14)
	defer close(onTheWay)
	go func() {
		for p := range onTheWay {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // lost, if the device is down
		}
	}()
	dice := rand.New(rand.NewPCG(seed, 0))
	for free := time.Now(); ; {
		data := make([]byte, 1500)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		l, now := w.line.Load(), time.Now()
		if free.Before(now) {
			free = now
		}
		if free.Sub(now) > bufferTime {
			continue
		}
		free = free.Add(time.Duration(8*n) * time.Microsecond / time.Duration(cmp.Or(l.megabits, 10_000)))
		if count.Add(int64(n)); dice.Float64() >= l.loss {
			onTheWay <- packet{data[:n], free.Add(l.roundTrip / 2)}
		}
	}
}
