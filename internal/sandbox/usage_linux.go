package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// processes passes over any that end as it reads.
func processes() (all []usage) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// See proc_pid_stat(5). The fields follow the program's name, which may hold anything.
		const parent, threads, resident = 1, 17, 21
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > resident {
			p := usage{pid: pid}
			p.parent, _ = strconv.Atoi(string(fields[parent]))
			pages, _ := strconv.ParseInt(string(fields[resident]), 10, 64)
			p.threads, _ = strconv.Atoi(string(fields[threads]))
			if pages == 0 && p.threads > 1 { // its first thread has ended, and shows none
				pages = residentIn(pid)
			}
			p.memory = pages * int64(os.Getpagesize())
			all = append(all, p)
		}
	}
	return all
}

func residentIn(pid int) (pages int64) {
	tasks, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/statm", pid)) // the pattern is ours
	for i := 0; i < len(tasks) && pages == 0; i++ {
		var size int64
		statm, _ := os.ReadFile(tasks[i])
		_, _ = fmt.Sscan(string(statm), &size, &pages) // or the next will tell
	}
	return pages
}

// unlinked returns the size of the files that are open, and have no name any more.
func unlinked(all []usage) (size int64) {
	seen := map[uint64]bool{}
	for _, p := range all {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.pid)) // the pattern is ours
		for _, path := range open {
			if info, err := os.Stat(path); err == nil {
				if s := info.Sys().(*syscall.Stat_t); s.Nlink == 0 && !seen[s.Ino] {
					seen[s.Ino], size = true, size+onDisk(info)
				}
			}
		}
	}
	return size
}
