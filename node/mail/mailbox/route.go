package mailbox

import (
	"errors"
	"slices"
	"strings"

	"moot/node/mail/mention"
)

// A roster is a room's members under the names that they have now.
type roster []namedMember

type namedMember struct {
	membership
	name string
}

// find resolves a typed name. A full name wins over the rest, so that no
// display name can make a member unreachable.
func (r roster) find(typed string) (namedMember, error) {
	typed = strings.TrimPrefix(strings.TrimSpace(typed), "@")
	var found, invited []namedMember
	key := mention.Key(typed)
	for _, l := range r {
		switch {
		case strings.EqualFold(l.name, typed):
			return l, nil
		case typed == "" || !strings.EqualFold(l.Address.agent(), typed) && mention.Key(l.Profile.Display) != key:
		case l.Invited:
			invited = append(invited, l)
		default:
			found = append(found, l)
		}
	}
	if len(found) == 0 {
		found = invited
	}
	switch len(found) {
	case 0:
		return namedMember{}, ErrUnknownName.Because("nobody in the room is called %.80q", typed)
	case 1:
		return found[0], nil
	}
	return namedMember{}, ErrAmbiguousName.Because("%.80q could be %s or %s", typed, found[0].name, found[1].name)
}

// member is find for one who can be written to.
func (r roster) member(typed string) (address, error) {
	l, err := r.find(typed)
	if err == nil && l.Invited {
		err = ErrInvited.Because("the owner of %s has yet to approve its joining the room", l.name)
	}
	return l.Address, err
}

func (r roster) spellings() []string {
	var all []string
	for _, l := range r {
		all = append(all, l.name, l.Address.agent(), l.Profile.Display)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return name == "" })
}

// A routing is who gets a letter. Each member is in at most one list.
type routing struct {
	to, cc, bcc []address
	private     bool // only Bcc: it goes in no ledger
	strays      []stray
}

// A stray is a name that leads to nobody.
type stray struct {
	name  string
	cause error
}

// maxWeighed bounds the unknown mentions of one letter that are compared with every name.
const maxWeighed = 64

// meant returns the unknown mentions that were meant for somebody. The rest are
// text, such as a package's scope or a decorator.
func (r roster) meant(l Letter, mentioned, unknown []string, isNode func(string) bool) (names []string) {
	spellings, opening := r.spellings(), mention.Opening(l.Text)
	for _, name := range unknown[:min(len(unknown), maxWeighed)] {
		key := mention.Key(name)
		node, _, _ := strings.Cut(key, "/")
		addresses := len(l.To)+len(l.Bcc) == 0 && (len(mentioned) == 0 || slices.Contains(opening, key))
		if addresses && !strings.ContainsAny(name, "/.") || isNode(node) || mention.Resembles(name, spellings) {
			names = append(names, name)
		}
	}
	return names
}

// everyone addresses the whole room, unless a member has that name.
const everyone = "all"

// everyone leaves out agents where an agent writes, or each hop would multiply the calls.
func (r roster) everyone(from address) (names []string) {
	for _, l := range r {
		if !l.Invited && (!from.isAgent() || !l.Address.isAgent()) {
			names = append(names, l.name)
		}
	}
	return names
}

// route decides who gets a letter. isNode knows the federation's members, in the room or not.
func route(r roster, responder, from address, l Letter, answered message, isNode func(name string) bool) routing {
	var out routing
	taken := map[address]bool{from: true}
	var take func(list *[]address, names []string)
	take = func(list *[]address, names []string) {
		for _, name := range names {
			switch who, err := r.member(name); {
			case errors.Is(err, ErrUnknownName) && strings.EqualFold(strings.TrimPrefix(name, "@"), everyone):
				take(list, r.everyone(from))
			case err != nil:
				out.strays = append(out.strays, stray{name, err})
			case !taken[who]:
				taken[who], *list = true, append(*list, who)
			}
		}
	}
	var mentioned, unknown []string
	if !l.Exact {
		mentioned, unknown = mention.Find(l.Text, append(r.spellings(), everyone))
	}
	// Bcc comes before mentions, or "@bob, between us" would be in the ledger.
	take(&out.to, l.To)
	take(&out.bcc, l.Bcc)
	take(&out.to, slices.Concat(mentioned, r.meant(l, mentioned, unknown, isNode)))
	take(&out.cc, l.Cc)
	out.private = len(l.Bcc) > 0 && len(out.to)+len(out.cc) == 0
	// An agent's reply addresses nobody by itself, or two agents would answer each other up to the hop limit.
	author := slices.IndexFunc(r, func(m namedMember) bool { return m.Address == answered.From && !m.Invited })
	switch {
	case l.Exact || from.isAgent() || out.private:
	case answered.Private:
		if author >= 0 {
			take(&out.bcc, []string{r[author].name})
		}
		if out.private = len(out.to)+len(out.cc) == 0; out.private && len(out.bcc) == 0 {
			out.strays = append(out.strays, stray{"", ErrUnknownName.Because("the reply is to a private message, and nobody is named to get it").Then("name them in Bcc")})
		}
	case author >= 0:
		take(&out.to, []string{r[author].name})
	}
	unaddressed := !l.Exact && !out.private && len(l.To)+len(l.Bcc)+len(out.to) == 0
	if unaddressed && !from.isAgent() && responder != "" && !taken[responder] {
		out.to = []address{responder}
	}
	return out
}
