package attestation_test

import (
	"errors"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
)

var (
	noon                 = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	expiry               = noon.Add(time.Minute)
	root, node, stranger = attestation.NewKey(), attestation.NewKey(), attestation.NewKey()
)

const pastSkew = attestation.Skew + time.Second

// signAs signs record with the key that it names.
func signAs[T attestation.Record](t *testing.T, record T) attestation.Signed[T] {
	t.Helper()
	keys := map[string]*attestation.Key{root.String(): root, node.String(): node, stranger.String(): stranger}
	signed, err := attestation.Sign(keys[attestation.Bare(record.Signing().Signer)], record)
	testkit.Must(t, err)
	return signed
}

// postdated returns record with a time changed after signing.
func postdated[T attestation.Record](t *testing.T, record attestation.Signed[T], member string) attestation.Signed[T] {
	t.Helper()
	raw, err := attestation.With(record.Raw(), member, expiry.Add(time.Minute))
	testkit.Must(t, err)
	record, err = attestation.Parse[T](raw)
	testkit.Must(t, err)
	return record
}

func TestAdmit(t *testing.T) {
	type passport = attestation.Passport
	withPassport := func(change func(*passport)) attestation.Credential {
		p := passport{
			Schema: "capability-passport.v1", ID: "passport:capability:1", Node: node.Node(), Capability: attestation.CapabilityMember,
			Issued: noon, Expires: &expiry, Issuer: root.Participant(), IssuerNode: root.Node(),
		}
		change(&p)
		return attestation.Credential{Passport: signAs(t, p)}
	}
	withPass := func(issuer *attestation.Key) attestation.Credential {
		return attestation.Credential{Pass: signAs(t, attestation.Pass{
			Issuer: issuer.Participant(), Root: root.Node(), Relays: []string{"relay"},
			Secret: attestation.DigestOf("secret"), Issued: noon, Expires: expiry,
		})}
	}
	member, applicant := withPassport(func(*passport) {}), withPass(root)
	proxy := &attestation.Delegation{ID: "delegation:key:1", Proxy: "did:key:z1", Principal: "did:key:z1", Signature: "x"}
	testkit.Must(t, json.Unmarshal([]byte(`{"sign":["*"]}`), &proxy.Grants))

	for name, c := range map[string]struct {
		shown attestation.Credential
		now   time.Time
		want  attestation.Standing
		err   error
	}{
		"member":                 {member, noon, attestation.Member, nil},
		"clock behind, in skew":  {member, noon.Add(-attestation.Skew), attestation.Member, nil},
		"clock behind, past it":  {member, noon.Add(-pastSkew), 0, attestation.ErrClock},
		"expired within skew":    {member, expiry.Add(attestation.Skew), attestation.Member, nil},
		"expired":                {member, expiry.Add(pastSkew), attestation.Lapsed, nil},
		"never expires":          {withPassport(func(p *passport) { p.Expires = nil }), noon, 0, attestation.ErrExpired},
		"another's passport":     {withPassport(func(p *passport) { p.Node = stranger.Node() }), noon, 0, attestation.ErrStranger},
		"another federation":     {withPassport(func(p *passport) { p.Issuer = stranger.Participant() }), noon, 0, attestation.ErrStranger},
		"a provider's passport":  {withPassport(func(p *passport) { p.Capability = attestation.CapabilityProvider }), noon, 0, attestation.ErrStranger},
		"signed by proxy":        {withPassport(func(p *passport) { p.Delegation = proxy }), noon, 0, attestation.ErrDelegated},
		"passport extended":      {attestation.Credential{Passport: postdated(t, member.Passport, "expires_at")}, noon, 0, attestation.ErrSignature},
		"ticket":                 {applicant, noon, attestation.Applicant, nil},
		"ticket expired":         {applicant, expiry.Add(pastSkew), 0, attestation.ErrExpired},
		"ticket of another root": {withPass(stranger), noon, 0, attestation.ErrStranger},
		"ticket extended":        {attestation.Credential{Pass: postdated(t, applicant.Pass, "expires-at")}, noon, 0, attestation.ErrSignature},
		"nothing":                {attestation.Credential{}, noon, 0, attestation.ErrStranger},
	} {
		got, err := c.shown.Admit(attestation.Founded(root.Participant()), node.Node(), c.now)
		if !errors.Is(err, c.err) || got.Standing != c.want || (err == nil && got.Root != root.Node()) {
			t.Errorf("%s: got %+v, %v; want standing %d, %v", name, got, err, c.want, c.err)
		}
	}
}

func TestOnlyTheRootOrTheNodeItselfRevokes(t *testing.T) {
	revocation := func(by string, issuer attestation.ParticipantID, capability attestation.Capability) attestation.Signed[attestation.Revocation] {
		return signAs(t, attestation.Revocation{
			Schema: "capability-passport-revocation.v1", ID: "passport-revocation:1", Passport: "passport:capability:1",
			Node: node.Node(), Capability: capability, Revoked: noon, SignedBy: by, Issuer: issuer,
		})
	}
	byItself := revocation("subject", "", attestation.CapabilityMember)
	for name, c := range map[string]struct {
		revocation attestation.Signed[attestation.Revocation]
		want       error
	}{
		"by the root":           {revocation("issuer", root.Participant(), attestation.CapabilityMember), nil},
		"by the node":           {byItself, nil},
		"by a stranger":         {revocation("issuer", stranger.Participant(), attestation.CapabilityMember), attestation.ErrStranger},
		"of another capability": {revocation("issuer", root.Participant(), attestation.CapabilityProvider), attestation.ErrStranger},
		"changed":               {postdated(t, byItself, "revoked_at"), attestation.ErrSignature},
	} {
		if err := attestation.CheckRevocation(c.revocation, attestation.Founded(root.Participant())); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestCheckMembership(t *testing.T) {
	type membership = attestation.Membership
	room := attestation.NewRoomID(root.Participant())
	attest := func(change func(*membership)) attestation.Signed[membership] {
		m := membership{
			Version: 1, Room: room, Subject: node.Participant().Subject(), Member: true, Attested: noon, Expires: expiry,
			Signer: string(root.Participant()), Extensions: attestation.MembershipSeat{Node: node.Node()},
		}
		change(&m)
		return signAs(t, m)
	}
	good := attest(func(*membership) {})
	testkit.Must(t, attestation.CheckMembership(good, room, node.Node(), noon))
	if err := attestation.CheckMembership(good, room, node.Node(), expiry.Add(pastSkew)); !errors.Is(err, attestation.ErrExpired) {
		t.Errorf("expired: got %v", err)
	}
	if err := attestation.CheckMembership(postdated(t, good, "expires-at"), room, node.Node(), noon); !errors.Is(err, attestation.ErrSignature) {
		t.Errorf("extended: got %v", err)
	}
	for name, change := range map[string]func(*membership){
		"another room":      func(m *membership) { m.Room = attestation.NewRoomID(root.Participant()) },
		"not a member":      func(m *membership) { m.Member = false },
		"not the authority": func(m *membership) { m.Signer = string(stranger.Participant()) },
		"another node":      func(m *membership) { m.Extensions.Node = stranger.Node() },
		"too long-lived":    func(m *membership) { m.Expires = noon.Add(attestation.MaxMembershipLifetime + time.Second) },
	} {
		if err := attestation.CheckMembership(attest(change), room, node.Node(), noon); !errors.Is(err, attestation.ErrNotAttested) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
