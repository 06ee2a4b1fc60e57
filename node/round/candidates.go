package round

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/federation"
)

// Refusals of a request's topic or panel.
var (
	ErrUnknownTopic = refusal.New(refusal.Catalog, refusal.NotFound, "unknown-topic",
		"the federation has no such topic", "pick one from `moot topic list`, or leave --topic out")
	ErrNoProviders = refusal.New(refusal.Catalog, refusal.NotFound, "no-providers",
		"this node has no agent, and no member offers one",
		"add your own with `moot connect` or `moot agent add NAME --runtime notes --notes DIR`, or have a member run `moot offer publish --agent NAME --topic general`")
	ErrUnknownPanelist = refusal.New(refusal.Catalog, refusal.NotFound, "unknown-panelist",
		"no agent of that name is open to you", "see `moot offer list` and `moot agent list`")
)

// spareCandidates is how many more are asked than the panel needs, so that a
// few who are away or busy do not leave it short.
const spareCandidates = 8

// A finder works out whom a round asks for bids.
type finder struct {
	self       attestation.NodeID
	federation *federation.Federation
	agents     *agent.Service
}

// candidates picks the topic, and the agents that the question goes to.
func (s finder) candidates(tx *store.Tx, req Request, terms *corpus.Terms, problem corpus.Problem, taxonomy catalog.Taxonomy) (catalog.Term, []corpus.Speaker, error) {
	topics := []catalog.Term{req.Topic}
	if req.Topic == "" {
		topics = []catalog.Term{cmp.Or(taxonomy.Resolve(problem.Keywords).Term, catalog.General), catalog.General}
	} else if !taxonomy.Has(req.Topic) {
		return "", nil, ErrUnknownTopic.Because("the federation has no topic %.80q", string(req.Topic)).About("topic")
	}
	if req.Delegate != "" {
		speakers, err := s.delegate(tx, req.Delegate, terms)
		return topics[0], speakers, err
	}
	own, writers, err := s.ownSpeakers(tx, req)
	if err != nil {
		return "", nil, err
	}
	for _, sp := range writers {
		if sp.Agent != terms.Chair && (len(req.With) == 0 || isNamed(req.With, sp.Provider)) {
			terms.PassedOver = append(terms.PassedOver, sp)
		}
	}
	if len(req.With) > 0 {
		return s.named(tx, req, topics, own)
	}
	var topic catalog.Term
	var offered []corpus.Speaker
	for _, topic = range topics {
		seats := min(terms.Panel, corpus.MaxPanel)
		listings, err := s.federation.Catalog.Lookup(tx, topic, seats+spareCandidates)
		if err == nil && len(listings) == seats+spareCandidates {
			listings, err = s.withProven(tx, listings, problem, topic, seats)
		}
		if err != nil {
			return "", nil, err
		}
		if offered = s.remoteSpeakers(listings); len(offered) > 0 {
			break
		}
	}
	// The chair judges the panel, so it sits on it only if nobody else can, or
	// if it is the chair by default and the panel would have a single voice.
	others := slices.DeleteFunc(slices.Clone(own), func(sp corpus.Speaker) bool { return sp.Agent == terms.Chair })
	all := append(offered, others...)
	if !problem.Method.Chaired() || len(all) == 0 || len(all) == 1 && req.Chair == "" && terms.Panel > 1 {
		all = slices.Concat(offered, own)
	}
	if len(all) == 0 {
		return "", nil, s.noProviders(tx, topics[0], writers)
	}
	return topic, all[:min(len(all), corpus.MaxCandidates)], nil
}

// ownSpeakers returns this node's running agents, which need no offer. One that
// can write speaks only if with names that very agent, and is among writers otherwise.
func (s finder) ownSpeakers(tx *store.Tx, req Request) (speakers, writers []corpus.Speaker, err error) {
	with := req.With
	self, err := s.federation.Directory.Member(tx, s.self)
	if err != nil {
		return nil, nil, err
	}
	agents, err := s.agents.List(tx)
	for _, a := range agents {
		sp := corpus.Speaker{Provider: self.Name, Agent: string(a.Profile.Name), Node: s.self, Participant: a.Participant}
		switch {
		case !speaks(a):
		case (req.Review != nil || req.Fix != nil) && len(with) == 0 && !s.agents.HasModel(a.Profile): // it would count towards a quorum, and decline
		case a.Profile.Writes() && !isNamed(with, sp.Agent) && !isNamed(with, sp.Name()):
			writers = append(writers, sp)
		default:
			speakers = append(speakers, sp)
		}
	}
	return speakers, writers, err
}

func isNamed(with []string, name string) bool {
	return slices.ContainsFunc(with, func(typed string) bool { return panelistName(typed) == name })
}

func (s finder) remoteSpeakers(listings []catalog.Listing) []corpus.Speaker {
	var speakers []corpus.Speaker
	for _, l := range listings {
		if l.Node != s.self && l.OpenTo(s.self) {
			speakers = append(speakers, corpus.Speaker{Provider: l.Provider, Agent: l.Agent, Node: l.Node, Participant: l.Participant})
		}
	}
	return speakers
}

func (s finder) noProviders(tx *store.Tx, topic catalog.Term, writers []corpus.Speaker) error {
	listings, err := s.federation.Catalog.List(tx, "")
	if err != nil {
		return err
	}
	offered := map[string]bool{}
	for _, listing := range listings {
		for _, term := range listing.Topics {
			if listing.Node != s.self && listing.OpenTo(s.self) {
				offered[string(term)] = true
			}
		}
	}
	if len(offered) == 0 && len(writers) > 0 {
		name := writers[0].Agent
		return ErrNoProviders.Because("no member offers an agent, and your %s can edit or run things, so it sits only when named", name).Then("ask with --with %s", name)
	} else if len(offered) == 0 {
		return ErrNoProviders
	}
	return ErrNoProviders.Because("nobody offers the topic %s", topic).
		Then("ask with --topic and one that is offered: %s", text.Line(strings.Join(slices.Sorted(maps.Keys(offered)), ", "), 200))
}

func panelistName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// named resolves --with, and picks the topic that most of those named serve.
func (s finder) named(tx *store.Tx, req Request, topics []catalog.Term, own []corpus.Speaker) (catalog.Term, []corpus.Speaker, error) {
	var names []string
	for _, typed := range req.With {
		names = append(names, panelistName(typed))
	}
	listings, err := s.offersFor(tx, names, own)
	if err != nil {
		return "", nil, err
	}
	remote := s.remoteSpeakers(listings)
	var speakers []corpus.Speaker
	repeats := map[string]int{}
	for _, name := range names {
		matches, err := match(name, own, remote)
		if err != nil {
			return "", nil, err
		}
		for _, speaker := range matches {
			if speaker.Sample = repeats[name]; !slices.Contains(speakers, speaker) {
				speakers = append(speakers, speaker)
			}
		}
		repeats[name]++
	}
	listings = slices.DeleteFunc(listings, func(l catalog.Listing) bool {
		return l.Node == s.self || !slices.ContainsFunc(speakers, func(sp corpus.Speaker) bool { return sp.Node == l.Node && sp.Agent == l.Agent })
	})
	for _, listing := range listings {
		if req.Topic == "" {
			topics = append(topics, listing.Topics...)
		}
	}
	best, most := topics[0], 0
	for _, topic := range topics {
		serving := 0
		for _, listing := range listings {
			if serves, err := s.federation.Catalog.Serves(tx, listing, topic); err != nil {
				return "", nil, err
			} else if serves {
				serving++
			}
		}
		if serving > most {
			best, most = topic, serving
		}
	}
	return best, speakers, nil
}

// offersFor returns the offers among which names are matched, by provider and
// agent. Only a name that may be any member's agent takes reading them all.
func (s finder) offersFor(tx *store.Tx, names []string, own []corpus.Speaker) ([]catalog.Listing, error) {
	offers := map[string][]catalog.Listing{}
	for _, name := range names {
		provider, _, qualified := strings.Cut(name, "/")
		listings, err := s.federation.Catalog.From(tx, provider)
		if err != nil {
			return nil, err
		}
		if _, unknown := match(name, own, s.remoteSpeakers(listings)); unknown != nil && !qualified {
			return s.federation.Catalog.List(tx, "")
		}
		offers[provider] = listings
	}
	var all []catalog.Listing
	for _, provider := range slices.Sorted(maps.Keys(offers)) {
		all = append(all, offers[provider]...)
	}
	return all, nil
}

// match finds whom a name means: NODE/AGENT, else an agent of our own, else
// every agent of a node, else the one remote agent of that name.
func match(name string, own, remote []corpus.Speaker) ([]corpus.Speaker, error) {
	pick := func(from []corpus.Speaker, key func(corpus.Speaker) string) []corpus.Speaker {
		return slices.DeleteFunc(slices.Clone(from), func(sp corpus.Speaker) bool { return key(sp) != name })
	}
	all := slices.Concat(own, remote)
	byAgent := func(sp corpus.Speaker) string { return sp.Agent }
	for _, found := range [][]corpus.Speaker{
		pick(all, corpus.Speaker.Name), pick(own, byAgent), pick(all, func(sp corpus.Speaker) string { return sp.Provider }),
	} {
		if len(found) > 0 {
			return found, nil
		}
	}
	switch found := pick(remote, byAgent); len(found) {
	case 0:
		return nil, ErrUnknownPanelist.Because("no running agent of yours and no offer is named %.80q", name)
	case 1:
		return found, nil
	default:
		return nil, ErrUnknownPanelist.Because("several members offer an agent named %q", name).Then("name one, as in %s", found[0].Name())
	}
}
