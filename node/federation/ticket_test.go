package federation

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
)

func running(t *testing.T, name string) *Federation {
	f, err := New(Options{DB: testkit.Store(t), Identity: attestation.NewIdentity(), Name: name, Listen: "127.0.0.1:0"})
	testkit.Must(t, err)
	var run sync.WaitGroup
	run.Go(func() { _ = f.Run(t.Context()) })
	t.Cleanup(run.Wait)
	testkit.Must(t, f.Ready(testkit.Context(t)))
	return f
}

func invite(t *testing.T, root *Federation) (string, ticket) {
	invitation, err := root.Invite(InviteRequest{})
	testkit.Must(t, err)
	parsed, err := parseTicket(invitation.Ticket)
	testkit.Must(t, err)
	return invitation.Ticket, parsed
}

func TestTicketText(t *testing.T) {
	t.Parallel()
	text, whole := invite(t, running(t, "ana"))
	if !regexp.MustCompile(`^moot1[a-z2-7]{200,320}$`).MatchString(text) {
		t.Fatalf("not one compact line: %s", text)
	}
	wrapped := func(joint string) string { return regexp.MustCompile(`.{60}`).ReplaceAllString(text, "${0}"+joint) }
	for _, pasted := range []string{
		"  " + text + "\n", `"` + text + `"`, "“" + text + "”.", "`" + text + "`", "```text\n" + wrapped("\n") + "\n```",
		"> " + wrapped("\r\n> "), wrapped("\u200b"), wrapped("-\n"), text + "==", "\ufeff" + strings.ToUpper(text), "moot join " + text,
		wrapped("=\r\n"), wrapped("\u00ad\n"), wrapped("\u00a0"), "\u2066" + text + "\u2069", "||" + text + "||", `{"ticket":"` + text + `","loopback":true}`,
		"[10:41] ana: for moot 1 ticket is enough:\n" + text + "\nSend it privately. It admits one node, until 11:41",
		text + " a", text + " ok", text + " bye", text + " then", text + " again", text + " thanks", text + " welcome", text + "\n\n> " + wrapped("\n> "),
	} {
		got, err := parseTicket(pasted)
		if err != nil || !bytes.Equal(got.pass.Raw(), whole.pass.Raw()) || !bytes.Equal(got.secret, whole.secret) {
			t.Errorf("%q: %v", pasted, err)
		}
	}
	// The last character has spare bits, so a change there may mean nothing.
	for i := range len(text) - 1 {
		other := "a"
		if text[i] == 'a' {
			other = "b"
		}
		for _, damaged := range []string{text[:i], text[:i] + other + text[i+1:]} {
			if _, err := parseTicket(damaged); !errors.Is(err, ErrTicket) {
				t.Fatalf("damage at %d: %v", i, err)
			}
		}
	}
	_, another := fixedTicket(t)
	if _, err := parseTicket(text + "\n" + another); !errors.Is(err, ErrTicket) || !strings.Contains(err.Error(), "more than one") {
		t.Errorf("two tickets: %v", err)
	}
	whole.pass.Value.Expires = whole.pass.Value.Expires.Add(time.Hour)
	extended, err := whole.text()
	testkit.Must(t, err)
	if _, err := parseTicket(extended); !errors.Is(err, ErrTicket) {
		t.Errorf("a ticket with another expiry: %v", err)
	}
}

func TestALostReplyDoesNotCostTheTicket(t *testing.T) {
	t.Parallel()
	ana, bob := running(t, "ana"), running(t, "bob")
	text, parsed := invite(t, ana)
	lost, _, err := bob.apply(testkit.Context(t), parsed, "bob")
	testkit.Must(t, err)
	_, err = bob.Join(testkit.Context(t), JoinRequest{Ticket: text})
	testkit.Must(t, err)
	if got := bob.passport.Load().Value.ID; got != lost.Passport.Value.ID {
		t.Errorf("the second redemption gave %s, the first %s", got, lost.Passport.Value.ID)
	}
}

func TestATicketHolderCanOnlyJoin(t *testing.T) {
	t.Parallel()
	ana, bob := running(t, "ana"), running(t, "bob")
	_, parsed := invite(t, ana)
	credential := func() attestation.Credential { return attestation.Credential{Pass: parsed.pass} }
	hub := new(wake.Hub)
	pool := bob.trialPool(credential, nil, hub)
	defer pool.Close()
	l, err := link.New(link.Options{Key: bob.opts.Identity.Node, Relays: pool, Credential: credential})
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(testkit.Context(t))
	var run sync.WaitGroup
	defer run.Wait()
	defer stop()
	run.Go(func() { _ = l.Run(ctx) })
	pool.Set([]relay.URL{ana.host.url})

	err = reach(ctx, pool, hub, func() error { _, err := link.Call(ctx, l, ana.self, renewRoute, struct{}{}); return err })
	if !errors.Is(err, ErrApplicant) {
		t.Errorf("asking for papers: %v", err)
	}
	if testkit.Counted(ana.Link.Stats().Refusals, ErrApplicant) == 0 {
		t.Error("the refusal was not counted")
	}
	owner := bob.opts.Identity.Owner
	signed, err := attestation.Sign(owner, application{Owner: owner.Participant(), Node: bob.self, Name: "bob", Issued: attestation.SystemClock()})
	testkit.Must(t, err)
	// A relay has seen the pass, but not the secret.
	if _, err := link.Call(ctx, l, ana.self, joinRoute, joinRequest{[]byte("guess"), signed}); !errors.Is(err, ErrTicketUnknown) {
		t.Errorf("joining without the secret: %v", err)
	}
}

func TestAdmit(t *testing.T) {
	t.Parallel()
	ana, bob, eve := running(t, "ana"), running(t, "bob"), running(t, "eve")
	text, parsed := invite(t, ana)
	_, err := bob.Join(testkit.Context(t), JoinRequest{Ticket: text})
	testkit.Must(t, err)

	cid, owner := attestation.NewKey().Node(), ana.opts.Identity.Owner
	passport := func(age time.Duration) attestation.Credential {
		issued := attestation.SystemClock().Add(-age)
		signed, err := attestation.Sign(owner, attestation.Passport{
			Schema: "capability-passport.v1", ID: seeddir.Membership("m").Passport(attestation.CapabilityMember), Node: cid,
			Capability: attestation.CapabilityMember, Issuer: owner.Participant(), IssuerNode: ana.self,
			Scope:  attestation.Scope{Name: "cid", Owner: eve.ID(), Serial: uint64(issued.UnixMilli())},
			Issued: issued, Expires: new(issued.Add(attestation.PassportLifetime)),
		})
		testkit.Must(t, err)
		return attestation.Credential{Passport: signed}
	}
	pass, lapsed, valid := attestation.Credential{Pass: parsed.pass}, passport(40*24*time.Hour), passport(0)
	for _, c := range []struct {
		what  string
		at    *Federation
		peer  attestation.NodeID
		shown attestation.Credential
		route string
		want  *refusal.Refusal
	}{
		{"nothing shown", ana, cid, attestation.Credential{}, string(joinRoute), attestation.ErrStranger},
		{"another federation's member", ana, eve.self, eve.credential(), "any", attestation.ErrStranger},
		{"another node's passport", ana, eve.self, valid, "any", attestation.ErrStranger},
		{"an applicant joining", ana, cid, pass, string(joinRoute), nil},
		{"an applicant at a member", bob, cid, pass, string(joinRoute), ErrApplicant},
		{"a lapsed member renewing", ana, cid, lapsed, string(renewRoute), nil},
		{"a lapsed member working", ana, cid, lapsed, "any", ErrLapsed},
		{"a lapsed member at a member", bob, cid, lapsed, string(renewRoute), ErrLapsed},
		{"a member that the copy lacks", bob, cid, valid, "any", nil},
	} {
		if err := c.at.admit(c.peer, c.shown, c.route); c.want == nil && err != nil || c.want != nil && !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.what, err, c.want)
		}
	}
	if members, _ := bob.Members(); len(members) != 3 || !members[2].PassportExpires.Equal(*valid.Passport.Value.Expires) {
		t.Errorf("the passport shown was not recorded: %v", members)
	}
}

func TestARootThatWakesNeverAnnouncesItselfAway(t *testing.T) {
	t.Parallel()
	now := attestation.SystemClock()
	f, err := New(Options{
		DB: testkit.Store(t), Identity: attestation.NewIdentity(), Name: "ana", Listen: "127.0.0.1:0", Now: func() time.Time { return now },
	})
	testkit.Must(t, err)
	now = now.Add(40 * 24 * time.Hour)
	testkit.Must(t, f.db.Update(f.announce)) // as when a member renews before the root's upkeep has run
	if relays, err := store.Read(f.db, f.Directory.Relays); err != nil || len(relays) != 1 {
		t.Errorf("announced %v: %v", relays, err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	_ = f.Run(ended) // releases the sockets
}

func TestWhichMembersRelaysAreDialled(t *testing.T) {
	for address, want := range map[string]bool{
		"relay.example:443": true, "192.0.2.1:1": true, "10.0.0.1:1": true,
		"127.0.0.1:1": false, "localhost:1": false, "0.0.0.0:1": false, "169.254.1.1:1": false, "[fe80::1]:1": false, "224.0.0.1:1": false,
	} {
		url, err := relay.MakeURL(address, attestation.NewKey().Node())
		testkit.Must(t, err)
		if got := dialable(url, false); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
