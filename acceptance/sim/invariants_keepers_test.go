//go:build simulation

package sim

import (
	"fmt"
	"slices"
	"strings"
)

// thresholdMet counts signatures, and owners who had agreed by then, by the manual's table.
func thresholdMet(h history) error {
	needed := []int{1: 1, 2: 1, 3: 2, 4: 3, 5: 3}
	agreed := map[string][]string{}
	for _, e := range h {
		if e.kind == approved {
			agreed[e.subject] = append(agreed[e.subject], e.node)
		}
		if e.kind != version {
			continue
		}
		lists := strings.Split(e.value, " ")
		before, after, signers := listed(lists[0]), listed(lists[1]), listed(lists[2])
		change := "+" + list(without(after, before))
		if len(after) < len(before) {
			change = "-" + list(without(before, after))
		}
		counted := without(signers, append(without(signers, before), without(signers, agreed[change])...))
		if len(counted) < needed[len(before)] {
			return fmt.Errorf("%s holds the change %s of the keepers %v, which only %v approved and signed", e.node, change, before, counted)
		}
	}
	return nil
}

// rootsRise lets only a node's latest version give way, and only to one at least as late.
func rootsRise(h history) error {
	latest := map[string][]string{}
	for e := range h.remembered().of(chain) {
		was, is := latest[e.node], listed(e.value)
		if final := max(0, len(was)-1); len(is) < len(was) || !slices.Equal(was[:final], is[:final]) {
			return fmt.Errorf("%s went from the root records %v to %v", e.node, was, is)
		}
		latest[e.node] = is
	}
	return nil
}

func issuer(e event) string {
	name, _, _ := strings.Cut(e.value, " ")
	return name
}

// removalHolds starts, for each node, at the commit in which it learns of a removal.
func removalHolds(h history) error {
	removed, held := map[string][]string{}, map[[3]string]string{}
	for _, e := range h.remembered() {
		if e.kind == former {
			removed[e.node] = listed(e.value)
		}
		if e.kind != passport && e.kind != ban {
			continue
		}
		slot := [3]string{e.node, string(e.kind), e.subject}
		if held[slot] != e.value && slices.Contains(removed[e.node], issuer(e)) {
			return fmt.Errorf("%s took a %s for %s from %s, whom it knew to be removed", e.node, e.kind, e.subject, issuer(e))
		}
		held[slot] = e.value
	}
	return nil
}

// membersAgree wants one list in the end, which has kept what the authority held of a keeper before its removal was proposed.
func membersAgree(h history) error {
	end, found := h.first(roll, func(e event) bool { return e.node == authority })
	if e, differs := h.first(roll, func(e event) bool { return e.subject != end.subject || e.value != end.value }); differs {
		return fmt.Errorf("%s ends with the keepers %s and the members %s, and %s with %s and %s", e.node, e.subject, e.value, end.node, end.subject, end.value)
	}
	if !found {
		return nil
	}
	keepers, members := listed(end.subject), listed(end.value)
	for _, e := range h.remembered() {
		if e.kind != passport && e.kind != ban || e.node != authority || e.value == "" {
			continue
		}
		late := h.has(approved, func(a event) bool { return a.subject == "-"+issuer(e) && a.at <= e.at })
		banned := h.has(ban, func(b event) bool {
			return b.subject == e.subject && b.value != "" && b.node != e.subject && !h.did(b.node, gone)
		})
		switch in := slices.Contains(members, e.subject); {
		case late && !slices.Contains(keepers, issuer(e)):
		case e.kind == passport && !in && !banned:
			return fmt.Errorf("%s was admitted by %s and not revoked, and is no member", e.subject, issuer(e))
		case e.kind == ban && in && !h.has(approved, about("+"+e.subject)):
			return fmt.Errorf("%s was revoked by %s, and is a member", e.subject, issuer(e))
		}
	}
	return nil
}
