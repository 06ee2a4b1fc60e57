package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/link"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/node/round"
	"moot/relay"
	"moot/seeddir"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// A row changes healthy facts. want lists all that is not ok, each as "verdict
// check layer/code", and says is part of some finding's text.
type row[F any] struct {
	change     func(*F)
	want, says string
}

func table[F any](t *testing.T, checks []Check[F], healthy func() F, rows map[string]row[F]) {
	t.Helper()
	rows["healthy"] = row[F]{change: func(*F) {}}
	for name, row := range rows {
		facts := healthy()
		row.change(&facts)
		var got []string
		var text string
		for _, f := range apply(facts, checks) {
			if text += f.Message + "\n" + f.Next + "\n"; f.Verdict != OK {
				got = append(got, fmt.Sprintf("%s %s %s/%s", f.Verdict, f.Check, f.Layer, f.Code))
			}
			if f.Message == "" || f.Verdict != OK && f.Next == "" {
				t.Errorf("%s: no cause or no next step in %+v", name, f)
			}
		}
		if strings.Join(got, "; ") != row.want || !strings.Contains(text, row.says) {
			t.Errorf("%s: got %q, want %q and %q in\n%s", name, got, row.want, row.says, text)
		}
	}
}

func TestHomeChecks(t *testing.T) {
	type F = homeFacts
	const entry = `{"time":"2030-01-01T12:00:00Z","level":"INFO","msg":"ready"}` + "\n"
	down := func(log string) func(*F) {
		return func(f *F) { f.claimed, f.answer, f.logTail = false, errors.New("down"), log }
	}
	table(t, homeChecks, func() F { return F{home: "/h", mode: fs.ModeDir | 0o700, founded: true, claimed: true} }, map[string]row[F]{
		"exposed":    {func(f *F) { f.mode |= 0o055 }, "note home node/home-exposed", ""},
		"unreadable": {func(f *F) { f.stat = fs.ErrPermission }, "fail home node/bad-home", ""},
		"hung":       {func(f *F) { f.answer = errors.New("timeout") }, "fail process node/not-answering", "lock"},
		"killed":     {down(entry + `{"time":"2030-`), "fail process node/not-running", "“ready”"},
		"no start":   {down(entry + "✗ the port is in use\n  next: stop it\n"), "fail process node/not-running", "the port is in use"},
		"panicked":   {down(entry + "panic: boom\n\ngoroutine 1:\n"), "fail process node/not-running", "panic: boom"},
	})
}

func TestAuthorityChecks(t *testing.T) {
	type F = authorityFacts
	table(t, authorityChecks, func() F {
		return F{now: noon, Status: federation.Status{
			PassportExpires: noon.Add(attestation.PassportLifetime), Directories: []federation.DirectoryStatus{{Trust: attestation.Endorsed}},
		}}
	}, map[string]row[F]{
		"revoked":    {func(f *F) { f.revoked = true }, "fail passport federation/revoked", ""},
		"lapsed":     {func(f *F) { f.PassportExpires = noon.Add(-time.Hour) }, "fail passport federation/passport-lapsed", ""},
		"overdue":    {func(f *F) { f.PassportExpires = noon.Add(time.Hour) }, "note passport federation/renewal-overdue", ""},
		"disowned":   {func(f *F) { f.disowned = true }, "fail passport federation/admitted-by-removed-keeper", "new ticket"},
		"conflict":   {func(f *F) { f.conflicts = []string{"Two members were given the name sam."} }, "note keepers federation/keepers-conflict", "sam"},
		"unendorsed": {func(f *F) { f.Directories[0].Trust = "personal" }, "fail directory directory/unendorsed-directory", ""},
		"away":       {func(f *F) { f.Directories[0].Error = link.ErrUnreachable }, "note directory directory/directory-away", ""},
	})
}

func TestOfferChecks(t *testing.T) {
	type F = offerFacts
	table(t, offerChecks, func() F {
		listing := catalog.Listing{Node: "bob", Provider: "bob", Terms: catalog.Terms{Agent: "sage", Topics: []catalog.Term{"law"}}}
		return F{now: noon, self: "ana", topic: "it", taxonomy: "sha256:x", trusted: true, known: true, offers: []offer{{Listing: listing, serves: true}}}
	}, map[string]row[F]{
		"no taxonomy":  {func(f *F) { f.taxonomy = "" }, "fail taxonomy catalog/untrusted-taxonomy", ""},
		"old taxonomy": {func(f *F) { f.trusted = false }, "fail taxonomy catalog/untrusted-taxonomy", "sha256:x"},
		"other topic":  {func(f *F) { f.offers[0].serves = false }, "fail offers catalog/no-providers", "law"},
		"own agent":    {func(f *F) { f.offers[0].serves, f.agents = false, 1 }, "note offers catalog/no-providers", ""},
		"for others":   {func(f *F) { f.offers[0].To = []attestation.NodeID{"cid"} }, "fail offers catalog/no-providers", "--to"},
		"no passport":  {func(f *F) { f.members = []seeddir.Member{{Name: "cid", Node: "cid"}} }, "note provider-passports federation/provider-passport", "cid"},
		"spent":        {func(f *F) { f.offers[0].refusal = agent.ErrBudget }, "note own-offers agent/budget-spent", ""},
	})
}

func TestRoundChecks(t *testing.T) {
	type F = roundFacts
	bob := corpus.Speaker{Provider: "bob", Agent: "sage", Node: "bob", Participant: "sage"}
	query := corpus.Query{ID: "query:1", Node: "ana", Deadline: noon}
	ask := func(f *F, r corpus.Round) {
		r.Query = query
		f.Asked = []round.Asked{{Round: &r}}
	}
	bid := func(cause *refusal.Refusal) func(*F) {
		return func(f *F) {
			ask(f, corpus.Round{Failure: corpus.ErrNoBids, Candidates: []corpus.Candidate{corpus.Candidate{Speaker: bob}.Missed(corpus.CandidateRejected, cause)}})
		}
	}
	out := func(role corpus.ProposalStatus, why corpus.Absence) func(*F) {
		return func(f *F) {
			ask(f, corpus.Round{Failure: corpus.ErrNoTurns, Panel: []corpus.Seat{{Speaker: bob, Out: &why, Assignment: corpus.Assignment{Status: role}}}})
		}
	}
	refused := func(role corpus.ProposalStatus, r *refusal.Refusal) func(*F) {
		return out(role, corpus.Absence{Outcome: corpus.OutcomeFailed, Reason: r.Message, Layer: r.Layer, Code: r.Code})
	}
	session := func(s room.SessionStatus) func(*F) {
		return func(f *F) {
			ask(f, corpus.Round{Selected: noon, Activated: true, Panel: []corpus.Seat{{Speaker: bob}}})
			f.Asked[0].Session = s
		}
	}
	then := func(changes ...func(*F)) func(*F) {
		return func(f *F) {
			for _, change := range changes {
				change(f)
			}
		}
	}
	later := func(f *F) { f.now = noon.Add(corpus.Linger) }
	table(t, roundChecks, func() F { return F{now: noon} }, map[string]row[F]{
		"bid signature": {bid(attestation.ErrSignature), "fail bid record/bad-signature", "bob/sage"},
		"bid binding":   {bid(corpus.ErrBidBinding), "fail bid corpus/bid-binding", "offer publish"},
		"bid deadline":  {bid(corpus.ErrBidDeadline), "fail bid corpus/bid-deadline", "--timeout"},
		"bid currency":  {bid(corpus.ErrBidCurrency), "fail bid corpus/bid-currency", "same version"},
		"bid bracket":   {bid(corpus.ErrBidBracket), "fail bid corpus/bid-bracket", "same version"},
		"long ago":      {then(bid(corpus.ErrBidBracket), later), "note bid corpus/bid-bracket", ""},
		"old but named": {then(bid(corpus.ErrBidBracket), later, func(f *F) { f.named = true }), "fail bid corpus/bid-bracket", ""},
		"others bid":    {then(bid(corpus.ErrBidBracket), func(f *F) { f.Asked[0].Failure = nil }), "note bid corpus/bid-bracket", ""},

		"invite digest": {refused("", corpus.ErrInconsistent), "fail join record/inconsistent", "altered"},
		"attestation":   {refused("", attestation.ErrNotAttested), "fail join room/not-attested", "attested"},
		"epoch":         {refused("", relay.ErrStaleEpoch), "fail join relay/stale-epoch", "later epoch"},
		"subject":       {refused("", corpus.ErrBinding), "fail join corpus/wrong-binding", ""},
		"deadline":      {func(f *F) { ask(f, corpus.Round{Selected: noon, Failure: round.ErrDeadline}) }, "fail join round/deadline", ""},

		"role":      {out(corpus.Declined, corpus.Absence{Outcome: corpus.OutcomeDeclined}), "fail turn round/declined", "[provider]"},
		"overlay":   {refused(corpus.Accepted, attestation.ErrExpired), "fail turn record/expired", "clock"},
		"grant":     {refused(corpus.Accepted, agent.ErrNotGranted), "fail turn agent/not-granted", "on bob, see"},
		"admission": {refused(corpus.Accepted, agent.ErrEffectDiffers), "fail turn agent/effect-differs", ""},
		"silent":    {out(corpus.Accepted, corpus.Absence{Outcome: corpus.OutcomeSilent}), "fail turn round/silent", "--timeout"},

		"lost":        {out(corpus.Accepted, corpus.Absence{Outcome: corpus.OutcomeLost}), "fail turn-seen round/lost", ""},
		"no watch":    {session(room.SessionStatus{}), "note turn-seen room/not-watching", ""},
		"paused":      {session(room.SessionStatus{Running: true, Trouble: room.ErrSilent}), "note turn-seen room/no-heartbeat", ""},
		"forked":      {session(room.SessionStatus{Running: true, Trouble: room.ErrForked}), "fail turn-seen room/pending-conflict", ""},
		"high-water":  {session(room.SessionStatus{Running: true, HighWater: 3, Announced: 5}), "note turn-seen room/behind-high-water", "3 of the room's 5"},
		"cursor":      {session(room.SessionStatus{Running: true, Missed: 2}), "note turn-seen room/cursor-gap", ""},
		"chair fails": {func(f *F) { ask(f, corpus.Round{Chairing: corpus.Chairing{Failure: agent.ErrBudget}}) }, "fail answer agent/budget-spent", ""},
	})
}

func TestCarrierChecks(t *testing.T) {
	type F = carrierFacts
	lose := func(cause *refusal.Refusal) func(*F) {
		return func(f *F) { f.relays[0].Connected, f.relays[0].Error = false, cause }
	}
	spare := func(url relay.URL, cause *refusal.Refusal) func(*F) {
		return func(f *F) {
			lose(cause)(f)
			f.relays = slices.Insert(f.relays, 1, relayState{RelayStatus: federation.RelayStatus{URL: url, Connected: true}})
		}
	}
	waiting := func(age time.Duration, cause *refusal.Refusal) func(*F) {
		return func(f *F) {
			f.outbox.Peers = []link.Backlog{{Node: "bob", Depth: 2, Oldest: noon.Add(-age), Cause: cause}}
		}
	}
	expired := func(age time.Duration) func(*F) {
		return func(f *F) {
			f.outbox.Losses = []link.Loss{{Node: "bob", Fact: "corpus/end", At: noon.Add(-age), Cause: link.ErrExpired}}
		}
	}
	table(t, carrierChecks, func() F {
		return F{now: noon, peers: []peer{{name: "bob", node: "bob"}}, relays: []relayState{{RelayStatus: federation.RelayStatus{URL: "wss://one.test:1#k", Connected: true}}}}
	}, map[string]row[F]{
		"just queued":     {waiting(time.Second, link.ErrUnreachable), "", ""},
		"waits for bob":   {waiting(time.Hour, link.ErrUnreachable), "note outbox link/outbox-waiting", "bob"},
		"stuck":           {waiting(time.Hour, link.ErrVersion), "fail outbox link/protocol-version", ""},
		"bob has left":    {func(f *F) { waiting(time.Hour, link.ErrVersion)(f); f.peers = nil }, "", ""},
		"expired":         {expired(time.Hour), "note outbox link/delivery-expired", "corpus/end for bob"},
		"expired earlier": {expired(2 * lossMemory), "", ""},
		"drift":           {func(f *F) { f.peers[0].offset = -time.Minute }, "note clock record/clock-drift", "1m0s"},
		"relay's clock":   {func(f *F) { f.relays[0].offset = time.Hour }, "fail clock record/clock-skew", "1h0m0s ahead"},
		"refused clock":   {lose(attestation.ErrClock), "fail clock record/clock-skew", "one.test"},
		"peer refuses":    {func(f *F) { f.peers[0].err = attestation.ErrStranger }, "fail peers federation/not-a-member", ""},
		"bad proxy":       {func(f *F) { lose(relay.ErrUnreachable)(f); f.relays[0].proxyErr = relay.ErrUnreachable }, "fail proxy relay/relay-unreachable", "moot up"},
		"proxy blocks":    {func(f *F) { lose(relay.ErrUnreachable)(f); f.relays[0].proxy = "http://proxy.test" }, "fail relays relay/relay-unreachable", "the proxy http://proxy.test"},
		"no relay":        {func(f *F) { f.relays = nil }, "fail relays relay/no-relay", ""},
		"alone":           {func(f *F) { f.relays, f.peers = nil, nil }, "note relays relay/no-relay", ""},
		"standby":         {spare("wss://two.test:1#j", relay.ErrUnreachable), "note relays relay/relay-unreachable", ""},
		"only loopback":   {spare("wss://127.0.0.1:1#j", relay.ErrUnreachable), "fail relays relay/relay-unreachable", ""},
		"wrong key":       {spare("wss://two.test:1#j", relay.ErrWrongKey), "fail relays relay/wrong-relay-key", ""},
		"host away":       {func(f *F) { f.rooms = []mailbox.Health{{Name: "ops", HostName: "cy", Unposted: 1, Standby: "bob"}} }, "fail rooms mail/host-away", "bob, run `moot room adopt cy/ops`"},
		"host lost":       {func(f *F) { f.former = []mailbox.Room{{Name: "ops", Host: "cy", Adoptable: true}, {Name: "left"}} }, "note rooms mail/host-lost", "it, run `moot room adopt cy/ops`"},
		"adopted":         {func(f *F) { f.former = []mailbox.Room{{Name: "ops", Host: "cy", Adoptable: true, MovingTo: "bob"}} }, "note rooms mail/host-lost", "moot inbox"},
		"counted":         {func(f *F) { f.refusals.Rooms = refusal.Counts{{Layer: refusal.Room, Code: "stale-epoch", Count: 3}} }, "note refusals node/refusals-counted", "3 × room: stale-epoch"},
	})
}

func TestLossChecks(t *testing.T) {
	type F = lossFacts
	relays := func(urls ...relay.URL) func(*F) {
		return func(f *F) {
			f.Relays = nil
			for _, url := range urls {
				f.Relays = append(f.Relays, federation.RelayStatus{URL: url})
			}
		}
	}
	onlyKeeper := func(f *F) { f.Peers[0].Root, f.Peers[1].Root = false, false }
	const oneKeeper, oneRelay = "note spare-keeper federation/one-keeper", "note spare-relay relay/one-relay"
	table(t, lossChecks, func() F {
		later := noon.Add(time.Hour)
		return F{now: noon, backedUp: noon.Add(-backupAge), rooms: []mailbox.Health{{Name: "ops", HostName: "ana"}}, Status: federation.Status{
			Name: "ana", Root: true, Federation: "participant:x",
			Peers:  []federation.Peer{{Name: "bo", Root: true, PassportExpires: later}, {Name: "cy", Root: true, PassportExpires: later}},
			Relays: []federation.RelayStatus{{URL: "wss://one.test:1#k", Host: "ana"}, {URL: "wss://two.test:1#j"}},
		}}
	}, map[string]row[F]{
		"alone":           {func(f *F) { f.Peers, f.Relays, f.backedUp = nil, f.Relays[:1], time.Time{} }, "note backup node/no-backup", "moot backup FILE"},
		"old backup":      {func(f *F) { f.backedUp = noon.AddDate(0, 0, -45) }, "note backup node/old-backup", "45 days"},
		"one keeper":      {onlyKeeper, oneKeeper, "\nrun `moot keeper add NAME`"},
		"on a member":     {func(f *F) { f.Root, f.Peers[0].Root = false, false }, oneKeeper, "have a keeper run"},
		"two keepers":     {func(f *F) { f.Peers[1].Root = false }, "note spare-keeper federation/two-keepers", "not its theft"},
		"two members":     {func(f *F) { f.Peers = f.Peers[:1] }, "note spare-keeper federation/two-keepers", "moot invite"},
		"a keeper away":   {func(f *F) { f.Peers[1].PassportExpires = noon.Add(-time.Hour) }, "note spare-keeper federation/keeper-away", "keeper remove cy"},
		"one relay":       {relays("wss://one.test:1#k"), oneRelay, "--federation participant:x"},
		"on one machine":  {relays("wss://one.test:1#k", "wss://one.test:2#j"), oneRelay, "every relay is on one.test"},
		"and on loopback": {relays("wss://one.test:1#k", "wss://127.0.0.1:2#j"), oneRelay, "other machines reach"},
		"all on loopback": {relays("wss://localhost:1#k", "wss://127.0.0.1:2#j"), oneRelay, "loopback"},
		"a dead spare":    {func(f *F) { f.Relays[0].Connected, f.Relays[1].Error = true, relay.ErrUnreachable }, oneRelay, "the only relay that answers is on one.test"},
		"one hub":         {func(f *F) { onlyKeeper(f); f.Relays = f.Relays[:1] }, oneKeeper + "; " + oneRelay, "with the only keeper"},
		"no standby":      {func(f *F) { f.rooms[0].Candidate = "bo" }, "note standby mail/no-standby", "`moot room standby ana/ops bo`"},
		"one is asked":    {func(f *F) { f.rooms[0].Candidate, f.rooms[0].Asked = "bo", true }, "note standby mail/no-standby", "moot inbox"},
	})
}
