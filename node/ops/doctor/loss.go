package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/ops/backup"
)

// backupAge is the age from which a backup is worth taking again.
const backupAge = 30 * 24 * time.Hour

var (
	errOneKeeper  = cause(refusal.Federation, "one-keeper", "")
	errTwoKeepers = cause(refusal.Federation, "two-keepers", "")
	errKeeperAway = cause(refusal.Federation, "keeper-away", "")
	errOneRelay   = cause(refusal.Relay, "one-relay", "")
	errNoBackup   = cause(refusal.Node, "no-backup", "run `moot backup FILE`, and keep the file on another machine")
	errOldBackup  = cause(refusal.Node, "old-backup", errNoBackup.Next)
	errNoStandby  = cause(refusal.Mail, "no-standby", "")
)

type lossFacts struct {
	federation.Status
	now      time.Time
	backedUp time.Time
	rooms    []mailbox.Health
}

// Loss examines what the loss of one machine would take with it. It contacts
// nobody, and finds only notes.
func (n Node) Loss(h home.Home) Domain {
	return Examine(func(context.Context, Request) (f lossFacts, err error) {
		if f.Status, err = n.Federation.Status(); err != nil {
			return f, err
		}
		f.now, f.backedUp = n.Now(), backup.Last(h, f.Node)
		f.rooms, err = store.Read(n.DB, func(tx *store.Tx) ([]mailbox.Health, error) {
			return n.Standing.Health(tx, func(attestation.NodeID) bool { return false })
		})
		return f, err
	}, lossChecks)
}

var lossChecks = []Check[lossFacts]{
	{"spare-keeper", refusal.Federation, checkSpareKeeper},
	{"spare-relay", refusal.Relay, checkSpareRelay},
	{"backup", refusal.Node, checkBackup},
	{"standby", refusal.Mail, checkStandbys},
}

// keepers returns their names, and apart those whose passports have run out. A keeper that runs renews its own.
func (f lossFacts) keepers() (all, away []string) {
	if f.Root {
		all = append(all, f.Name)
	}
	for _, p := range f.Peers {
		if p.Root {
			all = append(all, p.Name)
		}
		if p.Root && p.PassportExpires.Before(f.now) {
			away = append(away, p.Name)
		}
	}
	slices.Sort(all)
	return all, away
}

func (f lossFacts) onAKeeper() string {
	if f.Root {
		return "run"
	}
	return "have a keeper run"
}

func checkSpareKeeper(f lossFacts) (all []Finding) {
	if len(f.Peers) == 0 {
		return fine("no other member depends on this node")
	}
	keepers, away := f.keepers()
	add := f.onAKeeper() + " `moot keeper add NAME` for a member whom you trust"
	if len(keepers) > len(f.Peers) {
		add = "bring in a member whom you trust with `moot invite`, and run `moot keeper add NAME`"
	}
	switch len(keepers) {
	case 1:
		return one(Note, errOneKeeper.Because("the only keeper is %s: if that machine is lost, nobody can invite, renew or revoke", keepers[0]).Then("%s", add))
	case 2:
		all = one(Note, errTwoKeepers.Because("two keepers (%s) cover the loss of one, but not its theft: either can remove the other", some(keepers)).Then("%s", add))
	}
	for _, name := range away {
		all = append(all, found(Note, errKeeperAway.Because("the keeper %s has been away for so long that its passport has run out", name).
			Then("if that machine is gone, %s `moot keeper remove %s`, and add another", f.onAKeeper(), name)))
	}
	if len(all) == 0 {
		return fine("%d keepers cover the loss or theft of one", len(keepers))
	}
	return all
}

// checkSpareRelay tells machines apart by the host in their URLs, which is all that a node knows of them.
func checkSpareRelay(f lossFacts) []Finding {
	if len(f.Peers) == 0 || len(f.Relays) == 0 { // the latter is for checkRelays
		return fine("no other member depends on a relay")
	}
	next := fmt.Sprintf("on another machine, run `moot relay serve --federation %s --listen 0.0.0.0:4433 --public-url wss://HOST:4433`; then %s `moot relay add URL`",
		f.Federation, f.onAKeeper())
	relays := slices.DeleteFunc(slices.Clone(f.Relays), func(r federation.RelayStatus) bool { return r.URL.Loopback() })
	if len(relays) == 0 {
		return one(Note, errOneRelay.Because("every relay is on loopback, so members can meet only on one machine").Then("%s", next))
	}
	reachable := len(relays)
	// If none answers, it may be this node that is cut off.
	if slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.Connected }) {
		relays = slices.DeleteFunc(relays, func(r federation.RelayStatus) bool { return !r.Connected && r.Error != nil })
	}
	machine := relays[0].URL.Hostname()
	if slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.URL.Hostname() != machine }) {
		return fine("the relays are on more than one machine")
	}
	what := "the only relay"
	if len(relays) > 1 {
		what = "every relay"
	}
	if len(relays) < reachable {
		what += " that answers"
		next = "bring back those that `moot relay list` shows as down; or, " + next
	} else if reachable < len(f.Relays) {
		what += " that other machines reach"
	}
	if keepers, _ := f.keepers(); len(keepers) == 1 && slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.Host == keepers[0] }) {
		machine += ", with the only keeper"
	}
	return one(Note, errOneRelay.Because("%s is on %s: if that machine is lost, members cannot find each other", what, machine).Then("%s", next))
}

func checkBackup(f lossFacts) []Finding {
	switch age := f.now.Sub(f.backedUp); {
	case f.backedUp.IsZero():
		return one(Note, errNoBackup.Because("this node knows of no backup: if this machine is lost, so are its keys, agents and history"))
	case age > backupAge:
		return one(Note, errOldBackup.Because("the last backup is %d days old, and lacks the agents and rounds since", age/(24*time.Hour)))
	}
	return fine("the last one is of %s", f.backedUp.Format(time.DateOnly))
}

func checkStandbys(f lossFacts) (all []Finding) {
	for _, r := range f.rooms {
		if r.Candidate == "" {
			continue
		}
		note := errNoStandby.Because("the room %s has no standby: if this machine is lost, it stops until a member adopts it and the others agree", r.Name).
			Then("run `moot room standby %s/%s %s`, or name another of its members", r.HostName, r.Name, r.Candidate)
		if r.Asked {
			note = note.Then("have %s, who has been asked, approve it in `moot inbox`", r.Candidate)
		}
		all = append(all, found(Note, note))
	}
	return all
}
