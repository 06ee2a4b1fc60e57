package mailbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/agent"
	"moot/node/mail/mention"
)

// maxCopyBytes keeps a message's copies, one for each node that gets a Bcc, within one transaction.
const maxCopyBytes = 1 << 20

var (
	envelopeFact = link.Fact[envelope]("mail/message")

	// dispatches holds the messages that were sent from this node.
	dispatches = store.NewTable[MessageID, dispatch]("mail-sent")
	keyed      = store.NewTable[attestation.Digest, keyedLetter]("mail-key")
	// returns holds the envelopes that came back, for Retry.
	returns = store.NewTable[string, envelope]("mail-returned")
	// copies holds the messages that came by Bcc.
	copies = store.NewTable[MessageID, signed]("mail-bcc")
	// asked holds, for each agent, the chain of the latest item that it was to answer.
	asked = store.NewTable[attestation.ParticipantID, chain]("mail-asked")
)

type dispatch struct {
	Room    attestation.RoomID `json:"room"`
	Private bool               `json:"private,omitzero"`
	Relayed bool               `json:"relayed,omitzero"` // a person's, but with the words of its origin
	Queued  store.Cursor       `json:"queued,omitzero"`  // its place in queued
	Blind   store.Cursor       `json:"blind,omitzero"`   // its place in blinds
	Blank   signed             `json:"blank,omitzero"`   // once it is retracted, to send again
	origin
}

type keyedLetter struct {
	Letter  attestation.Digest        `json:"letter"`
	Message MessageID                 `json:"message"`
	Holder  attestation.ParticipantID `json:"holder,omitzero"` // the agent that sent it
}

// isOf tells an agent's key from that of an earlier agent of its name. A key from
// store format 1 has no holder, so there the message's place in the ledger decides.
func (k keyedLetter) isOf(tx *store.Tx, who address, holder attestation.ParticipantID) (bool, error) {
	if k.Holder != "" {
		return k.Holder == holder, nil
	}
	at, inLedger, errPosted := posted.Get(tx, k.Message)
	given, _, err := consents.Get(tx, memberKey(at.Room, who))
	return !inLedger || at.Seq > given.Since, errors.Join(errPosted, err)
}

// A Sender routes and signs this node's messages, and takes in those of other nodes.
type Sender struct {
	*base
	mailboxes   *Mailboxes
	attachments *Attachments
	host        *roomHost
	follower    *Follower
}

// Send queues a message. It needs neither the host nor the addressees to be up.
func (s *Sender) Send(ctx context.Context, id attestation.RoomID, l Letter) (sent Sent, err error) {
	if l, err = s.Examine(id, l); err != nil {
		return Sent{}, err
	}
	post := func() (err error) {
		sent, err = store.Write(s.o.DB, func(tx *store.Tx) (Sent, error) {
			// Whoever speaks for an agent here is a session that the owner runs. Post refuses an unknown one.
			if heard, err := s.o.Agents.Outside(tx, agent.Name(l.As)); err == nil {
				l.Origin = heard.Origin()
			}
			return s.Post(tx, id, l, nil)
		})
		return err
	}
	if s.mentionsStranger(id, l) {
		s.follower.Refresh(ctx, id) // or a mention of a new member would pass as text
	}
	if err = patiently(ctx, s.o.DB.Hub, post); errors.Is(err, ErrUnknownName) || errors.Is(err, ErrNotMember) {
		s.follower.Refresh(ctx, id) // the member may have been added a moment ago
		err = post()
	}
	sent.Attachments = l.examined
	return sent, err
}

func (s *Sender) mentionsStranger(id attestation.RoomID, l Letter) bool {
	if l.Exact || !strings.Contains(l.Text, "@") {
		return false
	}
	known, _ := store.Read(s.o.DB, func(tx *store.Tx) ([]string, error) { // Post reports what fails here
		rs, err := load(tx, id)
		return s.namer(tx).roster(rs).spellings(), err
	})
	_, unknown := mention.Find(l.Text, append(known, everyone))
	return len(unknown) > 0
}

// Post is Send within a transaction, for a letter that has been through Examine if it
// is a person's or has attachments. With a cause, the letter is an agent's answer
// to that item: it counts one hop more, and a name in it that leads to nobody gets
// a receipt instead of a refusal. A final refusal writes nothing.
func (s *Sender) Post(tx *store.Tx, id attestation.RoomID, l Letter, cause *Item) (Sent, error) {
	if err := checkLetter(l); err != nil {
		return Sent{}, err
	}
	if l.Key == "" {
		return s.post(tx, id, l, cause)
	}
	key := attestation.DigestOf(string(id) + " " + l.As + " " + l.Key)
	letter, err := attestation.DigestJSON(l)
	holder, errHolder := s.holderOf(tx, l.As)
	if err := errors.Join(err, errHolder); err != nil {
		return Sent{}, err
	}
	earlier, again, err := keyed.Get(tx, key)
	if again && l.As != "" {
		again, err = earlier.isOf(tx, addressOf(s.self, l.As), holder)
	}
	switch {
	case err != nil:
		return Sent{}, err
	case again && earlier.Letter != letter:
		return Sent{}, ErrKeyReused
	case again:
		return s.acknowledge(tx, earlier.Message)
	}
	sent, err := s.post(tx, id, l, cause)
	if err != nil {
		return sent, err
	}
	return sent, keyed.Put(tx, key, keyedLetter{letter, sent.Message, holder})
}

func checkLetter(l Letter) error {
	switch {
	case utf8.RuneCountInString(l.Text) > MaxMessageChars:
		return ErrTooLarge
	case !utf8.ValidString(l.Text):
		return ErrText.Because("the message is not valid UTF-8").Then("send text, or send the bytes as an attachment")
	case strings.TrimSpace(l.Text) == "" && len(l.Attachments) == 0:
		return ErrText
	}
	return checkAttachments(l.Attachments)
}

func (s *Sender) acknowledge(tx *store.Tx, id MessageID) (Sent, error) {
	list, err := s.mailboxes.Receipts(tx, id)
	return Sent{Message: id, Receipts: list}, err
}

func (s *Sender) post(tx *store.Tx, id attestation.RoomID, l Letter, cause *Item) (Sent, error) {
	rs, err := load(tx, id)
	if err != nil {
		return Sent{}, err
	}
	from, names := addressOf(s.self, l.As), s.namer(tx)
	if cause != nil && rs.Orphaned {
		rs = rs.reopened() // an answer that was under way waits for the next host
	}
	if err := s.checkSender(names, rs, from); err != nil {
		return Sent{}, err
	}
	answered, err := findAnswered(tx, id, l.ReplyTo)
	if err != nil {
		return Sent{}, err
	}
	r := route(names.roster(rs), rs.Terms.Responder, from, l, answered, names.isNode)
	if len(r.strays) > 0 && cause == nil {
		return Sent{}, r.strays[0].cause
	}
	m := message{
		Room: id, Nonce: attestation.Nonce(), From: from, Text: l.Text, To: r.to, Cc: r.cc,
		Private: r.private, Attachments: l.Attachments, Sent: s.o.Now(),
	}
	if m.Seen, err = head(tx, id); err != nil {
		return Sent{}, err
	}
	if m.Chain, err = s.chain(tx, rs, from, cause); err != nil {
		return Sent{}, err
	}
	if l.Returning {
		m.Chain.Hops = max(m.Chain.Hops-1, 1)
	}
	if m.Private || !answered.Private { // a ledger must not show the id of a message that was only Bcc
		m.ReplyTo = l.ReplyTo
	}
	if err := s.attachments.checkLeaving(tx, rs, l, r); err != nil {
		return Sent{}, err
	}
	sealed, err := attestation.Sign(s.o.Identity.Node, m)
	if err != nil {
		return Sent{}, err
	}
	if err := s.index.Add(tx, postingOf(m, l, cause)); err != nil {
		return Sent{}, err
	}
	if err := s.dispatch(tx, rs, sealed, r, l); err != nil {
		return Sent{}, err
	}
	return s.acknowledge(tx, m.id())
}

func (s *Sender) checkSender(names namer, rs roomState, from address) error {
	if err := cmp.Or(rs.checkOpen(), s.checkStanding(names.tx, rs)); err != nil {
		return err
	}
	if from.isAgent() {
		if _, err := s.profileOf(names.tx, from.agent()); err != nil {
			return err
		}
	}
	if in, err := s.present(names.tx, rs, from, latest); in || err != nil {
		return err
	}
	return cmp.Or(checkArrived(names.tx, rs), error(ErrNotMember.Because("%s is not in the room %s", names.name(from), rs.Name).
		Then("have its creator or its host run `moot room add %s %s`", rs.Name, names.name(from))))
}

// chain counts an agent's hops from what it was last asked, in any room, unless
// the cause is known: so no loop can start the count again.
func (s *Sender) chain(tx *store.Tx, rs roomState, from address, cause *Item) (prior chain, err error) {
	owner := addressOf(s.self, "")
	switch {
	case !from.isAgent():
		return chain{Origin: owner}, nil
	case cause == nil:
		held, _ := rs.membership(from)
		prior, _, err = asked.Get(tx, held.Profile.Participant)
	default:
		var answered item
		answered, _, err = items.Get(tx, cause.ID)
		prior = chain{max(cause.Hops, answered.Chain.Hops), answered.Chain.Origin}
	}
	if prior.Origin.isAgent() || !rs.reads(prior.Origin.node()) {
		prior.Origin = owner
	}
	return chain{min(prior.Hops, maxHops) + 1, prior.Origin}, err
}

// findAnswered returns what a letter answers, if anything. Of a message from here it may know only the room.
func findAnswered(tx *store.Tx, room attestation.RoomID, id MessageID) (message, error) {
	if id == "" {
		return message{}, nil
	}
	held, found, err := findMessage(tx, id)
	if err == nil && !found {
		var sent dispatch
		sent, _, err = dispatches.Get(tx, id)
		held.Value = message{Room: sent.Room, Private: sent.Private}
	}
	if err == nil && held.Value.Room != room {
		err = ErrUnknownMessage.Because("the room has no message %.80q to reply to", id).Then("take the id from `moot room log`")
	}
	return held.Value, err
}

// dispatch opens a message's receipts and sends it on its ways.
func (s *Sender) dispatch(tx *store.Tx, rs roomState, sealed signed, r routing, l Letter) error {
	m := sealed.Value
	blind := map[attestation.NodeID][]address{}
	for _, who := range r.bcc {
		blind[who.node()] = append(blind[who.node()], who)
	}
	if len(blind)*len(sealed.Raw()) > maxCopyBytes {
		return ErrTooLarge.Because("the message is too long to go by Bcc to %d nodes", len(blind)).Then("send it to fewer at a time, or as an attachment")
	}
	d := dispatch{Room: rs.ID, Private: m.Private, Relayed: l.Relayed, origin: origin(l.Origin)}
	var err error
	if len(r.bcc) > 0 {
		tx.Announce(AsideTopic(rs.ID))
		d.Blind, err = blinds.Append(tx, rs.ID, envelope{Message: sealed, Bcc: r.bcc})
	}
	err = errors.Join(err, dispatches.Put(tx, m.id(), d), s.attachments.share(tx, rs, m, r.bcc))
	for _, who := range slices.Concat(r.to, r.cc, r.bcc) {
		err = errors.Join(err, s.mailboxes.putReceipt(tx, receipt{Message: m.id(), Room: rs.ID, Member: who, State: Pending}))
	}
	for _, lost := range r.strays[:min(len(r.strays), maxStrays)] {
		err = errors.Join(err, s.mailboxes.putReceipt(tx, receipt{Message: m.id(), Room: rs.ID, Name: text.Line(lost.name, 80), State: Dropped, Reason: reasonOf(lost.cause)}))
	}
	if err == nil && !m.Private {
		err = s.transmit(tx, rs, envelope{Message: sealed, Seen: m.Seen})
	}
	for _, addressees := range blind {
		err = errors.Join(err, s.transmit(tx, rs, envelope{sealed, addressees, m.Seen}))
	}
	return err
}
