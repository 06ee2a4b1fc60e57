package recovery

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/mail/mailbox"
	"moot/relay"
)

// guestPatience is how long a copied home waits for those in its rooms. Any
// that is running has found its relay again by then.
const guestPatience = relay.MaxRedialDelay + 5*time.Second

// A Finding says how a home was found to be out of date.
type Finding struct {
	Witness string `json:"witness" doc:"The member that has something which this node signed, and lacked."`
	Room    string `json:"room"`
}

// checkCopy has a copied home ask before it signs anything. With a proof it
// stays closed, to recover; without one it opens.
func (s *Service) checkCopy(ctx context.Context) error {
	if err := s.o.Federation.Ready(ctx); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, guestPatience)
	defer cancel()
	var proof *mailbox.Proof
	_ = s.retry("check that the home is up to date").Run(asking, func() (err error) { // or time is up
		ordered := s.ordered.Load()
		if proof, err = s.question(asking); proof != nil || ordered {
			return nil
		}
		return err
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	if proof != nil {
		s.ordered.Store(false) // the owner did not know of this
		if err := s.accept(ctx, *proof); err != nil {
			return err
		}
		if err := s.Void(ctx); err != nil {
			return err
		}
	}
	s.failures.Clear()
	defer s.o.DB.Hub.Announce(Topic)
	return s.o.Federation.Decide()
}

func (s *Service) guests(tx *store.Tx) (map[attestation.NodeID][]attestation.RoomID, error) {
	return mailbox.Guests(tx, s.o.Federation.Link.Self())
}

// question asks the guests that have not answered, side by side, until one has a proof.
func (s *Service) question(ctx context.Context) (*mailbox.Proof, error) {
	guests, err := store.Read(s.o.DB, s.guests)
	if err != nil {
		return nil, err
	}
	// One that is silent must not keep another from being asked again.
	ctx, enough := context.WithTimeout(ctx, guestPatience/3)
	defer enough()
	var found atomic.Pointer[mailbox.Proof]
	var calls errgroup.Group
	for guest, rooms := range guests {
		if _, agreed := s.agreed.Load(guest); agreed {
			continue
		}
		calls.Go(func() error {
			defer s.o.DB.Hub.Announce(Topic)
			switch proof, err := s.o.Mailbox.Question(ctx, guest, rooms); {
			case proof != nil:
				found.Store(proof)
				enough()
			case err != nil:
				s.failures.Store(guest, err)
				return link.ErrUnreachable.Because("some members have not answered")
			default:
				s.agreed.Store(guest, true)
			}
			return nil
		})
	}
	err = calls.Wait()
	return found.Load(), err
}

// accept marks the store as a restore does. It fails only when ctx ends.
func (s *Service) accept(ctx context.Context, proof mailbox.Proof) error {
	return s.retry("begin to recover").Run(ctx, func() error {
		witness, err := store.Write(s.o.DB, func(tx *store.Tx) (string, error) { return s.nameOf(tx, proof.Witness), proof.Accept(tx) })
		if err != nil {
			return err
		}
		s.o.Log.Warn("the home is out of date, and recovers", "witness", witness, "room", proof.Room)
		return mark(ctx, s.o.DB, progress{Taken: s.o.Stamp.Time, Found: &Finding{witness, proof.Room}})
	})
}

func (s *Service) nameOf(tx *store.Tx, node attestation.NodeID) string {
	if member, err := s.o.Federation.Directory.Member(tx, node); err == nil {
		return member.Name
	}
	return string(node)
}

// checking is the Status of a copied home that is still asking.
func (s *Service) checking(tx *store.Tx) (*Status, error) {
	guests, err := s.guests(tx)
	status := &Status{Backup: s.o.Stamp.Time, Obstacle: Away, Checking: true}
	for guest := range guests {
		if _, agreed := s.agreed.Load(guest); agreed {
			status.Heard = append(status.Heard, s.nameOf(tx, guest))
		} else {
			status.Waiting = append(status.Waiting, s.awaited(s.nameOf(tx, guest), guest))
		}
	}
	slices.Sort(status.Heard)
	slices.SortFunc(status.Waiting, func(a, b Awaited) int { return strings.Compare(a.Name, b.Name) })
	return status, err
}
