package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// maxLineBytes is where a line that does not end is cut in two.
const maxLineBytes = 1 << 20

// A part is one of a log's files.
type part struct {
	*os.File
	info fs.FileInfo
}

func (p part) is(other part) bool { return os.SameFile(p.info, other.info) }

func closeAll(parts []part) {
	for _, p := range parts {
		_ = p.Close() // it was only read
	}
}

// openParts returns a log's files, oldest first. It holds them all open, so a
// rotation meanwhile changes nothing.
func openParts(path string) ([]part, error) {
	var parts []part // newest first
	add := func(path string) error {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		info, err := file.Stat()
		if p := (part{file, info}); err == nil && !slices.ContainsFunc(parts, p.is) {
			parts = append(parts, p)
			return nil
		}
		return errors.Join(err, file.Close())
	}
	dir, ext := filepath.Dir(path), filepath.Ext(path)
	rotated := regexp.MustCompile(`^` + regexp.QuoteMeta(strings.TrimSuffix(filepath.Base(path), ext)) + `-[0-9T.-]{23}` + regexp.QuoteMeta(ext) + `$`)
	err := add(path)
	entries, errList := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) { // their names hold the time
		if rotated.MatchString(entry.Name()) {
			err = errors.Join(err, add(filepath.Join(dir, entry.Name())))
		}
	}
	if err = errors.Join(err, errList); err != nil {
		closeAll(parts)
		return nil, err
	}
	slices.Reverse(parts)
	return parts, nil
}

// seekLast moves to the start of the part's last n lines, and returns how many it lacks.
func (p part) seekLast(n int) (lacking int, err error) {
	block := make([]byte, 64<<10)
	// The last byte ends a line, or else belongs to an unfinished one.
	for end := p.info.Size() - 1; end > 0 && n > 0; {
		start := max(0, end-int64(len(block)))
		rest := block[:end-start]
		if _, err := p.ReadAt(rest, start); err != nil {
			return 0, err
		}
		for at := bytes.LastIndexByte(rest, '\n'); at >= 0; at = bytes.LastIndexByte(rest, '\n') {
			if n, rest = n-1, rest[:at]; n == 0 {
				_, err := p.Seek(start+int64(at)+1, io.SeekStart)
				return 0, err
			}
		}
		end = start
	}
	if n == 0 {
		_, err = p.Seek(p.info.Size(), io.SeekStart)
	} else if p.info.Size() > 0 {
		n-- // the first line has no line feed before it
	}
	return n, err
}

// A reader hands out the lines of one part after another.
type reader struct {
	at      part // its File is nil before the first
	pending []byte
	each    func(line []byte) error
}

// drain reads the current part to its end, keeping an unfinished line back.
func (r *reader) drain() error {
	for lines := bufio.NewReader(r.at); ; {
		chunk, err := lines.ReadSlice('\n')
		r.pending = append(r.pending, chunk...)
		switch {
		case err == nil, len(r.pending) >= maxLineBytes:
			if err := r.flush(); err != nil {
				return err
			}
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func (r *reader) flush() error {
	line := r.pending
	if r.pending = r.pending[:0]; len(line) == 0 {
		return nil
	}
	return r.each(bytes.TrimSuffix(line, []byte("\n")))
}

// advance finishes the current part and reads the next ones, which it takes over.
func (r *reader) advance(next []part) (err error) {
	if r.at.File != nil {
		err = r.drain()
	}
	for _, p := range next {
		_ = r.at.Close() // it was only read, if there was one
		if r.at = p; err == nil {
			err = r.flush()
		}
		if err == nil {
			err = r.drain()
		}
	}
	return err
}

// catchUp reads what has been written since, through any number of rotations.
func (r *reader) catchUp(path string) error {
	parts, err := openParts(path)
	if err != nil {
		return err
	}
	now, err := r.at.Stat()
	if err != nil {
		closeAll(parts)
		return err
	}
	if offset, _ := r.at.Seek(0, io.SeekCurrent); offset > now.Size() { // somebody emptied it
		_, _ = r.at.Seek(0, io.SeekStart)
	}
	next := slices.IndexFunc(parts, r.at.is) + 1
	if next == 0 { // ours has been removed
		for next < len(parts) && parts[next].info.ModTime().Before(now.ModTime()) {
			next++
		}
	}
	closeAll(parts[:next])
	return r.advance(parts[next:])
}

// Tail gives each the last lines of the log at path and, with follow, every
// later one until ctx ends. Without a log it returns fs.ErrNotExist.
func Tail(ctx context.Context, path string, last int, follow bool, each func(line []byte) error) error {
	parts, err := openParts(path)
	if err != nil {
		return err
	} else if len(parts) == 0 {
		return fs.ErrNotExist
	}
	first := len(parts) - 1
	for ; ; first-- {
		if last, err = parts[first].seekLast(last); err != nil {
			closeAll(parts)
			return err
		} else if last == 0 || first == 0 {
			break
		}
	}
	closeAll(parts[:first])
	r := &reader{each: each}
	defer func() { _ = r.at.Close() }()
	switch err := r.advance(parts[first:]); {
	case err != nil:
		return err
	case follow:
		return r.follow(ctx, path)
	}
	return r.flush()
}

func (r *reader) follow(ctx context.Context, path string) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := watcher.Add(filepath.Dir(path)); err != nil {
		return err
	}
	for {
		if err := r.catchUp(path); err != nil {
			return err
		}
		select {
		case <-watcher.Events:
		case <-watcher.Errors: //nolint:errcheck // events were lost, and they only say to look again
		case <-ctx.Done():
			return nil
		}
	}
}
