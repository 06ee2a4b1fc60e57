package round

import (
	"context"
	"slices"

	"moot/attestation"
	"moot/node/agent"
	"moot/node/corpus"
)

// A File is an attachment with its content.
type File struct {
	Name    string
	Content []byte
}

// Start begins a driven round for a program that asks in its owner's place, with
// its attachments. It pays nothing. Without an Origin, the words are of unknown source.
func (s *Requester) Start(ctx context.Context, req Request, files []File) (corpus.QueryID, error) {
	if req.Drive, req.MaxPrice = true, new(int64); req.Origin == nil {
		req.Origin = &agent.Origin{}
	}
	for _, f := range files {
		req.Attachments = append(req.Attachments, Attachment{Name: f.Name, Digest: attestation.DigestOf(f.Content), Size: len(f.Content)})
	}
	id, err := s.Create(ctx, req)
	for i := 0; err == nil && i < len(files); i++ {
		err = s.Attach(id, files[i].Content)
	}
	return id, err
}

// Await shows each change of a round until it has a draft or cannot get one, or
// until show says that it is done. It returns the last view.
func (s *Requester) Await(ctx context.Context, id corpus.QueryID, show func(View) (done bool, _ error)) (v View, _ error) {
	err := s.db.Hub.Until(ctx, func() (done bool, err error) {
		if v, err = s.View(id); err == nil {
			done, err = show(v)
		}
		return done || v.Published || slices.Contains([]corpus.State{corpus.StateDraft, corpus.StateStalled}, v.State) || v.State.Final(), err
	}, Topics(id)...)
	return v, err
}
