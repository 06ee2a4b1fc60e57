package mailbox

import (
	"errors"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
)

func TestTheRuleBetweenRivals(t *testing.T) {
	for name, c := range map[string]struct{ wins, loses term }{
		"handed over":     {term{Seq: 5, Host: "z", Handed: true}, term{Seq: 9, Host: "a", Standby: "a"}},
		"the standby":     {term{Seq: 5, Host: "z", Standby: "z"}, term{Seq: 9, Host: "a", Standby: "z"}},
		"not a past one":  {term{Seq: 9, Host: "z"}, term{Seq: 5, Host: "a", Standby: "a"}},
		"the later start": {term{Seq: 9, Host: "z"}, term{Seq: 5, Host: "a"}},
		"the lower key":   {term{Seq: 5, Host: "a"}, term{Seq: 5, Host: "z"}},
	} {
		if !c.wins.beats(c.loses) || c.loses.beats(c.wins) {
			t.Errorf("%s does not decide", name)
		}
	}
}

func TestWhoGivesWay(t *testing.T) {
	in := func(nodes ...attestation.NodeID) (all []membership) {
		for _, node := range nodes {
			all = append(all, membership{Address: addressOf(node, "")})
		}
		return all
	}
	own, better := term{Seq: 9, Host: "me", Before: "ana", Channel: "c"}, []term{{Seq: 10, Host: "bob", Before: "ana"}}
	host := func(d *dispute) { d.rs.Host = "me" }
	adopter := func(d *dispute) { d.rs.Host, d.rs.Line, d.mine = "me", []term{own}, []term{own} }
	standby := func(d *dispute) { d.rs.Standby, d.theirs[0].Standby = "bob", "bob" }
	revoked := func(d *dispute) { d.gone = map[attestation.NodeID]bool{"ana": true} }
	for name, c := range map[string]struct {
		edit func(*dispute)
		want verdict
	}{
		"a member is asked":             {func(*dispute) {}, askOwner},
		"also if others follow":         {func(d *dispute) { d.backed = true }, askOwner},
		"not about the standby":         {func(d *dispute) { standby(d); revoked(d) }, follow},
		"about one that was cleared":    {func(d *dispute) { d.theirs[0].Standby = "bob" }, askOwner},
		"about one that a thief named":  {func(d *dispute) { d.theirs[0].Standby, d.last, d.fork = "bob", 5, 5; revoked(d) }, askOwner},
		"about a backdated hand-over":   {func(d *dispute) { d.theirs[0].Handed = true }, askOwner},
		"not about a true one":          {func(d *dispute) { d.theirs[0].Handed, d.last = true, 9 }, follow},
		"one who was removed is nobody": {func(d *dispute) { d.rs.Members = in("ana", "me") }, ignore},
		"a host is asked":               {host, askOwner},
		"not about its standby":         {func(d *dispute) { host(d); standby(d) }, follow},
		"nor if the members have moved": {func(d *dispute) { host(d); d.backed = true }, follow},
		"its decline stands":            {func(d *dispute) { host(d); d.backed, d.rs.Declined = true, []string{"t"} }, press},
		"a rival that loses yields":     {adopter, follow},
		"one with followers is asked":   {func(d *dispute) { adopter(d); d.followed = true }, askOwner},
		"one that wins stays":           {func(d *dispute) { adopter(d); d.theirs[0].Seq = 8 }, press},
		"whatever the loser says":       {func(d *dispute) { adopter(d); d.theirs[0].Seq, d.declined = 8, true }, askOwner},
		"an adopter goes back":          {func(d *dispute) { adopter(d); d.theirs, d.declined = nil, true }, follow},
		"with followers it is asked":    {func(d *dispute) { adopter(d); d.theirs, d.declined, d.followed = nil, true, true }, askOwner},
		"not to one that it removed":    {func(d *dispute) { adopter(d); d.theirs, d.declined, d.rs.Members = nil, true, in("me") }, ignore},
		"a rival that it never had":     {func(d *dispute) { adopter(d); d.theirs[0].Seq, d.rs.Members, d.at.Members = 8, in("me"), in("me") }, askOwner},
		"not to a host that followed":   {func(d *dispute) { adopter(d); d.theirs, d.declined, d.pledged = nil, true, true }, ignore},
	} {
		d := dispute{rs: roomState{ID: "r", Host: "ana", Members: in("ana", "bob", "me")}, self: "me", node: "bob", term: "t", last: 12}
		d.fork, d.at, d.theirs = 9, d.rs, append([]term{}, better...)
		if c.edit(&d); d.judge() != c.want {
			t.Errorf("%s: got verdict %d, want %d", name, d.judge(), c.want)
		}
	}
}

func TestASuccessorCannotForgeHistory(t *testing.T) {
	s, _ := alone(t)
	host, bob, eve := attestation.NewIdentity(), attestation.NewIdentity(), attestation.NewIdentity()
	id, first := attestation.NewRoomID(host.Owner.Participant()), host.Node.Node()
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error { // as if the owner had agreed to follow Bob from record 3 on
		return s.Follower.expect(tx, lineage{First: first, Start: 3}.newCopy(id, "theirs", bob.Node.Node()), 3)
	}))
	send := func(by attestation.Identity, e event) error {
		rs, last, err := s.read(id)
		testkit.Must(t, err)
		r := record{Event: &e}
		message, err := store.Read(s.o.DB, func(tx *store.Tx) ([]byte, error) { return sealed(tx, rs, r) })
		testkit.Must(t, err)
		r.Seal = by.Node.SignBytes(message)
		_, err = s.Follower.storePage(id, page{After: last, Records: []record{r}})
		return err
	}
	added := func(who attestation.Identity) event {
		return event{Kind: EventAdded, Member: addressOf(who.Node.Node(), "")}
	}
	succeeded := func(who attestation.Identity) event {
		node := who.Node.Node()
		return event{Kind: EventSucceeded, By: node, Channel: attestation.RoomID(channelStem(id, node, who.Owner.Participant()) + "0")}
	}
	for _, c := range []struct {
		what string
		by   attestation.Identity
		e    event
		want error
	}{
		{"the first host's", host, added(host), nil},
		{"a successor's, before its time", bob, added(bob), ErrDiverged},
		{"the first host's again", host, added(bob), nil},
		{"a stranger as successor", eve, succeeded(eve), ErrRecord},
		{"a successor under another's seal", host, succeeded(bob), ErrDiverged},
		{"another room's channel", bob, event{Kind: EventSucceeded, By: bob.Node.Node(), Channel: id}, ErrRecord},
		{"the successor", bob, succeeded(bob), nil},
		{"the first host's, after its time", host, added(eve), ErrDiverged},
		{"a further successor, without consent", host, succeeded(host), ErrMoved},
		{"the successor's", bob, added(eve), nil},
		{"a hand-over", bob, event{Kind: EventHanded, Member: addressOf(eve.Node.Node(), "")}, nil},
		{"a record past the last", bob, added(bob), ErrDiverged},
		{"the one that it names", eve, succeeded(eve), nil},
	} {
		if err := send(c.by, c.e); !errors.Is(err, c.want) {
			t.Fatalf("%s: got %v, want %v", c.what, err, c.want)
		}
	}
	if rs, last, err := s.read(id); err != nil || !rs.writtenBy(eve.Node.Node()) || last != 6 {
		t.Errorf("%d records add up to %+v: %v", last, rs, err)
	}
}

func TestAMemberCarriesOnlyWhatAHostHadSealed(t *testing.T) {
	s, id := alone(t)
	carry := func(text string, sealer *attestation.Key) (c carried) {
		from := addressOf(s.self, "")
		m, err := attestation.Sign(s.o.Identity.Node, message{Room: id, Nonce: attestation.Nonce(), From: from, Text: text, Chain: chain{Origin: from}})
		testkit.Must(t, err)
		c = carried{m, stub{Name: "team", Seq: 99, Content: contentOf(m)}}
		c.Stub.Seal = sealer.SignBytes(c.Stub.sealed(id))
		return c
	}
	genuine, retracted, swapped := carry("once", s.o.Identity.Node), carry("retracted", s.o.Identity.Node), carry("swapped", s.o.Identity.Node)
	swapped.Stub = genuine.Stub
	gone, err := attestation.Sign(s.o.Identity.Node, blankOf(retracted.Message))
	testkit.Must(t, err)
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error {
		testkit.Must(t, s.Sender.receiveRetraction(tx, s.self, blank{gone, 1}))
		testkit.Must(t, s.host.receiveCarried(tx, attestation.NewKey().Node(), carry("a stranger's", s.o.Identity.Node)))
		for _, c := range []carried{genuine, genuine, retracted, carry("never posted", attestation.NewKey())} {
			testkit.Must(t, s.host.receiveCarried(tx, s.self, c))
		}
		if err := s.host.receiveCarried(tx, s.self, swapped); !errors.Is(err, ErrRecord) {
			t.Errorf("under another message's seal: %v", err)
		}
		log, err := s.Rooms.Log(tx, id, store.Window{})
		var texts []string
		for _, e := range log.Entries {
			if e.Event == "" {
				texts = append(texts, e.Text)
			}
		}
		if strings.Join(texts, ", ") != "once" {
			t.Errorf("the ledger has %q", texts)
		}
		return err
	}))
}
