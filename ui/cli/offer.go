package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/catalog"
	"moot/node/api"
)

func init() { register(sectionAgents, offerCommand) }

func offerCommand(s *session) *cobra.Command {
	return group("offer", "Let other members ask your agents, and see what they offer",
		offerPublishCommand(s), offerListCommand(s), offerWithdrawCommand(s))
}

func offerPublishCommand(s *session) *cobra.Command {
	var (
		offer   api.NewOffer
		credits int64
		raw     bool
		lift    []string
		cmd     *cobra.Command
	)
	cmd = s.command("publish", "Offer an agent, or add topics to its offer", func(ctx context.Context, _ []string) error {
		if cmd.Flags().Changed("price") {
			offer.Price = &credits
		}
		if cmd.Flags().Changed("raw") {
			offer.Raw = &raw
		}
		for _, term := range lift {
			offer.Lift = append(offer.Lift, catalog.Restriction(term))
		}
		return showTesting(ctx, s, offer.Agent, api.PublishOffer, offer, func(l catalog.Listing) {
			s.out.done("%s is offered on %s: %s, %s.", speaker(l.Provider, l.Agent), joined(l.Topics), price(l.Price), offerTerms(l))
			s.warnIfIndependent(ctx, l.Agent)
			if l.Notice != "" {
				s.progress.warn("%s", l.Notice)
			}
			if l.Queued {
				s.progress.warn("No directory has the offer yet. It is sent as soon as one answers.")
			}
			if l.Raw != "" {
				s.hint("They can also send its model any prompt, through `moot gateway`, within the budget that `moot agent show %s` gives.", l.Agent)
			}
			if l.Review {
				s.hint("Each turn will wait for you in `moot inbox`.")
			}
		})
	})
	cmd.Long = "Offer an agent. An offer is your standing consent for it to work for other\nmembers, within its budget. The agent must pass `moot agent test`, which is run if need be.\nMembers never get the conversation that its --session names."
	cmd.Example = "  moot offer publish --agent docs --topic general\n  moot offer publish --agent critic --topic general --to ana --review\n  moot offer publish --agent gpu --to ana --raw"
	f := cmd.Flags()
	f.StringVar((*string)(&offer.Agent), "agent", "", "the agent's `NAME`")
	f.StringSliceVar(&offer.Topics, "topic", nil, "a `TOPIC` from moot topic list; may be repeated")
	f.Var(natural(&credits), "price", "ask `N` credits a round (default: as before, at first 0)")
	f.StringSliceVar(&offer.To, "to", nil, "serve only this `MEMBER`; may be repeated")
	f.BoolVar(&offer.Review, "review", false, "approve each turn yourself before it is sent")
	f.BoolVar(&offer.Manual, "manual", false, "take each of the provider's steps yourself, through the API")
	f.BoolVar(&raw, "raw", false, "also lend its model to members' gateways, without its instructions; --raw=false ends that")
	f.StringSliceVar(&lift, "lift", nil, "drop a `TERM` that the offer has: to, review or manual")
	f.BoolVar(&offer.Resume, "resume", false, "if the offer was withdrawn, go on from the terms that it had")
	require(cmd, "agent")
	return cmd
}

func offerTerms(l catalog.Listing) string {
	terms := []string{"for every member"}
	if len(l.To) > 0 {
		terms[0] = "for " + count(len(l.To), "member")
	}
	if l.Review {
		terms = append(terms, "reviewed")
	}
	if l.Manual {
		terms = append(terms, "manual")
	}
	if l.Raw != "" {
		terms = append(terms, "raw")
	}
	if l.Disabled {
		terms = append(terms, "disabled")
	}
	return joined(terms)
}

func offerListCommand(s *session) *cobra.Command {
	var query api.TopicQuery
	cmd := operation(s, "list", "List the federation's offers", api.ListOffers, &query, func(all api.Offers) {
		var rows table
		for _, l := range all.Offers {
			rows.add(speaker(l.Provider, l.Agent), joined(l.Topics), price(l.Price), offerTerms(l))
		}
		s.list(rows, "No offers. Make one with `moot offer publish --agent NAME --topic TOPIC`.", "AGENT", "TOPICS", "PRICE", "TERMS")
	})
	cmd.Flags().StringVar(&query.Topic, "topic", "", "list only those on this `TOPIC`")
	return cmd
}

func offerWithdrawCommand(s *session) *cobra.Command {
	var name string
	var query api.TopicQuery
	cmd := s.command("withdraw", "Withdraw an agent's offer, or one of its topics", func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.WithdrawOffer.At(name), query, func(w api.Withdrawal) {
			if query.Topic == "" {
				s.out.done("%s is no longer offered.", name)
			} else {
				s.out.done("%s is no longer offered on %s.", name, query.Topic)
			}
			if w.Queued {
				s.progress.warn("No directory has heard yet. Your node has stopped serving all the same.")
			}
		})
	})
	cmd.Flags().StringVar(&name, "agent", "", "the agent's `NAME`")
	cmd.Flags().StringVar(&query.Topic, "topic", "", "withdraw only this `TOPIC`")
	require(cmd, "agent")
	return cmd
}
