// Package notify runs the owner's command whenever the inbox has news.
package notify

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/inquirium/process"
	"moot/node/permit/approval"
)

const (
	// A burst ends with a pause this long, or is cut after longestBurst.
	quiet        = time.Second
	longestBurst = 5 * time.Second
	// lifetime ends a command that hangs. With quiet, it bounds how many run at once.
	lifetime = 30 * time.Second
)

// An Event is what the command reads: the last notice of a burst, and all of them.
type Event struct {
	approval.Notice
	Notices []approval.Notice `json:"notices"`
	Unread  int               `json:"unread"`
}

// Options are what a notifier needs.
type Options struct {
	DB      *store.DB
	Inbox   *approval.Inbox
	Command string
	Dir     string // where it runs
	Log     *slog.Logger
}

// New returns what tells of every notice from now on, until its context ends.
func New(o Options) (run func(context.Context) error, _ error) {
	told, err := store.Read(o.DB, o.Inbox.Latest)
	return func(ctx context.Context) error {
		if o.Command == "" {
			return nil
		}
		var commands sync.WaitGroup
		defer commands.Wait()
		changed, cancel := o.DB.Hub.Subscribe(approval.NewsTopic())
		defer cancel()
		for {
			var e Event
			if err := o.DB.View(func(tx *store.Tx) (err error) {
				if e.Notices, told, err = o.Inbox.News(tx, told); err == nil {
					_, e.Unread, err = o.Inbox.Counts(tx)
				}
				return err
			}); err != nil {
				return err
			}
			if len(e.Notices) > 0 {
				e.Notice = e.Notices[len(e.Notices)-1]
				commands.Go(func() { o.tell(ctx, e) })
			}
			if !wake.Await(ctx, changed) || !gather(ctx, changed) {
				return nil
			}
		}
	}, err
}

// gather waits for a burst to end.
func gather(ctx context.Context, changed <-chan struct{}) bool {
	for cut := time.After(longestBurst); ; {
		select {
		case <-changed:
		case <-time.After(quiet):
			return true
		case <-cut:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (o Options) tell(ctx context.Context, e Event) {
	limited, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	if err := o.run(limited, e); err != nil && ctx.Err() == nil {
		o.Log.Warn("the notify command failed", "err", err, "too_slow", limited.Err() != nil)
	}
}

func (o Options) run(ctx context.Context, e Event) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	spec := process.Spec{Argv: []string{process.Shell, "-c", "exec >/dev/null\n" + o.Command}, Dir: o.Dir}
	for _, variable := range os.Environ() { // a desktop's notifier needs its session's
		name, _, _ := strings.Cut(variable, "=")
		spec.Pass = append(spec.Pass, name)
	}
	p, err := process.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer p.Close()
	p.Send(append(line, '\n'))
	p.EndInput()
	_, err = p.Wait() // what it wrote may repeat what it read, and the log holds no content
	return err
}
