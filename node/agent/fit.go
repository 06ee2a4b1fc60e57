package agent

import (
	"errors"

	"github.com/dustin/go-humanize"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/attachment"
	"moot/node/inquirium"
)

// Takes refuses attachments that an agent is known not to manage along with a
// question: for its runtime, its window or what is left of its budgets.
func (s *Service) Takes(tx *store.Tx, name Name, peer attestation.NodeID, question string, need attachment.Need) error {
	payers, err := s.speaking(tx, name, peer)
	if err != nil {
		return err
	}
	profile := payers[0].Profile
	driver := s.driver(profile.Runtime)
	switch {
	case need.Images && !driver.Images:
		return attachment.ErrUnseen.Because("it reads only text")
	case need.Code && driver.Extractive:
		return ErrNoModel.Because("it has no model, so it cannot work on code")
	case need.Tokens == 0 || driver.Extractive:
		return nil
	}
	bare := inquirium.Compose(inquirium.Request{Purpose: inquirium.Answer, Instructions: profile.Instructions, Question: question}).Tokens()
	tokens := bare + need.Tokens
	if window := profile.Runtime.Context; window > 0 && tokens > window {
		return attachment.ErrTooLarge.Because("the prompt would have about %s tokens, and its window is %s", humanize.Comma(tokens), humanize.Comma(window))
	}
	list, err := load(tx, dailyAccounts(payers, dayOf(s.now()), peer))
	if err != nil {
		return err
	}
	list = append(list, roundAccount(payers[0], nil, s.now()))
	cover := func(input int64) error { return list.cover(s.size(payers[0], input, list).Amount, peer) }
	err = cover(bare) // for which the attachments are not to blame
	if over, ok := errors.AsType[*overLimit](cover(tokens)); ok && err == nil {
		err = &overLimit{cause: attachment.ErrTooLarge.Because("the prompt would have about %s tokens, and %s",
			humanize.Comma(tokens), refusal.From(refusal.Agent, over).Message), advice: over.advice}
	}
	s.noteFailure(name, err)
	return err
}
