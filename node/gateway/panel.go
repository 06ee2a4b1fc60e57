package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/inquirium/raw"
	"moot/node/round"
)

// Panel is the model that holds a round.
const Panel = "panel"

// Place is where the gateway's rounds are asked from, in the owner's consents.
const Place = "the gateway"

// ErrUnallowed refuses a request whose attachments would go to members who may not have them yet.
var ErrUnallowed = refusal.New(refusal.Gateway, refusal.Denied, "panel-not-allowed",
	"the request would go to members whom you have not allowed", "approve it in `moot inbox`, then send the request again")

// waitingRounds holds the keys of the rounds that wait in the inbox, so that a request which is sent again finds its own.
type waitingRounds struct {
	mu   sync.Mutex
	keys map[attestation.Digest]string
}

// maxWaiting is how many are remembered. One that is forgotten is asked anew.
const maxWaiting = 64

func (w *waitingRounds) take(request attestation.Digest) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	key, found := w.keys[request]
	if delete(w.keys, request); !found {
		return "gateway " + attestation.Nonce()
	}
	return key
}

func (w *waitingRounds) keep(request attestation.Digest, key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keys == nil || len(w.keys) >= maxWaiting {
		w.keys = map[attestation.Digest]string{}
	}
	w.keys[request] = key
}

func (d door) askPanel(ctx context.Context, out *answer, req *raw.Request, body []byte) error {
	talk, err := req.Talk()
	if err != nil {
		return err
	}
	digest := attestation.DigestOf(body)
	question, files := questionOf(talk)
	asked := round.Request{Key: d.waiting.take(digest), Question: question, Place: Place, Quiet: true}
	id, err := d.o.Rounds.Start(ctx, asked, files)
	if err != nil {
		return forClient(err)
	}
	out.w.Header().Set("Moot-Round", string(id))
	reply := replyIn(req, strings.TrimPrefix(string(id), "query:"), d.o.Now().Unix())
	stopFilling := out.keepAlive(reply.filler)
	defer stopFilling()
	opened := false
	v, err := d.o.Rounds.Await(ctx, id, func(v round.View) (done bool, _ error) {
		// Until the panel is seated, a failure can still have its status.
		if req.Stream && !opened && len(v.Panel) > 0 {
			opened = true
			return false, out.send(reply.opening())
		}
		return v.State == corpus.StateConfirming, nil
	})
	switch stopFilling(); {
	case err == nil && v.State == corpus.StateConfirming:
		d.waiting.keep(digest, asked.Key)
		return ErrUnallowed.Because("its images, or a conversation this long, would go to %s, whom you have not allowed them", strings.Join(v.Confirm, ", ")).
			Then("run `moot approve %s`, then send the request again", v.Inbox)
	case err != nil || v.Answer == "":
		if failure := d.o.Rounds.Cancel(id); failure != nil && !refusal.Final(failure) { // nobody would read its answer
			return failure
		} else if err == nil && v.Failure != nil {
			err = v.Failure
		} else if err == nil {
			err = corpus.ErrClosed.Because("the round was %s", v.State)
		}
		return forClient(err)
	}
	used := usage{Input: req.Tokens(), Output: inquirium.TokensOf(len(v.Answer), 0)}
	if used.Total = used.Input + used.Output; req.Stream {
		return out.send(reply.closing(v.Answer, used))
	}
	return out.send(reply.whole(v.Answer, used))
}

// forClient words anew the refusals whose advice is for the command line.
func forClient(err error) error {
	switch r := refusal.From(refusal.Gateway, err); {
	case errors.Is(err, attachment.ErrSecret):
		return raw.ErrRequest.Because("%s", r.Message).Then("take it out of the conversation")
	case errors.Is(err, attachment.ErrTooLarge), errors.Is(err, corpus.ErrLimit):
		return raw.ErrTooLong.Because("%s: %s", raw.ErrTooLong.Message, r.Message)
	case r.Layer == refusal.Attachment:
		return raw.ErrRequest.Because("%s", r.Message)
	}
	return err
}

// questionOf makes a question of a conversation's last message. The rest follows it as far as a question has room, and is else attached.
func questionOf(talk raw.Talk) (question string, files []round.File) {
	for i, image := range talk.Images {
		files = append(files, round.File{Name: fmt.Sprint("image-", i+1), Content: image})
	}
	fits := func(s string) bool { return utf8.RuneCountInString(s) <= corpus.MaxQuestionChars }
	transcript := func(messages []raw.Message) string {
		var b strings.Builder
		for _, m := range messages {
			fmt.Fprintf(&b, "\n\n[%s]\n%s", m.Role, m.Text)
		}
		return b.String()
	}
	earlier, last := talk.Messages[:len(talk.Messages)-1], talk.Messages[len(talk.Messages)-1].Text
	if question = last; len(earlier) > 0 {
		question += "\n\nThat is the last message of a conversation. What came before it:" + transcript(earlier)
	}
	if fits(question) {
		return question, files
	}
	if question = last + "\n\nThat is the last message of the attached conversation."; !fits(question) {
		question = "Answer the last message of the attached conversation."
	}
	return question, append(files, round.File{Name: "conversation.txt", Content: []byte(strings.TrimSpace(transcript(talk.Messages)))})
}
