package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/seeddir"
)

// Refusals of a model's name.
var (
	ErrUnknownModel = refusal.New(refusal.Gateway, refusal.NotFound, "unknown-model",
		"no model of that name is lent to you", "name panel, or a NODE/AGENT that `moot gateway` lists")
	ErrNotRaw = refusal.New(refusal.Gateway, refusal.Denied, "not-lent",
		"the agent is offered for rounds, and its model is not lent", "its owner can lend it with `moot offer publish --agent NAME --raw`")
)

func unknownModel(name string) error {
	return ErrUnknownModel.Because("no model named %.80q is lent to you", name)
}

// A Borrower reaches the models that members lend.
type Borrower struct {
	db         *store.DB
	federation *federation.Federation
}

// NewBorrower returns the borrower of a node.
func NewBorrower(db *store.DB, f *federation.Federation) *Borrower { return &Borrower{db, f} }

// Named implements agent.Lenders.
func (b *Borrower) Named(tx *store.Tx, name string) (attestation.NodeID, error) {
	member, err := b.federation.Directory.Named(tx, name)
	if errors.Is(err, seeddir.ErrUnknown) {
		return "", nil
	}
	return member.Node, err
}

// offer returns the offer by which NODE/AGENT is lent to this node. The node's own agents need none.
func (b *Borrower) offer(tx *store.Tx, model string) (catalog.Listing, error) {
	provider, name, named := strings.Cut(strings.ToLower(model), "/")
	member, err := b.federation.Directory.Named(tx, provider)
	switch self := b.federation.Link.Self(); {
	case !named || name == "" || errors.Is(err, seeddir.ErrUnknown):
		return catalog.Listing{}, unknownModel(model)
	case err != nil:
		return catalog.Listing{}, err
	case member.Node == self:
		return catalog.Listing{Terms: catalog.Terms{Agent: name, Raw: string(inquirium.Chat)}, Provider: member.Name, Node: self}, nil
	default:
		offer, found, err := b.federation.Catalog.Offered(tx, member.Node, name)
		if err == nil {
			err = lentTo(offer, found && offer.OpenTo(self), model)
		}
		return offer, err
	}
}

func lentTo(offer catalog.Listing, open bool, model string) error {
	switch {
	case !open:
		return unknownModel(model)
	case offer.Raw == "":
		return ErrNotRaw.Because("%s/%s is offered for rounds, and its model is not lent", offer.Provider, offer.Agent).
			Then("%s can lend it with `moot offer publish --agent %s --raw`", offer.Provider, offer.Agent)
	}
	return nil
}

// find asks the directory before it refuses, since the offer may be new.
func (b *Borrower) find(ctx context.Context, model string) (catalog.Listing, error) {
	find := func(tx *store.Tx) (catalog.Listing, error) { return b.offer(tx, model) }
	offer, err := store.Read(b.db, find)
	if refusal.Final(err) {
		b.federation.Directory.Refresh(ctx)
		return store.Read(b.db, find)
	}
	return offer, err
}

// Send passes a request to a lent model, and the pieces of its reply to each.
func (b *Borrower) Send(ctx context.Context, model string, d inquirium.Dialect, h http.Header, body []byte, each func([]byte) error) error {
	offer, err := b.find(ctx, model)
	if err != nil {
		return err
	}
	l := loan{Agent: offer.Agent, Dialect: d, Beta: strings.Join(h.Values("Anthropic-Beta"), ",")}
	err = link.Follow(ctx, b.federation.Link, offer.Node, loanStream, l, body, each)
	if link.Unanswered(err) {
		r := refusal.From(refusal.Link, err)
		return r.Because("%s: %s", offer.Provider, r.Message)
	}
	return err
}

// Borrow implements inquirium.Lenders.
func (b *Borrower) Borrow(ctx context.Context, model string) (http.RoundTripper, inquirium.Dialect, error) {
	offer, err := b.find(ctx, model)
	dialect := inquirium.Dialect(offer.Raw)
	if !slices.Contains(inquirium.Dialects, dialect) {
		dialect = inquirium.Chat
	}
	return transport{b, model}, dialect, err
}

// A transport answers a runtime as the gateway does a client that streams.
type transport struct {
	*Borrower
	model string
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	dialect := inquirium.Dialect(strings.TrimPrefix(req.URL.Path, "/v1/"))
	if req.Body == nil || !slices.Contains(inquirium.Dialects, dialect) {
		return failed(errRoute, dialect), nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	} else if len(body) > link.MaxContent {
		return failed(errTooLarge, dialect), nil
	}
	ctx, cancel := context.WithCancel(req.Context())
	r, w := io.Pipe()
	first, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		defer w.Close()
		begun := false
		err := t.Send(ctx, t.model, dialect, req.Header, body, func(piece []byte) error {
			if !begun {
				begun = true
				first <- nil
			}
			_, err := w.Write(piece)
			return err
		})
		if !begun {
			first <- err
		} else if err != nil {
			_, _ = w.Write(failureOf(err).events(dialect)) // or the runtime has stopped reading
		}
	}()
	reply := pipedReply{r, func() { cancel(); _ = r.Close(); <-ended }}
	if err := <-first; err != nil {
		reply.end()
		return failed(err, dialect), nil
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: reply}, nil
}

type pipedReply struct {
	io.Reader
	end func()
}

func (r pipedReply) Close() error { r.end(); return nil }

func failed(err error, d inquirium.Dialect) *http.Response {
	f := failureOf(err)
	// The runtime waits for a server that says 503, which a lender who is away or has refused does not deserve.
	if f.status == http.StatusServiceUnavailable {
		f.status = http.StatusBadGateway
	}
	res := &http.Response{StatusCode: f.status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(f.body(d)))}
	f.head(res.Header)
	return res
}

// A Model is one that the gateway serves.
type Model struct {
	Name string `json:"name" doc:"panel, or NODE/AGENT."`
	Own  bool   `json:"own,omitzero" doc:"It is one of this node's agents."`
}

// models lists the panel, what members lend, and then the owner's own.
func (s *Service) models(tx *store.Tx) ([]Model, error) {
	f, models := s.o.Borrower.federation, []Model{{Name: Panel}}
	self, errSelf := f.Directory.Member(tx, f.Link.Self())
	offers, errOffers := f.Catalog.List(tx, "")
	agents, err := s.o.Agents.List(tx)
	for _, offer := range offers {
		if offer.Raw != "" && offer.Node != self.Node && offer.OpenTo(self.Node) {
			models = append(models, Model{Name: offer.Provider + "/" + offer.Agent})
		}
	}
	for _, a := range agents {
		if _, err := s.o.Agents.Dialect(a.Profile); err == nil && s.o.Agents.Enabled(tx, a.Profile.Name) == nil {
			models = append(models, Model{Name: self.Name + "/" + string(a.Profile.Name), Own: true})
		}
	}
	return models, errors.Join(errSelf, errOffers, err)
}
