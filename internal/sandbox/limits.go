package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound what a program takes, with all that it starts. No system lets an
// ordinary user set such limits, so they are watched. The zero value has none.
type Limits struct {
	Memory, Disk int64 // bytes
	Processes    int
}

// watchPace is how often they are looked at, and so how far a program can overshoot.
const watchPace = 100 * time.Millisecond

const threadsEach = 8

// A usage is one process of the machine.
type usage struct {
	pid, parent, threads int
	memory               int64
}

// watch calls stop with the limit that the supervisor's descendants have passed, unless ctx ends first.
func (l Limits) watch(ctx context.Context, supervisor int, dirs []string, stop func(why string)) {
	free := freeSpace(dirs[0])
	floor := min(free/4, 512<<20)
	tick := time.NewTicker(watchPace)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		all := descendants(processes(), supervisor)
		var memory int64
		var threads int
		for _, p := range all {
			memory, threads = memory+p.memory, threads+p.threads
		}
		switch now := freeSpace(dirs[0]); {
		case len(all) > l.Processes || threads > threadsEach*l.Processes:
			stop(fmt.Sprintf("it had more than %d processes, or %d threads", l.Processes, threadsEach*l.Processes))
		case now < floor: // which several runs may reach together
			stop("the disk was nearly full")
		case memory > l.Memory:
			stop("it took more than " + humanize.IBytes(uint64(l.Memory)) + " of memory")
		case free-now <= l.Disk: // to count its files is dear, so that waits until the disk shows as much gone
			free = max(free, now)
			continue
		case sizeOf(dirs)+unlinked(all) > l.Disk:
			stop("it took more than " + humanize.IBytes(uint64(l.Disk)) + " of disk")
		default:
			continue
		}
		return
	}
}

func descendants(all []usage, of int) []usage {
	children := map[int][]usage{}
	for _, p := range all {
		children[p.parent] = append(children[p.parent], p)
	}
	found := children[of]
	for i := 0; i < len(found) && len(found) <= len(all); i++ { // ids that were used again meanwhile could make a ring
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func freeSpace(dir string) int64 {
	var s syscall.Statfs_t
	if syscall.Statfs(dir, &s) != nil {
		return 0
	}
	return int64(s.Bavail) * int64(s.Bsize) //nolint:unconvert // the types differ on macOS
}

// sizeOf counts a folder that it cannot read as endless, or a program could hide its files there.
func sizeOf(dirs []string) (size int64) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil {
					size += onDisk(info)
				}
			} else if entry != nil && entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
				size = 1 << 60
				return fs.SkipAll
			}
			return nil
		})
	}
	return size
}

func onDisk(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
