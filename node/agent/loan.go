package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
	"moot/node/inquirium/lent"
	"moot/node/inquirium/raw"
)

// PurposeLoan is that of a call which another program has written.
const PurposeLoan inquirium.Purpose = "loan"

// ErrNoServer refuses to lend what has no model server behind it.
var ErrNoServer = refuse(refusal.Invalid, "no-model-server",
	"only the model of a model server can be lent", "use an agent whose runtime is openai, ollama or anthropic")

// A Loan hands a request to an agent's model server as it is. It has the agent's
// slots and daily budget, and none of its instructions or tools.
type Loan struct {
	Agent   Name
	Request *raw.Request
	// Lends refuses once the owner's consent has gone.
	Lends func(*store.Tx) error
	Send  func(piece []byte) error

	last []byte
}

// errCrowded holds a loan back while calls in progress have set aside what it needs. Most of that comes back.
var errCrowded = errors.New("the budget is set aside for other calls")

// Lend runs a loan. The reply ends only once it has been charged.
func (s *Service) Lend(ctx context.Context, origin Origin, l *Loan) error {
	for {
		s.mu.Lock()
		settled := s.settled
		s.mu.Unlock()
		_, err := s.Do(ctx, Job{Task: l, Origin: origin})
		if err == nil {
			return l.Send(l.last)
		} else if !errors.Is(err, errCrowded) {
			return err
		}
		if err := s.await(ctx, func() bool { return s.settled != settled }); err != nil {
			return err
		}
	}
}

// Dialect returns the API that an agent's server speaks best, or refuses one that has no server.
func (s *Service) Dialect(p Profile) (inquirium.Dialect, error) {
	speaks := s.driver(p.Runtime).Dialect
	if speaks == nil {
		return "", ErrNoServer.Because("agent %s runs on %s, and only a model server's model can be lent", p.Name, p.Runtime.Runtime)
	}
	if !slices.Contains(p.Grants, CapInfer) {
		return "", ErrNotGranted.Because("agent %s was not granted %s", p.Name, CapInfer)
	}
	return speaks(p.Runtime), p.Speaks()
}

func (l *Loan) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	if err := l.Lends(tx); err != nil {
		return terms{}, err
	}
	payers, err := s.speaking(tx, l.Agent, payer)
	if err != nil {
		return terms{}, err
	}
	if budget := &payers[0].Profile.Budget; l.Request.Most > 0 {
		budget.ReplyTokens = min(l.Request.Most, budget.replyTokens())
	}
	_, err = s.Dialect(payers[0].Profile)
	return terms{chain: payers}, err
}

func (l *Loan) prepare(ctx context.Context, r *run) (err error) {
	if err := r.s.await(ctx, func() bool { return r.s.takeSlot(r.active, r.profile().Budget.Concurrent) }); err != nil {
		return err
	}
	if err := r.readTerms(); err != nil { // the profile may have changed during the wait
		return err
	}
	r.call.Purpose, r.loan = PurposeLoan, l
	r.engine, err = r.s.engine(r.profile())
	return err
}

func (l *Loan) pass(ctx context.Context, r *run) (inquirium.Usage, error) {
	result, err := r.engine.Runtime().(raw.Forwarder).Forward(ctx, raw.Call{Request: l.Request, MaxTokens: r.reserved.maxTokens, Send: l.Send})
	l.last = result.Last
	return raw.Settle(ctx, result.Usage, err)
}

// Lent reports whether the agent's model is another member's, whose node reads all
// that the agent does, and writes all that it says.
func (p Profile) Lent() bool { return p.Runtime.Runtime == lent.Name }

// Lenders reaches what members lend.
type Lenders interface {
	// Named returns the member of a name, or nothing.
	Named(tx *store.Tx, name string) (attestation.NodeID, error)
	inquirium.Lenders
}

// A Lender is the member's agent whose model another runs on.
type Lender struct {
	Provider, Agent string
	Node            attestation.NodeID // empty if there is no such member now
}

// LenderOf returns whom an agent runs on, by the model's name alone: an offer that is gone
// may be back by the time of a call. It is zero for a model of the owner's own.
func (s *Service) LenderOf(tx *store.Tx, p Profile) (l Lender, err error) {
	if p.Lent() {
		l.Provider, l.Agent, _ = strings.Cut(p.Runtime.Model, "/")
		l.Node, err = s.lenders.Named(tx, l.Provider)
	}
	return l, err
}

// LentModel returns the NODE/AGENT that an agent works on, in a team or elsewhere, if that is lent.
func (s *Service) LentModel(tx *store.Tx, name Name) string {
	inTeam, _ := s.ModelOf(tx, name) // an agent that cannot run reads nothing
	for _, m := range []Model{inTeam, {Agent: name}} {
		if a, _ := s.Get(tx, m.Agent); a.Profile.Lent() {
			return m.on(a.Profile.Runtime).Model
		}
	}
	return ""
}

// modelsOrigin says whose words an agent's own are.
func (s *Service) modelsOrigin(tx *store.Tx, p Profile) (Origin, error) {
	l, err := s.LenderOf(tx, p)
	if l.Node == "" {
		return Origin{Known: !p.Lent()}, err
	}
	return Origin{Known: true, Peers: []attestation.NodeID{l.Node}}, err
}

// ErrLentJudge refuses another member's model a say in what happens on this machine.
var ErrLentJudge = refuse(refusal.Denied, "lent-model",
	"a lent model may not decide what happens on this machine", "use a model of your own")
